package codec

import (
	"slices"

	"github.com/archenet/archenet/internal/layout"
	"github.com/archenet/archenet/internal/state"
	"github.com/archenet/archenet/replication/internal/store"
	"github.com/archenet/archenet/wire"
)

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
		if changed {
			piece.Layout.WriteEdits(w, piece.Tail, before, v.Shape.Form, v.Shape.Ropes)
		}
		if rw.Meter != nil {
			rw.charge(piece.Name+".(strings and slices)", w, start)
		}
	}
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
		if before == nil || rr.Reader.Bool() {
			p.Words = rr.edits.Read(part.Layout, rr.Reader, p.Words, before, shape.Form, shape.Ropes)
		} else {
			p.Words = append(p.Words, before...)
		}
		p.Words[start] = uint64(len(p.Words) - start - 1)
	}
}
