package integration_test

import (
	"errors"
	"math"
	"slices"
	"testing"
	"time"

	"github.com/mlange-42/arche/ecs"
	"github.com/stretchr/testify/require"

	"github.com/archenet/archenet"
	"github.com/archenet/archenet/internal/runner"
	"github.com/archenet/archenet/nettest"
	"github.com/archenet/archenet/transport"
	"github.com/archenet/archenet/wire"
)

func TestAClientThatStopsReadingIsDroppedWithAReasonAndItsQueueIsBounded(t *testing.T) {
	const limit = 8 << 20
	l := newLobby(t, nettest.Config{Server: archenet.ServerConfig{MaxMailBytes: limit}})
	ann, bob := l.enter("ann"), l.enter("bob")
	blobs, blob := 0, lobbyBlob{make([]byte, 64<<10)}
	archenet.OnMessage(bob.Client.Client, func(lobbyBlob) { blobs++ })
	ann.Stalled = true
	sent, tick := 0, l.Server.Tick()
	for ; l.ends["ann"] == nil; sent++ {
		require.LessOrEqual(t, (sent-1)*len(blob.Data), limit)
		require.NoError(t, errors.Join(archenet.Broadcast(l.Server, blob), l.Step()))
	}
	require.EqualValues(t, sent, l.Server.Tick()-tick)

	ann.Stalled = false
	require.ErrorContains(t, l.requireEnd(ann, "ann", transport.ErrBacklog), "MaxMailBytes, 8388608")
	require.Equal(t, map[string]int64{"backlog": 1}, l.Server.Stats().Ends)
	l.requireUndisturbed(bob)
	require.Equal(t, sent, blobs)
}

func TestAClientThatNeverLoadsCannotMakeMailPileUp(t *testing.T) {
	l := newLobby(t, nettest.Config{Server: archenet.ServerConfig{MaxMailBytes: 4000}})
	ann, crate := l.invite(archenet.ClientConfig{Name: "ann"}), l.prop(1)
	ann.OnLevel(func(string) bool { return false })
	glances := lobbyInbox[lobbyGlance](ann)
	for range 100 {
		require.NoError(t, errors.Join(archenet.Broadcast(l.Server, lobbyGlance{crate}), l.Step()))
	}
	require.Empty(t, *glances)
	require.Empty(t, l.ends, "unreliable messages do not wait")
	for range 100 {
		require.NoError(t, errors.Join(archenet.Broadcast(l.Server, lobbyPoint{At: crate}), l.Step()))
	}
	l.requireEnd(ann, "ann", transport.ErrBacklog)
}

func TestAClientWhoseClockRunsTwiceAsFastMovesNoFaster(t *testing.T) {
	l := newLobby(t, nettest.Config{})
	ann, bob := l.enter("ann"), l.enter("bob")
	ann.Script = func(time.Duration) runner.Input { return runner.Input{X: 1} }
	bob.Script = ann.Script
	l.Play(time.Second)
	x := func(g *lobbyGuest) float32 { return archenet.Get[runner.Position](l.World, l.Body(g.Client)).X }
	annFrom, bobFrom := x(ann), x(bob)
	ann.Drift = 1
	l.Play(10 * time.Second)
	require.InDelta(t, 10*runner.Speed, x(bob)-bobFrom, 0.01)
	require.LessOrEqual(t, x(ann)-annFrom, x(bob)-bobFrom+0.01)
}

// lobbyInput is an input packet as the protocol's page describes it. It holds one tick, and no ack or press.
func lobbyInput(sequence, tick int64, fields func(w *wire.Writer)) []byte {
	var w wire.Writer
	w.Bits(1, 8)
	w.Bits(uint64(sequence), 16)
	w.Uvarint(0)
	w.Bool(false)
	w.Bool(true)
	w.Bits(uint64(tick), 16)
	w.Gamma(0)
	w.Bool(true)
	w.Gamma(0)
	fields(&w)
	w.Bool(false)
	w.Uvarint(0)
	w.Gamma(0)
	return w.Bytes()
}

// lobbyRun writes a runner's held fields, with a code for X. 16 is full speed, and the highest that is valid.
func lobbyRun(code uint64) func(*wire.Writer) {
	return func(w *wire.Writer) { w.Bool(true); w.Bits(code, 5); w.Bool(false); w.Bool(false) }
}

func TestInputsAtTwiceTheTickRateMoveNoFasterAndOnlyWhatTheSenderOwns(t *testing.T) {
	l := newLobby(t, nettest.Config{})
	ann, bob := l.enter("ann"), l.enter("bob")
	watcher := l.invite(archenet.ClientConfig{Spectator: true})
	l.awaitState(watcher, archenet.Playing)
	ann.Stalled, watcher.Stalled = true, true
	l.Play(time.Second)
	first := l.Server.Tick() + 1
	for i := range int64(120) {
		for _, g := range []*lobbyGuest{ann, watcher} {
			g.up[0].inject(transport.Datagram, lobbyInput(1000+2*i, first+2*i, lobbyRun(16)))
			g.up[0].inject(transport.Datagram, lobbyInput(1001+2*i, first+2*i+1, lobbyRun(31)))
		}
		require.NoError(t, l.Step())
	}
	require.InDelta(t, 2*runner.Speed, archenet.Get[runner.Position](l.World, l.Body(ann.Client)).X, 0.01)
	require.Zero(t, *archenet.Get[runner.Position](l.World, l.Body(bob.Client)))
	counts := l.Server.Stats().Players[0]
	require.Equal(t, [2]int64{120, 0}, [2]int64{counts.RepairedInputs, counts.BadPackets})
}

func TestInputFarInTheFutureIsIgnoredCountedAndAllocatesNothing(t *testing.T) {
	l := newLobby(t, nettest.Config{})
	ann := l.enter("ann")
	ann.Stalled = true
	l.Play(time.Second)
	var packets [][]byte
	for i := range int64(101) {
		packets = append(packets, lobbyInput(1000+i, l.Server.Tick()+30000, lobbyRun(16)))
	}
	update := func() { _ = l.Server.Update(l.Now()) }
	idle := testing.AllocsPerRun(100, update)
	require.Equal(t, idle, testing.AllocsPerRun(100, func() {
		ann.up[0].inject(transport.Datagram, packets[0])
		packets = packets[1:]
		update()
	}))
	l.Play(time.Second)
	require.EqualValues(t, 101, l.Server.Stats().RejectedInputs)
	require.Zero(t, *archenet.Get[runner.Position](l.World, l.Body(ann.Client)))
}

func TestNaNInAnInputNeverReachesTheServersSystems(t *testing.T) {
	type throttle struct{ Power float32 }
	m, err := nettest.New(archenet.NewGame[throttle](), nettest.Config{})
	require.NoError(t, err)
	car := m.World.NewEntity()
	m.Server.OnJoin(func(p archenet.Player) { m.Server.Own(p, car) })
	driver, world := &lobbyGuest{}, ecs.NewWorld()
	c, err := archenet.NewClient(lobbyWire{m.Network, driver, nil}, archenet.NewGame[throttle](), &world)
	require.NoError(t, err)
	require.NoError(t, errors.Join(m.Step(), c.Update(m.Now()), m.Step()))

	for i, power := range [][2]float64{{3, 3}, {math.NaN(), 0}, {2, 2}, {math.Inf(-1), 0}} {
		driver.up[0].inject(transport.Datagram, lobbyInput(int64(i+1), m.Server.Tick()+1, func(w *wire.Writer) {
			w.Bool(true)
			w.Bits(uint64(math.Float32bits(float32(power[0]))), 32)
		}))
		require.NoError(t, m.Step())
		require.EqualValues(t, power[1], archenet.Get[throttle](m.World, car).Power)
	}
	require.EqualValues(t, 2, m.Server.Stats().RepairedInputs)
}

// lobbyNotePacket is a reliable note with a number in the order, and no content.
func lobbyNotePacket(number uint64) []byte {
	var w wire.Writer
	w.Bits(2, 8)
	w.Gamma(2)
	w.Uvarint(number)
	w.Varint(0)
	w.Uvarint(0)
	return w.Bytes()
}

func TestEitherSideDropsAPeerWhoseStreamBreaksTheProtocol(t *testing.T) {
	for reason, packet := range map[string][]byte{
		"an empty packet":                           {},
		"an unexpected packet of kind 1":            {1},
		"an unexpected packet of kind 4":            {4, 1, 0},
		"an unexpected packet of kind 5":            {5},
		"an unknown message":                        {2, 0x10, 0},
		"the wrong lane":                            {2, 0x04, 0},
		"a bad lobbyNote":                           lobbyNotePacket(1)[:2],
		"a reliable message is missing":             lobbyNotePacket(2),
		"bytes after the end":                       append(lobbyNotePacket(1), 0),
		"a receipt for a message that was not sent": {3, 1, 0},
	} {
		l := newLobby(t, nettest.Config{})
		ann, bob, cat := l.enter("ann"), l.enter("bob"), l.enter("cat")
		ann.up[0].inject(transport.Stream, packet)
		bob.down[0].inject(transport.Stream, packet)
		require.ErrorContains(t, l.requireEnd(ann, "ann", archenet.ErrProtocol), reason)
		require.ErrorContains(t, l.requireEnd(bob, "bob", archenet.ErrProtocol), reason)
		require.Equal(t, map[string]int64{"protocol": 2}, l.Server.Stats().Ends)
		require.Empty(t, slices.Concat(l.notes["ann"], bob.notes))
		l.requireUndisturbed(cat)
	}
}

func TestAFewBadDatagramsAreCountedAndAStreamOfThemEndsTheStay(t *testing.T) {
	l := newLobby(t, nettest.Config{})
	ann, bob, cat := l.enter("ann"), l.enter("bob"), l.enter("cat")
	spoil := func(times int, gap time.Duration) {
		for range times {
			ann.up[0].inject(transport.Datagram, []byte{1})
			bob.down[0].inject(transport.Datagram, []byte{0})
			l.Play(gap)
		}
	}
	spoil(150, 125*time.Millisecond)
	require.Empty(t, l.ends)
	require.Equal(t, [2]int64{150, 150}, [2]int64{l.Server.Stats().BadPackets, bob.Stats().BadPackets})

	spoil(150, l.game.TickLength())
	require.ErrorContains(t, l.requireEnd(ann, "ann", archenet.ErrProtocol), "too many bad datagrams")
	require.ErrorContains(t, l.requireEnd(bob, "bob", archenet.ErrProtocol), "too many bad datagrams")
	l.requireUndisturbed(cat)
}

func TestAFloodOfRelayedChatDropsItsSenderAndNobodyElse(t *testing.T) {
	l := newLobby(t, nettest.Config{Server: archenet.ServerConfig{MaxMailBytes: 1 << 20}})
	ann, bob := l.enter("ann"), l.enter("bob")
	archenet.OnPlayerMessage(l.Server, func(_ archenet.Player, n lobbyNote) { require.NoError(t, archenet.Broadcast(l.Server, n)) })
	for range 50_000 {
		require.NoError(t, archenet.Send(ann.Client.Client, lobbyNote{}))
	}
	require.ErrorContains(t, l.requireEnd(ann, "ann", transport.ErrLimit), "MaxMessageRate, 1000")
	require.Equal(t, map[string]int64{"limit": 1}, l.Server.Stats().Ends)
	l.requireUndisturbed(bob)
	require.InDelta(t, 10_000, len(bob.notes), 200)
}

func TestEachOfTheTransportsLimitsDropsItsBreakerAndIsCounted(t *testing.T) {
	for counter, breach := range map[string]struct {
		limits transport.Limits
		cause  error
		commit func(l *lobby, g *lobbyGuest)
	}{
		"flood": {transport.Limits{PacketsPerSecond: 200}, transport.ErrLimit, func(_ *lobby, g *lobbyGuest) {
			for range 1000 {
				require.NoError(t, archenet.Send(g.Client.Client, lobbyPing{}))
			}
		}},
		"byte_rate": {transport.Limits{BytesPerSecond: 20_000}, transport.ErrLimit, func(_ *lobby, g *lobbyGuest) {
			for range 100 {
				g.up[0].inject(transport.Datagram, append([]byte{1 | 9<<3}, make([]byte, 1000)...))
			}
		}},
		"stream_backlog": {transport.Limits{StreamBacklog: 100_000}, transport.ErrBacklog, func(l *lobby, _ *lobbyGuest) {
			require.NoError(t, archenet.SendTo(l.Server, lobbyBlob{make([]byte, 200_000)}, l.players["ann"]))
		}},
	} {
		l := newLobby(t, nettest.Config{})
		bob, ann := l.enter("bob"), l.invite(archenet.ClientConfig{Name: "ann", Limits: breach.limits})
		l.awaitState(ann, archenet.Playing)
		breach.commit(l, ann)
		l.requireEnd(ann, "ann", breach.cause)
		require.NotZero(t, l.Server.Stats().Listeners[2].Drops[counter], counter)
		require.NotContains(t, l.story, "away ann")
		l.requireUndisturbed(bob)
	}
}

func TestAMessageThatOneListenerWillNotCarryIsNeverSkippedInSilence(t *testing.T) {
	l := newLobby(t, nettest.Config{})
	ann := l.invite(archenet.ClientConfig{Name: "ann", Limits: transport.Limits{MaxMessage: 8000}})
	l.awaitState(ann, archenet.Playing)
	require.NoError(t, errors.Join(archenet.Broadcast(l.Server, lobbyBlob{make([]byte, 9000)}), archenet.Broadcast(l.Server, lobbyNote{})))
	require.ErrorContains(t, l.requireEnd(ann, "ann", transport.ErrLimit), "MaxMessage, 8000")
	require.Empty(t, ann.notes)
}

func TestAServerCannotHoldUpAClientsFrameWithLevelsOrMessages(t *testing.T) {
	l := newLobby(t, nettest.Config{})
	ann, bob := l.enter("ann"), l.enter("bob")
	levels := 0
	ann.OnLevel(func(string) bool { levels++; return true })
	for number := range uint64(40_000) {
		var level wire.Writer
		level.Bits(6, 8)
		level.Uvarint(number + 1)
		level.Bits(0, 10)
		ann.down[0].inject(transport.Stream, level.Bytes())
		bob.down[0].inject(transport.Stream, lobbyNotePacket(number+1))
	}
	bob.up[0].withhold = func(lane transport.Lane, _ []byte) bool { return lane == transport.Stream }
	for frame := 1; len(bob.notes) < 40_000; frame++ {
		before := ann.Stats().PacketsReceived
		require.NoError(t, errors.Join(l.Step(), ann.Err(), bob.Err()))
		require.Equal(t, [2]int64{1, int64(frame)}, [2]int64{ann.Stats().PacketsReceived - before, int64(levels)})
		require.LessOrEqual(t, len(bob.notes), frame<<14)
	}
}

func TestAServerCannotMakeAClientHoldMoreThanItsLimits(t *testing.T) {
	l := newLobby(t, nettest.Config{})
	ann := l.invite(archenet.ClientConfig{Name: "ann", MaxMailBytes: 4000})
	bob := l.invite(archenet.ClientConfig{Name: "bob", MaxStateBytes: 100_000})
	require.NoError(t, l.Start())
	ann.down[0].withhold = lobbyWithholdSnapshots
	for range 2000 {
		l.prop(1)
	}
	for range 100 {
		require.NoError(t, archenet.SendTo(l.Server, lobbyPoint{At: l.prop(1)}, l.players["ann"]))
	}
	require.ErrorContains(t, l.requireEnd(ann, "ann", transport.ErrBacklog), "MaxMailBytes, 4000")
	require.ErrorContains(t, l.requireEnd(bob, "bob", archenet.ErrProtocol), "MaxStateBytes")
}
