package receive

import (
	"time"

	"github.com/archenet/archenet/internal/serial"
	"github.com/archenet/archenet/replication/internal/codec"
	"github.com/archenet/archenet/wire"
)

// ackRepeats is how many acks in a row mention each datagram.
const ackRepeats = 6

// ackState is a client's record of the packets that it has decoded.
type ackState struct {
	// streamed counts the packets from this connection's stream.
	streamed uint64
	// datagrams has the sequence numbers of the recent datagrams. They start at 1.
	datagrams serial.Window
	// arrived is when the newest datagram came.
	arrived time.Time
	// reported has the newest datagram at each of the last few acks.
	reported [ackRepeats]int64
}

func (a *ackState) add(sequence int64, now time.Time) {
	if sequence > a.datagrams.Newest() {
		a.arrived = now
	}
	a.datagrams.Add(sequence)
}

// WriteAck tells the server which packets have been decoded, and gives it any new claims.
func (c *Receiver) WriteAck(w *wire.Writer, now time.Time) {
	c.acks.write(w, now)
	c.claims.write(w)
}

func (a *ackState) write(w *wire.Writer, now time.Time) {
	newest := a.datagrams.Newest()
	w.Uvarint(a.streamed)
	w.Bool(newest != 0)
	if newest == 0 {
		return
	}
	w.Bits(uint64(newest), codec.SequenceBits)
	w.Uvarint(uint64(max(0, now.Sub(a.arrived)) / codec.AckDelayUnit))
	oldest := max(1, a.reported[0], newest-codec.AckWindow+1)
	copy(a.reported[:], a.reported[1:])
	a.reported[ackRepeats-1] = newest
	for at, runs := newest, 1; ; runs++ {
		start, received := at, a.datagrams.Has(at)
		for at >= oldest && a.datagrams.Has(at) == received {
			at--
		}
		w.Gamma(uint64(start - at - 1))
		w.Bool(at >= oldest && runs < codec.MaxAckRuns)
		if at < oldest || runs == codec.MaxAckRuns {
			return
		}
	}
}

// Reconnect restarts the count of stream packets for a new connection, as the server's Peer.Reconnect does.
func (c *Receiver) Reconnect() { c.acks.streamed = 0 }
