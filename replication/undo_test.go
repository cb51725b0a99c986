package replication_test

import (
	"math/rand/v2"
	"testing"

	arche "github.com/mlange-42/arche/ecs"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/archenet/archenet/ecs"
)

// Sprite is a client's own component.
type Sprite struct{ Frame int }

// undo runs the end of a tick, and returns how many entities it has stored.
func (v *client) undo() (stored int) {
	v.OnMirrored = func(entities []arche.Entity) { stored += len(entities) }
	v.mirror.Undo()
	v.OnMirrored = nil
	return stored
}

// settle runs enough ticks for the client to stop expecting another write to what has been written to.
func (v *client) settle() {
	for range 66 {
		v.undo()
	}
}

// stillWorld returns a client that has long had so many entities, none of which moves. Every tenth is a child of the first.
func stillWorld(t *testing.T, entities int) (*client, []arche.Entity) {
	r := newRig(t)
	v := r.join(unlimited)
	var all []arche.Entity
	for i := range entities {
		e := r.spawn(Place{X: float32(i % 400), Y: float32(i / 400)})
		set(r, e, Traits{Small: uint16(i), Lean: [4]float32{0, 0, 0, 1}})
		if i%10 == 9 {
			set(r, e, Parent{})
			r.Relations().Set(e, arche.ComponentID[Parent](r.World.World), all[0])
		}
		all = append(all, e)
	}
	for range 12 {
		r.run(1)
		v.undo()
		v.draw(2.5)
	}
	return v, all
}

func TestATickStoresOnlyTheEntitiesThatTheServerIsChanging(t *testing.T) {
	v, all := stillWorld(t, 500)
	assert.Zero(t, v.undo())

	get[Place](v.rig.World, all[77]).X++
	v.rig.run(1)
	assert.Equal(t, 1, v.undo())
	v.rig.run(1)
	v.undo()
	assert.Zero(t, v.undo())
	assert.Equal(t, float32(78), get[Place](v.World, v.copyOf(all[77])).X)
}

func TestAWriteToAnEntityThatStandsStillIsUndone(t *testing.T) {
	for name, write := range map[string]func(w *arche.World, e arche.Entity){
		"a field":             func(w *arche.World, e arche.Entity) { ecs.Get[Traits](w, e).Wide++ },
		"a lost component":    ecs.Unset[Traits],
		"a gained component":  func(w *arche.World, e arche.Entity) { ecs.Set(w, e, Speed{X: 1}) },
		"a gained marker":     func(w *arche.World, e arche.Entity) { ecs.Set(w, e, Flag{}) },
		"a predicted removal": func(w *arche.World, e arche.Entity) { ecs.Set(w, e, ecs.Removed{}) },
		"a removal":           func(w *arche.World, e arche.Entity) { w.RemoveEntity(e) },
		"another parent": func(w *arche.World, e arche.Entity) {
			ecs.Set(w, e, Parent{})
			w.Relations().Set(e, arche.ComponentID[Parent](w), w.NewEntity())
		},
	} {
		t.Run(name, func(t *testing.T) {
			v, all := stillWorld(t, 300)
			// These are a parent, a child, and the middle and the last row of a large table.
			for _, i := range []int{0, 19, 150, 298} {
				write(v.World.World, v.copyOf(all[i]))
				assert.Positive(t, v.undo())
				require.False(t, v.Has(v.copyOf(all[i]), v.IDs.Removed))
				v.requireInSync()
				v.settle()
				require.Zero(t, v.undo())
			}
		})
	}
}

func TestAWriteToAClientsOwnComponentCostsATickNothing(t *testing.T) {
	v, all := stillWorld(t, 100)
	e := v.copyOf(all[5])
	ecs.Set(v.World.World, e, Sprite{})
	v.settle()

	get[Sprite](v.World, e).Frame = 3
	assert.Zero(t, v.undo())
	assert.Equal(t, 3, get[Sprite](v.World, e).Frame)
}

func TestAStillReferenceFollowsALevelEntityThatTheClientMakesLater(t *testing.T) {
	v, all := stillWorld(t, 1)
	r, door := v.rig, v.rig.NewEntity()
	set(r, door, ecs.Key{Value: 7})
	set(r, all[0], Target{door})
	for range 4 {
		r.run(1)
		v.undo()
	}
	require.Zero(t, get[Target](v.World, v.copyOf(all[0])).Entity)

	own := v.NewEntity()
	ecs.Set(v.World.World, own, ecs.Key{Value: 7})
	v.Directory.ExpireKeys()
	v.undo()
	assert.Equal(t, own, get[Target](v.World, v.copyOf(all[0])).Entity)
}

func TestAStillReferenceToAPredictedEntityIsLookedAtOnEveryTick(t *testing.T) {
	v, all := stillWorld(t, 2)
	set(v.rig, all[0], Target{all[1]})
	v.play(4)
	v.settle()
	require.Zero(t, v.undo())

	// A predicted removal changes the reference for OnChange, with no snapshot.
	set(v.rig, all[1], ecs.Owner{Player: v.id})
	v.play(4)
	v.settle()
	require.Len(t, v.predicted, 1)
	assert.Equal(t, 1, v.undo())
}

func TestAnyWritesAreUndoneWhileTheServerChangesTheWorld(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		r, random := newRig(t), rand.New(rand.NewPCG(rapid.Uint64().Draw(t, "seed"), 0))
		v, world := r.join(unlimited), newRandomWorld(r, random, rapid.SampledFrom([]int{5, 40, 150}).Draw(t, "entities"))
		for range 12 {
			for range random.IntN(4) {
				world.mutate(world.any())
			}
			r.run(1)
			for range random.IntN(4) {
				v.scribble(random, v.copyOf(world.any()))
			}
			v.undo()
			v.requireInSync()
			if random.IntN(12) == 0 {
				v.settle()
			}
		}
	})
}

// scribble does to a watched entity one of the things that a careless system might.
func (v *client) scribble(random *rand.Rand, e arche.Entity) {
	w := v.World.World
	if !w.Alive(e) || v.OwnerOf(e) == v.id {
		return
	}
	switch random.IntN(6) {
	case 0:
		ecs.Set(w, e, Place{X: 499})
	case 1:
		ecs.Set(w, e, Speed{Y: 49})
	case 2:
		ecs.Unset[Place](w, e)
	case 3:
		ecs.Set(w, e, Sprite{})
	case 4:
		ecs.Set(w, e, Label{"scribbled"})
	case 5:
		v.RemoveEntity(e)
	}
}

func TestAStillEntityWithAShortStringCostsATickNothing(t *testing.T) {
	v, all := stillWorld(t, 20)
	set(v.rig, all[3], Label{"short"})
	set(v.rig, all[4], Label{noise(5000)})
	v.play(4)
	v.settle()
	assert.Equal(t, 1, v.undo())
}
