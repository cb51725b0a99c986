package codec

import (
	"errors"
	"slices"

	"github.com/archenet/archenet/internal/layout"
	"github.com/archenet/archenet/internal/state"
	"github.com/archenet/archenet/replication/internal/store"
	"github.com/archenet/archenet/wire"
)

var errTransferForm = errors.New("a quantised value is coded against a transfer, which is exact")

// writeTails writes the edits to each tail that base has too, and the others whole. base may have no shape.
func (rw *RowWriter) writeTails(w *wire.Writer, v, base state.Value) {
	if !v.Shape.HasTails {
		return
	}
	for piece := range v.Pieces() {
		if piece.Tail == nil {
			continue
		}
		before, start := tailOf(base, piece.Component, v.Shape.Form), w.BitLen()
		changed := !slices.Equal(piece.Tail, before)
		if before != nil {
			w.Bool(changed)
		}
		if changed && IsTransferable(piece.Component) {
			before = rw.writeTransfer(w, piece.Component, before)
		}
		if changed {
			piece.Layout.WriteEdits(w, piece.Tail, before, v.Shape.Form, v.Shape.Ropes)
		}
		if rw.Meter != nil {
			rw.charge(TailMeterName(piece.Component), w, start)
		}
	}
}

// TailMeterName returns the name under which the meter counts a component's tail.
func TailMeterName(c *state.Component) string { return c.Name + ".(strings and slices)" }

// writeTransfer writes which transfer a resource's tail is coded against, and returns that one's tail. If there is none, it
// returns base.
func (rw *RowWriter) writeTransfer(w *wire.Writer, resource *state.Component, base []uint64) []uint64 {
	for _, t := range rw.Transferred {
		if t.Resource == resource {
			w.Gamma(t.Number)
			return t.Tail
		}
	}
	w.Gamma(0)
	return base
}

// readTransfer undoes writeTransfer.
func (rr *RowReader) readTransfer(resource *state.Component, form layout.Form, base []uint64) []uint64 {
	number := rr.Reader.Gamma()
	if number == 0 {
		return base
	}
	if form != layout.Exact {
		rr.Reader.Fail(errTransferForm)
		return nil
	}
	tail := rr.TransferredTail(resource, number)
	if tail == nil {
		rr.Reader.Fail(ErrNoTransfer)
	}
	return tail
}

// tailOf returns a component's tail in a baseline. It returns nil if that lacks the component, or is in another form.
func tailOf(base state.Value, c *state.Component, form layout.Form) []uint64 {
	piece, found := base.Piece(c)
	if !found || base.Shape.Form != form {
		return nil
	}
	return piece.Tail
}

// readTails appends to the page's words what writeTails wrote.
func (rr *RowReader) readTails(p *store.Page, shape *state.Shape, base state.Value) {
	if !shape.HasTails {
		return
	}
	rr.edits.Reset(rr.MaxBytes-p.Pool.Bytes-p.Bytes(), ErrTooLarge)
	for _, part := range shape.Parts {
		if !part.HasTail {
			continue
		}
		before, start := tailOf(base, part.Component, shape.Form), len(p.Words)
		p.Words = append(p.Words, 0)
		changed := before == nil || rr.Reader.Bool()
		if changed && IsTransferable(part.Component) {
			before = rr.readTransfer(part.Component, shape.Form, before)
		}
		if changed {
			p.Words = rr.edits.Read(part.Layout, rr.Reader, p.Words, before, shape.Form, shape.Ropes)
		} else {
			p.Words = append(p.Words, before...)
		}
		p.Words[start] = uint64(len(p.Words) - start - 1)
	}
}
