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
	m := newTappedMatch(t, nettest.Config{Server: archenet.ServerConfig{MaxMailBytes: limit}})
	ann, bob := m.join("ann"), m.join("bob")
	blobs, blob := 0, blobMessage{make([]byte, 64<<10)}
	archenet.OnMessage(bob.Client.Client, func(blobMessage) { blobs++ })
	ann.Stalled = true
	sent, tick := 0, m.Server.Tick()
	for ; m.leaveErrors["ann"] == nil; sent++ {
		require.LessOrEqual(t, (sent-1)*len(blob.Data), limit)
		require.NoError(t, errors.Join(archenet.Broadcast(m.Server, blob), m.Step()))
	}
	require.EqualValues(t, sent, m.Server.Tick()-tick)

	ann.Stalled = false
	require.ErrorContains(t, m.requireEnd(ann, "ann", transport.ErrBacklog), "MaxMailBytes, 8388608")
	require.Equal(t, map[string]int64{"backlog": 1}, m.Server.Stats().Ends)
	m.requireUndisturbed(bob)
	require.Equal(t, sent, blobs)
}

func TestAClientThatNeverLoadsCannotMakeMessagesPileUp(t *testing.T) {
	m := newTappedMatch(t, nettest.Config{Server: archenet.ServerConfig{MaxMailBytes: 4000}})
	ann, crate := m.connect(archenet.ClientConfig{Name: "ann"}), m.spawnUnowned(1)
	ann.OnLevel(func(string) bool { return false })
	glances := collectMessages[glanceMessage](ann)
	for range 100 {
		require.NoError(t, errors.Join(archenet.Broadcast(m.Server, glanceMessage{crate}), m.Step()))
	}
	require.Empty(t, *glances)
	require.Empty(t, m.leaveErrors, "unreliable messages do not wait")
	for range 100 {
		require.NoError(t, errors.Join(archenet.Broadcast(m.Server, pointMessage{At: crate}), m.Step()))
	}
	m.requireEnd(ann, "ann", transport.ErrBacklog)
}

func TestAClientWhoseClockRunsTwiceAsFastMovesNoFaster(t *testing.T) {
	m := newTappedMatch(t, nettest.Config{})
	ann, bob := m.join("ann"), m.join("bob")
	ann.Script = func(time.Duration) runner.Input { return runner.Input{X: 1} }
	bob.Script = ann.Script
	m.Play(time.Second)
	x := func(c *tappedClient) float32 { return archenet.Get[runner.Position](m.World, m.Body(c.Client)).X }
	annFrom, bobFrom := x(ann), x(bob)
	ann.Drift = 1
	m.Play(10 * time.Second)
	require.InDelta(t, 10*runner.Speed, x(bob)-bobFrom, 0.01)
	require.LessOrEqual(t, x(ann)-annFrom, x(bob)-bobFrom+0.01)
}

// inputPacket is an input packet as the protocol's page describes it. It holds one tick, and no ack or press.
func inputPacket(sequence, tick int64, fields func(w *wire.Writer)) []byte {
	var w wire.Writer
	w.Bits(1, 8)
	w.Bits(uint64(sequence), 16)
	w.Uvarint(0)
	w.Bool(false)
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

// runnerFields writes a runner's held fields, with a code for X. 16 is full speed, and the highest that is valid.
func runnerFields(code uint64) func(*wire.Writer) {
	return func(w *wire.Writer) { w.Bool(true); w.Bits(code, 5); w.Bool(false); w.Bool(false) }
}

func TestInputsAtTwiceTheTickRateMoveNoFasterAndOnlyWhatTheSenderOwns(t *testing.T) {
	m := newTappedMatch(t, nettest.Config{})
	ann, bob := m.join("ann"), m.join("bob")
	watcher := m.connect(archenet.ClientConfig{Spectator: true})
	m.awaitState(watcher, archenet.Playing)
	ann.Stalled, watcher.Stalled = true, true
	m.Play(time.Second)
	first := m.Server.Tick() + 1
	for i := range int64(120) {
		for _, g := range []*tappedClient{ann, watcher} {
			g.up[0].inject(transport.Datagram, inputPacket(1000+2*i, first+2*i, runnerFields(16)))
			g.up[0].inject(transport.Datagram, inputPacket(1001+2*i, first+2*i+1, runnerFields(31)))
		}
		require.NoError(t, m.Step())
	}
	require.InDelta(t, 2*runner.Speed, archenet.Get[runner.Position](m.World, m.Body(ann.Client)).X, 0.01)
	require.Zero(t, *archenet.Get[runner.Position](m.World, m.Body(bob.Client)))
	counts := m.Server.Stats().Players[0]
	require.Equal(t, [2]int64{120, 0}, [2]int64{counts.RepairedInputs, counts.BadPackets})
}

func TestInputFarInTheFutureIsIgnoredCountedAndAllocatesNothing(t *testing.T) {
	m := newTappedMatch(t, nettest.Config{})
	ann := m.join("ann")
	ann.Stalled = true
	m.Play(time.Second)
	var packets [][]byte
	for i := range int64(101) {
		packets = append(packets, inputPacket(1000+i, m.Server.Tick()+30000, runnerFields(16)))
	}
	update := func() { _ = m.Server.Update(m.Now()) }
	idle := testing.AllocsPerRun(100, update)
	require.Equal(t, idle, testing.AllocsPerRun(100, func() {
		ann.up[0].inject(transport.Datagram, packets[0])
		packets = packets[1:]
		update()
	}))
	m.Play(time.Second)
	require.EqualValues(t, 101, m.Server.Stats().RejectedInputs)
	require.Zero(t, *archenet.Get[runner.Position](m.World, m.Body(ann.Client)))
}

func TestNaNInAnInputNeverReachesTheServersSystems(t *testing.T) {
	type throttle struct{ Power float32 }
	m, err := nettest.New(archenet.NewGame[throttle](), nettest.Config{})
	require.NoError(t, err)
	car := m.World.NewEntity()
	m.Server.OnJoin(func(p archenet.Player) { m.Server.Own(p, car) })
	driver, world := &tappedClient{}, ecs.NewWorld()
	c, err := archenet.NewClient(tappedNetwork{m.Network, driver, nil}, archenet.NewGame[throttle](), &world)
	require.NoError(t, err)
	require.NoError(t, errors.Join(m.Step(), c.Update(m.Now()), m.Step()))

	for i, power := range [][2]float64{{3, 3}, {math.NaN(), 0}, {2, 2}, {math.Inf(-1), 0}} {
		driver.up[0].inject(transport.Datagram, inputPacket(int64(i+1), m.Server.Tick()+1, func(w *wire.Writer) {
			w.Bool(true)
			w.Bits(uint64(math.Float32bits(float32(power[0]))), 32)
		}))
		require.NoError(t, m.Step())
		require.EqualValues(t, power[1], archenet.Get[throttle](m.World, car).Power)
	}
	require.EqualValues(t, 2, m.Server.Stats().RepairedInputs)
}

// notePacket is a reliable note with a number in the order, and no content.
func notePacket(number uint64) []byte {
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
		"a bad noteMessage":                         notePacket(1)[:2],
		"a reliable message is missing":             notePacket(2),
		"bytes after the end":                       append(notePacket(1), 0),
		"a receipt for a message that was not sent": {3, 1, 0},
	} {
		m := newTappedMatch(t, nettest.Config{})
		ann, bob, cat := m.join("ann"), m.join("bob"), m.join("cat")
		ann.up[0].inject(transport.Stream, packet)
		bob.down[0].inject(transport.Stream, packet)
		require.ErrorContains(t, m.requireEnd(ann, "ann", archenet.ErrProtocol), reason)
		require.ErrorContains(t, m.requireEnd(bob, "bob", archenet.ErrProtocol), reason)
		require.Equal(t, map[string]int64{"protocol": 2}, m.Server.Stats().Ends)
		require.Empty(t, slices.Concat(m.notes["ann"], bob.notes))
		m.requireUndisturbed(cat)
	}
}

func TestAFewBadDatagramsAreCountedAndManyEndTheSession(t *testing.T) {
	m := newTappedMatch(t, nettest.Config{})
	ann, bob, cat := m.join("ann"), m.join("bob"), m.join("cat")
	spoil := func(times int, gap time.Duration) {
		for range times {
			ann.up[0].inject(transport.Datagram, []byte{1})
			bob.down[0].inject(transport.Datagram, []byte{0})
			m.Play(gap)
		}
	}
	spoil(150, 125*time.Millisecond)
	require.Empty(t, m.leaveErrors)
	require.Equal(t, [2]int64{150, 150}, [2]int64{m.Server.Stats().BadPackets, bob.Stats().BadPackets})

	spoil(150, m.game.TickLength())
	require.ErrorContains(t, m.requireEnd(ann, "ann", archenet.ErrProtocol), "too many bad datagrams")
	require.ErrorContains(t, m.requireEnd(bob, "bob", archenet.ErrProtocol), "too many bad datagrams")
	m.requireUndisturbed(cat)
}

func TestAFloodOfRelayedChatDropsItsSenderAndNobodyElse(t *testing.T) {
	m := newTappedMatch(t, nettest.Config{Server: archenet.ServerConfig{MaxMailBytes: 1 << 20}})
	ann, bob := m.join("ann"), m.join("bob")
	archenet.OnPlayerMessage(m.Server, func(_ archenet.Player, n noteMessage) { require.NoError(t, archenet.Broadcast(m.Server, n)) })
	for range 50_000 {
		require.NoError(t, archenet.Send(ann.Client.Client, noteMessage{}))
	}
	require.ErrorContains(t, m.requireEnd(ann, "ann", transport.ErrLimit), "MaxMessageRate, 1000")
	require.Equal(t, map[string]int64{"limit": 1}, m.Server.Stats().Ends)
	m.requireUndisturbed(bob)
	require.InDelta(t, 10_000, len(bob.notes), 200)
}

func TestAClientThatBreaksATransportLimitIsDroppedAndCounted(t *testing.T) {
	for counter, breach := range map[string]struct {
		limits transport.Limits
		cause  error
		commit func(m *tappedMatch, c *tappedClient)
	}{
		"flood": {transport.Limits{PacketsPerSecond: 200}, transport.ErrLimit, func(_ *tappedMatch, c *tappedClient) {
			for range 1000 {
				require.NoError(t, archenet.Send(c.Client.Client, pingMessage{}))
			}
		}},
		"byte_rate": {transport.Limits{BytesPerSecond: 20_000}, transport.ErrLimit, func(_ *tappedMatch, c *tappedClient) {
			for range 100 {
				c.up[0].inject(transport.Datagram, append([]byte{1 | 9<<3}, make([]byte, 1000)...))
			}
		}},
		"stream_backlog": {transport.Limits{StreamBacklog: 100_000}, transport.ErrBacklog, func(m *tappedMatch, _ *tappedClient) {
			require.NoError(t, archenet.SendTo(m.Server, blobMessage{make([]byte, 200_000)}, m.players["ann"]))
			// Messages keep to the link's rate, except that a change of level sends all that wait.
			require.NoError(t, m.Server.ChangeLevel("next"))
		}},
	} {
		m := newTappedMatch(t, nettest.Config{})
		bob, ann := m.join("bob"), m.connect(archenet.ClientConfig{Name: "ann", Limits: breach.limits})
		m.awaitState(ann, archenet.Playing)
		breach.commit(m, ann)
		m.requireEnd(ann, "ann", breach.cause)
		require.NotZero(t, m.Server.Stats().Listeners[2].Drops[counter], counter)
		require.NotContains(t, m.hookCalls, "away ann")
		m.requireUndisturbed(bob)
	}
}

func TestAMessageThatOneListenerWillNotCarryIsNeverSkippedInSilence(t *testing.T) {
	m := newTappedMatch(t, nettest.Config{})
	ann := m.connect(archenet.ClientConfig{Name: "ann", Limits: transport.Limits{MaxMessage: 8000}})
	m.awaitState(ann, archenet.Playing)
	require.NoError(t, errors.Join(archenet.Broadcast(m.Server, blobMessage{make([]byte, 9000)}), archenet.Broadcast(m.Server, noteMessage{})))
	require.ErrorContains(t, m.requireEnd(ann, "ann", transport.ErrLimit), "MaxMessage, 8000")
	require.Empty(t, ann.notes)
}

func TestAServerCannotHoldUpAClientsFrameWithLevelsOrMessages(t *testing.T) {
	m := newTappedMatch(t, nettest.Config{})
	ann, bob := m.join("ann"), m.join("bob")
	levels := 0
	ann.OnLevel(func(string) bool { levels++; return true })
	for number := range uint64(40_000) {
		var level wire.Writer
		level.Bits(6, 8)
		level.Uvarint(number + 1)
		level.Bits(0, 10)
		ann.down[0].inject(transport.Stream, level.Bytes())
		bob.down[0].inject(transport.Stream, notePacket(number+1))
	}
	bob.up[0].withhold = func(lane transport.Lane, _ []byte) bool { return lane == transport.Stream }
	for frame := 1; len(bob.notes) < 40_000; frame++ {
		before := ann.Stats().PacketsReceived
		require.NoError(t, errors.Join(m.Step(), ann.Err(), bob.Err()))
		require.Equal(t, [2]int64{1, int64(frame)}, [2]int64{ann.Stats().PacketsReceived - before, int64(levels)})
		require.LessOrEqual(t, len(bob.notes), frame<<14)
	}
}

func TestAServerCannotMakeAClientHoldMoreThanItsLimits(t *testing.T) {
	m := newTappedMatch(t, nettest.Config{})
	ann := m.connect(archenet.ClientConfig{Name: "ann", MaxMailBytes: 4000})
	bob := m.connect(archenet.ClientConfig{Name: "bob", MaxStateBytes: 100_000})
	require.NoError(t, m.Start())
	ann.down[0].withhold = isSnapshot
	for range 2000 {
		m.spawnUnowned(1)
	}
	for range 100 {
		require.NoError(t, archenet.SendTo(m.Server, pointMessage{At: m.spawnUnowned(1)}, m.players["ann"]))
	}
	require.ErrorContains(t, m.requireEnd(ann, "ann", transport.ErrBacklog), "MaxMailBytes, 4000")
	require.ErrorContains(t, m.requireEnd(bob, "bob", archenet.ErrProtocol), "MaxStateBytes")
}
