package codec

import (
	"errors"

	"github.com/archenet/archenet/ecs"
	"github.com/archenet/archenet/wire"
)

var errHandover = errors.New("a handover names a bad ID")

// Handover says that the server has, on purpose, stopped a client from predicting an entity or let it predict a spawn.
// Without it, the client would take that for a removal or a spawn that it had mispredicted.
type Handover struct {
	ID ecs.NetID
	// Cause identifies a spawn that is taken away, since the client may not know its ID yet. It is otherwise zero.
	Cause uint32
}

// WriteHandover writes h as a new private entity whose ID step is zero, so that a snapshot with no handovers pays nothing.
func WriteHandover(w *wire.Writer, h Handover) {
	w.Bool(true)
	w.Uvarint(0)
	w.Uvarint(uint64(h.ID))
	w.Bool(h.Cause != 0)
	if h.Cause != 0 {
		w.Bits(uint64(h.Cause), 32)
	}
}

// ReadHandover reads what follows the step of zero.
func ReadHandover(r *wire.Reader) Handover {
	h := Handover{ID: ecs.NetID(r.Uvarint())}
	if h.ID == 0 || h.ID >= ecs.FirstProvisional {
		r.Fail(errHandover)
	}
	if r.Bool() {
		h.Cause = uint32(r.Bits(32))
	}
	return h
}
