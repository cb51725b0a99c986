package replication_test

import (
	"math/rand/v2"
	"slices"
	"testing"

	arche "github.com/mlange-42/arche/ecs"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/archenet/archenet/ecs"
	"github.com/archenet/archenet/internal/drawn"
)

// draw shows the time that is so many ticks behind the server's.
func (v *client) draw(behind float64) {
	v.mirror.ShowDeparted()
	v.mirror.Interpolate(float64(v.rig.tick)-behind, 3)
	v.mirror.RemoveDeparted()
}

// viewOf returns what the client draws of one of the server's entities.
func (v *client) viewOf(e arche.Entity) *Place {
	return &get[ecs.View[Place]](v.World, v.copyOf(e)).Value
}

func TestAnEntityThatHasLongStoodStillSetsOffOnTime(t *testing.T) {
	v, all := stillWorld(t, 200)
	r, e := v.rig, all[100]
	for range 100 {
		r.run(1)
		v.draw(2.5)
	}
	var path []float32
	for tick := range 8 {
		if tick < 3 {
			get[Place](r.World, e).X += 2
		}
		r.run(1)
		v.draw(2.5)
		path = append(path, v.viewOf(e).X)
	}
	assert.Equal(t, []float32{100, 100, 101, 103, 105, 106, 106, 106}, path)
}

func TestAnEntityThatSetsOffDuringAnOutageEasesToItsPath(t *testing.T) {
	v, all := stillWorld(t, 3)
	r, e := v.rig, all[0]
	for range 6 {
		get[Place](r.World, e).X++
		r.send()
		v.draw(2.5)
		require.Zero(t, v.viewOf(e).X)
	}
	for range 10 {
		before := v.viewOf(e).X
		get[Place](r.World, e).X++
		r.run(1)
		v.draw(2.5)
		require.InDelta(t, 1.25, v.viewOf(e).X-before, 0.5)
	}
	assert.Equal(t, get[Place](r.World, e).X-2.5, v.viewOf(e).X)
}

func TestAnEntityThatStoodStillIsNotDrawnAlongItsTeleport(t *testing.T) {
	v, all := stillWorld(t, 3)
	r, e := v.rig, all[0]
	set(r, e, ecs.Teleports{})
	var path []float32
	for tick := range 14 {
		if tick == 10 {
			set(r, e, ecs.Teleports{Count: 1})
			get[Place](r.World, e).X = 50
		}
		r.run(1)
		v.draw(2.5)
		path = append(path, v.viewOf(e).X)
	}
	assert.Equal(t, []float32{0, 0, 0, 0, 50}, path[9:])
}

func TestAViewThatStandsStillIsPutBackIfTheGameTouchesIt(t *testing.T) {
	v, all := stillWorld(t, 200)
	v.viewOf(all[150]).X = -1
	ecs.Unset[ecs.View[Place]](v.World.World, v.copyOf(all[20]))

	v.draw(2)
	assert.Equal(t, &Place{X: 150}, v.viewOf(all[150]))
	assert.Equal(t, &Place{X: 20}, v.viewOf(all[20]))
}

func TestViewsLieBetweenTheSnapshotsThatCameWhileEntitiesStopAndGo(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		r, random := newRig(t), rand.New(rand.NewPCG(rapid.Uint64().Draw(t, "seed"), 0))
		loss, behind := rapid.SampledFrom([]float64{0, 0.1, 0.3}).Draw(t, "loss"), rapid.Float64Range(1, 30).Draw(t, "behind")
		v, ledger := r.join(unlimited), drawn.Ledger{}
		arche.AddResource(v.World.World, &ledger)
		all, speeds := make([]arche.Entity, 6), make([]float32, 6)
		for i := range all {
			all[i] = r.spawn(Place{})
		}
		r.run(1)

		// places has each entity's X in the snapshots that came, which were those of ticks.
		ticks, places := []float64{1}, [][]float32{make([]float32, len(all))}
		for range 80 {
			if random.IntN(4) == 0 {
				speeds[random.IntN(len(all))] = []float32{0, 0, 0, 0, 1, -2}[random.IntN(6)]
			}
			var now []float32
			for i, e := range all {
				get[Place](r.World, e).X += speeds[i]
				now = append(now, get[Place](r.World, e).X)
			}
			r.send()
			if random.Float64() >= loss {
				v.receive(v.packets...)
				v.acknowledge(v.ack())
				ticks, places = append(ticks, float64(r.tick)), append(places, now)
			}
			v.draw(behind)
			for i, e := range all {
				claim := ledger[v.copyOf(e)]
				require.EqualValues(t, ticks[len(ticks)-1], claim.Newest)
				next, _ := slices.BinarySearch(ticks, claim.Tick)
				if claim.Ease == drawn.NotEased && next > 0 && next < len(ticks) {
					from, to, share := places[next-1][i], places[next][i], (claim.Tick-ticks[next-1])/(ticks[next]-ticks[next-1])
					require.InDelta(t, from+(to-from)*float32(share), v.viewOf(e).X, 0.001)
				}
			}
		}
	})
}
