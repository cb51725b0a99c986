package rules

import (
	"github.com/mlange-42/arche/ecs"
	"github.com/mlange-42/arche/generic"

	"github.com/archenet/archenet"
)

// Lengths are in units of the floor, and times in seconds.
const (
	PlayerRadius = 0.5
	FlailRadius  = 0.35
	// ChainLength is how far a flail strays before its spring pulls.
	ChainLength = 1.2
	MaxStamina  = 10

	runForce, runDrag      = 40, 5 // a top speed of 8
	sprintBoost            = 1.3
	sprintCost, regain     = 6, 3
	jumpSpeed, gravity     = 9, 28 // 1.4 high, and 0.64 s in the air
	springForce, flailDrag = 22, 1.2
)

var (
	simulated = generic.T[archenet.Simulated]()
	halted    = generic.T[Halted]()
)

// move is the shared system that runs players, when they are corrected by rollback.
type move struct {
	system
	players *generic.Filter4[Position, Velocity, Stamina, Input]
}

func newMove() archenet.System {
	return &move{players: generic.NewFilter4[Position, Velocity, Stamina, Input]().With(simulated).Without(halted)}
}

func (m *move) Update(w *ecs.World) {
	for query := m.players.Query(w); query.Next(); {
		position, velocity, stamina, input := query.Get()
		run(position, velocity, stamina, *input, m.tick.Delta)
	}
}

// advance takes move's place when players are corrected by blending. It is called for flails and bolts too.
func advance(position *Position, input Input, dt float32, context archenet.BlendContext) {
	w, e := context.World, context.Entity
	if stamina := archenet.Get[Stamina](w, e); stamina != nil && archenet.Get[Halted](w, e) == nil {
		run(position, archenet.Get[Velocity](w, e), stamina, input, dt)
	}
}

// run moves one player on by dt.
func run(p *Position, v *Velocity, stamina *Stamina, input Input, dt float32) {
	push := Point{input.X, input.Y}
	force := push.Times(runForce / max(1, push.Length()))

	stamina.Value = min(MaxStamina, stamina.Value+regain*dt)
	stamina.Sprinting = input.Sprint && stamina.Value >= sprintCost*dt
	if stamina.Sprinting {
		stamina.Value -= sprintCost * dt
		force = force.Times(sprintBoost)
	}

	if p.Z <= groundAt(p.Point)+0.01 {
		if Current.Contains(p.Point) {
			force = force.Plus(CurrentForce)
		}
		if input.Jump {
			v.Z = jumpSpeed
		}
	}

	slide(p, v, force, runDrag, dt)
	keepIn(p, v, PlayerRadius)
	keepOut(p, v)

	p.Z += (v.Z - gravity*dt/2) * dt
	v.Z -= gravity * dt
	if ground := groundAt(p.Point); p.Z <= ground {
		p.Z, v.Z = ground, 0
	}
}

// slide applies a force with drag. Dividing by the drag keeps it stable at any tick rate.
func slide(p *Position, v *Velocity, force Point, drag, dt float32) {
	v.X = (v.X + force.X*dt) / (1 + drag*dt)
	v.Y = (v.Y + force.Y*dt) / (1 + drag*dt)
	p.Point = p.Plus(v.along().Times(dt))
}

// along is the part of a velocity that runs along the floor.
func (v Velocity) along() Point { return Point{v.X, v.Y} }

// swing is the shared system that drags each flail after its holder.
type swing struct {
	system
	flails *generic.Filter3[Position, Velocity, Flail]
}

func newSwing() archenet.System {
	return &swing{flails: generic.NewFilter3[Position, Velocity, Flail]().With(simulated).Without(halted)}
}

func (s *swing) Update(w *ecs.World) {
	for query := s.flails.Query(w); query.Next(); {
		position, velocity, flail := query.Get()
		holder := archenet.Get[Position](w, flail.Holder)
		if holder == nil {
			continue
		}
		stretch := max(0, holder.Minus(position.Point).Length()-ChainLength)
		slide(position, velocity, position.Toward(holder.Point).Times(springForce*stretch), flailDrag, s.tick.Delta)
		keepIn(position, velocity, FlailRadius)
	}
}

// newOwnStamina gives a client's player a stamina of its own, when the server's is not sent.
func newOwnStamina() archenet.System {
	lacking := generic.NewFilter1[Fighter]().With(generic.T[archenet.Mine]()).Without(generic.T[Stamina]())
	var ordered archenet.Ordered
	return archenet.SystemFunc(func(w *ecs.World) {
		for _, e := range ordered.Entities(w, lacking.Filter(w)) {
			archenet.Set(w, e, Stamina{Value: MaxStamina})
		}
	})
}
