package server

import (
	"errors"
	"fmt"
	"time"

	"github.com/archenet/archenet/internal/action"
	"github.com/archenet/archenet/internal/protocol"
	"github.com/archenet/archenet/internal/ratelimit"
	"github.com/archenet/archenet/transport"
)

// actionRate is the limit that a server holds a client to. It is above the client's own, since the backlog of an outage comes
// all at once, and a client's clock may run fast.
var actionRate = ratelimit.Rate{PerSecond: 2 * action.MaxPerSecond, Burst: 3 * action.MaxBacklog}

// actionQueue is one connection's actions, from their arrival until their verdicts are sent.
type actionQueue struct {
	// waiting have yet to run. received numbers the newest that has come.
	waiting  []action.Action
	received uint64

	// verdicts wait for the client to have the state that their actions changed. The first of them are in groups.
	verdicts []heldVerdict
	groups   []verdictGroup
	// changedLevel is true if one of the actions did, and the client has yet to load the level.
	changedLevel bool
	// awaitsSight is true from a hand-over until the player's next snapshot. Only that says which entities their actions may name.
	awaitsSight bool
	// bytes is the size of the actions that are in any of those.
	bytes int
	// fresh limits the new actions, and repeated those that come again on the stream of one connection.
	fresh, repeated ratelimit.Bucket
}

// settled is the number up to which every action has been run.
func (q *actionQueue) settled() uint64 {
	if len(q.waiting) > 0 {
		return q.waiting[0].Number - 1
	}
	return q.received
}

// take queues an action, unless it has come before. One that comes before its turn is an error only on the stream.
func (q *actionQueue) take(a action.Action, lane transport.Lane, now time.Time) error {
	bucket := &q.fresh
	switch {
	case a.Number != q.received+1 && lane == transport.Datagram:
		return nil
	case a.Number > q.received+1:
		return errors.New("an action is missing")
	case a.Number <= q.received:
		bucket = &q.repeated
	}
	if !bucket.Allow(now, actionRate) {
		return protocol.Ended(transport.ErrLimit, fmt.Sprintf("over %d actions a second", action.MaxPerSecond))
	}
	if a.Number <= q.received {
		return nil
	}
	if a.Number-q.settled() > action.MaxBacklog || len(q.verdicts) >= action.MaxBacklog || q.bytes+a.Size() > action.MaxBacklogBytes {
		return protocol.Ended(transport.ErrLimit, "too many actions wait for their answers")
	}
	q.waiting, q.received, q.bytes = append(q.waiting, a), a.Number, q.bytes+a.Size()
	return nil
}
