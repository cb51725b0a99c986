package replication_test

import (
	"slices"
	"strings"
	"testing"
	"unsafe"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/archenet/archenet/ecs"
	"github.com/archenet/archenet/internal/layout"
	"github.com/archenet/archenet/replication"
)

// emit gives the next tick so many events.
func (r *rig) emit(count int, text string) {
	words := r.Events[0].Layout.Append(nil, unsafe.Pointer(&Label{text}), layout.Quantized, nil)
	r.sender.Announce(r.tick+1, slices.Repeat([]ecs.Emitted{{Words: words}}, count))
}

// snapshotFrom returns the snapshot that the packets make, or nil.
func (v *client) snapshotFrom(packets ...packet) *replication.Snapshot {
	for _, p := range packets {
		require.NoError(v.rig.t, v.decode(p))
	}
	_, snapshot := v.mirror.Apply()
	return snapshot
}

func TestAFewEventsCostNoNumbersAndNoPacket(t *testing.T) {
	r := newRig(t)
	v := r.join(unlimited)
	r.run(3)
	quiet := v.size()
	r.emit(8, "a")
	r.run(1)
	require.Len(t, v.packets, 1)
	// Each has 8 bits before its value, and 13 in it. The count grows by 6 bits.
	assert.InDelta(t, float64(8*(8+13)+6)/8, v.size()-quiet, 0.9)
	r.run(1)
	assert.Equal(t, quiet, v.size())
}

func TestASnapshotNeedsOnlyItsFirstDatagramHoweverManyEventsItHas(t *testing.T) {
	for _, events := range []struct{ count, size int }{{500, 10}, {1, 3000}, {1, 20000}} {
		r := newRig(t)
		v := r.join(unlimited)
		r.run(3)
		r.emit(events.count, strings.Repeat("a", events.size))
		r.send()
		late := v.packets[1:]
		snapshot := v.snapshotFrom(v.packets[0])
		require.Equal(t, r.tick, snapshot.Tick)
		require.EqualValues(t, 1, snapshot.EventLag)
		require.Empty(t, snapshot.Events, "a tick's events come together")

		r.send()
		slices.Reverse(late)
		snapshot = v.snapshotFrom(append(late, v.packets...)...)
		assert.Len(t, snapshot.Events, events.count)
		assert.Zero(t, snapshot.EventLag+snapshot.MissedEvents)
	}
}

func TestEventsThatOvertakeASnapshotWaitForTheirOwn(t *testing.T) {
	r := newRig(t)
	v := r.join(unlimited)
	r.run(3)
	r.send()
	earlier := v.packets
	r.emit(1, strings.Repeat("a", 3000))
	r.send()
	assert.Empty(t, v.snapshotFrom(slices.Concat(v.packets[1:], earlier)...).Events)
	assert.Len(t, v.snapshotFrom(v.packets[0]).Events, 1)
}

func TestAnEventOnAStreamThatIsLostIsSentAgain(t *testing.T) {
	r := newRig(t)
	v := r.join(unlimited)
	r.run(3)
	r.emit(1, strings.Repeat("a", 20000))
	r.send()
	require.True(t, v.packets[1].onStream)
	r.send()
	require.Len(t, v.packets, 1, "the stream needs no repeat")
	v.peer.Reconnect(r.now())
	r.send()
	assert.Len(t, v.snapshotFrom(v.packets...).Events, 1)
}
