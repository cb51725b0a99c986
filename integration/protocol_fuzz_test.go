package integration_test

import (
	"testing"
	"time"

	"github.com/mlange-42/arche/ecs"
	"github.com/stretchr/testify/require"

	"github.com/archenet/archenet"
	"github.com/archenet/archenet/internal/runner"
	"github.com/archenet/archenet/nettest"
	"github.com/archenet/archenet/transport"
)

// lobbyInPlay is always the same match, so that what it would send next is a valid seed for it.
func lobbyInPlay(t testing.TB) (l *lobby, ann, bob *lobbyGuest) {
	l = newLobby(t, nettest.Config{})
	l.prop(3)
	ann, bob = l.invite(archenet.ClientConfig{Name: "ann"}), l.invite(archenet.ClientConfig{Name: "bob"})
	ann.Script, bob.Script = runner.Wander(1), runner.Wander(2)
	archenet.OnPlayerMessage(l.Server, func(_ archenet.Player, p lobbyPoint) {
		require.True(t, p.At.IsZero() || l.World.Alive(p.At))
	})
	archenet.OnMessage(ann.Client.Client, func(p lobbyPoint) { require.True(t, p.At.IsZero() || ann.World.Alive(p.At)) })
	require.NoError(t, l.Start())
	l.Play(100 * time.Millisecond)
	return l, ann, bob
}

// lobbySeeds adds each kind of packet that one end of ann's connection sends, in pairs.
func lobbySeeds(f *testing.F, end func(ann *lobbyGuest) *lobbyTap) {
	l, ann, bob := lobbyInPlay(f)
	tap, c, to := end(ann), ann.Client.Client, l.players["ann"]
	tap.sent = [2][][]byte{}
	ann.Script = func(time.Duration) runner.Input { return runner.Input{X: 1, Jump: l.Server.Tick()%4 == 0} }
	body := l.Body(bob.Client)
	seen := l.Copy(ann.Client, body)
	for _, err := range []error{
		archenet.Send(c, lobbyPoint{At: seen, Others: []ecs.Entity{seen}}), archenet.SendTo(l.Server, lobbyPoint{At: body}, to),
		archenet.Send(c, lobbyNote{1, "hi"}), archenet.SendTo(l.Server, lobbyNote{1, "hi"}, to),
		archenet.Send(c, lobbyGlance{seen}), archenet.SendTo(l.Server, lobbyGlance{body}, to),
	} {
		require.NoError(f, err)
	}
	l.prop(4)
	l.Play(100 * time.Millisecond)
	l.World.RemoveEntity(body)
	l.Play(100 * time.Millisecond)
	require.NoError(f, l.Server.ChangeLevel("next"))
	l.Play(100 * time.Millisecond)
	for lane, packets := range tap.sent {
		for i := range packets[1:] {
			f.Add(uint8(3*lane), packets[i], packets[i+1])
		}
	}
}

// lobbyInject sends two packets on the lanes that two bits name, and lets a few frames pass.
func lobbyInject(l *lobby, tap *lobbyTap, lanes uint8, first, second []byte) {
	tap.withhold = func(transport.Lane, []byte) bool { return true }
	tap.inject(transport.Lane(lanes&1), first)
	l.Play(time.Duration(lanes>>2&3) * l.game.TickLength())
	tap.inject(transport.Lane(lanes>>1&1), second)
	l.Play(3 * l.game.TickLength())
	tap.withhold = nil
	l.Play(5 * l.game.TickLength())
}

func FuzzPacketsIntoALiveServer(f *testing.F) {
	lobbySeeds(f, func(ann *lobbyGuest) *lobbyTap { return ann.up[0] })
	f.Fuzz(func(t *testing.T, lanes uint8, first, second []byte) {
		l, ann, bob := lobbyInPlay(t)
		lobbyInject(l, ann.up[0], lanes, first, second)
		if err := l.ends["ann"]; err != nil {
			require.ErrorIs(t, err, archenet.ErrProtocol)
		}
		require.Equal(t, archenet.Playing, bob.State())
		require.Zero(t, bob.Stats().BadPackets)
	})
}

func FuzzPacketsIntoALiveClient(f *testing.F) {
	lobbySeeds(f, func(ann *lobbyGuest) *lobbyTap { return ann.down[0] })
	f.Fuzz(func(t *testing.T, lanes uint8, first, second []byte) {
		l, ann, _ := lobbyInPlay(t)
		lobbyInject(l, ann.down[0], lanes, first, second)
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
	_, ann, _ := lobbyInPlay(f)
	f.Add(ann.up[0].sent[transport.Stream][0])
	f.Add([]byte{4, 2, 0})
	f.Fuzz(func(t *testing.T, hello []byte) {
		l := newLobby(t, nettest.Config{})
		conn := l.stranger(hello)
		l.Play(2 * l.game.TickLength())
		conn.Update(l.Now())
		players := l.Server.Players()
		require.Equal(t, conn.Err() == nil, len(players) == 1, "a hello is either admitted or refused")
		for _, p := range players {
			require.Equal(t, archenet.PlainText(p.Name), p.Name)
			require.LessOrEqual(t, len(p.Name), 64)
		}
	})
}

func FuzzWelcomeIntoALiveClient(f *testing.F) {
	_, ann, _ := lobbyInPlay(f)
	sent := ann.down[0].sent
	f.Add(sent[transport.Stream][0], sent[transport.Datagram][0])
	game := lobbyGame()
	f.Fuzz(func(t *testing.T, welcome, snapshot []byte) {
		network, world := transport.NewMemory(transport.Limits{}), ecs.NewWorld()
		c, err := archenet.NewClient(network.Dialer(nil), game, &world)
		require.NoError(t, err)
		server, _ := network.Accept()
		require.NoError(t, server.Send(transport.Stream, welcome))
		for frame := range 8 {
			if err := c.Update(time.Unix(1, 0).Add(time.Duration(frame) * game.TickLength())); err != nil {
				require.ErrorIs(t, err, archenet.ErrProtocol)
				return
			}
			_ = server.Send(transport.Datagram, snapshot) // one that is too large is not sent
		}
		require.NotZero(t, c.Player())
	})
}
