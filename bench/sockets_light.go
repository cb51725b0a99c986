package main

import (
	"context"
	"errors"
	"time"

	arche "github.com/mlange-42/arche/ecs"

	"github.com/archenet/archenet"
	"github.com/archenet/archenet/ecs"
	"github.com/archenet/archenet/inputlog"
	"github.com/archenet/archenet/internal/protocol"
	"github.com/archenet/archenet/internal/serial"
	"github.com/archenet/archenet/internal/state"
	"github.com/archenet/archenet/transport"
	"github.com/archenet/archenet/wire"
)

// inputLead is how many ticks ahead of its newest snapshot a light client samples its input.
const inputLead = 4

// lightGame is what all light clients share.
type lightGame struct {
	hello  []byte
	format *inputlog.Format[steering]
	// world stays empty. A sampler needs one for inputs that name entities.
	world *state.World
}

func newLightGame(game *archenet.Game[steering]) (*lightGame, error) {
	hello, helloErr := helloOf(game)
	format, formatErr := inputlog.NewFormat[steering](socketTickRate, false, nil)
	empty := arche.NewWorld()
	world, worldErr := state.Bind(&empty, ecs.NewRegistry(), socketTickRate)
	return &lightGame{hello, format, world}, errors.Join(helloErr, formatErr, worldErr)
}

// helloOf returns the first message of a whole client of this game.
func helloOf(game *archenet.Game[steering]) ([]byte, error) {
	network, world := transport.NewMemory(transport.Limits{}), arche.NewWorld()
	defer network.Close()
	client, err := archenet.NewClient(network.Dialer(nil), game, &world)
	if err != nil {
		return nil, err
	}
	defer client.Close()
	var conn transport.Conn
	for now := time.Unix(0, 0); client.Update(now) == nil; now = now.Add(socketTick) {
		if conn == nil {
			conn, _ = network.Accept()
			continue
		}
		conn.Update(now)
		if _, hello, ok := conn.Receive(); ok {
			return append([]byte(nil), hello...), nil
		}
	}
	return nil, client.Err()
}

// lightClient costs a server what a whole client does: it has a sealed connection, sends its input on every tick and
// acknowledges every snapshot. But it reads only a snapshot's header, so it has no world and predicts nothing.
type lightClient struct {
	conn    transport.Conn
	sampler *inputlog.Sampler[steering]
	acks    lightAcks
	epoch   uint32
	// knownTick is the newest that the server has named, at the time knownAt.
	knownTick int64
	knownAt   time.Time
	// sequence numbers the input packets. The newest covered sent, and the one before the last snapshot sentEarlier.
	sequence          uint64
	sent, sentEarlier inputlog.Coverage

	reader         wire.Reader
	packet, inputs wire.Writer
}

func (g *lightGame) dial(dialer transport.Dialer) (*lightClient, error) {
	c := &lightClient{conn: dialer.Dial(), sampler: inputlog.NewSampler(g.format, g.world, socketTickRate+1)}
	return c, c.conn.Send(transport.Stream, g.hello)
}

func (c *lightClient) SetInput(input steering) { c.sampler.Set(input, 0) }

func (c *lightClient) Update(now time.Time) error {
	c.conn.Update(now)
	for lane, packet, ok := c.conn.Receive(); ok; lane, packet, ok = c.conn.Receive() {
		if err := c.take(lane, packet, now); err != nil {
			return err
		}
	}
	if c.acks.datagrams.Newest() == 0 {
		return protocol.ConnErr(c.conn)
	}
	return c.sendInput(now)
}

func (c *lightClient) take(lane transport.Lane, packet []byte, now time.Time) error {
	kind, _, err := protocol.SplitPrefix(packet, c.epoch)
	switch {
	case err != nil:
		return err
	case kind == protocol.KindWelcome:
		welcome, err := protocol.WelcomeCodec.Decode(packet)
		c.epoch, c.knownTick, c.knownAt = welcome.Level.Epoch, welcome.Level.Tick, now
		protocol.ReadyCodec.Send(c.conn, protocol.Ready{Epoch: c.epoch})
		return err
	case kind != protocol.KindSnapshot:
		return nil
	case lane == transport.Stream:
		c.acks.streamed++
		return nil
	}
	return c.takeSnapshot(packet, now)
}

func (c *lightClient) takeSnapshot(packet []byte, now time.Time) error {
	r := &c.reader
	r.Reset(packet[1:])
	if isFragment := r.Bool(); isFragment {
		return errors.New("a light client does not join fragments: use fewer entities, or only whole clients")
	}
	c.acks.add(r.Bits(sequenceBits), now)
	if tick := serial.Nearest(r.Bits(serial.TickBits), serial.TickBits, c.knownTick); tick > c.knownTick {
		c.knownTick, c.knownAt = tick, now
		// A whole client reads in the snapshot which input packet has arrived. On loopback it is about this one.
		c.sampler.Acknowledge(c.sentEarlier)
		c.sentEarlier = c.sent
	}
	return r.Err()
}

func (c *lightClient) sendInput(now time.Time) error {
	c.sampler.Sample(max(c.sent.Tick+1, c.knownTick+inputLead+int64(now.Sub(c.knownAt)/socketTick)))
	c.sequence++
	w := &c.packet
	w.Reset()
	w.Bits(uint64(protocol.Prefix(protocol.KindInput, c.epoch)), 8)
	w.Bits(c.sequence, protocol.InputSequenceBits)
	c.acks.write(w, now)
	c.sent = c.sampler.Write(&c.inputs, 8*transport.MaxDatagram-w.BitLen())
	w.Append(&c.inputs)
	return c.conn.Send(transport.Datagram, w.Bytes())
}

func (c *lightClient) Close() {
	protocol.SayGoodbye(c.conn, protocol.Ended(protocol.ErrLeft, ""))
	ctx, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	_ = transport.Linger(ctx, c.conn) // the figures have been taken
}

// These are from "Packets" and "Acks" in docs/snapshot-protocol.md.
const (
	sequenceBits = 15
	ackDelayUnit = 2 * time.Millisecond
)

// lightAcks is the snapshot packets that a light client has received.
type lightAcks struct {
	streamed  uint64
	datagrams serial.Window
	// arrived is when the newest datagram came.
	arrived time.Time
}

func (a *lightAcks) add(lowBits uint64, now time.Time) {
	sequence := serial.Nearest(lowBits, sequenceBits, a.datagrams.Newest())
	if sequence > a.datagrams.Newest() {
		a.arrived = now
	}
	if a.datagrams.IsNew(sequence) {
		a.datagrams.Add(sequence)
	}
}

// write acknowledges the newest datagram, and the last few that came before it without a gap.
func (a *lightAcks) write(w *wire.Writer, now time.Time) {
	const longestRun = 8
	newest, run := a.datagrams.Newest(), int64(1)
	for run < min(longestRun, newest) && a.datagrams.Has(newest-run) {
		run++
	}
	w.Uvarint(a.streamed)
	w.Bool(true)
	w.Bits(uint64(newest), sequenceBits)
	w.Uvarint(uint64(now.Sub(a.arrived) / ackDelayUnit))
	w.Gamma(uint64(run - 1))
	w.Bool(false) // No more runs follow.
	w.Bool(false) // It predicts nothing, and so has no claim.
}
