package codec

import (
	"errors"

	"github.com/archenet/archenet/internal/state"
	"github.com/archenet/archenet/wire"
)

// A transfer is a change to a replicated resource's tail that is too large for the private section. It goes on the stream,
// in parts, and the client sets the result aside. A later private section then codes the tail against that.

var (
	// ErrNoTransfer says that a private section names a transfer that the client does not hold.
	ErrNoTransfer = errors.New("a transfer that this client lacks")

	errTransferredType = errors.New("a transfer of what is not a replicated resource with a tail")
)

// IsTransferable reports whether a component's tail may go in a transfer.
func IsTransferable(c *state.Component) bool {
	return c.Resource && !c.Reconciled && c.Layout.HasTail()
}

// Transferred is the tail that a finished transfer gave a resource. Each resource's transfers are numbered from 1.
type Transferred struct {
	Resource *state.Component
	Number   uint64
	Tail     []uint64
}

// PartHeader starts a part of a transfer. The part's bytes follow it.
type PartHeader struct {
	// Resource is an index into [state.World.Sent].
	Resource        int
	IsFirst, IsLast bool
	// Previous and AgainstPrivate are only in a first part. Previous is the number of the transfer before this one, or
	// zero. The edits are against that transfer's tail, or else against the tail in the newest private section.
	Previous       uint64
	AgainstPrivate bool
	// Size is the bytes of all the parts. It is only in a first part, and only for showing progress.
	Size uint64
}

// Write writes the header, and pads it to a byte.
func (h PartHeader) Write(w *wire.Writer) {
	w.Gamma(uint64(h.Resource))
	w.Bool(h.IsFirst)
	w.Bool(h.IsLast)
	if h.IsFirst {
		w.Gamma(h.Previous)
		w.Bool(h.AgainstPrivate)
		w.Uvarint(h.Size)
	}
	w.Align()
}

// ReadPartHeader undoes [PartHeader.Write]. It reports errors by failing r.
func ReadPartHeader(r *wire.Reader, world *state.World) PartHeader {
	resource := r.Gamma()
	if resource >= uint64(len(world.Sent)) || !IsTransferable(world.Sent[resource]) {
		r.Fail(errTransferredType)
		return PartHeader{}
	}
	h := PartHeader{Resource: int(resource), IsFirst: r.Bool(), IsLast: r.Bool()}
	if h.IsFirst {
		h.Previous, h.AgainstPrivate, h.Size = r.Gamma(), r.Bool(), r.Uvarint()
	}
	r.Align()
	return h
}
