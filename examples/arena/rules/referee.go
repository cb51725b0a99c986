package rules

import (
	"github.com/mlange-42/arche/ecs"
	"github.com/mlange-42/arche/generic"

	"github.com/archenet/archenet"
)

const (
	MaxHealth = 100
	// KnockOutTime is the seconds that a player stays down.
	KnockOutTime = 2
	// lateShotTime is how long after a fall a beam still fires.
	lateShotTime = 0.4

	// A flail shoves if it moves at shoveSpeed, and then rests for shoveRest.
	shoveSpeed, shoveRest  = 4, 0.7
	shoveKick, shoveDrains = 16, 3
	// dodgeHeight is how high a player must be for flails and bolts to pass beneath.
	dodgeHeight = 0.8
	// rounding is how far a drawn position and an aim, each sent in steps of 0.01, may be from the exact ones.
	rounding = 0.02
)

var damage = [...]uint8{ByFlail: 15, ByBolt: 12, ByBeam: 16}

// referee is the server's own system. It decides all that passes between players, which no client can predict.
type referee struct {
	system
	rewinds                 bool
	fighters, flails, bolts ecs.Filter
	// Blows are judged in a fixed order, so that the same inputs give the same match.
	playerOrder, weaponOrder archenet.Ordered
	// players is listed afresh on each tick.
	players []ecs.Entity
}

func (r *referee) Initialize(w *ecs.World) {
	r.system.Initialize(w)
	r.fighters = generic.NewFilter1[Fighter]().Without(halted).Filter(w)
	r.flails = generic.NewFilter1[Flail]().Without(halted).Filter(w)
	r.bolts = generic.NewFilter2[Bolt, archenet.Owner]().Without(halted).Filter(w)
}

func (r *referee) Update(w *ecs.World) {
	r.players = r.playerOrder.Entities(w, r.fighters)
	for _, player := range r.players {
		r.judgeBeam(w, player)
	}
	for _, bolt := range r.weaponOrder.Entities(w, r.bolts) {
		r.judgeBolt(w, bolt)
	}
	for _, flail := range r.weaponOrder.Entities(w, r.flails) {
		if holder := archenet.Get[Flail](w, flail).Holder; isUp(w, holder) {
			r.judgeFlail(w, holder, flail)
		} else {
			r.revive(w, holder, flail)
		}
	}
}

func (r *referee) judgeFlail(w *ecs.World, holder, flail ecs.Entity) {
	at, last := archenet.Get[Position](w, flail).Point, archenet.Get[LastBlow](w, flail)
	if archenet.Get[Velocity](w, flail).along().Length() < shoveSpeed || r.since(last.Tick) < shoveRest {
		return
	}
	if victim, found := r.inTheWay(w, holder, at, at, FlailRadius); found {
		last.Tick = r.tick.Number
		kick := at.Toward(archenet.Get[Position](w, victim).Point).Times(shoveKick)
		velocity, stamina := archenet.Get[Velocity](w, victim), archenet.Get[Stamina](w, victim)
		velocity.X, velocity.Y = velocity.X+kick.X, velocity.Y+kick.Y
		stamina.Value = max(0, stamina.Value-shoveDrains)
		r.strike(w, holder, victim, ByFlail)
	}
}

func (r *referee) judgeBolt(w *ecs.World, bolt ecs.Entity) {
	shooter, to := r.playerOf(w, *archenet.Get[archenet.Owner](w, bolt)), archenet.Get[Position](w, bolt).Point
	from := to.Minus(archenet.Get[Velocity](w, bolt).along().Times(r.tick.Delta))
	if victim, found := r.inTheWay(w, shooter, from, to, BoltRadius); found {
		r.commands.Remove(bolt)
		r.strike(w, shooter, victim, ByBolt)
	}
}

func (r *referee) judgeBeam(w *ecs.World, shooter ecs.Entity) {
	input, weapons := archenet.Get[Input](w, shooter), archenet.Get[Weapons](w, shooter)
	if input == nil || !input.Beam {
		return
	}
	beam := beamOf(input, archenet.Get[Position](w, shooter).Point)
	// A frozen player does not fire, but one who pressed before the news of their fall reached them still gets the shot.
	if !isUp(w, shooter) && r.since(archenet.Get[LastBlow](w, shooter).Tick) < lateShotTime && r.since(weapons.LastBeam) >= BeamReload {
		weapons.LastBeam = r.tick.Number
		archenet.Emit(r.commands, shooter, beam)
	}
	if weapons.LastBeam != r.tick.Number {
		return
	}
	for _, target := range r.players {
		seen, err := r.seenBy(w, shooter, target)
		if err == nil && target != shooter && seen.Near(beam.From, beam.To, PlayerRadius+rounding) {
			r.strike(w, shooter, target, ByBeam)
		}
	}
}

// seenBy returns where the shooter saw the target when they pressed. It fails for one who had not joined by then.
func (r *referee) seenBy(w *ecs.World, shooter, target ecs.Entity) (Position, error) {
	if r.rewinds {
		return archenet.Rewind[Position](w, shooter, target)
	}
	return *archenet.Get[Position](w, target), nil
}

// inTheWay finds a player, other than the attacker, whom a ball touches as it goes from a to b.
func (r *referee) inTheWay(w *ecs.World, attacker ecs.Entity, a, b Point, radius float32) (ecs.Entity, bool) {
	for _, e := range r.players {
		if p := archenet.Get[Position](w, e); e != attacker && p.Z < dodgeHeight && p.Near(a, b, PlayerRadius+radius) && isUp(w, e) {
			return e, true
		}
	}
	return ecs.Entity{}, false
}

func (r *referee) playerOf(w *ecs.World, owner archenet.Owner) ecs.Entity {
	for _, e := range r.players {
		if o := archenet.Get[archenet.Owner](w, e); o != nil && *o == owner {
			return e
		}
	}
	return ecs.Entity{}
}

func isUp(w *ecs.World, player ecs.Entity) bool {
	fighter := archenet.Get[Fighter](w, player)
	return fighter != nil && fighter.Health > 0
}

// strike hurts the victim. One who is already down is hit to no effect.
func (r *referee) strike(w *ecs.World, attacker, victim ecs.Entity, weapon Weapon) {
	fighter := archenet.Get[Fighter](w, victim)
	knockOut := fighter.Health > 0 && fighter.Health <= damage[weapon]
	fighter.Health -= min(fighter.Health, damage[weapon])
	if knockOut {
		fighter.Falls++
		archenet.Set(w, victim, LastBlow{Tick: r.tick.Number})
		r.commands.Freeze(victim)
		if winner := archenet.Get[Fighter](w, attacker); winner != nil {
			winner.Score++
		}
	}
	archenet.Emit(r.commands, victim, Hit{At: archenet.Get[Position](w, victim).Point, By: attacker, Weapon: weapon, KnockOut: knockOut})
}

// revive puts a player and their flail back elsewhere, once they have been down for long enough.
func (r *referee) revive(w *ecs.World, player, flail ecs.Entity) {
	if fell := archenet.Get[LastBlow](w, player); fell == nil || r.since(fell.Tick) < KnockOutTime {
		return
	}
	archenet.Get[Fighter](w, player).Health = MaxHealth
	archenet.Set(w, player, Stamina{Value: MaxStamina})
	r.commands.Thaw(player)
	place := quietestSpawnPoint(w)
	for _, body := range []ecs.Entity{player, flail} {
		archenet.Set(w, body, Position{Point: place})
		archenet.Set(w, body, Velocity{})
		r.commands.Teleport(body)
	}
}
