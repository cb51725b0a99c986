package archenet

import (
	"time"

	"github.com/archenet/archenet/inputlog"
	"github.com/archenet/archenet/transport"
)

const (
	// keepaliveInterval is the longest between two packets of a client that is being updated.
	keepaliveInterval = 100 * time.Millisecond
	// maxCopies bounds the packets of one frame.
	maxCopies = 4
)

// uplink remembers a client's recent packets, until a snapshot echoes one.
type uplink struct {
	sequence int64
	lastSent float64
	packets  [1 << echoBits]sentPacket
	// notedTick is that of the last snapshot searched for an echo.
	notedTick int64
	// wayUp is the server's time at a packet's arrival, less ours at its sending.
	wayUp    float64
	hasWayUp bool
	// roundTrip is smoothed, in ticks.
	roundTrip float64
}

type sentPacket struct {
	waiting  bool
	at       float64
	coverage inputlog.Coverage
}

// sendInput sends inputs and acks, at most one packet a tick.
func (c *Client[I]) sendInput(ticks int64) {
	u := &c.uplink
	since := c.raw - u.lastSent
	var due bool
	switch {
	case ticks > 0:
		due = c.sampler.Urgent() || !c.clock.Measured() || since+0.5 >= c.inTicks(keepaliveInterval)
	case c.clock.Ready():
		due = since >= max(2, 1.5*c.inTicks(keepaliveInterval))
	default:
		// Measuring the link cannot wait for keepalives.
		due = since >= 1
	}
	if !due || c.conn == nil || c.receiver.Stats.ChunksReceived == 0 && !c.predictor.Started() {
		return
	}
	c.sendPacket()
	// The clock's margin for loss counts on a packet a tick, however long the frames are.
	for sent := int64(1); sent < min(ticks, maxCopies) && c.clock.UpLoss > 0 && c.sampler.Urgent(); sent++ {
		c.sendPacket()
	}
}

func (c *Client[I]) sendPacket() {
	u := &c.uplink
	u.sequence, u.lastSent = u.sequence+1, c.raw
	w := &c.writer
	w.Reset()
	w.Bits(uint64(prefix(inputKind, c.epoch)), 8)
	w.Bits(uint64(u.sequence), inputSequenceBits)
	c.receiver.WriteAck(w, c.now)
	coverage := c.sampler.Write(&c.inputs, 8*transport.MaxDatagram-w.BitLen())
	w.Append(&c.inputs)
	u.packets[u.sequence%int64(len(u.packets))] = sentPacket{true, c.raw, coverage}
	c.traffic.countSent(w.Bytes())
	// A failure shows in the connection's Err.
	_ = c.conn.Send(transport.Datagram, w.Bytes())
}

// takeEcho learns from the newest snapshot which inputs arrived, and when.
func (c *Client[I]) takeEcho() {
	u := &c.uplink
	note, tick := c.receiver.Note()
	if tick == u.notedTick {
		return
	}
	u.notedTick = tick
	c.reader.Reset(note)
	f, err := readFeedback(&c.reader)
	sent := &u.packets[f.echo]
	if err != nil || !f.hasEcho || !sent.waiting {
		return
	}
	sent.waiting = false
	c.sampler.Acknowledge(sent.coverage)
	arrived := float64(tick) - f.hold
	c.clock.Echo(sent.at, arrived)
	u.wayUp, u.hasWayUp = arrived-sent.at, true
}

// measureRoundTrip adds the last echo's way up to the way down of the snapshot that has just come.
func (c *Client[I]) measureRoundTrip(tick int64) {
	u := &c.uplink
	if !u.hasWayUp {
		return
	}
	sample := max(0, u.wayUp+c.raw-float64(tick))
	if u.hasWayUp = false; u.roundTrip == 0 {
		u.roundTrip = sample
	}
	// An echo that waited out a stall is not a round trip.
	u.roundTrip += (min(sample, 2*u.roundTrip+float64(c.game.tickRate)/4) - u.roundTrip) / 16
}
