package server

import (
	"time"

	arche "github.com/mlange-42/arche/ecs"

	"github.com/archenet/archenet/ecs"
	"github.com/archenet/archenet/inputlog"
	"github.com/archenet/archenet/internal/admission"
	"github.com/archenet/archenet/internal/clock"
	"github.com/archenet/archenet/internal/congestion"
	"github.com/archenet/archenet/internal/mailbox"
	"github.com/archenet/archenet/internal/protocol"
	"github.com/archenet/archenet/internal/ratelimit"
	"github.com/archenet/archenet/internal/serial"
	"github.com/archenet/archenet/replication"
	"github.com/archenet/archenet/transport"
)

// Player has the same fields as the root package's, which documents them.
type Player struct {
	ID        ecs.PlayerID
	Name      string
	Spectator bool
}

// Session is a player's place in the match. It outlives their connections.
type Session[I any] struct {
	Player
	// Conn is nil while the player is away, and Peer while they are loading a level.
	Conn transport.Conn
	Peer *replication.Peer
	// End is why the player is leaving, if they are.
	End error
	// Locals are the other players on this player's connection. Their own Conn and Peer are always nil.
	Locals []*Session[I]
	Inputs *inputlog.Buffer[I]
	Meter  protocol.Meter
	// InputDigest goes into each snapshot's feedback, if HasInputDigest.
	InputDigest    uint16
	HasInputDigest bool

	Account string
	Profile admission.Profile
	// Address is where the player last connected from, Room the one that they asked for, and ActiveAt when they last did anything.
	Address  string
	Room     string
	ActiveAt time.Time

	keys     keys
	isHost   bool
	activity activity
	// awaySince is when Conn became nil. isAway is whether the game has been told of that.
	awaySince time.Time
	isAway    bool
	// readyFor is one more than the epoch of the last level for which the game was told that the player is ready.
	readyFor uint32
	// wentBackFrom is the run whose client the counts have been started afresh for.
	wentBackFrom uint64

	inbox   mailbox.Inbox
	outbox  mailbox.Outbox
	queue   mailbox.Queue
	actions actionQueue
	// restoredMail is for the queue, once the entities that it names have been restored.
	restoredMail []mailbox.Message

	// These outlive Peer, which each level makes anew.
	congestion     congestion.Controller
	budget         int
	focus          arche.Entity
	snapshotStats  replication.PeerStats
	missedEvents   missedEvents
	warnedOfBudget bool

	// A local player has the connection of first, whose client knows them as slot.
	first      *Session[I]
	slot       uint32
	applicants []localApplicant
	localJoins ratelimit.Bucket
	// lastPost says which message was last queued for the connection, and for which of its players.
	lastPost postedMessage

	uplink uplink
	lag    lagMeter
	// speedChanges is the timeline's count as of the snapshots from the tick speedSentAt on.
	speedChanges int
	speedSentAt  int64
}

// uplink is what the server knows of one player's input packets.
type uplink struct {
	seen serial.Window
	// obsolete numbers the newest packet that was sent before the client was ready for these snapshots.
	obsolete int64
	loss     clock.Loss
	// echo numbers the packet that came last, at the time arrived, if one has since the last snapshot.
	hasEcho bool
	echo    int64
	arrived float64
}

// maxReordering is how far behind the newest an input packet may be and still be taken.
const maxReordering = 63

// skipTo ignores the packets up to a number. A client that was handed over has sent many that this process has not seen.
func (u *uplink) skipTo(sequence int64) {
	u.obsolete = sequence
	u.seen.Add(sequence)
}

// note takes a packet's number, and reports whether it is new, and whether it is the newest.
func (u *uplink) note(sequence int64, arrived float64) (isNew, isNewest bool) {
	ahead := sequence - u.seen.Newest()
	if ahead < -maxReordering || !u.seen.IsNew(sequence) {
		return false, false
	}
	u.seen.Add(sequence)
	u.loss.Add(max(0, ahead), 1)
	u.hasEcho, u.echo, u.arrived = true, sequence, arrived
	return true, ahead > 0
}

// SendDatagram and SendStream make a session the [replication.Outlet] of its snapshots.
func (s *Session[I]) SendDatagram(packet []byte) { s.send(transport.Datagram, packet) }
func (s *Session[I]) SendStream(packet []byte)   { s.send(transport.Stream, packet) }

// StreamBacklog returns how many bytes of the stream the client has yet to get.
func (s *Session[I]) StreamBacklog() int { return s.Conn.Stats().StreamBacklog }

func (s *Session[I]) send(lane transport.Lane, packet []byte) {
	s.Meter.Sent(packet)
	// Any other failure shows in the connection's Err.
	if err := s.Conn.Send(lane, packet); err != nil && s.Conn.Err() == nil && s.End == nil {
		end := protocol.Ended(transport.ErrLimit, "a snapshot cannot be sent: "+err.Error())
		s.End = end
		protocol.SayGoodbye(s.Conn, end)
	}
}

// takeFeedback returns the feedback for a snapshot of tick. Each packet is echoed once.
func (s *Session[I]) takeFeedback(tick int64) protocol.Feedback {
	u := &s.uplink
	feedback := protocol.Feedback{
		HasEcho: u.hasEcho, Echo: uint64(u.echo), Wait: float64(tick) - u.arrived,
		SettledPress: s.Inputs.Settled(), Loss: u.loss.Share(), Lagging: s.lag.isOverLimit,
		HasDigest: s.HasInputDigest, Digest: s.InputDigest,
	}
	feedback.HasActions, feedback.SettledAction = s.actions.received > 0, s.actions.settled()%(1<<protocol.SettledActionBits)
	feedback.SyncProgress = s.Peer.SyncProgress()
	feedback.Syncing = feedback.SyncProgress < 1
	s.describeLocals(&feedback)
	u.hasEcho = false
	return feedback
}

// Focus returns the entity on which the player's sight is centred, or zero.
func (s *Session[I]) Focus() arche.Entity { return s.focus }

// SetFocus centres the player's sight on e.
func (s *Session[I]) SetFocus(e arche.Entity) {
	s.focus = e
	if s.Peer != nil {
		s.Peer.Focus = e
	}
}

// SetBudget limits the player's snapshots.
func (s *Session[I]) SetBudget(bytesPerSecond int) {
	s.budget = bytesPerSecond
	if s.Peer != nil {
		s.Peer.SetBudget(bytesPerSecond)
	}
}

// SnapshotStats counts the snapshots of every level.
func (s *Session[I]) SnapshotStats() replication.PeerStats {
	stats := s.snapshotStats
	if s.Peer != nil {
		stats = s.Peer.Stats
	}
	stats.DroppedEvents += s.missedEvents.count
	return stats
}

// UpLoss is the recent share of the player's packets that were lost.
func (s *Session[I]) UpLoss() float64 { return s.uplink.loss.Share() }
