// Package action is what both sides know of a player's actions: their limits, their packets, and which share a tick.
package action

import (
	"slices"
	"unsafe"

	"github.com/archenet/archenet/internal/layout"
	"github.com/archenet/archenet/internal/mark"
)

// The limits on one connection's actions. The root package documents them.
const (
	MaxBytes        = 4 << 10
	MaxBacklog      = 8192
	MaxBacklogBytes = 4 << 20
	MaxPerSecond    = 2000
	MaxPerTick      = 1024
)

// Status is what became of an action. The root package documents the values, which are part of the protocol.
type Status uint8

const (
	Ignored Status = iota
	Accepted
	Refused
	Unknown
)

func (s Status) String() string { return [...]string{"ignored", "accepted", "refused", "unknown"}[s] }

// Action is one that a player has submitted.
type Action struct {
	// Number counts a player's actions from 1. See [NumberAfterTakeover].
	Number uint64
	// Kind indexes the game's [Types].
	Kind int
	// Player is zero for the connection's first player, until the action is in a [Tick].
	Player uint32
	// NetTick is the earliest that may run it, and Epoch names the level that it was submitted in.
	NetTick int64
	Epoch   uint32
	Words   []uint64

	// Status is Ignored until a system answers. Verdict then points to a value of the type's Verdict.
	Status  Status
	Verdict unsafe.Pointer
}

// idBits is how much of a number a game sees.
const idBits = 32

// ID is what the game knows the action by.
func (a *Action) ID() uint64 { return a.Number % (1 << idBits) }

// NumberAfterTakeover returns the number that a new client counts on from, when the last one got to newest. Spawns are matched by
// their actions' numbers, so none may come twice. The IDs start from 1 again, so that a client knows them before its welcome.
func NumberAfterTakeover(newest uint64) uint64 { return (newest + 1<<idBits - 1) >> idBits << idBits }

// Size is the memory that the action counts for in a backlog.
func (a *Action) Size() int { return 8 * len(a.Words) }

// Verdict is the message that answers an action of type A. Its first words are a [Header].
type Verdict[A, R any] struct {
	Number, NetTick uint64
	Status          Status `net:"min=0,max=2"`
	Reply           R
}

// Header is the part of a [Verdict] that does not depend on its types.
type Header struct {
	Number uint64
	// NetTick is that of a snapshot which the client must have before it hears the verdict, or zero.
	NetTick int64
	Status  Status
}

// HeaderOf reads the words of a verdict.
func HeaderOf(words []uint64) Header { return Header{words[0], int64(words[1]), Status(words[2])} }

// Put writes the header into the words of a verdict.
func (h Header) Put(words []uint64) {
	words[0], words[1], words[2] = h.Number, uint64(h.NetTick), uint64(h.Status)
}

// Types is a game's marked actions.
type Types []*mark.Type

// VerdictKind returns the index of the message that answers a kind of action.
func (ts Types) VerdictKind(kind int, messages []*mark.Type) int {
	return slices.IndexFunc(messages, func(t *mark.Type) bool { return t.Type == ts[kind].Verdict })
}

// IsVerdict reports whether a type of message answers one of the actions.
func (ts Types) IsVerdict(message *mark.Type) bool {
	return slices.ContainsFunc(ts, func(t *mark.Type) bool { return t.Verdict == message.Type })
}

// IsForSystems is false for an action that takes no place in a tick: one for the server alone, or from an earlier level.
func (ts Types) IsForSystems(a *Action, epoch uint32) bool {
	return !ts[a.Kind].ServerOnly && a.Epoch == epoch
}

// CountDue returns how many of a queue's first actions the systems see in one tick.
//
// Those that a client gave one tick stay together. Later ones that are also due join them only where the systems cannot
// tell: if all are of one type, so that their order holds, and none names an entity that an earlier one is to spawn.
func (ts Types) CountDue(queue []Action, netTick int64, epoch uint32) (n int) {
	isOneKind, whole := true, 0
	for ; n < min(len(queue), MaxPerTick); n++ {
		a, first := &queue[n], &queue[0]
		if a.NetTick > netTick || !ts.IsForSystems(a, epoch) {
			break
		}
		if n > 0 && a.NetTick != queue[n-1].NetTick {
			whole = n
		}
		isOneKind = isOneKind && a.Kind == first.Kind
		if a.NetTick != first.NetTick && (!isOneKind || ts.namesSpawn(a)) {
			return whole
		}
	}
	return n
}

// Tick is the actions that the running tick's systems see.
type Tick struct {
	Types Types
	// Context resolves references.
	Context *layout.Context
	// All may have some whose Player is zero: theirs has left, or may not act. No system sees those, and they are answered in their turn.
	All []Action
	// Current is the one whose turn it is in a system's loop, or nil.
	Current *Action
}

// Clear ends the tick.
func (t *Tick) Clear() {
	clear(t.All)
	t.All, t.Current = t.All[:0], nil
}

// Value decodes an action of type A.
func Value[A any](t *Tick, a *Action) A {
	value := new(A)
	t.Types[a.Kind].Layout.StoreAll(unsafe.Pointer(value), a.Words, layout.Quantized, t.Context)
	return *value
}
