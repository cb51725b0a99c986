package server

import (
	"errors"
	"fmt"
	"reflect"
	"slices"
	"time"

	arche "github.com/mlange-42/arche/ecs"

	"github.com/archenet/archenet/ecs"
	"github.com/archenet/archenet/internal/action"
	"github.com/archenet/archenet/internal/layout"
	"github.com/archenet/archenet/internal/mailbox"
	"github.com/archenet/archenet/internal/protocol"
	"github.com/archenet/archenet/internal/ratelimit"
	"github.com/archenet/archenet/internal/simulation"
	"github.com/archenet/archenet/internal/state"
	"github.com/archenet/archenet/replication"
	"github.com/archenet/archenet/transport"
	"github.com/archenet/archenet/wire"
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
	// bytes is the size of the actions that are in any of those.
	bytes int
	// fresh limits the new actions, and repeated those that come again on the stream of one connection.
	fresh, repeated ratelimit.Bucket
}

type heldVerdict struct {
	mailbox.Message
	actionBytes int
}

// verdictGroup is so many verdicts that wait for one snapshot's state.
type verdictGroup struct {
	count    int
	delivery replication.Delivery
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

// Actions runs the players' actions. Its parts are systems: two before the stage "apply input", and one after "capture".
type Actions[I any] struct {
	// Hooks has those of each kind of action for the server alone.
	Hooks [][]func(*action.Action)

	sessions *Sessions[I]
	sim      *simulation.Simulation
	tick     *action.Tick
	types    action.Types
	spawns   state.Spawns
	// handles writes the references of a verdict, as [Post] needs them.
	handles *layout.Context
	// lastID is the newest ID at the last snapshot.
	lastID ecs.NetID
	parsed []action.Action
	// sources has the connection of each of the tick's actions.
	sources []*Session[I]
}

func newActions[I any](ss *Sessions[I]) *Actions[I] {
	tick := ecs.ActionsOf(ss.sim.Commands)
	return &Actions[I]{
		Hooks: make([][]func(*action.Action), len(tick.Types)), sessions: ss, sim: ss.sim, tick: tick, types: tick.Types,
		spawns: state.Spawns{World: ss.sim.World}, handles: &layout.Context{Clamped: ss.sim.World.Context.Clamped},
	}
}

// parse reads a list of actions, and changes nothing until accept.
func (as *Actions[I]) parse(r *wire.Reader) { as.parsed = as.types.Read(r, as.parsed[:0]) }

// accept queues the actions that were last parsed.
func (as *Actions[I]) accept(s *Session[I], lane transport.Lane, isThisLevel bool) error {
	// An honest client is ahead of the server by no more than its inputs may be.
	const mostSecondsAhead = 4
	parsed, latest := as.parsed, ecs.NetTick(as.sim.Tick)+mostSecondsAhead*int64(as.sim.World.TickRate)
	as.parsed = parsed[:0]
	defer clear(parsed)
	for _, a := range parsed {
		a.NetTick, a.Epoch = min(a.NetTick, latest), as.sessions.Level.Epoch
		if !isThisLevel {
			a.Epoch--
		}
		if err := s.actions.take(a, lane, as.sessions.clock.Now); err != nil {
			return err
		}
	}
	return nil
}

// RunServerActions calls the game's hooks with the actions for the server alone whose turn has come.
func (as *Actions[I]) RunServerActions(*arche.World) {
	as.spawns.Expire()
	for _, s := range as.sessions.All {
		for _, a := range as.takeAlone(&s.actions) {
			as.runAlone(s, a)
		}
	}
}

// takeAlone takes the actions that need no place in a tick out of a queue, as many as one tick runs.
func (as *Actions[I]) takeAlone(q *actionQueue) (taken []action.Action) {
	// In a pause they pass those that wait for a tick, since one of them may ask for its end.
	mayPass, isBlocked := as.sim.World.Timeline.Current().Speed == 0, false
	if len(q.waiting) == 0 || !mayPass && as.types.IsForSystems(&q.waiting[0], as.sessions.Level.Epoch) {
		return nil
	}
	q.waiting = slices.DeleteFunc(q.waiting, func(a action.Action) bool {
		isForSystems := as.types.IsForSystems(&a, as.sessions.Level.Epoch)
		isBlocked = isBlocked || isForSystems && !mayPass || len(taken) == action.MaxPerTick
		if isBlocked || isForSystems {
			return false
		}
		taken = append(taken, a)
		return true
	})
	return taken
}

func (as *Actions[I]) runAlone(s *Session[I], a action.Action) {
	if s.End == nil && as.resolve(s, &a) {
		for _, hook := range as.Hooks[a.Kind] {
			hook(&a)
		}
	}
	as.answer(s, &a)
}

// BeginTick shows the systems each connection's actions that are due. Connections take turns to come first.
func (as *Actions[I]) BeginTick(*arche.World) {
	as.EndTick(nil)
	as.spawns.Expire()
	all := as.sessions.All
	for i := range all {
		s := all[(int(as.sim.Tick.Number%int64(len(all)))+i)%len(all)]
		q := &s.actions
		n := as.types.CountDue(q.waiting, ecs.NetTick(as.sim.Tick), as.sessions.Level.Epoch)
		for _, a := range q.waiting[:n] {
			if !as.resolve(s, &a) {
				a.Player = 0
			}
			as.tick.All, as.sources = append(as.tick.All, a), append(as.sources, s)
		}
		clear(q.waiting[:n])
		q.waiting = q.waiting[n:]
	}
}

// resolve gives an action its player, and turns each reference to what they cannot see into zero. It reports whether the
// player may take the action.
func (as *Actions[I]) resolve(s *Session[I], a *action.Action) bool {
	player, directory := s, as.sim.World.Directory
	if a.Player != 0 {
		player = as.sessions.Find(ecs.PlayerID(a.Player))
	}
	if player == nil || player.Link() != s || player.Spectator && !as.types[a.Kind].ServerOnly {
		return false
	}
	a.Player = uint32(player.ID)
	a.Words = as.types.Translated(a, func(reference uint64) uint64 {
		e := as.spawns.Resolve(reference)
		id := directory.ID(e)
		// Only its maker knows the cause of a spawn that no snapshot has had yet.
		isSeen := id == 0 || id > as.lastID && action.CauseIn(reference) != 0 || s.Peer != nil && s.Peer.Sees(id)
		if !isSeen || a.Epoch != as.sessions.Level.Epoch {
			return 0
		}
		return directory.Word(e)
	})
	return true
}

// EndTick takes the verdicts of the tick's systems.
func (as *Actions[I]) EndTick(*arche.World) {
	for i, s := range as.sources {
		a := &as.tick.All[i]
		if a.Status == action.Ignored && a.Player != 0 {
			as.sim.Log.WarnOnce("no system answered " + as.types[a.Kind].Name + ": call Accept or Refuse on each action")
		}
		as.answer(s, a)
	}
	clear(as.sources)
	as.sources = as.sources[:0]
	as.tick.Clear()
}

func (as *Actions[I]) answer(s *Session[I], a *action.Action) {
	messages := as.sessions.config.Messages
	kind := as.types.VerdictKind(a.Kind, messages)
	if a.Verdict == nil {
		a.Verdict = reflect.New(messages[kind].Type).UnsafePointer()
	}
	words := messages[kind].Layout.Append(nil, a.Verdict, layout.Quantized, as.handles)
	action.Header{Number: a.Number, Status: a.Status}.Put(words)
	s.actions.verdicts = append(s.actions.verdicts, heldVerdict{mailbox.Message{Kind: kind, Words: words}, a.Size()})
}

// sendVerdicts follows a snapshot. It sends the verdicts whose state the client has acknowledged.
func (as *Actions[I]) sendVerdicts(s *Session[I]) {
	q := &s.actions
	if s.Peer == nil {
		as.flushVerdicts(s)
		return
	}
	ungrouped := len(q.verdicts)
	for _, g := range q.groups {
		ungrouped -= g.count
	}
	if ungrouped > 0 && !s.Peer.Away {
		q.groups = append(q.groups, verdictGroup{ungrouped, s.Peer.StartDelivery()})
	}
	for i := range q.groups {
		// Each is asked every time, since it counts off what has been acknowledged.
		s.Peer.FollowDelivery(&q.groups[i].delivery)
	}
	for len(q.groups) > 0 && q.groups[0].delivery.IsDone() {
		g := q.groups[0]
		q.groups = slices.Delete(q.groups, 0, 1)
		as.release(s, g.count, g.delivery.Tick)
	}
}

// flushVerdicts sends every verdict, when there is no state left to wait for.
func (as *Actions[I]) flushVerdicts(s *Session[I]) {
	s.actions.groups = nil
	as.release(s, len(s.actions.verdicts), 0)
}

func (as *Actions[I]) release(s *Session[I], count int, tick int64) {
	q := &s.actions
	released := q.verdicts[:count]
	q.verdicts = q.verdicts[count:]
	for _, v := range released {
		header := action.HeaderOf(v.Words)
		header.NetTick = tick
		header.Put(v.Words)
		q.bytes -= v.actionBytes
		as.sessions.Post.hold(s, v.Message)
	}
}
