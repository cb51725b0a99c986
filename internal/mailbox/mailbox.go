// Package mailbox carries one player's typed messages, both ways, over as many connections as their stay takes.
//
//   - An [Outbox] keeps each reliable message until the other side's receipt covers it.
//   - An [Inbox] drops repeats, and sends the receipts.
//   - A [Joiner] puts together what an outbox has sent in parts, to keep to a rate.
//   - A [Queue] holds messages back until a snapshot has the entities that they refer to.
//
// The backlog of an outage would break the server's limit on the rate of messages if it came all at once. So the
// server's receipts give credit, and a client that keeps under the limit writes no message beyond its credit.
package mailbox

import (
	"fmt"

	"github.com/archenet/archenet/internal/protocol"
	"github.com/archenet/archenet/internal/ratelimit"
	"github.com/archenet/archenet/transport"
)

const (
	// DefaultMaxBytes is the default bound on an [Outbox], and on a [Queue].
	DefaultMaxBytes = 32 << 20
	// spareRate is what the limit on a player's stream allows each second beyond messages, for its control packets.
	spareRate = 4
	// burstSeconds is how much of the rate may be used at once.
	burstSeconds = 10
)

// streamRate is the limit on a stream that may carry so many messages a second.
func streamRate(messagesPerSecond int) ratelimit.Rate {
	perSecond := float64(messagesPerSecond) + spareRate
	return ratelimit.Rate{PerSecond: perSecond, Burst: burstSeconds * perSecond}
}

func errFull(maxBytes int) error {
	return protocol.Ended(transport.ErrBacklog, fmt.Sprintf("the messages that wait are over MaxMailBytes, %d", maxBytes))
}

// dropFirst takes time in proportion to n, and not to what is left.
func dropFirst[T any](queue []T, n int) []T {
	clear(queue[:n])
	if n == len(queue) {
		return nil
	}
	return queue[n:]
}
