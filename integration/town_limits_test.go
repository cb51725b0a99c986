package integration_test

import (
	"math"
	"testing"
	"time"

	"github.com/mlange-42/arche/ecs"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/archenet/archenet"
	"github.com/archenet/archenet/internal/runner"
	"github.com/archenet/archenet/nettest"
	"github.com/archenet/archenet/transport"
	"github.com/archenet/archenet/wire"
)

// tappedTown has two clients in a town with a tree. It is always the same, so its next packets are valid seeds for another.
func tappedTown(t testing.TB) (m *tappedMatch, ann, bob *tappedClient) {
	g := newTown()
	archenet.Message[noteMessage](g)
	m = newTappedMatchOf(t, g, nettest.Config{Server: archenet.ServerConfig{MaxLocalPlayers: 2}})
	ecs.GetResource[Pavement](m.World).Tiles, ecs.GetResource[Pile](m.World).Stones = make([]uint8, townTiles), townStock
	(&townMatch{Match: m.Match}).plant(1)
	ann, bob = m.join("ann"), m.join("bob")
	m.Play(100 * time.Millisecond)
	return m, ann, bob
}

// pavePacket is a list of actions as the protocol's page describes it. Each paves the first tile, on a tick, for a player.
func pavePacket(first, count, player uint64, tick int64) []byte {
	const paveIndex = 3
	var w wire.Writer
	w.Bits(1, 8)
	w.Uvarint(first)
	w.Gamma(count - 1)
	for i := range count {
		w.Bool(i > 0)
		if i == 0 {
			w.Gamma(paveIndex)
			w.Uvarint(player)
			w.Varint(tick)
		}
		w.Varint(0)
	}
	return w.Bytes()
}

func TestAClientThatBreaksALimitOnActionsIsDroppedAlone(t *testing.T) {
	for reason, misbehave := range map[string]func(m *tappedMatch, send func([]byte)){
		"an action is missing": func(_ *tappedMatch, send func([]byte)) { send(pavePacket(2, 1, 0, 0)) },
		"is too long":          func(_ *tappedMatch, send func([]byte)) { send(pavePacket(1, 1025, 0, 0)) },
		"too many actions wait": func(_ *tappedMatch, send func([]byte)) {
			for i := range uint64(9) {
				send(pavePacket(1+1000*i, 1000, 0, 0))
			}
		},
		"actions a second": func(m *tappedMatch, send func([]byte)) {
			for i := range uint64(120) {
				send(pavePacket(1+500*i, 500, 0, 0))
				m.Play(time.Second / 60)
			}
		},
	} {
		m, ann, bob := tappedTown(t)
		misbehave(m, func(packet []byte) { ann.up[0].inject(transport.Stream, packet) })
		m.await(func() bool { return m.leaveErrors["ann"] != nil })
		assert.ErrorContains(t, m.leaveErrors["ann"], reason)
		m.requireUndisturbed(bob)
	}
}

func TestAClientCannotActForAnotherConnectionsPlayer(t *testing.T) {
	m, ann, bob := tappedTown(t)
	ann.up[0].inject(transport.Stream, pavePacket(1, 1, uint64(bob.Player()), 0))
	m.Play(time.Second)
	assert.Zero(t, countPaved(m.World))
	// However far ahead an action claims to be, it holds its queue up for a few seconds only.
	ann.up[0].inject(transport.Stream, pavePacket(2, 1, 0, math.MaxInt64))
	m.Play(5 * time.Second)
	assert.EqualValues(t, ann.Player(), ecs.GetResource[Pavement](m.World).Tiles[0])
}

// addTownPackets adds what one end of ann's connection sends for actions, a local player and a change of speed, in pairs.
func addTownPackets(f *testing.F, end func(ann *tappedClient) *tappedConn) {
	m, ann, _ := tappedTown(f)
	tap := end(ann)
	tap.sent = [2][][]byte{}
	local := actInTown(f, ann)
	require.NoError(f, m.Server.SetSpeed(2.5))
	m.Play(200 * time.Millisecond)
	local.Leave()
	m.Play(100 * time.Millisecond)
	for lane, packets := range tap.sent {
		for i := range packets[1:] {
			f.Add(uint8(3*lane), packets[i], packets[i+1])
		}
	}
}

func actInTown(t testing.TB, c *tappedClient) *archenet.LocalPlayer[runner.Input] {
	local, err := c.AddLocalPlayer("cat", nil)
	require.NoError(t, err)
	var trees archenet.Ordered
	tree := trees.Entities(c.World, ecs.All(ecs.ComponentID[Tree](c.World)))[0]
	submit(t, c, Pave{1})
	submit(t, c, Plant{2})
	submit(t, c, Prune{tree})
	submit(t, c, Ask{"why"})
	return local
}

func FuzzPacketsIntoATownsServer(f *testing.F) {
	addTownPackets(f, func(ann *tappedClient) *tappedConn { return ann.up[0] })
	f.Fuzz(func(t *testing.T, lanes uint8, first, second []byte) {
		m, ann, bob := tappedTown(t)
		injectPair(m, ann.up[0], lanes, first, second)
		require.Equal(t, archenet.Playing, bob.State())
		require.Zero(t, bob.Stats().BadPackets)
	})
}

func FuzzPacketsIntoATownsClient(f *testing.F) {
	addTownPackets(f, func(ann *tappedClient) *tappedConn { return ann.down[0] })
	f.Fuzz(func(t *testing.T, lanes uint8, first, second []byte) {
		m, ann, _ := tappedTown(t)
		answers := &townMatch{answers: map[*nettest.Client[runner.Input]][]townAnswer{}}
		answers.listen(ann.Client)
		actInTown(t, ann)
		injectPair(m, ann.down[0], lanes, first, second)
		ann.Clear()
		require.Len(t, answers.answers[ann.Client], 4, "each action is answered once, whatever the server sends")
	})
}
