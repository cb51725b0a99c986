package transport_test

import (
	"encoding/binary"
	"math"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/archenet/archenet/transport"
)

var epoch = time.Unix(1000, 0)

// condition sends n numbered packets of 100 bytes, a millisecond apart, and returns what comes out.
func condition(t *testing.T, c *transport.Conditioner, n int) (kept int, numbers []int, delays []time.Duration) {
	sentAt := func(i int) time.Time { return epoch.Add(time.Duration(i) * ms) }
	payload := make([]byte, 100)
	for i := range n {
		binary.LittleEndian.PutUint32(payload, uint32(i))
		if c.Send(sentAt(i), payload) {
			kept++
		}
	}
	var last time.Time
	for c.Pending() {
		data, released, ok := c.Receive(epoch.Add(time.Hour))
		require.True(t, ok)
		require.False(t, released.Before(last), "the oldest release comes first")
		number := int(binary.LittleEndian.Uint32(data))
		last, numbers, delays = released, append(numbers, number), append(delays, released.Sub(sentAt(number)))
	}
	return kept, numbers, delays
}

func TestPacketIsHeldForTheLatencyExactly(t *testing.T) {
	c := transport.NewConditioner(transport.Link{Latency: 50 * ms}, 1)
	c.Send(epoch, []byte("x"))
	_, _, ok := c.Receive(epoch.Add(50*ms - 1))
	assert.False(t, ok)
	data, released, _ := c.Receive(epoch.Add(50 * ms))
	assert.Equal(t, "x", string(data))
	assert.Equal(t, epoch.Add(50*ms), released)
	assert.False(t, c.Pending())
}

func TestLossJitterAndDuplicatesFollowTheLinkAndTheSeed(t *testing.T) {
	link := transport.Link{Latency: 50 * ms, Jitter: 20 * ms, Loss: 0.2, Duplicate: 0.1}
	kept, numbers, delays := condition(t, transport.NewConditioner(link, 1), 10_000)
	assert.InDelta(t, 8000, kept, 150)
	assert.InDelta(t, 800, len(numbers)-kept, 100)
	assert.False(t, slices.IsSorted(numbers))
	assert.InDelta(t, 50.05, slices.Min(delays).Seconds()*1000, 0.05)
	assert.InDelta(t, 69.95, slices.Max(delays).Seconds()*1000, 0.05)

	_, again, _ := condition(t, transport.NewConditioner(link, 1), 10_000)
	_, other, _ := condition(t, transport.NewConditioner(link, 2), 10_000)
	assert.True(t, slices.Equal(numbers, again))
	assert.False(t, slices.Equal(numbers, other))
}

func TestBandwidthQueuesForABoundedTimeAndThenDrops(t *testing.T) {
	kept, numbers, delays := condition(t, transport.NewConditioner(transport.Link{Bandwidth: 50_000, Queue: 100 * ms}, 1), 1000)
	assert.InDelta(t, 550, kept, 1)
	assert.True(t, slices.IsSorted(numbers))
	assert.Equal(t, []time.Duration{2 * ms, 102 * ms}, []time.Duration{delays[0], slices.Max(delays)})
}

func TestNonsenseIsClampedAndAnOutageDropsEverything(t *testing.T) {
	c := transport.NewConditioner(transport.Link{Latency: -1, Jitter: -1, Loss: math.NaN(), Duplicate: 7, Bandwidth: -1, Queue: -1}, 1)
	assert.Equal(t, transport.Link{Duplicate: 1}, c.Shaper().Link())
	c.Shaper().SetOutage(true)
	assert.False(t, c.Send(epoch, nil))
	c.Shaper().SetOutage(false)
	c.Shaper().SetLink(transport.Link{Latency: math.MaxInt64, Jitter: math.MaxInt64})
	assert.True(t, c.Send(epoch, nil))
	_, _, ok := c.Receive(epoch.Add(time.Hour))
	assert.False(t, ok)
}
