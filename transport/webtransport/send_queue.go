package webtransport

import (
	"time"

	"github.com/archenet/archenet/transport/internal/peer"
)

const (
	// maxQueueDelay is how long a datagram may wait for QUIC before it makes way for a newer frame's.
	maxQueueDelay = 25 * time.Millisecond
	// slightQueue is so few bytes that they hold up nothing behind them, however long they have waited.
	slightQueue = 256
	// maxQueued is how many datagrams may wait: the bursts of several frames.
	maxQueued = 512
	maxSpare  = 64
)

// sendQueue holds datagrams until QUIC's congestion control lets them go.
type sendQueue struct {
	waiting peer.Queue[queuedPacket]
	bytes   int
	spare   [][]byte
	// isBlocked is true while the sender waits for QUIC to have room.
	isBlocked bool
	// isNewFrame is true from an Update until the next push.
	isNewFrame bool
	lastDrop   time.Time
}

type queuedPacket struct {
	packet []byte
	since  time.Time
}

// push adds a packet, and returns how many of the oldest it has dropped.
func (q *sendQueue) push(now time.Time, k kind, payload []byte) (dropped int) {
	for q.waiting.Len() >= maxQueued || q.hasStale(now) {
		q.discard()
		q.lastDrop = now
		dropped++
	}
	q.isNewFrame = false
	var buffer []byte
	if last := len(q.spare) - 1; last >= 0 {
		buffer, q.spare = q.spare[last], q.spare[:last]
	}
	q.waiting.Push(queuedPacket{append(append(buffer[:0], byte(k)), payload...), now})
	q.bytes += 1 + len(payload)
	return dropped
}

// hasStale reports whether QUIC has kept an earlier frame's packet waiting too long. A pause of this process is not QUIC's doing.
func (q *sendQueue) hasStale(now time.Time) bool {
	return q.isBlocked && q.isNewFrame && q.bytes > slightQueue && now.Sub(q.waiting.At(0).since) > maxQueueDelay
}

// pop moves the oldest packet into buffer. The result is empty if there is none.
func (q *sendQueue) pop(buffer []byte) []byte {
	if q.waiting.Len() == 0 {
		return buffer[:0]
	}
	buffer = append(buffer[:0], q.waiting.At(0).packet...)
	q.discard()
	return buffer
}

func (q *sendQueue) discard() {
	oldest := q.waiting.Pop()
	q.bytes -= len(oldest.packet)
	if len(q.spare) < maxSpare {
		q.spare = append(q.spare, oldest.packet)
	}
}
