package server

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/archenet/archenet/ecs"
	"github.com/archenet/archenet/inputlog"
	"github.com/archenet/archenet/internal/admission"
	"github.com/archenet/archenet/internal/congestion"
	"github.com/archenet/archenet/internal/mailbox"
	"github.com/archenet/archenet/internal/protocol"
	"github.com/archenet/archenet/internal/ratelimit"
	"github.com/archenet/archenet/internal/simulation"
	"github.com/archenet/archenet/replication"
)

// Config is the part of a server's settings that sessions need.
type Config struct {
	MaxPlayers, MaxLocalPlayers, Budget           int
	MaxMessageRate, MaxMailBytes, MaxMessageBytes int
	ResumeWindow                                  time.Duration
	Seed                                          uint64
	// SnapshotInterval is the ticks from one snapshot to the next.
	SnapshotInterval int
	Messages         mailbox.Types
	// Schema is sent to the clients of other builds.
	Schema []protocol.SchemaEntry
}

// Hooks are called as players come and go.
type Hooks struct {
	Join, Ready, Away, Back []func(Player)
	TakeOver                []func(Player)
	Return                  []func(Return) error
	Leave                   []func(Player, error)
	Lag                     []func(p Player, overLimit bool)
	// Messages has the hooks of each kind of message.
	Messages [][]func(from Player, words []uint64)
}

func callEach(hooks []func(Player), p Player) {
	for _, hook := range hooks {
		hook(p)
	}
}

// Sessions is everyone in the match.
type Sessions[I any] struct {
	// All is in the order of joining. It includes those who are away, and those who are about to leave.
	All   []*Session[I]
	Hooks Hooks
	// Match tells this match from any other at its address. A restored match keeps it.
	Match   protocol.Secret
	Level   protocol.Level
	Post    *Post[I]
	Actions *Actions[I]
	// ReleaseEntities is called for a leaver after the hooks, and Left when nothing else remains of them.
	ReleaseEntities func(ecs.PlayerID)
	Left            func(*Session[I])
	// AdmitLocal asks the game about one more player on a connection.
	AdmitLocal func(first *Session[I], request protocol.LocalRequest) *admission.Local
	// Reclaim is called for a player whose entities have waited for them in a loaded world, before the hooks.
	Reclaim func(ecs.PlayerID)

	config  Config
	sim     *simulation.Simulation
	clock   *Clock
	sender  *replication.Sender
	format  *inputlog.Format[I]
	buffers inputlog.Buffers[I]
	byID    map[ecs.PlayerID]*Session[I]
	lastID  ecs.PlayerID
	dropped droppedPlayers
	// runs are the processes that have run the match without a break, of which this one is the last.
	runs       []uint64
	isRestored bool
	// absent are the players of a loaded world who have yet to join.
	absent []member
}

// NewSessions returns an empty match, and adds the resource [inputlog.Buffers] to its world.
func NewSessions[I any](config Config, sim *simulation.Simulation, clock *Clock, sender *replication.Sender, format *inputlog.Format[I]) *Sessions[I] {
	ss := &Sessions[I]{
		Match: protocol.NewSecret(), runs: []uint64{rand.Uint64()}, config: config, sim: sim, clock: clock, sender: sender, format: format,
		buffers: inputlog.Buffers[I]{}, byID: map[ecs.PlayerID]*Session[I]{},
	}
	ss.Hooks.Messages = make([][]func(Player, []uint64), len(config.Messages))
	ss.Post = &Post[I]{sessions: ss, sim: sim, types: config.Messages, maxMessageBytes: config.MaxMessageBytes}
	ss.Actions = newActions(ss)
	ss.listenForLocals()
	simulation.PutResource(sim.World.World, &ss.buffers)
	return ss
}

// Find returns a player's session, or nil if they have left.
func (ss *Sessions[I]) Find(id ecs.PlayerID) *Session[I] { return ss.byID[id] }

// LogOf returns a player's input log.
func (ss *Sessions[I]) LogOf(id ecs.PlayerID) (inputlog.Log[I], bool) { return ss.buffers.LogOf(id) }

// CheckRoom returns the refusal of one more player, or nil.
func (ss *Sessions[I]) CheckRoom() *protocol.EndError {
	if len(ss.All) >= ss.config.MaxPlayers {
		return protocol.Ended(protocol.ErrFull, fmt.Sprintf("it holds %d players", ss.config.MaxPlayers))
	}
	return nil
}

// add gives a player a place in the match.
func (ss *Sessions[I]) add(p member) *Session[I] {
	s := &Session[I]{
		Player: p.Player, Account: p.account, isHost: p.isHost, Inputs: inputlog.NewBuffer(ss.format, ss.sim.World, ecs.NetTick(ss.sim.Tick)),
		budget: ss.config.Budget, ActiveAt: ss.clock.Now,
	}
	ss.startAfresh(s, 0)
	ss.All = append(ss.All, s)
	ss.byID[s.ID], ss.buffers[s.ID] = s, s.Inputs
	return s
}

// startAfresh forgets all that has passed between the server and a player's client. Their actions count on from a number.
func (ss *Sessions[I]) startAfresh(s *Session[I], actions uint64) {
	c := &ss.config
	ss.stopSnapshots(s)
	s.cancelApplicants()
	s.inbox = mailbox.Inbox{Types: c.Messages, Rate: c.MaxMessageRate}
	s.outbox = mailbox.Outbox{Types: c.Messages, MaxBytes: c.MaxMailBytes, MaxMessageBytes: c.MaxMessageBytes}
	s.queue = mailbox.Queue{Types: c.Messages, MaxBytes: c.MaxMailBytes}
	s.actions = actionQueue{received: actions}
	s.uplink, s.congestion, s.lag = uplink{}, congestion.Controller{}, lagMeter{isReported: s.lag.isReported}
	s.missedEvents.sentEarlier = 0
	s.Inputs.Restart(s.Inputs.Settled())
}

// welcome moves a player to a new connection. The caller gives the part of the welcome that depends on how they came.
func (ss *Sessions[I]) welcome(s *Session[I], a admission.Arrival, w protocol.Welcome) {
	s.Conn, s.Address, s.Room, s.inbox.Sender = a.Conn, a.Conn.RemoteAddress(), protocol.PlainText(a.Hello.Room), nil
	if a.Build != nil {
		s.inbox.Sender, w.Schema = a.Build, ss.config.Schema
	}
	s.outbox.Reconnect(0)
	s.actions.repeated = ratelimit.Bucket{}
	w.Player, w.Match, w.Run, w.Seed = s.ID, ss.Match, ss.runs[len(ss.runs)-1], ss.config.Seed
	w.Presses, w.Actions = s.Inputs.Settled(), s.actions.received
	w.ResumeMillis, w.MessageRate = ss.config.ResumeWindow.Milliseconds(), uint64(ss.config.MaxMessageRate)
	w.Receipt, w.Level = s.inbox.NextReceipt(ss.clock.Now), ss.Level
	w.Level.Tick = ecs.NetTick(ss.sim.Tick)
	protocol.WelcomeCodec.Send(s.Conn, w)
}

// ChangeLevel stops every player's snapshots, and tells them to load another level.
func (ss *Sessions[I]) ChangeLevel(name string) {
	ss.Level = protocol.Level{Epoch: ss.Level.Epoch + 1, Name: name, Tick: ecs.NetTick(ss.sim.Tick)}
	for _, s := range ss.All {
		ss.stopSnapshots(s)
		s.actions.awaitsSight = false
		if s.Conn != nil {
			protocol.LevelCodec.Send(s.Conn, ss.Level)
		}
	}
}

func (ss *Sessions[I]) startSnapshots(s *Session[I]) {
	s.Peer = ss.sender.Join(s.ID, s, protocol.Prefix(protocol.KindSnapshot, ss.Level.Epoch), s.budget, ss.clock.Now)
	s.Peer.Stats, s.Peer.Focus, s.Peer.Congestion = s.snapshotStats, s.focus, &s.congestion
	s.congestion.SetLimit(float64(s.budget))
	s.congestion.RestartMessages()
	// The stage "send" lets them start, once it has given the peer its feedback.
	s.Peer.Away = true
}

func (ss *Sessions[I]) stopSnapshots(s *Session[I]) {
	if s.Peer != nil {
		s.speedChanges = 0
		s.lag.endLevel()
		ss.sender.Leave(s.ID)
		s.missedEvents.sentEarlier += s.Peer.EventsSent()
		s.snapshotStats, s.Peer, s.uplink.hasEcho = s.Peer.Stats, nil, false
	}
}

// Dismiss says goodbye to a player, after their last messages. [Sessions.RemoveLeavers] does the rest.
func (ss *Sessions[I]) Dismiss(s *Session[I], end *protocol.EndError) {
	if s.End != nil {
		return
	}
	s.End = end
	if s.Conn != nil {
		ss.Post.Flush(s)
		protocol.SayGoodbye(s.Conn, end)
	}
}

// RemoveLeavers removes each session that has ended, including those that a hook ends meanwhile.
func (ss *Sessions[I]) RemoveLeavers() {
	for {
		at := slices.IndexFunc(ss.All, func(s *Session[I]) bool { return s.End != nil })
		if at < 0 {
			return
		}
		s := ss.All[at]
		if len(s.Locals) > 0 {
			// Those who share the connection go first.
			local := s.Locals[0]
			local.End = cmp.Or(local.End, s.End)
			s, at = local, slices.Index(ss.All, local)
		}
		ss.All = slices.Delete(ss.All, at, at+1)
		ss.remove(s)
	}
}

func (ss *Sessions[I]) remove(s *Session[I]) {
	ss.sim.Log.Info("a player left", "player", s.Name, "id", s.ID, "reason", s.End.Error())
	s.cancelApplicants()
	ss.detachLocal(s, s.End)
	ss.dropped.remember(s.keys.resume, s.End)
	// The session goes even if a hook panics.
	defer func() {
		ss.stopSnapshots(s)
		delete(ss.byID, s.ID)
		delete(ss.buffers, s.ID)
		ss.Left(s)
	}()
	if ss.sim.WasReset() {
		return
	}
	for _, leave := range ss.Hooks.Leave {
		leave(s.Player, s.End)
	}
	ss.ReleaseEntities(s.ID)
}

// Close says goodbye to everyone, and removes them.
func (ss *Sessions[I]) Close(end *protocol.EndError) {
	for _, s := range ss.All {
		ss.Dismiss(s, end)
	}
	for len(ss.All) > 0 {
		ss.sim.RunWhileClosing(ss.RemoveLeavers)
	}
}
