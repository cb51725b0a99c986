package codec

import (
	"slices"

	"github.com/archenet/archenet/internal/state"
	"github.com/archenet/archenet/replication/internal/store"
	"github.com/archenet/archenet/wire"
)

// writeTails writes each tail, or with a baseline, only those that changed.
func (rw *RowWriter) writeTails(w *wire.Writer, v state.Value, base []uint64) {
	if !v.Shape.HasTails {
		return
	}
	at := len(v.Shape.Slots)
	for piece := range v.Pieces() {
		if piece.Tail == nil {
			continue
		}
		changed, start := true, w.BitLen()
		if base != nil {
			end := at + 1 + int(base[at])
			changed, at = !slices.Equal(piece.Tail, base[at+1:end]), end
			w.Bool(changed)
		}
		if changed {
			piece.Layout.WriteTail(w, piece.Tail, v.Shape.Form)
		}
		if rw.Meter != nil {
			rw.charge(piece.Name+".(strings and slices)", w, start)
		}
	}
}

// readTails appends to the page's words what writeTails wrote. base is the baseline's words, or nil.
func (rr *RowReader) readTails(p *store.Page, shape *state.Shape, base []uint64) {
	if !shape.HasTails {
		return
	}
	at := len(shape.Slots)
	for i := range shape.Parts {
		part := &shape.Parts[i]
		if !part.HasTail {
			continue
		}
		if base != nil {
			kept := base[at : at+1+int(base[at])]
			at += len(kept)
			if !rr.Reader.Bool() {
				p.Words = append(p.Words, kept...)
				continue
			}
		}
		start := len(p.Words)
		words, err := part.Layout.ReadTail(rr.Reader, append(p.Words, 0), shape.Form)
		if err != nil {
			rr.Reader.Fail(err)
			return
		}
		p.Words = words
		p.Words[start] = uint64(len(words) - start - 1)
	}
}
