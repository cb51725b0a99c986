package server

import (
	"slices"

	arche "github.com/mlange-42/arche/ecs"

	"github.com/archenet/archenet/ecs"
	"github.com/archenet/archenet/internal/action"
	"github.com/archenet/archenet/internal/layout"
	"github.com/archenet/archenet/internal/simulation"
	"github.com/archenet/archenet/internal/state"
	"github.com/archenet/archenet/transport"
	"github.com/archenet/archenet/wire"
)

// Actions runs the players' actions. Two of its methods are systems before the stage "apply input", and one after "capture".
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
		for _, a := range as.takeOutsideTicks(&s.actions) {
			as.runOutsideTicks(s, a)
		}
	}
}

// takeOutsideTicks takes the actions that need no place in a tick out of a queue, as many as one tick runs.
func (as *Actions[I]) takeOutsideTicks(q *actionQueue) (taken []action.Action) {
	// With under a tick a second they pass those that wait for one, since they may ask for the pause to end.
	w := as.sim.World
	mayPass, isBlocked := w.Timeline.Current().Speed*float64(w.TickRate) < 1, false
	if len(q.waiting) == 0 || q.awaitsSight || !mayPass && as.types.IsForSystems(&q.waiting[0], as.sessions.Level.Epoch) {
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

func (as *Actions[I]) runOutsideTicks(s *Session[I], a action.Action) {
	if epoch := as.sessions.Level.Epoch; s.End == nil && as.resolve(s, &a) {
		for _, hook := range as.Hooks[a.Kind] {
			hook(&a)
		}
		s.actions.changedLevel = s.actions.changedLevel || as.sessions.Level.Epoch != epoch
	}
	as.answer(s, &a)
}

// BeginTick shows the systems each connection's actions that are due. Connections take turns to come first.
func (as *Actions[I]) BeginTick(*arche.World) {
	// A tick that a panic cut short has left its actions unanswered.
	as.EndTick(nil)
	as.spawns.Expire()
	all := as.sessions.All
	for i := range all {
		s := all[(int(as.sim.Tick.Number%int64(len(all)))+i)%len(all)]
		q := &s.actions
		if q.awaitsSight {
			continue
		}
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
		// A spawn that no snapshot has had yet cannot have been seen, so its cause is enough.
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
