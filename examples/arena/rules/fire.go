package rules

import (
	"github.com/mlange-42/arche/ecs"
	"github.com/mlange-42/arche/generic"

	"github.com/archenet/archenet"
)

const (
	BoltRadius = 0.2
	BoltSpeed  = 14
	// BoltReload and BeamReload are the seconds from one shot to the next.
	BoltReload = 0.35
	BeamReload = 1.5
	// maxMuzzleGap is how far from a player their beam may start: about as far as a shove takes them unawares.
	maxMuzzleGap = 3
)

// Aim returns the beam that is fired from one point at another. It passes through players, and ends on a wall or a pillar.
func Aim(from, at Point) Beam {
	way := from.Toward(at)
	return Beam{From: from, To: from.Plus(way.Times(reach(from, way)))}
}

// beamOf returns the beam that a press fires, for a player who really stands at here.
func beamOf(input *Input, here Point) Beam {
	gap := input.BeamFrom.Minus(here).Length()
	if gap > maxMuzzleGap || gap > reach(here, here.Toward(input.BeamFrom)) {
		return Aim(here, input.BeamAt)
	}
	return Aim(input.BeamFrom, input.BeamAt)
}

// Touches reports whether the beam hits a player who stands at p.
func (b Beam) Touches(p Point) bool { return p.Near(b.From, b.To, PlayerRadius) }

// fire is the shared system that turns presses into shots, so that the shooter sees them at once.
type fire struct {
	system
	players *generic.Filter3[Position, Weapons, Input]
	// The order of spawns gives the bolts their IDs.
	ordered archenet.Ordered
}

func newFire() archenet.System {
	return &fire{players: generic.NewFilter3[Position, Weapons, Input]().With(simulated).Without(halted)}
}

func (f *fire) Update(w *ecs.World) {
	for _, player := range f.ordered.Entities(w, f.players.Filter(w)) {
		position, weapons, input := archenet.Get[Position](w, player), archenet.Get[Weapons](w, player), archenet.Get[Input](w, player)
		if input.Bolt && f.since(weapons.LastBolt) >= BoltReload {
			weapons.LastBolt = f.tick.Number
			from, speed := position.Point, position.Toward(input.BoltAt).Times(BoltSpeed)
			f.commands.Spawn(player, func(bolt ecs.Entity) {
				archenet.Set(w, bolt, Bolt{})
				archenet.Set(w, bolt, Position{Point: from})
				archenet.Set(w, bolt, Velocity{X: speed.X, Y: speed.Y})
			})
		}
		if input.Beam && f.since(weapons.LastBeam) >= BeamReload {
			weapons.LastBeam = f.tick.Number
			archenet.Emit(f.commands, player, beamOf(input, position.Point))
		}
	}
}

// fly is the shared system that moves bolts, and breaks them on walls and pillars.
type fly struct {
	system
	bolts *generic.Filter2[Position, Velocity]
}

func newFly() archenet.System {
	return &fly{bolts: generic.NewFilter2[Position, Velocity]().With(generic.T[Bolt](), simulated).Without(halted)}
}

func (f *fly) Update(w *ecs.World) {
	for query := f.bolts.Query(w); query.Next(); {
		position, velocity := query.Get()
		way := velocity.along().Times(1.0 / BoltSpeed)
		step, room := BoltSpeed*f.tick.Delta, reach(position.Point, way)
		position.Point = position.Plus(way.Times(min(step, room)))
		if room <= step {
			archenet.Emit(f.commands, query.Entity(), Burst{At: position.Point})
			f.commands.Remove(query.Entity())
		}
	}
}
