package replication_test

import (
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	arche "github.com/mlange-42/arche/ecs"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/archenet/archenet/ecs"
	"github.com/archenet/archenet/replication"
)

func spawnMany(r *rig, n int) (all []arche.Entity) {
	for range n {
		all = append(all, r.spawn(Place{}))
	}
	return all
}

func randomise(r *rig, all []arche.Entity, random *rand.Rand) {
	for _, e := range all {
		set(r, e, Traits{Raw: 1 + random.Float32()})
	}
}

func TestTheRestOfASnapshotIsUsedWhenOneDatagramIsLost(t *testing.T) {
	r := newRig(t)
	v, all := r.join(unlimited), spawnMany(r, 600)
	for _, e := range all {
		set(r, e, Traits{Lean: [4]float32{3: 1}})
	}
	r.run(3)
	randomise(r, all, rand.New(rand.NewPCG(1, 2)))
	r.send()
	require.Greater(t, len(v.packets), 2)
	lost, whole := v.packets[1], v.size()
	v.receive(slices.Delete(v.packets, 1, 2)...)
	v.acknowledge(v.ack())

	stale := 0
	for _, e := range all {
		if got := get[Traits](v.World, v.copyOf(e)); got.Raw == 0 {
			stale++
		} else {
			require.Equal(t, get[Traits](r.World, e).Raw, got.Raw)
		}
	}
	assert.InDelta(t, len(all)*len(lost.data)/whole, stale, 10)

	r.run(1)
	assert.InDelta(t, len(lost.data), v.size(), 20, "only what was lost is sent again")
	v.requireInSync()
}

func TestAChunkWithAnUnknownBaselineIsDroppedAndTheNextRecover(t *testing.T) {
	r := newRig(t)
	v, e := r.join(unlimited), r.spawn(Place{X: 1})
	r.run(3)
	// Another receiver acknowledges what this one never gets.
	other := newRig(t).join(unlimited)
	other.rig = r
	v.peer = r.sender.Join(v.id, v, 0, unlimited, r.now())
	for range 5 {
		r.send()
		other.receive(v.packets...)
		v.acknowledge(other.ack())
	}
	set(r, e, Place{X: 2})
	r.run(1)
	assert.EqualValues(t, 1, v.receiver.Stats.MissingBaselines)
	assert.Equal(t, Place{X: 1}, *get[Place](v.World, v.copyOf(e)))
	r.run(64)
	v.requireInSync()
}

func TestAnExpiredBaselineMeansAFullState(t *testing.T) {
	r, random := newRig(t), rand.New(rand.NewPCG(1, 2))
	v, all := r.join(unlimited), spawnMany(r, 20)
	r.run(3)
	for range 300 {
		randomise(r, all[:3], random)
		r.send()
		v.receive(v.packets...)
		v.requireInSync()
	}
	assert.Zero(t, v.receiver.Stats.MissingBaselines)
}

func TestADatagramThatComesTwiceOrLateChangesNothing(t *testing.T) {
	r := newRig(t)
	v, e, gone := r.join(unlimited), r.spawn(Place{}), r.spawn(Place{})
	r.run(2)
	twice := v.packets
	set(r, e, Place{X: 1})
	r.send()
	late := v.packets
	set(r, e, Place{X: 2})
	r.RemoveEntity(gone)
	r.run(1)
	v.receive(slices.Concat(twice, late)...)
	v.requireInSync()
	assert.EqualValues(t, 2, v.receiver.Stats.StaleChunks)
}

func TestAnEntityLargerThanADatagramArrives(t *testing.T) {
	for name, c := range map[string]struct {
		bytes, packets    int
		private, onStream bool
	}{
		"in fragments":            {3000, 3, false, false},
		"in fragments, privately": {3000, 3, true, false},
		"on the stream":           {50000, 1, false, true},
		"privately on the stream": {50000, 1, true, true},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			v, e := r.join(unlimited), r.spawn(Place{})
			if c.private {
				set(r, e, ecs.Owner{Player: v.id})
			}
			r.run(2)
			set(r, e, Label{noise(c.bytes)})
			r.send()
			large := slices.DeleteFunc(slices.Clone(v.packets), func(p packet) bool { return len(p.data) < 100 })
			require.Len(t, large, c.packets)
			require.Equal(t, c.onStream, large[0].onStream)

			r.send()
			if c.onStream {
				assert.Less(t, v.size(), 100, "the stream carries it once")
				v.receive(large...)
			} else {
				v.receive(large[1:]...)
				require.Nil(t, get[Label](v.World, v.copyOf(e)), "a fragment is missing")
				slices.Reverse(v.packets)
			}
			v.receive(v.packets...)
			require.Len(t, get[Label](v.World, v.copyOf(e)).Text, c.bytes)

			v.acknowledge(v.ack())
			set(r, e, Place{X: 3})
			r.run(1)
			assert.Less(t, v.size(), 100, "what has not changed is not sent again")
			v.requireInSync()
		})
	}
}

func TestALargeEntityTakesTheStreamWhenItsFragmentsKeepBeingLost(t *testing.T) {
	r := newRig(t)
	v, e := r.join(unlimited), r.spawn(Place{})
	r.run(2)
	set(r, e, Label{noise(8000)})
	for range tickRate {
		r.send()
		v.receive(slices.DeleteFunc(v.packets, func(p packet) bool { return !p.onStream && len(p.data) > 1000 })...)
		v.acknowledge(v.ack())
	}
	v.requireInSync()
}

func TestALargeFirstStateTakesTheStreamOnce(t *testing.T) {
	r := newRig(t)
	spawnMany(r, 5000)
	v := r.join(unlimited)
	r.send()
	first, firstSize := v.packets, v.size()
	assert.True(t, first[len(first)-1].onStream)
	r.send()
	assert.Less(t, v.size(), firstSize/10)
	v.receive(first...)
	assert.Equal(t, 5000, v.count())
}

func TestAReceiverRefusesMoreStateThanItsLimit(t *testing.T) {
	r := newRig(t)
	v := r.joinWithin(unlimited, 100<<10)
	for _, e := range spawnMany(r, 4) {
		set(r, e, Label{strings.Repeat("a", 50000)})
	}
	r.send()
	assert.ErrorIs(t, v.decode(v.packets[len(v.packets)-1]), replication.ErrTooLarge)
	v.apply()
	assert.Zero(t, v.count())
}

func TestAnyFragmentsThatAreEnoughGiveThePacket(t *testing.T) {
	r := newRig(t)
	v, e := r.join(unlimited), r.spawn(Place{})
	set(r, e, ecs.Owner{Player: v.id})
	for i := range 200 {
		r.send()
		if i%3 > 0 {
			v.receive(v.packets...)
		}
		v.acknowledge(v.ack())
	}
	random := rand.New(rand.NewPCG(1, 1))
	for size := 1300; size < 8000; size += 331 {
		set(r, e, Label{noise(size)})
		r.send()
		fragments, count := slices.Clone(v.packets), int(v.packets[0].data[4])
		require.Greater(t, len(fragments), count, "a third of the packets are lost, so there is parity")
		random.Shuffle(len(fragments), func(i, j int) { fragments[i], fragments[j] = fragments[j], fragments[i] })
		v.receive(append(fragments[:count-1:count-1], fragments[0])...)
		require.Error(t, v.difference())
		v.receive(fragments[count-1])
		v.requireInSync()
		v.receive(fragments[count:]...)
		set(r, e, Label{})
		r.run(1)
	}
	assert.Zero(t, v.receiver.Stats.StaleChunks)
}
