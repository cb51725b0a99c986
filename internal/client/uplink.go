package client

import (
	"slices"
	"time"

	arche "github.com/mlange-42/arche/ecs"

	"github.com/archenet/archenet/ecs"
	"github.com/archenet/archenet/inputlog"
	"github.com/archenet/archenet/internal/clock"
	"github.com/archenet/archenet/internal/pipeline"
	"github.com/archenet/archenet/internal/protocol"
	"github.com/archenet/archenet/transport"
	"github.com/archenet/archenet/wire"
)

const (
	// keepaliveInterval is the longest between two packets of a client that is being updated.
	keepaliveInterval = 100 * time.Millisecond
	// maxCopies bounds the packets of one frame.
	maxCopies = 4
	// sectionBits is room for what starts a section: a set bit, and a player's ID.
	sectionBits = 1 + 40
)

// Uplink is the client's stage "send". It sends the logged inputs and the acks of snapshots, at most one packet a
// tick, and remembers each packet until a snapshot's feedback echoes it.
type Uplink[I any] struct {
	pipeline.Stateless
	Sampler    *inputlog.Sampler[I]
	Actions    *Actions
	Locals     *Locals[I]
	Connection *Connection
	Level      *Level
	Timing     *Timing
	Ticks      *Ticks

	sequence int64
	lastSent float64
	sent     sentPackets
	// echoTick is that of the last snapshot that was searched for an echo.
	echoTick int64
	// wayUp is the server's time at the last echoed packet's arrival, less the local time at its sending.
	wayUp     float64
	hasWayUp  bool
	roundTrip clock.RoundTrip
	// serverSaysLagging is from the newest feedback.
	serverSaysLagging bool

	packet, inputs wire.Writer
}

// NewUplink returns the stage, which sends the inputs of the ticks that ticks has run.
func NewUplink[I any](sampler *inputlog.Sampler[I], connection *Connection, ticks *Ticks) *Uplink[I] {
	return &Uplink[I]{
		Sampler: sampler, Connection: connection, Level: ticks.Level, Timing: ticks.Timing, Ticks: ticks,
		sent: sentPackets{maxLength: 1 << protocol.EchoBits(ticks.Sim.World.TickRate)},
	}
}

func (u *Uplink[I]) Update(*arche.World) {
	u.Actions.send()
	hasHeard := u.Level.Receiver.Stats.ChunksReceived > 0 || u.Level.Predictor.Started()
	if !u.Level.loaded || u.Connection.current == nil || !hasHeard || !u.isDue() {
		return
	}
	u.claimPredictions()
	u.sendPacket()
	// The clock's margin for loss counts on a packet a tick, however long the frames are.
	for sent := int64(1); sent < min(u.Ticks.due, maxCopies) && u.Timing.Clock.UpLoss > 0 && u.isUrgent(); sent++ {
		u.sendPacket()
	}
}

// isUrgent reports whether any player's newest tick needs a packet.
func (u *Uplink[I]) isUrgent() bool {
	return u.Sampler.Urgent() || slices.ContainsFunc(u.Locals.Playing, func(local *Local[I]) bool { return local.Sampler.Urgent() })
}

func (u *Uplink[I]) isDue() bool {
	t := u.Timing
	since, keepalive := t.local-u.lastSent, t.InTicks(keepaliveInterval)
	switch {
	case u.Ticks.due > 0 || u.Ticks.hasInput:
		return u.isUrgent() || !t.Clock.Measured() || since+0.5 >= keepalive
	case t.Clock.Ready():
		return since >= max(2, 1.5*keepalive)
	}
	// Measuring the link cannot wait for keepalives.
	return since >= 1
}

// claimPredictions has the next packet say what this frame has predicted for the ticks of snapshots. It goes with the input of
// those ticks, and so reaches the server just before them.
func (u *Uplink[I]) claimPredictions() {
	present, interval := ecs.NetTick(u.Ticks.Sim.Tick), u.Timing.interval
	for tick := present - u.Ticks.due + 1; tick <= present; tick++ {
		if tick%interval == 0 {
			u.Level.Predictor.Claim(u.Level.Receiver, tick)
		}
	}
}

func (u *Uplink[I]) sendPacket() {
	u.sequence++
	u.lastSent = u.Timing.local
	w := &u.packet
	w.Reset()
	w.Bits(uint64(protocol.Prefix(protocol.KindInput, u.Level.epoch)), 8)
	w.Bits(uint64(u.sequence), protocol.InputSequenceBits)
	u.Level.Receiver.WriteAck(w, u.Timing.now)
	sent := u.sent.add(u.sequence, u.lastSent)
	share := (8*transport.MaxDatagram - w.BitLen() - len(u.Locals.Playing)*sectionBits) / (1 + len(u.Locals.Playing))
	sent.coverage = u.Sampler.Write(&u.inputs, share)
	w.Append(&u.inputs)
	for _, local := range u.Locals.Playing {
		sent.locals = append(sent.locals, localCoverage{local.Player, local.Sampler.Write(&u.inputs, share)})
		writeSection(w, local.Player, &u.inputs)
	}
	if repeats := u.Actions.repeats(); repeats != nil && w.BitLen()+sectionBits+repeats.BitLen() <= 8*transport.MaxDatagram {
		writeSection(w, 0, repeats)
	}
	u.roundTrip.Sent(u.Timing.now)
	u.Connection.Meter.Sent(w.Bytes())
	// While reconnecting, send on both connections: the server changes to the new one before its welcome tells us.
	// A failure shows in the connection's Err.
	u.Connection.eachConn(func(conn transport.Conn) { _ = conn.Send(transport.Datagram, w.Bytes()) })
}

// writeSection adds a local player's inputs to a packet, or with no player some actions.
func writeSection(w *wire.Writer, player ecs.PlayerID, section *wire.Writer) {
	w.Bool(true)
	w.Uvarint(uint64(player))
	w.Append(section)
}

// takeEcho learns from the newest snapshot which inputs arrived, and when.
func (u *Uplink[I]) takeEcho() {
	note, tick := u.Level.Receiver.Note()
	if tick == u.echoTick {
		return
	}
	u.echoTick = tick
	feedback, err := protocol.ReadFeedback(note, u.Ticks.Sim.World.TickRate)
	if err != nil || !feedback.HasEcho {
		return
	}
	sent, found := u.sent.take(int64(feedback.Echo))
	if !found {
		return
	}
	u.Sampler.Acknowledge(sent.coverage)
	for _, local := range sent.locals {
		if sampler := u.Locals.find(local.player); sampler != nil {
			sampler.Acknowledge(local.coverage)
		}
	}
	arrived := float64(tick) - feedback.Wait
	u.Timing.Clock.Echo(sent.at, arrived)
	u.wayUp, u.hasWayUp = arrived-sent.at, true
}

// takeFeedback takes that of the snapshot which this frame reconciles against.
func (u *Uplink[I]) takeFeedback(feedback protocol.Feedback, tick int64) {
	u.Sampler.Settle(feedback.SettledPress)
	for _, local := range feedback.Locals[:feedback.LocalCount] {
		if sampler := u.Locals.find(local.Player); sampler != nil {
			sampler.Settle(local.SettledPress)
		}
	}
	u.Actions.settle(feedback.SettledAction, tick)
	u.Timing.Clock.UpLoss, u.serverSaysLagging = feedback.Loss, feedback.Lagging
	if !u.hasWayUp {
		return
	}
	u.hasWayUp = false
	wayDown := u.Timing.local - float64(tick)
	u.roundTrip.Answered(u.Timing.now, u.Timing.InTime(u.wayUp+wayDown))
}

// RoundTrip is the time from a packet to its echo, without the time that the server held it.
func (u *Uplink[I]) RoundTrip() time.Duration {
	return u.roundTrip.Current(u.Timing.now, u.Timing.InTime(float64(u.Timing.interval)))
}
