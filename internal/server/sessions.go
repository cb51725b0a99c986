package server

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/archenet/archenet/ecs"
	"github.com/archenet/archenet/inputlog"
	"github.com/archenet/archenet/internal/mailbox"
	"github.com/archenet/archenet/internal/protocol"
	"github.com/archenet/archenet/internal/ratelimit"
	"github.com/archenet/archenet/internal/simulation"
	"github.com/archenet/archenet/replication"
	"github.com/archenet/archenet/transport"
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
}

// Hooks are called as players come and go.
type Hooks struct {
	Join, Ready, Away, Back []func(Player)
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
	// Match tells this run of the server from any other at its address.
	Match   protocol.Secret
	Level   protocol.Level
	Post    *Post[I]
	Actions *Actions[I]
	// ReleaseEntities is called for a leaver after the hooks, and Left when nothing else remains of them.
	ReleaseEntities func(ecs.PlayerID)
	Left            func(*Session[I])
	// AdmitLocal asks the game about one more player on a connection.
	AdmitLocal func(first *Session[I], request protocol.LocalRequest) LocalAnswer

	config  Config
	sim     *simulation.Simulation
	clock   *Clock
	sender  *replication.Sender
	format  *inputlog.Format[I]
	buffers inputlog.Buffers[I]
	byID    map[ecs.PlayerID]*Session[I]
	lastID  ecs.PlayerID
	dropped droppedPlayers
}

// NewSessions returns an empty match, and adds the resource [inputlog.Buffers] to its world.
func NewSessions[I any](config Config, sim *simulation.Simulation, clock *Clock, sender *replication.Sender, format *inputlog.Format[I]) *Sessions[I] {
	ss := &Sessions[I]{
		Match: protocol.NewSecret(), config: config, sim: sim, clock: clock, sender: sender, format: format,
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

// Join gives an admitted connection a new session.
func (ss *Sessions[I]) Join(conn transport.Conn, name string, isSpectator bool) {
	s := ss.add(name, isSpectator)
	s.Conn = conn
	ss.welcome(s)
	ss.sim.Log.Info("a player joined", "player", s.Name, "id", s.ID, "address", conn.RemoteAddress())
	callEach(ss.Hooks.Join, s.Player)
}

// add gives a new player a place in the match.
func (ss *Sessions[I]) add(name string, isSpectator bool) *Session[I] {
	c := &ss.config
	ss.lastID++
	s := &Session[I]{
		Player:       Player{ID: ss.lastID, Name: name, Spectator: isSpectator},
		Inputs:       inputlog.NewBuffer(ss.format, ss.sim.World, ecs.NetTick(ss.sim.Tick)),
		resumeSecret: protocol.NewSecret(), budget: c.Budget,
		inbox:  mailbox.Inbox{Types: c.Messages, Rate: c.MaxMessageRate},
		outbox: mailbox.Outbox{Types: c.Messages, MaxBytes: c.MaxMailBytes, MaxMessageBytes: c.MaxMessageBytes},
		queue:  mailbox.Queue{Types: c.Messages, MaxBytes: c.MaxMailBytes},
	}
	ss.All = append(ss.All, s)
	ss.byID[s.ID], ss.buffers[s.ID] = s, s.Inputs
	return s
}

func (ss *Sessions[I]) welcome(s *Session[I]) {
	level := ss.Level
	level.Tick = ecs.NetTick(ss.sim.Tick)
	s.outbox.Reconnect(0)
	s.actions.repeated = ratelimit.Bucket{}
	protocol.WelcomeCodec.Send(s.Conn, protocol.Welcome{
		Player: s.ID, Match: ss.Match, Resume: s.resumeSecret, Seed: ss.config.Seed, Level: level,
		ResumeMillis: ss.config.ResumeWindow.Milliseconds(),
		MessageRate:  uint64(ss.config.MaxMessageRate), Receipt: s.inbox.NextReceipt(ss.clock.Now),
	})
}

// ChangeLevel stops every player's snapshots, and tells them to load another level.
func (ss *Sessions[I]) ChangeLevel(name string) {
	ss.Level = protocol.Level{Epoch: ss.Level.Epoch + 1, Name: name, Tick: ecs.NetTick(ss.sim.Tick)}
	for _, s := range ss.All {
		ss.stopSnapshots(s)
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
	ss.forgetLocal(s)
	if s.first == nil {
		ss.dropped.remember(s.resumeSecret, s.End)
	}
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
