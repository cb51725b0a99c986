package integration_test

import (
	"bytes"
	"context"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/mlange-42/arche/ecs"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/archenet/archenet"
	"github.com/archenet/archenet/internal/runner"
	"github.com/archenet/archenet/nettest"
	"github.com/archenet/archenet/transport"
)

// joinInWorld adds a client that has the given world and dialer to a match.
func joinInWorld(t *testing.T, m *runner.Match, dialer transport.Dialer, world *ecs.World) *nettest.Client[runner.Input] {
	client, err := archenet.NewClient(dialer, runner.NewGame(), world)
	require.NoError(t, err)
	c := &nettest.Client[runner.Input]{Client: client, World: world}
	m.Clients = append(m.Clients, c)
	require.NoError(t, m.Start())
	m.Play(2 * time.Second)
	return c
}

func TestClearedClientJoinsAFreshWorld(t *testing.T) {
	old := runner.Start(t, runner.NewGame(), nettest.Config{Server: archenet.ServerConfig{FirstTick: 1 << 20}}, 2)
	c := old.Clients[0]
	menu := c.World.NewEntity()
	archenet.Set(c.World, menu, runner.Position{X: 3})
	gone := 0
	c.OnDisappear(func(ecs.Entity) { gone++ })
	c.Script = runner.Wander(1)
	old.Play(time.Second)

	c.Clear()
	c.Clear()
	old.Play(time.Second)

	assert.Equal(t, 2, gone)
	assert.Equal(t, 1, c.World.Stats().Entities.Used)
	assert.Len(t, old.Server.Players(), 1)
	fresh := runner.Start(t, runner.NewGame(), nettest.Config{}, 0)
	again := joinInWorld(t, fresh, fresh.Network.Dialer(nil), c.World)
	again.SetInput(runner.Input{X: 1})
	fresh.Play(time.Second)
	// The old client must no longer change this world.
	c.Clear()
	c.RefreshViews(c.Now())
	fresh.Rest()
	assert.InDelta(t, runner.Speed, archenet.Get[runner.Position](fresh.World, fresh.Body(again)).X, 0.001)
	assert.Equal(t, again.Stats().Snapshots, again.Stats().Confirmed)
	assert.Equal(t, &runner.Position{X: 3}, archenet.Get[runner.Position](c.World, menu))
	assert.Len(t, entitiesWith[runner.Position](c.World), 2)
}

// datagramTap is a client's connection, whose datagrams a test can read, replace and add to.
type datagramTap struct {
	transport.Conn
	dialer transport.Dialer
	// up and down return what travels in a datagram's place.
	up, down func(packet []byte) [][]byte
	waiting  [][]byte
}

func (d *datagramTap) Dial() transport.Conn {
	d.Conn = d.dialer.Dial()
	return d
}

func (d *datagramTap) Send(lane transport.Lane, data []byte) error {
	if lane == transport.Stream || d.up == nil {
		return d.Conn.Send(lane, data)
	}
	for _, packet := range d.up(bytes.Clone(data)) {
		if err := d.Conn.Send(lane, packet); err != nil {
			return err
		}
	}
	return nil
}

func (d *datagramTap) Receive() (transport.Lane, []byte, bool) {
	for len(d.waiting) == 0 {
		lane, data, ok := d.Conn.Receive()
		if !ok || lane == transport.Stream || d.down == nil {
			return lane, data, ok
		}
		d.waiting = d.down(bytes.Clone(data))
	}
	data := d.waiting[0]
	d.waiting = d.waiting[1:]
	return transport.Datagram, data, true
}

// startTapped returns a match of two wandering players, and the second with its tap.
func startTapped(t *testing.T) (*runner.Match, *nettest.Client[runner.Input], *datagramTap) {
	m := runner.Start(t, runner.NewGame(), sixTicksAhead, 1)
	world, tap := ecs.NewWorld(), &datagramTap{dialer: m.Network.Dialer(transport.NewShaper(sixTicksAhead.Link, 1))}
	c := joinInWorld(t, m, tap, &world)
	m.Clients[0].Script, c.Script = runner.Wander(1), runner.Wander(2)
	return m, c, tap
}

func TestPacketThatDoesNotParseIsDroppedWhole(t *testing.T) {
	// A spoilt copy comes before a real packet. Had any of it been taken, the real one would count as a duplicate.
	spoil := func(count *int64) func([]byte) [][]byte {
		packets := 0
		return func(packet []byte) [][]byte {
			// A peer that spoils many more is dropped.
			packets++
			if packets%7 != 0 {
				return [][]byte{packet}
			}
			spoilt := append(bytes.Clone(packet), 0, 0)
			if cut := int(*count) % (len(packet) + 1); cut < len(packet) {
				spoilt = packet[:cut]
			}
			*count++
			return [][]byte{spoilt, packet}
		}
	}
	play := func(meddle func(*datagramTap)) (archenet.ClientStats, archenet.ServerStats, string) {
		m, c, tap := startTapped(t)
		meddle(tap)
		m.Play(70 * time.Second)
		tap.up, tap.down = nil, nil
		m.Rest()
		return c.Stats(), m.Server.Stats(), m.Server.StateHash()
	}
	client, server, hash := play(func(*datagramTap) {})
	require.Positive(t, server.AppliedPresses)

	var up, down int64
	clientThen, serverThen, hashThen := play(func(tap *datagramTap) { tap.up, tap.down = spoil(&up), spoil(&down) })

	assert.EqualValues(t, 600, up)
	assert.Equal(t, up, serverThen.BadPackets)
	assert.Equal(t, down, clientThen.BadPackets)
	assert.Equal(t, client.PredictionStats, clientThen.PredictionStats)
	assert.Equal(t, client.ReceiveStats, clientThen.ReceiveStats)
	assert.Equal(t, server.InputStats, serverThen.InputStats)
	assert.Equal(t, hash, hashThen)
}

func TestAlteredPacketsCauseNoPanicAndSpareOtherPlayers(t *testing.T) {
	for seed := range uint64(10) {
		m, _, tap := startTapped(t)
		random := rand.New(rand.NewPCG(seed, 4))
		alter := func(packet []byte) [][]byte {
			if random.IntN(4) == 0 {
				packet[random.IntN(len(packet))] ^= 1 << random.IntN(8)
			}
			return [][]byte{packet}
		}
		tap.up = alter
		if seed%2 == 0 {
			tap.up, tap.down = nil, alter
		}
		bystander := m.Clients[0]
		before := bystander.Stats()

		m.Play(10 * time.Second)

		assert.EqualValues(t, 300, predictionSince(bystander, before).Confirmed)
	}
}

func TestStaleSnapshotIsDropped(t *testing.T) {
	for _, delay := range []int{1, 10, 200} {
		m, c, tap := startTapped(t)
		prop := spawnUnowned(m.World, 0)
		m.Play(time.Second)
		var late []byte
		snapshots := 0
		tap.down = func(packet []byte) [][]byte {
			switch snapshots++; snapshots {
			case 1:
				late = packet
				return nil
			case 2 + delay:
				return [][]byte{packet, late, late}
			}
			return [][]byte{packet}
		}
		var newest int64
		c.OnReconcile(func(tick int64) {
			require.Greater(t, tick, newest)
			newest = tick
		})
		before, position := c.Stats(), archenet.Get[runner.Position](c.World, m.Copy(c, prop))

		for range 2*delay + 30 {
			archenet.Get[runner.Position](m.World, prop).X++
			x := position.X
			require.NoError(t, m.Step())
			require.GreaterOrEqual(t, position.X, x)
		}

		after := c.Stats()
		assert.EqualValues(t, 2, after.StaleChunks+after.MissingBaselines-before.StaleChunks-before.MissingBaselines, delay)
		assert.EqualValues(t, snapshots-1, predictionSince(c, before).Confirmed, delay)
		assert.Greater(t, position.X, float32(2*delay))
	}
}

func TestStatisticsDescribeTheLinkAndAddUp(t *testing.T) {
	link := transport.Link{Latency: 50 * time.Millisecond, Loss: 0.2}
	m := runner.Start(t, runner.NewGame(), nettest.Config{Link: link, Seed: 1, Frame: 2 * time.Millisecond}, 1)
	c := m.Clients[0]
	c.Script = runner.Wander(1)
	m.Play(30 * time.Second)
	m.Rest()

	client, server := c.Stats(), m.Server.Stats()
	player := server.Players[0]
	assert.InDelta(t, 0.1, client.RoundTrip.Seconds(), 0.01)
	assert.InDelta(t, 0.1, player.RoundTrip.Seconds(), 0.01)
	for _, loss := range []float64{client.UpLoss, client.DownLoss, player.UpLoss} {
		assert.InDelta(t, link.Loss, loss, 0.06)
	}
	assert.InEpsilon(t, 0.8*float64(client.BytesSent), server.BytesReceived, 0.1)
	assert.InEpsilon(t, 0.8*float64(server.PacketsSent), client.PacketsReceived, 0.05)
	assert.Equal(t, client.Snapshots, client.Confirmed+client.Mispredictions+client.LostHistory)
	assert.InEpsilon(t, 0.8*float64(server.Ticks)/2, client.Snapshots, 0.05)
	assert.InEpsilon(t, server.Ticks, client.PredictedTicks, 0.05)
	assert.Equal(t, m.Server.Tick(), server.Ticks)
	assert.Equal(t, client.Presses, server.AppliedPresses)
	assert.EqualValues(t, client.Presses, archenet.Get[runner.Tally](m.World, m.Body(c)).Jumps)
	assert.Equal(t, player.Counts, server.Counts)

	c.Close()
	m.Play(2 * time.Second)
	assert.Empty(t, m.Server.Stats().Players)
	assert.Equal(t, server.AppliedPresses, m.Server.Stats().AppliedPresses, "a leaver's counts stay in the sum")
}

func TestListenAndDialPlayOverRealSockets(t *testing.T) {
	serverWorld, world := ecs.NewWorld(), ecs.NewWorld()
	server, err := archenet.Listen("127.0.0.1:0", runner.NewGame(), &serverWorld)
	require.NoError(t, err)
	ctx, cancel := context.WithTimeout(t.Context(), 30*time.Second)
	left, stopped := make(chan error, 1), make(chan struct{})
	defer func() { cancel(); <-stopped }()
	server.OnJoin(func(p archenet.Player) { server.Own(p, runner.Spawn(&serverWorld)) })
	server.OnLeave(func(_ archenet.Player, why error) { left <- why })
	address := server.Address()
	go func() {
		defer close(stopped)
		defer server.Close()
		for ticks := time.Tick(time.Second / 60); ctx.Err() == nil && server.Update(time.Now()) == nil; {
			<-ticks
		}
	}()

	client, err := archenet.Dial(ctx, address, runner.NewGame(), &world, archenet.ClientConfig{Shaper: transport.NewShaper(nettest.Good, 1)})
	require.NoError(t, err)
	defer client.Close()
	var own ecs.Entity
	client.OnAppear(func(e ecs.Entity) { own = e })
	client.SetInput(runner.Input{X: 1, Jump: true})
	for frames := time.Tick(time.Second / 60); ; <-frames {
		require.NoError(t, ctx.Err())
		require.NoError(t, client.Update(time.Now()))
		if confirmed, _ := archenet.Latest[runner.Position](client, own); confirmed.X >= 5 {
			break
		}
	}

	tally, _ := archenet.Latest[runner.Tally](client, own)
	assert.Equal(t, runner.Tally{Jumps: 1}, tally)
	assert.Greater(t, archenet.Get[runner.Position](&world, own).X, float32(5))
	assert.Positive(t, client.Stats().Confirmed)
	client.Close()
	select {
	case why := <-left:
		assert.ErrorIs(t, why, archenet.ErrLeft)
	case <-ctx.Done():
		t.Error("the server heard no goodbye")
	}
}
