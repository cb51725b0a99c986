// Package conformance is the tests that every transport must pass.
//
//   - To run them all, see [Run].
//   - To write a test of one transport in the same way, see [Match].
package conformance

import (
	"context"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/archenet/archenet/transport"
)

// Network is a listener and the way to reach it.
type Network struct {
	Listener transport.Listener
	Dialer   func(*transport.Shaper) transport.Dialer
	// Virtual says that the network needs no real time to pass.
	Virtual bool
}

// Endpoint is a connection and everything that it has received.
type Endpoint struct {
	transport.Conn
	Datagrams, Messages []string
	// Stalled ends are neither updated nor read.
	Stalled bool
}

// Match drives a listener's connections and its clients, frame by frame.
type Match struct {
	Network
	Servers, Clients []*Endpoint
	Now              time.Time
	t                testing.TB
}

const (
	frame     = 4 * time.Millisecond
	waitLimit = 60 * time.Second
)

// NewMatch returns a match that closes everything when the test ends.
func NewMatch(t testing.TB, network Network) *Match {
	m := &Match{Network: network, Now: time.Unix(1e9, 0), t: t}
	t.Cleanup(func() {
		for _, client := range m.Clients {
			client.Close(transport.Goodbye{})
		}
		require.NoError(t, m.Listener.Close())
		ctx, cancel := context.WithTimeout(context.Background(), waitLimit)
		defer cancel()
		for _, client := range m.Clients {
			require.NoError(t, transport.Linger(ctx, client.Conn))
		}
	})
	return m
}

// Dial adds a client, which is still connecting.
func (m *Match) Dial(dialer transport.Dialer) *Endpoint {
	client := &Endpoint{Conn: dialer.Dial()}
	m.Clients = append(m.Clients, client)
	return client
}

// Join connects a client through shaper, which may be nil.
func (m *Match) Join(shaper *transport.Shaper) (client, server *Endpoint) {
	m.t.Helper()
	return m.JoinBy(m.Dialer(shaper))
}

// JoinBy connects a client, and returns both ends once a message has gone each way.
func (m *Match) JoinBy(dialer transport.Dialer) (client, server *Endpoint) {
	m.t.Helper()
	index := len(m.Servers)
	client = m.Dial(dialer)
	require.NoError(m.t, client.Send(transport.Stream, []byte("join")))
	m.Until("the server hears the client", func() bool {
		require.NoError(m.t, client.Err())
		return len(m.Servers) > index && len(m.Servers[index].Messages) > 0
	})
	server = m.Servers[index]
	require.NoError(m.t, server.Send(transport.Stream, []byte("welcome")))
	m.Until("the client hears the server", func() bool { return len(client.Messages) > 0 })
	require.Equal(m.t, []string{"join", "welcome"}, append(server.Messages, client.Messages...))
	client.Messages, server.Messages = nil, nil
	return client, server
}

// Step runs one frame. Its time is the same on every network, however long it really takes: a slow
// machine makes the clock slow, and never causes a timeout.
func (m *Match) Step() {
	if !m.Virtual {
		time.Sleep(frame)
	}
	m.Now = m.Now.Add(frame)
	for conn, ok := m.Listener.Accept(); ok; conn, ok = m.Listener.Accept() {
		m.Servers = append(m.Servers, &Endpoint{Conn: conn})
	}
	for _, end := range slices.Concat(m.Servers, m.Clients) {
		if end.Stalled {
			continue
		}
		end.Update(m.Now)
		for lane, data, ok := end.Receive(); ok; lane, data, ok = end.Receive() {
			if lane == transport.Stream {
				end.Messages = append(end.Messages, string(data))
			} else {
				end.Datagrams = append(end.Datagrams, string(data))
			}
		}
	}
}

// Until runs frames until done reports true, and returns how long that took. It fails after a minute.
func (m *Match) Until(what string, done func() bool) time.Duration {
	m.t.Helper()
	start := m.Now
	for !done() {
		require.Less(m.t, m.Now.Sub(start), waitLimit, "waiting until %s", what)
		m.Step()
	}
	return m.Now.Sub(start)
}

// For runs frames for a while.
func (m *Match) For(duration time.Duration) {
	for range duration / frame {
		m.Step()
	}
}

// Ended runs frames until a connection ends, and returns why.
func (m *Match) Ended(end *Endpoint) error {
	m.t.Helper()
	m.Until("the connection ends", func() bool { return end.Err() != nil })
	m.Step()
	return end.Err()
}

// Drops is one of the listener's counters.
func (m *Match) Drops(reason string) uint64 {
	count, ok := m.Listener.Stats().Drops[reason]
	require.True(m.t, ok, "there is no counter called %s", reason)
	return count
}

// Play checks that both lanes work in both directions.
func (m *Match) Play(client, server *Endpoint) {
	m.t.Helper()
	word := m.Now.String()
	for _, ends := range [][2]*Endpoint{{client, server}, {server, client}} {
		from, to := ends[0], ends[1]
		require.NoError(m.t, from.Send(transport.Stream, []byte(word)))
		m.Until("both lanes deliver", func() bool {
			require.NoError(m.t, from.Send(transport.Datagram, []byte(word)))
			return slices.Contains(to.Messages, word) && slices.Contains(to.Datagrams, word)
		})
	}
}
