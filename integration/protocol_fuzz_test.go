package integration_test

import (
	"errors"
	"testing"
	"time"

	"github.com/mlange-42/arche/ecs"
	"github.com/stretchr/testify/require"

	"github.com/archenet/archenet"
	"github.com/archenet/archenet/internal/runner"
	"github.com/archenet/archenet/nettest"
	"github.com/archenet/archenet/transport"
)

// matchInPlay always returns the same match, so the packets that one would send next are valid fuzz seeds for another.
func matchInPlay(t testing.TB) (m *tappedMatch, ann, bob *tappedClient) {
	m = newTappedMatch(t, nettest.Config{})
	m.spawnUnowned(3)
	ann, bob = m.connect(archenet.ClientConfig{Name: "ann"}), m.connect(archenet.ClientConfig{Name: "bob"})
	ann.Script, bob.Script = runner.Wander(1), runner.Wander(2)
	archenet.OnPlayerMessage(m.Server, func(_ archenet.Player, p pointMessage) {
		require.True(t, p.At.IsZero() || m.World.Alive(p.At))
	})
	archenet.OnMessage(ann.Client.Client, func(p pointMessage) { require.True(t, p.At.IsZero() || ann.World.Alive(p.At)) })
	require.NoError(t, m.Start())
	m.Play(100 * time.Millisecond)
	return m, ann, bob
}

// addSeedPackets adds each kind of packet that one end of ann's connection sends, in pairs.
func addSeedPackets(f *testing.F, end func(ann *tappedClient) *tappedConn) {
	m, ann, bob := matchInPlay(f)
	tap, c, to := end(ann), ann.Client.Client, m.players["ann"]
	tap.sent = [2][][]byte{}
	ann.Script = func(time.Duration) runner.Input { return runner.Input{X: 1, Jump: m.Server.Tick()%4 == 0} }
	body := m.Body(bob.Client)
	seen := m.Copy(ann.Client, body)
	for _, err := range []error{
		archenet.Send(c, pointMessage{At: seen, Others: []ecs.Entity{seen}}), archenet.SendTo(m.Server, pointMessage{At: body}, to),
		archenet.Send(c, noteMessage{1, "hi"}), archenet.SendTo(m.Server, noteMessage{1, "hi"}, to),
		archenet.Send(c, glanceMessage{seen}), archenet.SendTo(m.Server, glanceMessage{body}, to),
	} {
		require.NoError(f, err)
	}
	m.spawnUnowned(4)
	m.Play(100 * time.Millisecond)
	m.World.RemoveEntity(body)
	m.Play(100 * time.Millisecond)
	require.NoError(f, m.Server.ChangeLevel("next"))
	m.Play(100 * time.Millisecond)
	for lane, packets := range tap.sent {
		for i := range packets[1:] {
			f.Add(uint8(3*lane), packets[i], packets[i+1])
		}
	}
}

// injectPair sends two packets on the lanes that two bits name, and lets a few frames pass.
func injectPair(m *tappedMatch, tap *tappedConn, lanes uint8, first, second []byte) {
	tap.withhold = func(transport.Lane, []byte) bool { return true }
	tap.inject(transport.Lane(lanes&1), first)
	m.Play(time.Duration(lanes>>2&3) * m.game.TickLength())
	tap.inject(transport.Lane(lanes>>1&1), second)
	m.Play(3 * m.game.TickLength())
	tap.withhold = nil
	m.Play(5 * m.game.TickLength())
}

func FuzzPacketsIntoALiveServer(f *testing.F) {
	addSeedPackets(f, func(ann *tappedClient) *tappedConn { return ann.up[0] })
	f.Fuzz(func(t *testing.T, lanes uint8, first, second []byte) {
		m, ann, bob := matchInPlay(t)
		injectPair(m, ann.up[0], lanes, first, second)
		if err := m.leaveErrors["ann"]; err != nil {
			require.ErrorIs(t, err, archenet.ErrProtocol)
		}
		require.Equal(t, archenet.Playing, bob.State())
		require.Zero(t, bob.Stats().BadPackets)
	})
}

func FuzzPacketsIntoALiveClient(f *testing.F) {
	addSeedPackets(f, func(ann *tappedClient) *tappedConn { return ann.down[0] })
	f.Fuzz(func(t *testing.T, lanes uint8, first, second []byte) {
		m, ann, _ := matchInPlay(t)
		injectPair(m, ann.down[0], lanes, first, second)
		if err := ann.Err(); err != nil {
			require.ErrorIs(t, err, archenet.ErrProtocol)
		}
		ann.Clear()
		networked := ecs.All(ecs.ComponentID[archenet.Networked](ann.World))
		query := ann.World.Query(networked)
		defer query.Close()
		require.Zero(t, query.Count())
	})
}

func FuzzHelloIntoALiveServer(f *testing.F) {
	_, ann, _ := matchInPlay(f)
	f.Add(ann.up[0].sent[transport.Stream][0])
	f.Add([]byte{4, 2, 0})
	f.Fuzz(func(t *testing.T, hello []byte) {
		m := newTappedMatch(t, nettest.Config{})
		conn := m.dialRaw(hello)
		m.Play(2 * m.game.TickLength())
		conn.Update(m.Now())
		players := m.Server.Players()
		require.Equal(t, conn.Err() == nil, len(players) == 1, "a hello is either admitted or refused")
		for _, p := range players {
			require.Equal(t, archenet.PlainText(p.Name), p.Name)
			require.LessOrEqual(t, len(p.Name), 64)
		}
	})
}

func FuzzWelcomeIntoALiveClient(f *testing.F) {
	_, ann, _ := matchInPlay(f)
	sent := ann.down[0].sent
	f.Add(sent[transport.Stream][0], sent[transport.Datagram][0])
	game := newMessagingGame()
	f.Fuzz(func(t *testing.T, welcome, snapshot []byte) {
		network, world := transport.NewMemory(transport.Limits{}), ecs.NewWorld()
		c, err := archenet.NewClient(network.Dialer(nil), game, &world)
		require.NoError(t, err)
		server, _ := network.Accept()
		require.NoError(t, server.Send(transport.Stream, welcome))
		for frame := range 8 {
			if err := c.Update(time.Unix(1, 0).Add(time.Duration(frame) * game.TickLength())); err != nil {
				require.True(t, errors.Is(err, archenet.ErrProtocol) || errors.Is(err, archenet.ErrMismatch), err)
				return
			}
			_ = server.Send(transport.Datagram, snapshot) // one that is too large is not sent
		}
		require.NotZero(t, c.Player())
	})
}
