package replication_test

import (
	"bytes"
	"testing"
	"time"

	arche "github.com/mlange-42/arche/ecs"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/archenet/archenet/ecs"
	"github.com/archenet/archenet/internal/mark"
	"github.com/archenet/archenet/internal/state"
	"github.com/archenet/archenet/replication"
	"github.com/archenet/archenet/replication/internal/codec"
	"github.com/archenet/archenet/transport"
	"github.com/archenet/archenet/wire"
)

type Chart struct {
	Cells []uint8 `net:"maxlen=1048576"`
}

func bindChart(t require.TestingT) *state.World {
	registry := ecs.NewRegistry()
	ecs.Mark[Ship](registry, mark.Options{Interpolate: true})
	ecs.Mark[Chart](registry, mark.Options{Resource: true})
	world := arche.NewWorld()
	bound, err := state.Bind(&world, registry, tickRate)
	require.NoError(t, err)
	return bound
}

// chartRig returns a client that has had the chart in one transfer, and the server's chart.
func chartRig(t require.TestingT, maxBytes int) (*client, *Chart) {
	r := &rig{World: bindChart(t), t: t}
	r.capture = replication.NewCapture(r.World, 4)
	r.sender = replication.NewSender(r.capture, time.Second/tickRate, transport.MaxDatagram)
	r.capture.Register(r.NewEntity(r.IDs.Globals))
	chart := arche.GetResource[Chart](r.World.World)
	chart.Cells = []byte(noise(2500))
	v := r.joinWith(bindChart(t), 20_000, maxBytes)
	r.run(6)
	require.True(t, v.hasChart(chart))
	return v, chart
}

func (v *client) hasChart(chart *Chart) bool {
	return bytes.Equal(chart.Cells, arche.GetResource[Chart](v.World.World).Cells)
}

// takeParts runs ticks in which only datagrams arrive, and returns the parts of transfers.
func (v *client) takeParts(ticks int) (parts []packet) {
	for range ticks {
		v.rig.send()
		for _, p := range v.packets {
			if p.onStream {
				parts = append(parts, p)
			} else {
				v.receive(p)
			}
		}
		v.acknowledge(v.ack())
	}
	return parts
}

func TestATransferCostsItsEditsAndShowsOnlyOnceItIsWhole(t *testing.T) {
	v, chart := chartRig(t, 1<<20)
	chart.Cells = append(chart.Cells, noise(100)...)
	v.rig.run(1)
	require.True(t, v.hasChart(chart), "a small change is in the next snapshot")

	copy(chart.Cells[700:], noise(1000))
	parts, size := v.takeParts(10), 0
	for _, part := range parts {
		size += len(part.data)
		v.receive(part)
	}
	assert.Greater(t, len(parts), 1)
	assert.InDelta(t, 1010, size, 15)
	require.False(t, v.hasChart(chart))
	v.rig.run(2)
	assert.True(t, v.hasChart(chart))
}

func TestATransferIsRefusedWithoutItsStartOrOverTheLimit(t *testing.T) {
	v, chart := chartRig(t, 200<<10)
	copy(chart.Cells, noise(1000))
	assert.ErrorContains(t, v.decode(v.takeParts(10)[1]), "no first part")

	v, chart = chartRig(t, 200<<10)
	chart.Cells = append([]byte(noise(200)), make([]byte, 1_000_000)...)
	assert.ErrorIs(t, v.decode(v.takeParts(10)[0]), replication.ErrTooLarge)
}

// FuzzTransfer tries two packets on the stream, and then a datagram.
func FuzzTransfer(f *testing.F) {
	v, chart := chartRig(f, 1<<20)
	copy(chart.Cells, noise(1000))
	parts := v.takeParts(10)
	v.receive(parts...)
	v.rig.run(2)
	f.Add(parts[0].data, parts[1].data, v.packets[0].data)
	f.Fuzz(func(t *testing.T, first, second, datagram []byte) {
		v, _ := chartRig(t, 1<<20)
		for _, p := range []packet{{first, true}, {second, true}, {datagram, false}} {
			if v.decode(p) != nil && p.onStream {
				return
			}
			v.apply()
		}
		require.LessOrEqual(t, len(arche.GetResource[Chart](v.World.World).Cells), 1<<20)
	})
}

// A transfer's elements are exact, so a quantised value that took them over would have the wrong number of them.
func TestAQuantisedValueCannotBeCodedAgainstATransfer(t *testing.T) {
	v, _ := chartRig(t, 1<<20)
	var w wire.Writer
	w.Bits(0, 8)
	w.Bits(codec.SnapshotOnStream, codec.StreamKindBits)
	w.Bits(uint64(v.rig.tick+1), 64-codec.StreamKindBits)
	w.Bool(false)
	w.Bool(false)    // No private section follows.
	w.Bits(0b111, 3) // The first block has one new entity.
	codec.WriteSubset(&w, 1<<63, ^uint64(0))
	w.Bits(0, 2)
	w.Gamma(0) // It is whole and quantised, and has only the chart.
	w.Bool(false)
	for _, c := range v.Sent {
		w.Bool(c.Name == "Chart")
	}
	w.Gamma(1)
	w.Bits(0, 64)
	assert.ErrorContains(t, v.decode(packet{w.Bytes(), true}), "a quantised value is coded against a transfer")
}
