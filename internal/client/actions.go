package client

import (
	"cmp"
	"fmt"
	"slices"
	"unsafe"

	arche "github.com/mlange-42/arche/ecs"

	"github.com/archenet/archenet/ecs"
	"github.com/archenet/archenet/internal/action"
	"github.com/archenet/archenet/internal/layout"
	"github.com/archenet/archenet/internal/mark"
	"github.com/archenet/archenet/internal/protocol"
	"github.com/archenet/archenet/internal/ratelimit"
	"github.com/archenet/archenet/internal/simulation"
	"github.com/archenet/archenet/internal/state"
	"github.com/archenet/archenet/transport"
	"github.com/archenet/archenet/wire"
)

const (
	// packetBytes is about the most memory that the actions of one packet take.
	packetBytes = 8 << 10
	// An action is also repeated with the inputs of so many ticks, if that takes at most repeatBytes. The stream would take
	// a round trip to make up for a lost packet.
	repeatTicks, repeatBytes = 4, 300
)

// Actions is a client's actions, from when they are submitted until their verdicts have been heard.
type Actions struct {
	// Hooks has those of each kind of action. verdict is nil if the server has sent none.
	Hooks [][]func(a *action.Action, verdict []uint64)

	sim        *simulation.Simulation
	connection *Connection
	level      *Level
	timing     *Timing
	tick       *action.Tick
	types      action.Types
	// context names a predicted spawn by its cause.
	context *layout.Context
	spawns  state.Spawns

	// pending is in order of number. It takes bytes of memory.
	pending []action.Action
	bytes   int
	bucket  ratelimit.Bucket
	// Each of these is the number of the newest action that has got so far.
	newest    uint64 // submitted
	stamped   uint64 // given a tick
	written   uint64 // written to the present connection
	simulated uint64 // shown to the client's systems
	settled   uint64 // run by the server, as of the snapshot
	// verdicts wait for the state that their actions changed.
	verdicts []verdict

	// settledAt is the tick of the last snapshot. wasLate is what WasLate returns.
	settledAt int64
	wasLate   bool

	packet wire.Writer
}

type verdict struct {
	kind  int
	words []uint64
}

// NewActions returns the actions of a client, and has mail hand them their verdicts.
func NewActions(sim *simulation.Simulation, connection *Connection, level *Level, timing *Timing, mail *Mail) *Actions {
	w, tick := sim.World, ecs.ActionsOf(sim.Commands)
	as := &Actions{
		Hooks: make([][]func(*action.Action, []uint64), len(tick.Types)),
		sim:   sim, connection: connection, level: level, timing: timing, tick: tick, types: tick.Types, spawns: state.Spawns{World: w},
	}
	as.context = &layout.Context{Clamped: w.Context.Clamped, ToWord: func(p unsafe.Pointer) uint64 {
		e := *(*arche.Entity)(p)
		if origin := ecs.Get[ecs.Origin](w.World, e); origin != nil && w.Directory.ID(e) >= ecs.FirstProvisional {
			return action.ReferenceByCause(origin.Cause)
		}
		return w.Directory.Word(e)
	}}
	for kind := range as.types {
		hooks := &mail.Hooks[as.types.VerdictKind(kind, mail.types)]
		*hooks = append(*hooks, func(words []uint64) { as.takeVerdict(verdict{kind, words}) })
	}
	return as
}

// Submit queues an action of one of the connection's players, and returns its ID. The first player is zero.
func Submit[A any](as *Actions, player ecs.PlayerID, value A) (uint64, error) {
	kind, err := mark.IndexOf[A](as.types, "Action")
	if err != nil {
		return 0, err
	}
	a := action.Action{Number: as.newest + 1, Kind: kind, Player: uint32(player)}
	a.Words = as.types[kind].Layout.Append(nil, unsafe.Pointer(&value), layout.Quantized, as.context)
	if err := as.admit(&a); err != nil {
		return 0, err
	}
	as.pending, as.newest, as.bytes = append(as.pending, a), a.Number, as.bytes+a.Size()
	return a.ID(), nil
}

// admit returns why an action cannot be submitted, or counts it against the rate.
func (as *Actions) admit(a *action.Action) error {
	t := as.types[a.Kind]
	if err := as.types.CheckSize(&as.packet, a); err != nil {
		return fmt.Errorf("archenet: %w: %w", transport.ErrLimit, err)
	}
	switch {
	case as.connection.Err != nil:
		return as.connection.Err
	case as.connection.Hello.Spectator && !t.ServerOnly:
		return fmt.Errorf("archenet: a spectator cannot submit %s: only a ServerAction is open to them", t.Name)
	case a.Number-as.oldest() >= action.MaxBacklog:
		return fmt.Errorf("archenet: %w: the action of %d actions ago still waits for its answer", transport.ErrBacklog, action.MaxBacklog)
	case as.bytes+a.Size() > action.MaxBacklogBytes:
		return fmt.Errorf("archenet: %w: %d actions wait for their answers, with %d bytes", transport.ErrBacklog, len(as.pending), as.bytes)
	case !as.bucket.Allow(as.timing.now, ratelimit.Rate{PerSecond: action.MaxPerSecond, Burst: action.MaxBacklog}):
		return fmt.Errorf("archenet: %w: over %d actions a second", transport.ErrLimit, action.MaxPerSecond)
	}
	return nil
}

// oldest numbers the first action that has no verdict yet.
func (as *Actions) oldest() uint64 {
	if len(as.pending) == 0 {
		return as.newest + 1
	}
	return as.pending[0].Number
}

// between returns the pending actions whose numbers are above from, up to to.
func (as *Actions) between(from, to uint64) []action.Action {
	return as.pending[as.indexAfter(min(from, to)):as.indexAfter(to)]
}

func (as *Actions) indexAfter(number uint64) int {
	at, _ := slices.BinarySearchFunc(as.pending, number+1, func(a action.Action, n uint64) int { return cmp.Compare(a.Number, n) })
	return at
}

// stampWaiting gives the actions that wait a tick, as many as one tick takes.
func (as *Actions) stampWaiting(netTick int64) {
	waiting := as.between(as.stamped, min(as.newest, as.stamped+action.MaxPerTick))
	for i := range waiting {
		as.stamp(&waiting[i], netTick)
	}
}

func (as *Actions) stamp(a *action.Action, netTick int64) {
	a.NetTick, a.Epoch, as.stamped = netTick, as.level.epoch, a.Number
}

// endLevel leaves the waiting actions in the level that they were submitted in.
func (as *Actions) endLevel() {
	for as.stamped < as.newest {
		as.stampWaiting(0)
	}
}

// BeginTick shows the tick's actions to the systems. It takes them as the server will.
func (as *Actions) BeginTick(*arche.World) {
	as.tick.Clear()
	queue, now := as.between(as.simulated, as.stamped), ecs.NetTick(as.sim.Tick)
	for len(queue) > 0 && !as.types.IsForSystems(&queue[0], as.level.epoch) {
		as.simulated, queue = queue[0].Number, queue[1:]
	}
	if len(queue) == 0 || as.sim.World.Timeline.Idle {
		return
	}
	as.spawns.Expire()
	for _, a := range queue[:as.types.CountDue(queue, now, as.level.epoch)] {
		as.tick.All, as.simulated = append(as.tick.All, as.resolved(a)), a.Number
	}
}

// resolved returns an action with its player, and with its entities named by their IDs.
func (as *Actions) resolved(a action.Action) action.Action {
	a.Player = cmp.Or(a.Player, uint32(as.connection.Welcome.Player))
	a.Words = as.types.Translated(&a, func(reference uint64) uint64 { return as.sim.World.Directory.Word(as.spawns.Resolve(reference)) })
	return a
}

// EndTick takes them away again.
func (as *Actions) EndTick(*arche.World) { as.tick.Clear() }

// Progress returns the newest action that has been simulated, and the newest that the server has run.
func (as *Actions) Progress() (simulated, settled uint64) { return as.simulated, as.settled }

// FitBetween reports whether a rollback from one tick to another would run every action that has been simulated. After an outage
// it may not, since those of different frames may need a tick each.
func (as *Actions) FitBetween(from, to int64) bool {
	queue := as.between(as.settled, as.simulated)
	for tick := from + 1; tick <= to && len(queue) > 0; tick++ {
		queue = as.skipOthers(queue)
		queue = queue[as.types.CountDue(queue, tick, as.level.epoch):]
	}
	return len(as.skipOthers(queue)) == 0
}

// skipOthers returns a queue from its first action that is for the systems.
func (as *Actions) skipOthers(queue []action.Action) []action.Action {
	for len(queue) > 0 && !as.types.IsForSystems(&queue[0], as.level.epoch) {
		queue = queue[1:]
	}
	return queue
}

// WasLate reports whether the server ran some action on another tick than the client did, as far as the last snapshot tells.
func (as *Actions) WasLate() bool { return as.wasLate }

// settle takes the low bits of the newest action that the server had run at a snapshot's tick.
func (as *Actions) settle(low uint64, tick int64) {
	behind := (as.stamped - low) & (1<<protocol.SettledActionBits - 1)
	if behind > as.stamped {
		return
	}
	settled := max(as.settled, as.stamped-behind)
	isDueBy := func(tick int64) func(action.Action) bool {
		return func(a action.Action) bool { return a.NetTick <= tick && as.types.IsForSystems(&a, as.level.epoch) }
	}
	as.wasLate = slices.ContainsFunc(as.between(settled, as.stamped), isDueBy(tick)) ||
		slices.ContainsFunc(as.between(as.settled, settled), isDueBy(as.settledAt))
	as.settled, as.settledAt, as.simulated = settled, tick, max(as.simulated, settled)
}

// rewind prepares a resimulation from the snapshot. An action that the server had yet to run moves to the first tick.
func (as *Actions) rewind() { as.simulated = as.settled }
