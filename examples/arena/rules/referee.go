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

	// A flail shoves if it moves at shoveSpeed, and then rests for shoveRest.
	shoveSpeed, shoveRest  = 4, 0.7
	shoveKick, shoveDrains = 16, 3
	// dodgeHeight is how high a player must be for flails and bolts to pass beneath.
	dodgeHeight = 0.8
)

var damage = [...]uint8{ByFlail: 15, ByBolt: 12, ByBeam: 16}

// referee is the server's own system. It decides all that passes between players, which no client can predict.
type referee struct {
	system
	rewinds bool
	ordered archenet.Ordered
	// players are listed afresh on each tick, in the order that they joined.
	players  []ecs.Entity
	fighters *generic.Filter1[Fighter]
	flails   *generic.Filter3[Position, Velocity, Flail]
	bolts    *generic.Filter3[Position, Velocity, archenet.Owner]
}

func newReferee(rewinds bool) archenet.System {
	return &referee{
		rewinds:  rewinds,
		fighters: generic.NewFilter1[Fighter]().Without(halted),
		flails:   generic.NewFilter3[Position, Velocity, Flail]().Without(halted),
		bolts:    generic.NewFilter3[Position, Velocity, archenet.Owner]().With(generic.T[Bolt]()).Without(halted),
	}
}

func (r *referee) Update(w *ecs.World) {
	r.players = r.ordered.Entities(w, r.fighters.Filter(w))
	r.judgeFlails(w)
	r.judgeBolts(w)
	r.judgeBeams(w)
	r.revive(w)
}

func (r *referee) judgeFlails(w *ecs.World) {
	for query := r.flails.Query(w); query.Next(); {
		position, velocity, flail := query.Get()
		if velocity.along().Length() < shoveSpeed || r.since(flail.shovedAt) < shoveRest || !isUp(w, flail.Holder) {
			continue
		}
		if victim, found := r.inTheWay(w, flail.Holder, position.Point, position.Point, FlailRadius); found {
			flail.shovedAt = r.tick.Number
			kick := position.Toward(archenet.Get[Position](w, victim).Point).Times(shoveKick)
			speed, stamina := archenet.Get[Velocity](w, victim), archenet.Get[Stamina](w, victim)
			speed.X, speed.Y = speed.X+kick.X, speed.Y+kick.Y
			stamina.Value = max(0, stamina.Value-shoveDrains)
			r.strike(w, flail.Holder, victim, ByFlail)
		}
	}
}

func (r *referee) judgeBolts(w *ecs.World) {
	for query := r.bolts.Query(w); query.Next(); {
		position, velocity, owner := query.Get()
		shooter, from := r.playerOf(w, *owner), position.Minus(velocity.along().Times(r.tick.Delta))
		if victim, found := r.inTheWay(w, shooter, from, position.Point, BoltRadius); found {
			r.commands.Remove(query.Entity())
			r.strike(w, shooter, victim, ByBolt)
		}
	}
}

func (r *referee) judgeBeams(w *ecs.World) {
	for _, shooter := range r.players {
		if archenet.Get[Weapons](w, shooter).LastBeam != r.tick.Number {
			continue
		}
		beam := Aim(archenet.Get[Position](w, shooter).Point, archenet.Get[Input](w, shooter).BeamAt)
		for _, target := range r.players {
			if seen, err := r.seenBy(w, shooter, target); target != shooter && err == nil && beam.Touches(seen.Point) {
				r.strike(w, shooter, target, ByBeam)
			}
		}
	}
}

// seenBy returns where the shooter saw the target. It fails for one who had not joined yet.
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
		fighter.fellAt = r.tick.Number
		r.commands.Freeze(victim)
		if winner := archenet.Get[Fighter](w, attacker); winner != nil {
			winner.Score++
		}
	}
	archenet.Emit(r.commands, victim, Hit{At: archenet.Get[Position](w, victim).Point, By: attacker, Weapon: weapon, KnockOut: knockOut})
}

// revive puts back, with their flails, the players who have been down for long enough.
func (r *referee) revive(w *ecs.World) {
	for query := r.flails.Query(w); query.Next(); {
		_, _, flail := query.Get()
		fighter := archenet.Get[Fighter](w, flail.Holder)
		if fighter == nil || fighter.Health > 0 || r.since(fighter.fellAt) < KnockOutTime {
			continue
		}
		fighter.Health = MaxHealth
		archenet.Get[Stamina](w, flail.Holder).Value = MaxStamina
		r.commands.Thaw(flail.Holder)
		place := quietestSpawnPoint(w)
		for _, body := range []ecs.Entity{flail.Holder, query.Entity()} {
			archenet.Set(w, body, Position{Point: place})
			archenet.Set(w, body, Velocity{})
			r.commands.Teleport(body)
		}
	}
}
