package explain

import (
	"unsafe"

	"github.com/archenet/archenet/ecs"
	"github.com/archenet/archenet/inputlog"
	"github.com/archenet/archenet/internal/layout"
	"github.com/archenet/archenet/internal/mark"
)

// serverChange is the event that says something no client can foresee has changed a predicted entity.
type serverChange struct {
	ID ecs.NetID
	// System is empty for code that ran between ticks.
	System string `net:"maxlen=128"`
	// ByInput says that it was the owner, who pressed or changed what they hold.
	ByInput bool
	// InResource says that a reconciled resource changed on the tick of that input. It matters to those who do not predict the entity too.
	InResource bool
	// Cause is that of a spawn, which a client may know by nothing else.
	Cause uint32
	// Actor, if not zero, says only that an action of this player ran.
	Actor ecs.PlayerID
}

// MarkEvents adds the event that a tracer emits. Every game has it, so that explaining on one side only is no mismatch.
func MarkEvents(registry *ecs.Registry) {
	ecs.MarkEvent[serverChange](registry, mark.Options{Builtin: true})
}

// inputHasher hashes inputs. Both sides add the hashes up, so that a client can tell whether the server ran the inputs that it did.
type inputHasher[I any] struct {
	layout  *layout.Layout
	context *layout.Context
	input   I
	words   []uint64
}

func newInputHasher[I any](tags map[string]string) *inputHasher[I] {
	// The game has compiled I with these tags, so this cannot fail.
	codec, _ := ecs.Compile[I](tags)
	return &inputHasher[I]{layout: (*layout.Layout)(codec), context: &layout.Context{ToWord: func(unsafe.Pointer) uint64 { return 0 }}}
}

func (h *inputHasher[I]) hash(log inputlog.Log[I], tick int64) (sum uint16, logged bool) {
	h.input, logged = inputlog.AtNetTick(log, tick)
	h.words = h.layout.Append(h.words[:0], unsafe.Pointer(&h.input), layout.Quantized, h.context)
	mixed := uint64(tick)
	for _, word := range h.words {
		mixed = (mixed ^ mixed>>29 ^ word + 1) * 0x9e3779b97f4a7c15
	}
	return uint16((mixed ^ mixed>>32) * 0x9e3779b97f4a7c15 >> 48), logged
}
