package server

import (
	"cmp"
	"math"

	"github.com/archenet/archenet/ecs"
	"github.com/archenet/archenet/internal/layout"
	"github.com/archenet/archenet/internal/mailbox"
	"github.com/archenet/archenet/internal/protocol"
	"github.com/archenet/archenet/internal/simulation"
)

// longestReference is that of an ID which a million spawns a second reach after four years.
const longestReference = 1<<48 - 1

// Post sends the game's messages to players. Until a message leaves, its references are the server's own handles,
// because an entity has no ID before it is captured, and each player sees other entities.
type Post[I any] struct {
	sessions        *Sessions[I]
	sim             *simulation.Simulation
	types           mailbox.Types
	maxMessageBytes int
	posted          uint64
}

// NewMessage returns a value as a message. It fails if its type is not marked, or if it might be too large.
func NewMessage[M, I any](p *Post[I], value M) (mailbox.Message, error) {
	message, err := mailbox.NewMessage(p.types, value, &layout.Context{Clamped: p.sim.World.Context.Clamped})
	if err != nil {
		return message, err
	}
	longest := p.types.Translated(message, func(handle uint64) uint64 { return min(handle, 1) * longestReference })
	longest.Tick = protocol.MaxTick
	_, err = p.types.Encode(longest, 0, math.MaxUint32+1, p.maxMessageBytes)
	return message, err
}

// Queue holds a message for a player, unless they have left. A player with too many waiting is dropped.
func (p *Post[I]) Queue(to ecs.PlayerID, message mailbox.Message) {
	if s := p.sessions.Find(to); s != nil && s.End == nil {
		p.hold(s.Link(), message)
	}
}

// postedMessage numbers a call of QueueOnce, and names the player that it queued a connection's copy for.
type postedMessage struct {
	number uint64
	player ecs.PlayerID
}

// QueueOnce is [Post.Queue] for several players. Those who share a connection share one copy.
func (p *Post[I]) QueueOnce(players []ecs.PlayerID, message mailbox.Message) {
	p.posted++
	for _, player := range players {
		s := p.sessions.Find(player)
		if s == nil || s.End != nil {
			continue
		}
		if last := &s.Link().lastPost; last.number != p.posted || last.player == player {
			*last = postedMessage{p.posted, player}
			p.Queue(player, message)
		}
	}
}

func (p *Post[I]) hold(s *Session[I], message mailbox.Message) {
	if err := s.queue.Hold(message); err != nil {
		p.sessions.Dismiss(s, protocol.FaultOf(err))
	}
}

// sendDue sends the messages that need not wait. One that refers to an entity goes only straight after a snapshot.
func (p *Post[I]) sendDue(s *Session[I], afterSnapshot bool) {
	if s.End != nil {
		return
	}
	getsSnapshots := s.Peer != nil && s.Conn != nil
	err := p.release(s, func(m *mailbox.Message) bool {
		return getsSnapshots && afterSnapshot || !getsSnapshots && !p.types.IsReliable(m) || !p.types.HasReference(m)
	})
	allowance := 0
	if s.Conn != nil && s.outbox.HasUnwritten() {
		allowance = s.congestion.GrantMessages(p.sessions.clock.Now, s.Conn.Stats().StreamBacklog, getsSnapshots)
	}
	p.write(s, allowance, err)
}

// Flush sends all of a player's messages at once, when no more snapshots of this level will come.
func (p *Post[I]) Flush(s *Session[I]) {
	p.sessions.Actions.flushVerdicts(s)
	p.write(s, math.MaxInt, p.release(s, mailbox.Always))
}

// write gives the connection about allowance bytes of reliable messages. It drops the player if that fails, or if
// releasing the messages did.
func (p *Post[I]) write(s *Session[I], allowance int, releaseErr error) {
	err := cmp.Or(s.outbox.WriteUpTo(s.Conn, allowance), releaseErr)
	s.congestion.SpendMessages(p.sessions.clock.Now, s.outbox.TakeBytesSent(), s.outbox.HasUnwritten())
	if err != nil {
		p.sessions.Dismiss(s, protocol.FaultOf(err))
	}
}

// release moves the messages that are due to the outbox, which sends the unreliable ones.
func (p *Post[I]) release(s *Session[I], isDue func(*mailbox.Message) bool) (err error) {
	s.queue.Release(isDue, func(m mailbox.Message) {
		// After a failure, a later message must not take the lost one's place.
		if err != nil {
			return
		}
		// A player who is loading has none of the entities, and an unreliable message does not wait.
		if s.Peer == nil && !p.types.IsReliable(&m) && p.types.HasReference(&m) {
			return
		}
		m = p.types.Translated(m, func(handle uint64) uint64 { return p.referenceFor(s, handle) })
		m.Tick = ecs.NetTick(p.sim.Tick)
		err = s.outbox.Send(s.Conn, m, p.sessions.Level.Epoch, p.sessions.clock.Now)
	})
	return err
}

// referenceFor turns one of the server's handles into what it is for this player.
func (p *Post[I]) referenceFor(s *Session[I], handle uint64) uint64 {
	if s.Peer == nil || p.sim.WasReset() {
		return 0
	}
	directory, e := p.sim.World.Directory, entityOf(handle)
	switch id := directory.ID(e); {
	case id == 0:
		return directory.Word(e)
	case s.Peer.Sees(id):
		// The ID goes even if the entity has a key, so that a client which did not load it knows to wait for it.
		return uint64(id) << 1
	}
	return 0
}
