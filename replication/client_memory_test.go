package replication_test

import (
	"runtime"
	"testing"

	arche "github.com/mlange-42/arche/ecs"
	"github.com/stretchr/testify/assert"

	"github.com/archenet/archenet/internal/seeded"
	"github.com/archenet/archenet/replication/internal/store"
)

// play runs ticks on a perfect link, with a frame of the client's after each.
func (v *client) play(ticks int) {
	for range ticks {
		v.rig.run(1)
		v.mirror.Undo()
		v.draw(2.5)
	}
}

func liveHeap() int {
	var stats runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return int(stats.HeapAlloc)
}

// heapOfMirror returns how many bytes a client's receiver and mirror keep, by letting go of them.
func (v *client) heapOfMirror() int {
	with := liveHeap()
	v.receiver, v.mirror, v.ShapesInUse = nil, nil, nil
	without := liveHeap()
	runtime.KeepAlive(v)
	return with - without
}

func TestAClientsMemoryFollowsTheEntitiesThatAreLeftAfterAPeak(t *testing.T) {
	// Each of those that are left is the last of its block.
	const peak, left = 16384, 256
	r := newRig(t)
	v := r.join(unlimited)
	var all []arche.Entity
	for range peak {
		all = append(all, r.spawn(Place{}))
	}
	v.play(20)
	for i, e := range all {
		if i%(peak/left) != 0 {
			r.RemoveEntity(e)
		}
	}
	v.play(22 * tickRate)

	v.requireInSync()
	assert.Less(t, v.heapOfMirror(), 1600<<10)
}

func TestAClientAllocatesNothingWhileEntitiesStopAndGo(t *testing.T) {
	if seeded.UnderRace() {
		t.Skip("the race detector allocates")
	}
	v, all := stillWorld(t, 300)
	r := v.rig
	// The rig allocates, so the ticks are recorded first, and then played to a second client.
	var ticks [][]packet
	recorded := r.join(unlimited)
	for tick := range 6 * store.ReplenishEvery {
		for i, e := range all {
			if i%7 == 0 && (tick+i/64*9)%32 < 10 {
				get[Place](r.World, e).Y += 0.25
			}
		}
		r.run(1)
		ticks = append(ticks, recorded.packets)
	}

	r.tick -= int64(len(ticks))
	v = r.join(unlimited)
	assert.Zero(t, testing.AllocsPerRun(1, func() {
		for _, packets := range ticks[:3*store.ReplenishEvery] {
			r.tick++
			for _, p := range packets {
				assert.NoError(t, v.decode(p))
			}
			v.mirror.Apply()
			v.roster.Announce()
			v.mirror.Undo()
			v.draw(2.5)
		}
		ticks = ticks[3*store.ReplenishEvery:]
	}))
	assert.Equal(t, get[Place](r.World, all[70]), get[Place](v.World, v.copyOf(all[70])))
}
