package client

import (
	"errors"
	"fmt"

	"github.com/archenet/archenet/ecs"
	"github.com/archenet/archenet/internal/action"
	"github.com/archenet/archenet/internal/protocol"
	"github.com/archenet/archenet/transport"
	"github.com/archenet/archenet/wire"
)

// reconnect has the next connection repeat what the old one may have lost.
func (as *Actions) reconnect() { as.written = 0 }

// renumber puts the actions that were submitted before the first welcome after those of the place's earlier clients.
func (as *Actions) renumber(after uint64) {
	for i := range as.pending {
		as.pending[i].Number += after
	}
	as.newest += after
	as.countFrom(after)
}

func (as *Actions) countFrom(number uint64) {
	as.stamped, as.written, as.simulated, as.settled = number, number, number, number
}

// goBack ends the actions up to a number as unknown. The later ones came after the server was lost, and are for the next.
func (as *Actions) goBack(through uint64) {
	as.verdicts, as.newest = nil, max(as.newest, through)
	as.countFrom(through)
	for len(as.pending) > 0 && as.pending[0].Number <= through {
		as.deliver(0, action.Unknown, nil)
	}
}

// send writes the actions that have a tick to the stream. One for the server alone needs none.
func (as *Actions) send() {
	c := as.connection
	if c.current == nil || c.Err != nil {
		return
	}
	waiting := as.between(as.stamped, as.newest)
	for i := 0; i < len(waiting) && as.types[waiting[i].Kind].ServerOnly; i++ {
		as.stamp(&waiting[i], 0)
	}
	for unwritten := as.between(as.written, as.stamped); len(unwritten) > 0; {
		n := as.writePacket(unwritten)
		c.Meter.Sent(as.packet.Bytes())
		// Any other failure ends the connection, and the next one repeats the actions.
		if err := c.current.Send(transport.Stream, as.packet.Bytes()); errors.Is(err, transport.ErrLimit) {
			c.Leave(fmt.Errorf("archenet: the connection cannot carry an action: %w", err))
			return
		}
		as.written, unwritten = unwritten[n-1].Number, unwritten[n:]
	}
}

// writePacket writes the first actions, and returns how many. Several take at most a datagram's length, which any Limits allow.
func (as *Actions) writePacket(actions []action.Action) (n int) {
	for n = countAlike(actions, packetBytes); ; n /= 2 {
		as.packet.Reset()
		as.packet.Bits(uint64(protocol.Prefix(protocol.KindInput, actions[0].Epoch)), 8)
		as.types.Write(&as.packet, actions[:n])
		if n == 1 || len(as.packet.Bytes()) <= transport.MaxDatagram {
			return n
		}
	}
}

// countAlike returns how many of the first actions can share a packet, in about so many bytes of memory. That is at least one.
func countAlike(actions []action.Action, bytes int) int {
	n := 1
	for ; n < min(len(actions), action.MaxPerTick) && bytes > 0; n++ {
		if actions[n].Epoch != actions[0].Epoch || actions[n].Number != actions[n-1].Number+1 {
			break
		}
		bytes -= actions[n].Size()
	}
	return n
}

// repeats returns the section of an input packet that repeats the newest actions, or nil.
func (as *Actions) repeats() *wire.Writer {
	recent := as.between(as.settled, as.stamped)
	from, oldest := len(recent), ecs.NetTick(as.sim.Tick)-repeatTicks
	for from > 0 && recent[from-1].NetTick > oldest && recent[from-1].Epoch == as.level.epoch {
		from--
	}
	if from == len(recent) {
		return nil
	}
	recent = recent[from:]
	as.packet.Reset()
	as.types.Write(&as.packet, recent[:countAlike(recent, 8*repeatBytes)])
	if as.packet.BitLen() > 8*repeatBytes {
		return nil
	}
	return &as.packet
}

// takeVerdict keeps a verdict, unless the server has sent more than there are actions.
func (as *Actions) takeVerdict(v verdict) {
	if len(as.verdicts) < len(as.pending) {
		as.verdicts = append(as.verdicts, v)
	}
}

// deliverDue tells the game of each verdict whose state has come and is drawn, at a view time.
func (as *Actions) deliverDue(viewTick float64) {
	for len(as.verdicts) > 0 {
		tick := action.HeaderOf(as.verdicts[0].words).NetTick
		isDrawn := viewTick >= float64(tick) || len(as.sim.World.Viewed) == 0
		if tick > as.level.startedAt && (tick > as.timing.SnapshotTick || !isDrawn) {
			return
		}
		as.deliverFirst()
	}
}

func (as *Actions) deliverFirst() {
	v := as.verdicts[0]
	as.verdicts = as.verdicts[1:]
	header := action.HeaderOf(v.words)
	// A verdict on nothing that is pending is the server's mistake, and harms nothing.
	if at := as.indexAfter(header.Number - 1); at < len(as.pending) && as.pending[at].Number == header.Number && as.pending[at].Kind == v.kind {
		as.deliver(at, header.Status, v.words)
	}
}

// deliver takes the action at an index out of the pending ones, and tells the game.
func (as *Actions) deliver(at int, status action.Status, verdict []uint64) {
	a := as.pending[at]
	copy(as.pending[1:], as.pending[:at])
	as.pending[0] = action.Action{}
	as.pending, as.bytes = as.pending[1:], as.bytes-a.Size()
	as.spawns.Expire()
	a = as.resolved(a)
	a.Status = status
	for _, hear := range as.Hooks[a.Kind] {
		hear(&a, verdict)
	}
}

// Close gives every pending action its verdict, or else the status Unknown.
func (as *Actions) Close() {
	for len(as.verdicts) > 0 {
		as.deliverFirst()
	}
	for len(as.pending) > 0 {
		as.deliver(0, action.Unknown, nil)
	}
}
