package conformance

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/archenet/archenet/transport"
)

const ms = time.Millisecond

var bad = transport.Link{Latency: 10 * ms, Jitter: 10 * ms, Loss: 0.2, Duplicate: 0.1}

// Run tests a transport. Listen gives the limits to the listener and to its dialers.
func Run(t *testing.T, listen func(t *testing.T, limits transport.Limits) Network) {
	for _, test := range []struct {
		name   string
		limits transport.Limits
		run    func(*testing.T, *Match)
	}{
		{"DatagramsOfEverySizeArriveWhole", transport.Limits{}, datagramsArriveWhole},
		{"StreamKeepsOrderAndBoundariesOnABadLink", transport.Limits{}, streamKeepsOrder},
		{"LargestMessagesArrive", transport.Limits{}, largestMessagesArrive},
		{"OversizedSendsAreRefusedAndTheConnectionLives", transport.Limits{MaxMessage: 100}, oversizedSends},
		{"ConnectingQueuesTheStreamAndDropsDatagrams", transport.Limits{}, connectingQueues},
		{"CloseDeliversTheStreamAndThenTheGoodbye", transport.Limits{}, closeDelivers},
		{"GoodbyeIsPlainTextOfBoundedLength", transport.Limits{}, goodbyeIsPlain},
		{"ClosingTheListenerSaysGoodbye", transport.Limits{ConnectTimeout: time.Second}, listenerCloses},
		{"KeepalivesHoldAnIdleConnectionAndAnOutageEndsIt", transport.Limits{Timeout: 600 * ms}, keepalives},
		{"DialInAnOutageGetsNoAnswer", transport.Limits{ConnectTimeout: 300 * ms}, noAnswer},
		{"StalledClientFindsTheNewestDatagrams", transport.Limits{ReceiveQueue: 8}, stalledFindsNewest},
		{"StalledClientTimesOutThoughItsStreamIsAcknowledged", transport.Limits{Timeout: 600 * ms}, stalledTimesOut},
		{"ClientThatStopsReadingIsDroppedWithABoundedBacklog", transport.Limits{StreamBacklog: 1 << 20}, stopsReading},
		{"FloodEndsThatClientOnly", transport.Limits{PacketsPerSecond: 100}, flood("PacketsPerSecond, 100", "packet_rate")},
		{"FloodOfBytesEndsThatClientOnly", transport.Limits{BytesPerSecond: 50_000}, flood("BytesPerSecond, 50000", "byte_rate")},
		{"StreamOverTheRateIsSlowedAndNotDropped", transport.Limits{BytesPerSecond: 100_000}, streamIsSlowed},
		{"BurstsOfSnapshotsFitTheDefaults", transport.Limits{}, bursts},
	} {
		t.Run(test.name, func(t *testing.T) {
			t.Parallel()
			test.run(t, NewMatch(t, listen(t, test.limits)))
		})
	}
}

// Noise is size bytes that follow from seed.
func Noise(seed byte, size int) []byte {
	data := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{seed}).Read(data) // never fails
	return data
}

func datagramsArriveWhole(t *testing.T, m *Match) {
	client, server := m.Join(nil)
	var want []string
	for _, size := range []int{0, 1, 128, 129, transport.MaxDatagram} {
		data := Noise(1, size)
		want = append(want, string(data))
		require.NoError(t, client.Send(transport.Datagram, data))
		require.NoError(t, server.Send(transport.Datagram, data))
		clear(data)
	}
	m.Until("all arrive", func() bool { return len(client.Datagrams)+len(server.Datagrams) == 2*len(want) })
	assert.ElementsMatch(t, want, client.Datagrams)
	assert.ElementsMatch(t, want, server.Datagrams)
	assert.NotEmpty(t, server.RemoteAddress())
	assert.Greater(t, client.Stats().BytesSent, uint64(transport.MaxDatagram))
	assert.Greater(t, server.Stats().PacketsReceived, uint64(len(want)))
	stats := m.Listener.Stats()
	assert.Equal(t, []int{1, 1, 0}, []int{int(stats.Accepted), stats.Open, stats.Handshakes})
	assert.GreaterOrEqual(t, stats.BytesReceived, uint64(transport.MaxDatagram))
}

func streamKeepsOrder(t *testing.T, m *Match) {
	client, server := m.Join(transport.NewShaper(bad, 1))
	var want []string
	for i := range 120 {
		data := Noise(byte(i), []int{0, 1, 127, 128, 1146, 5000}[i%6])
		want = append(want, string(data))
		require.NoError(t, client.Send(transport.Stream, data))
		require.NoError(t, server.Send(transport.Stream, data))
	}
	m.Until("all arrive", func() bool { return len(client.Messages)+len(server.Messages) >= 2*len(want) })
	assert.True(t, slices.Equal(want, client.Messages))
	assert.True(t, slices.Equal(want, server.Messages))
	m.Until("the backlogs clear", func() bool { return client.Stats().StreamBacklog+server.Stats().StreamBacklog == 0 })
}

func largestMessagesArrive(t *testing.T, m *Match) {
	client, server := m.Join(nil)
	down, up := Noise(1, 16<<20), Noise(2, 1<<20)
	require.NoError(t, server.Send(transport.Stream, down))
	require.NoError(t, client.Send(transport.Stream, up))
	require.ErrorIs(t, client.Send(transport.Stream, down[:len(up)+1]), transport.ErrLimit)
	m.Until("both arrive", func() bool { return len(client.Messages)+len(server.Messages) == 2 })
	assert.True(t, client.Messages[0] == string(down) && server.Messages[0] == string(up))
}

func oversizedSends(t *testing.T, m *Match) {
	client, server := m.Join(nil)
	assert.ErrorIs(t, client.Send(transport.Datagram, make([]byte, transport.MaxDatagram+1)), transport.ErrLimit)
	assert.ErrorContains(t, client.Send(transport.Stream, make([]byte, 101)), "101 bytes is over MaxMessage, 100")
	assert.ErrorContains(t, client.Send(7, nil), "lane 7")
	m.Play(client, server)
}

func connectingQueues(t *testing.T, m *Match) {
	client := m.Dial(m.Dialer(transport.NewShaper(transport.Link{Latency: 50 * ms}, 1)))
	require.NoError(t, client.Send(transport.Datagram, []byte("early")))
	require.NoError(t, client.Send(transport.Stream, []byte("queued")))
	m.Until("it arrives", func() bool { return len(m.Servers) > 0 && len(m.Servers[0].Messages) > 0 })
	assert.Equal(t, []string{"queued"}, m.Servers[0].Messages)
	assert.Empty(t, m.Servers[0].Datagrams)
}

func closeDelivers(t *testing.T, m *Match) {
	for seed := range uint64(2) {
		leaver, other := m.Join(transport.NewShaper(bad, seed))
		if seed == 1 {
			leaver, other = other, leaver
		}
		last := Noise(1, 20_000)
		require.NoError(t, leaver.Send(transport.Stream, last))
		leaver.Close(transport.Goodbye{Code: 7, Reason: "bedtime"})
		leaver.Close(transport.Goodbye{Code: 8})
		leaver.Stalled = true
		assert.ErrorIs(t, leaver.Err(), transport.ErrClosed)
		assert.ErrorIs(t, leaver.Send(transport.Stream, nil), transport.ErrClosed)

		assert.Equal(t, &transport.Goodbye{Code: 7, Reason: "bedtime"}, m.Ended(other))
		assert.True(t, slices.Equal([]string{string(last)}, other.Messages))
	}
	assert.Zero(t, m.Listener.Stats().Open)
}

func goodbyeIsPlain(t *testing.T, m *Match) {
	client, server := m.Join(nil)
	client.Close(transport.Goodbye{Code: 255, Reason: "\x1b[2J\n" + strings.Repeat("é", 1000)})
	assert.Equal(t, &transport.Goodbye{Code: 199, Reason: "\uFFFD[2J\uFFFD" + strings.Repeat("é", 445)}, m.Ended(server))
}

func listenerCloses(t *testing.T, m *Match) {
	kicked, kicker := m.Join(nil)
	client, server := m.Join(nil)
	kicker.Close(transport.Goodbye{Code: 1})
	require.NoError(t, server.Send(transport.Stream, []byte("last")))
	require.NoError(t, m.Listener.Close())

	assert.Equal(t, &transport.Goodbye{Code: 1}, m.Ended(kicked))
	assert.ErrorIs(t, m.Ended(client), transport.ErrClosed)
	assert.Equal(t, []string{"last"}, client.Messages)
	assert.ErrorIs(t, server.Err(), transport.ErrClosed)
}

func keepalives(t *testing.T, m *Match) {
	shaper := transport.NewShaper(transport.Link{}, 1)
	client, server := m.Join(shaper)
	m.For(time.Second)
	require.NoError(t, client.Err())
	require.NoError(t, server.Err())

	shaper.SetOutage(true)
	assert.ErrorIs(t, m.Ended(client), transport.ErrTimeout)
	assert.ErrorIs(t, m.Ended(server), transport.ErrTimeout)
	assert.Equal(t, 600*ms, client.Stats().Silence)
	assert.EqualValues(t, 1, m.Drops("timeout"))

	shaper.SetOutage(false)
	m.Play(m.Join(shaper))
}

func noAnswer(t *testing.T, m *Match) {
	shaper := transport.NewShaper(transport.Link{}, 1)
	shaper.SetOutage(true)
	err := m.Ended(m.Dial(m.Dialer(shaper)))
	assert.ErrorIs(t, err, transport.ErrNoAnswer)
	assert.ErrorContains(t, err, "within 300ms")
	assert.Empty(t, m.Servers)
}

func stalledFindsNewest(t *testing.T, m *Match) {
	client, server := m.Join(nil)
	client.Stalled = true
	for i := range 50 {
		require.NoError(t, server.Send(transport.Datagram, []byte(strconv.Itoa(i))))
		m.Now = m.Now.Add(200 * ms)
		m.Step()
	}
	m.Until("the oldest are dropped", func() bool { return client.Stats().Drops >= 42 })
	m.For(40 * ms)
	client.Stalled = false
	m.Step()
	assert.Equal(t, []string{"42", "43", "44", "45", "46", "47", "48", "49"}, client.Datagrams)
	m.Play(client, server)
}

func stalledTimesOut(t *testing.T, m *Match) {
	client, server := m.Join(nil)
	client.Stalled = true
	m.Until("the server gives up", func() bool { return server.Send(transport.Stream, []byte("news")) != nil })
	assert.ErrorIs(t, server.Err(), transport.ErrTimeout)

	err := m.Ended(client)
	assert.ErrorIs(t, err, transport.ErrTimeout)
	assert.NotErrorAs(t, err, new(*transport.Goodbye), "a timeout is nobody's choice")
}

func stopsReading(t *testing.T, m *Match) {
	client, server := m.Join(nil)
	other, otherServer := m.Join(nil)
	client.Stalled = true
	message := Noise(1, 32<<10)
	m.Until("the server gives up", func() bool {
		require.LessOrEqual(t, server.Stats().StreamBacklog, 1<<20+8)
		return server.Send(transport.Stream, message) != nil
	})
	assert.ErrorIs(t, server.Err(), transport.ErrBacklog)
	assert.EqualValues(t, 1, m.Drops("stream_backlog"))
	assert.ErrorIs(t, m.Ended(client), transport.ErrBacklog)

	client.Stalled = false
	m.Step()
	assert.Less(t, len(client.Messages)*len(message), 2<<20, "the client's queue is bounded too")
	m.Play(other, otherServer)
}

func flood(limit, counter string) func(*testing.T, *Match) {
	return func(t *testing.T, m *Match) {
		client, server := m.Join(nil)
		other, otherServer := m.Join(nil)
		m.Until("the flooder is dropped", func() bool {
			for range 5 {
				_ = client.Send(transport.Datagram, make([]byte, 1000)) // the end is checked below
			}
			return client.Err() != nil
		})
		for _, end := range []*Endpoint{client, server} {
			assert.ErrorIs(t, end.Err(), transport.ErrLimit)
			assert.ErrorContains(t, end.Err(), limit)
		}
		assert.Greater(t, m.Drops(counter), uint64(100))
		assert.EqualValues(t, 1, m.Drops("flood"))
		m.Play(other, otherServer)
	}
}

func streamIsSlowed(t *testing.T, m *Match) {
	client, server := m.Join(nil)
	start := time.Now()
	require.NoError(t, client.Send(transport.Stream, Noise(1, 170_000)))
	took := m.Until("it arrives", func() bool { return len(server.Messages) > 0 })
	assert.Greater(t, max(took, time.Since(start)), 500*ms)
	assert.NotZero(t, m.Drops("byte_rate"))
	m.Play(client, server)
}

func bursts(t *testing.T, m *Match) {
	client, server := m.Join(nil)
	for burst := 1; burst <= 10; burst++ {
		for i := range 64 {
			require.NoError(t, server.Send(transport.Datagram, fmt.Appendf(nil, "%*d", transport.MaxDatagram, i)))
		}
		m.Until("the whole burst arrives", func() bool { return len(client.Datagrams) == 64*burst })
	}
}

// PastedForms are formats for an address as it comes out of a chat, a page, a shell or a file.
var PastedForms = []string{
	" %s ", "\t%s\r\n", "\ufeff%s\n", "\u00a0%s\u00a0", "\u202a%s\u202c", "%s\u200b",
	`"%s"`, "'%s'", "`%s`", "```\n%s\n```", "“%s”", "« %s »", "<%s>", "\ufeff\" %s \"\r\n",
}
