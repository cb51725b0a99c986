package codec

import (
	"errors"

	"github.com/archenet/archenet/ecs"
	"github.com/archenet/archenet/wire"
)

var errHandover = errors.New("a handover names a bad ID")

// Handover says that the server has taken an entity's prediction from a client, or given it a spawn's, on purpose.
// Without it, the client could not tell that from a removal or a spawn that it got wrong.
type Handover struct {
	ID ecs.NetID
	// Cause is nonzero for a spawn that is taken, which the client may not know by its ID yet.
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
