package main

import (
	"math"
	"math/rand/v2"

	arche "github.com/mlange-42/arche/ecs"
	"github.com/mlange-42/arche/generic"

	"github.com/archenet/archenet/ecs"
	"github.com/archenet/archenet/internal/mark"
	"github.com/archenet/archenet/internal/state"
)

const (
	stepsPerUnit = 64
	speed        = 5
	fullExtent   = 500
	// worldCapacity is the entities that arche has room for at first. With its own 128, it reallocates as a crowd passes 256.
	worldCapacity = 1024
)

type Position struct {
	X float32 `net:"min=-512,max=512,step=0.015625,rate=Velocity.X"`
	Y float32 `net:"min=-512,max=512,step=0.015625,rate=Velocity.Y"`
}

type Velocity struct {
	X, Y float32 `net:"min=-16,max=16,step=0.015625"`
}

type Health struct{ Value uint8 }

// bindWorld returns a new world with the three components marked.
func (s scenario) bindWorld() (*state.World, *ecs.Registry, error) {
	registry, position := ecs.NewRegistry(), mark.Options{Reconciled: true, Interpolate: s.views}
	if !s.hints {
		const plain = "min=-512,max=512,step=0.015625"
		position.Tags = map[string]string{"X": plain, "Y": plain}
	}
	ecs.Mark[Position](registry, position)
	ecs.Mark[Velocity](registry, mark.Options{Reconciled: true})
	ecs.Mark[Health](registry, mark.Options{Reconciled: true})
	w := arche.NewWorld(worldCapacity)
	world, err := state.Bind(&w, registry, s.tickRate)
	return world, registry, err
}

// bodies reaches an entity's three components.
type bodies = generic.Map3[Position, Velocity, Health]

func bodiesOf(w *arche.World) bodies { return generic.NewMap3[Position, Velocity, Health](w) }

// flock is the entities of a workload, and how they move. A server numbers them from 1, in order.
type flock struct {
	bodies           bodies
	entities, movers []arche.Entity
	extent           float32
	random           *rand.Rand
}

func newFlock(w *arche.World, seed uint64, count int, moving share, extent float32) *flock {
	f := &flock{bodies: bodiesOf(w), extent: extent, random: rand.New(rand.NewPCG(seed, 1))}
	for range count {
		e := f.bodies.NewWith(&Position{f.within(extent), f.within(extent)}, &Velocity{}, &Health{100})
		ecs.Set(w, e, ecs.Networked{})
		f.entities = append(f.entities, e)
	}
	for _, i := range f.random.Perm(count)[:int(math.Round(float64(moving)*float64(count)))] {
		_, velocity, _ := f.bodies.Get(f.entities[i])
		*velocity, f.movers = f.heading(), append(f.movers, f.entities[i])
	}
	return f
}

func (f *flock) within(limit float32) float32 { return (2*f.random.Float32() - 1) * limit }

func (f *flock) heading() Velocity {
	sin, cos := math.Sincos(2 * math.Pi * f.random.Float64())
	return Velocity{float32(speed * cos), float32(speed * sin)}
}

// move is one tick of dt seconds.
func (f *flock) move(dt float32) {
	for _, e := range f.movers {
		position, velocity, health := f.bodies.Get(e)
		if f.random.IntN(60) == 0 {
			*velocity = f.heading()
		}
		if f.random.IntN(600) == 0 {
			health.Value--
		}
		advance(position, velocity, dt, f.extent)
	}
}

func advance(p *Position, v *Velocity, dt, extent float32) {
	p.X += v.X * dt
	if p.X*v.X > 0 && max(p.X, -p.X) > extent {
		v.X = -v.X
	}
	p.Y += v.Y * dt
	if p.Y*v.Y > 0 && max(p.Y, -p.Y) > extent {
		v.Y = -v.Y
	}
}

// scramble is one tick of motion that cannot be guessed.
func (f *flock) scramble() {
	for _, e := range f.movers {
		position, velocity, health := f.bodies.Get(e)
		*position, *velocity = Position{f.within(512), f.within(512)}, Velocity{f.within(16), f.within(16)}
		health.Value = uint8(f.random.Uint32())
	}
}

// matches reports whether a client's copy is within half a step of the flock's entity with this ID.
func (f *flock) matches(id ecs.NetID, theirs *bodies, copied arche.Entity) bool {
	near := func(a, b float32) bool { return math.Abs(float64(a)-float64(b)) <= 0.5/stepsPerUnit }
	p, v, h := f.bodies.Get(f.entities[id-1])
	cp, cv, ch := theirs.Get(copied)
	return cp != nil && cv != nil && ch != nil && near(p.X, cp.X) && near(p.Y, cp.Y) && near(v.X, cv.X) && near(v.Y, cv.Y) && *h == *ch
}
