package transport_test

import (
	"runtime"
	"slices"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	_ "github.com/archenet/archenet/internal/seeded"
	"github.com/archenet/archenet/transport"
	"github.com/archenet/archenet/transport/internal/conformance"
)

func memoryMatch(t *testing.T, limits transport.Limits) *conformance.Match {
	return conformance.NewMatch(t, memoryNetwork(t, limits))
}

func TestStreamIsWholeAndOrderedOnAnyLink(t *testing.T) {
	rapid.Check(t, func(rt *rapid.T) {
		m := memoryMatch(t, transport.Limits{})
		client, server := m.Join(transport.NewShaper(transport.Link{
			Latency:   time.Duration(rapid.IntRange(0, 400).Draw(rt, "latency")) * ms,
			Jitter:    time.Duration(rapid.IntRange(0, 100).Draw(rt, "jitter")) * ms,
			Loss:      rapid.Float64Range(0, 0.5).Draw(rt, "loss"),
			Duplicate: rapid.Float64Range(0, 1).Draw(rt, "duplicate"),
			Bandwidth: rapid.SampledFrom([]int{0, 50_000}).Draw(rt, "bandwidth"),
		}, rapid.Uint64().Draw(rt, "seed")))
		var want []string
		for i, size := range rapid.SliceOfN(rapid.IntRange(0, 3000), 1, 20).Draw(rt, "sizes") {
			want = append(want, string(conformance.Noise(byte(i), size)))
			require.NoError(rt, server.Send(transport.Stream, []byte(want[i])))
		}
		m.Until("all arrive", func() bool { return len(client.Messages) >= len(want) })
		require.True(rt, slices.Equal(want, client.Messages))
	})
}

func TestStreamKeepsUpAtHalfLossAndASecondsRoundTrip(t *testing.T) {
	run := func() (time.Duration, transport.Stats) {
		m := memoryMatch(t, transport.Limits{})
		client, server := m.Join(transport.NewShaper(transport.Link{Latency: 500 * ms, Loss: 0.5}, 1))
		require.NoError(t, server.Send(transport.Stream, make([]byte, 200_000)))
		for range 1800 {
			require.NoError(t, server.Send(transport.Stream, []byte("news")))
			m.For(16 * ms)
		}
		return m.Until("all arrive", func() bool { return len(client.Messages) == 1801 }), server.Stats()
	}
	tail, stats := run()
	assert.Less(t, tail, 15*time.Second)
	tailAgain, statsAgain := run()
	assert.Equal(t, tail, tailAgain)
	assert.Equal(t, stats, statsAgain)
}

func TestLatencyHoldsWhateverTheClocksOffsetAndDrift(t *testing.T) {
	for _, clock := range []struct {
		offset, frame time.Duration
		frames        []int
	}{{0, 10 * ms, []int{10}}, {time.Hour, 10200 * time.Microsecond, []int{9, 10, 11}}, {-time.Hour, 9800 * time.Microsecond, []int{9, 10, 11}}} {
		memory := transport.NewMemory(transport.Limits{})
		ends := []transport.Conn{memory.Dialer(transport.NewShaper(transport.Link{Latency: 100 * ms}, 1)).Dial()}
		arrived := 0
		for frame := range 3000 {
			if server, ok := memory.Accept(); ok {
				ends = append(ends, server)
			}
			times := []time.Time{epoch.Add(clock.offset + time.Duration(frame)*clock.frame), epoch.Add(time.Duration(frame) * 10 * ms)}
			for i, end := range ends {
				end.Update(times[i])
				for _, data, ok := end.Receive(); ok; _, data, ok = end.Receive() {
					sent, _ := strconv.Atoi(string(data))
					require.Contains(t, clock.frames, frame-sent)
					arrived++
				}
				require.NoError(t, end.Send(transport.Datagram, []byte(strconv.Itoa(frame))))
			}
		}
		assert.Greater(t, arrived, 5900)
	}
}

func TestConnectionsWaitingForAcceptAreLimitedAndAClosedListenerIsSilent(t *testing.T) {
	m := memoryMatch(t, transport.Limits{Handshakes: 2})
	for range 3 {
		m.Dial(m.Dialer(nil))
	}
	assert.Equal(t, 2, m.Listener.Stats().Handshakes)
	assert.EqualValues(t, 1, m.Drops("handshake_limit"))
	m.Until("the third tries again", func() bool { return len(m.Servers) == 3 })

	require.NoError(t, m.Listener.Close())
	assert.ErrorIs(t, m.Ended(m.Dial(m.Dialer(nil))), transport.ErrNoAnswer)
}

func TestEndsMayRunOnDifferentGoroutines(t *testing.T) {
	memory := transport.NewMemory(transport.Limits{})
	client := memory.Dialer(nil).Dial()
	server, _ := memory.Accept()
	var both sync.WaitGroup
	for _, end := range []transport.Conn{client, server} {
		both.Go(func() {
			for i := range 500 {
				assert.NoError(t, end.Send(transport.Stream, []byte(strconv.Itoa(i))))
				end.Update(epoch)
				_, data, ok := end.Receive()
				for ; !ok; _, data, ok = end.Receive() {
					runtime.Gosched()
					end.Update(epoch)
				}
				assert.Equal(t, strconv.Itoa(i), string(data))
			}
		})
	}
	both.Wait()
}
