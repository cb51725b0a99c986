package replication_test

import (
	"math/rand/v2"
	"runtime"
	"testing"

	arche "github.com/mlange-42/arche/ecs"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/archenet/archenet/replication"
	"github.com/archenet/archenet/replication/internal/store"
)

// untilMemoryIsBack is more ticks than any pool takes to forget its peak.
const untilMemoryIsBack = 10 * store.ReplenishEvery

func (r *rig) spawnMany(n int) (all []arche.Entity) {
	for i := range n {
		all = append(all, r.spawn(Place{X: float32(i % 50), Y: float32(i / 50 % 50)}))
	}
	return all
}

// runAndDraw is [rig.run] for a client that also shows its views, and so lets go of the past.
func (v *client) runAndDraw(ticks int) {
	for range ticks {
		v.rig.run(1)
		v.mirror.Interpolate(float64(v.rig.tick-2), 0)
	}
}

func TestAWorldAtRestCostsOnlyAPacketsHeader(t *testing.T) {
	for _, hasRadius := range []bool{false, true} {
		r := newRig(t)
		all, v := r.spawnMany(3000), r.join(unlimited)
		if hasRadius {
			r.seeWithin(30)
			v.peer.Focus = all[0]
		}
		r.run(100)
		assert.Equal(t, 7, v.size())
		assert.Equal(t, r.tick, v.mirror.SentAt(r.Directory.ID(all[70])), "the client knows that it is still there")

		get[Place](r.World, all[70]).X++
		r.run(1)
		v.requireInSync()
		assert.LessOrEqual(t, v.size(), 17)
		r.run(1)
		assert.Equal(t, 7, v.size())
	}
}

func TestABlockThatIsLostOrWaitsIsNotCalledStill(t *testing.T) {
	r := newRig(t)
	all, v := r.spawnMany(1000), r.join(unlimited)
	r.run(5)
	stopped, before := r.Directory.ID(all[999]), r.tick
	for _, e := range all[:900] {
		set(r, e, Place{X: 100 * float32(e.ID()%5), Y: -float32(e.ID() % 499)})
	}
	r.send()
	require.Greater(t, len(v.packets), 1)
	v.receive(v.packets[len(v.packets)-1])
	assert.Equal(t, before, v.mirror.SentAt(1), "its packet was lost")
	assert.Equal(t, r.tick, v.mirror.SentAt(stopped))

	v.peer.SetBudget(1000)
	r.run(3)
	assert.Equal(t, before, v.mirror.SentAt(300), "it waits for the budget")
	assert.Equal(t, r.tick, v.mirror.SentAt(stopped))
}

// The pauses are long enough for both sides to drop what a block needs only while it changes.
func TestAWorldThatStopsAndStartsKeepsItsBaselines(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		r, history := newRig(t), serverHistory{}
		random := rand.New(rand.NewPCG(rapid.Uint64().Draw(t, "seed"), 1))
		if rapid.Bool().Draw(t, "has a radius") {
			r.seeWithin(150)
		}
		c := newRandomWorld(r, random, rapid.IntRange(1, 20).Draw(t, "entities"))
		v := r.join(rapid.SampledFrom([]int{unlimited, 5000}).Draw(t, "budget"))
		r.watch(v, c.any())
		l := newBadLink(v, random, rapid.SampledFrom([]float64{0, 0.4}).Draw(t, "loss"), rapid.SampledFrom([]int{0, 4, 25}).Draw(t, "delay"), 0)
		for range 2 {
			moving := 1 + random.IntN(20)
			for tick := range moving + 20 + random.IntN(150) {
				if tick < moving {
					c.step()
				}
				r.send()
				history.note(r)
				l.carry()
				history.check(t, v)
			}
		}
		for waited := 0; l.difference() != nil; waited++ {
			require.Less(t, waited, 1000, "%v", l.difference())
			r.send()
			l.carry()
		}
		require.Zero(t, v.receiver.Stats.MissingBaselines)
		r.requireNoPageIsLeft()
	})
}

func TestAnEntityThatHasLongStoodStillCanBeRewoundAcrossItsNextMove(t *testing.T) {
	r := newRig(t)
	e := r.spawn(Place{X: 1})
	r.run(100)
	set(r, e, Place{X: 2})
	r.run(2)
	for back, want := range []float32{2, 2, 1, 1} {
		place, err := replication.Rewind[Place](r.capture, e, float64(r.tick)-float64(back))
		require.NoError(t, err)
		assert.Equal(t, want, place.X, "%d ticks back", back)
	}
}

func TestASurvivorAmongDeadIDsKeepsLittleMemory(t *testing.T) {
	const survivors = 600
	r := newRig(t)
	v := r.join(unlimited)
	r.run(5)
	before := liveHeap()
	for range survivors / 4 {
		all := r.spawnMany(4 * store.BlockSize)
		v.runAndDraw(1)
		for i, e := range all {
			if i%store.BlockSize != 0 {
				r.RemoveEntity(e)
			}
		}
	}
	v.runAndDraw(untilMemoryIsBack)
	v.requireInSync()
	assert.Equal(t, 7, v.size())
	assert.Less(t, (liveHeap()-before)/survivors, 6000, "bytes for each, on both sides together")
	runtime.KeepAlive(r)
}

func TestMemoryComesBackAfterAPeak(t *testing.T) {
	r := newRig(t)
	r.seeWithin(100)
	v := r.join(unlimited)
	v.peer.Focus = r.spawn(Place{})
	r.run(5)
	before := liveHeap()
	all := r.spawnMany(5000)
	for range 70 {
		for _, e := range all {
			get[Place](r.World, e).X += 0.1
		}
		v.runAndDraw(1)
	}
	require.Equal(t, 5001, v.count())
	peak := liveHeap() - before
	for _, e := range all {
		r.RemoveEntity(e)
	}
	v.runAndDraw(untilMemoryIsBack)
	v.requireInSync()
	assert.Less(t, liveHeap()-before, peak/4)
	runtime.KeepAlive(r)
}
