package send

import (
	"math/bits"

	"github.com/archenet/archenet/internal/state"
	"github.com/archenet/archenet/replication/internal/capture"
	"github.com/archenet/archenet/replication/internal/codec"
	"github.com/archenet/archenet/replication/internal/store"
	"github.com/archenet/archenet/wire"
)

// writeSuspects writes a change for each of suspects, the rows that may differ from their guess, that does. It returns
// those.
func (bw *blockWriter) writeSuspects(w *wire.Writer, source *capture.Block, against *codec.Baselines, suspects uint64, since *capture.Changes) (changed uint64) {
	l := &source.Public
	now, then, tabled := bw.measureMisses(source, against, suspects&^since.Turned, since.Strayed)
	rows := rowFinder{Layer: l, against: against}
	if against.Earlier.Serial == 0 && !l.Page.HasTails && l.Page.SharesRows(against.Base.Page) {
		rows.groups = l.Groups
	}
	b := codec.RowBaseline{Age: against.Age}
	for suspects != 0 {
		others := suspects &^ tabled
		if leading := suspects & (others&-others - 1); leading != 0 {
			code, length, nudged, rest := codec.PackNudges(now, then, &l.Guessed, leading)
			changed |= nudged
			if length > 0 {
				w.Bits(code, length)
			}
			suspects &^= leading ^ rest
			if suspects == 0 || length > codec.PackedBits {
				continue
			}
		}
		bit := suspects & -suspects
		if bw.rows.WriteChange(w, rows.find(&b, bit), &b) {
			changed |= bit
		}
		suspects &^= bit
	}
	return changed
}

// rowFinder finds rows, in order, in a layer and in its baselines.
type rowFinder struct {
	*capture.Layer
	against *codec.Baselines
	// groups is the layer's shape groups that have yet to be passed, if the baseline has the same rows. Offsets then come
	// from the layer, and no row is read. Otherwise it is nil.
	groups []capture.ShapeGroup
}

func (f *rowFinder) find(b *codec.RowBaseline, bit uint64) state.Value {
	if f.groups == nil {
		f.against.RowBaseline(b, bit)
		return f.Page.Value(f.Page.Row(bit))
	}
	for f.groups[0].Rows&bit == 0 {
		f.groups = f.groups[1:]
	}
	shape, from := f.groups[0].Shape, int(f.Starts[bits.TrailingZeros64(bit)%store.BlockSize])
	to := from + len(shape.Slots)
	b.Shape, b.Base = shape, f.against.Base.Page.Words[from:to]
	return state.Value{Shape: shape, Words: f.Page.Words[from:to]}
}

// measureMisses takes rows that differ from the baseline in guessed fields at most, and returns as tabled those that the
// nudge tables cover. The misses of such a row are now[place] - then[place].
func (bw *blockWriter) measureMisses(source *capture.Block, against *codec.Baselines, rows, strayed uint64) (now, then *codec.Lanes, tabled uint64) {
	if bw.rows.Meter != nil {
		return nil, nil, 0
	}
	if against.Age < capture.InterceptDepth && rows&^strayed != 0 {
		now, then, tabled = source.Intercepts.At(against.Base.Tick+against.Age), source.Intercepts.At(against.Base.Tick), rows&^strayed
	}
	rows &^= tabled
	if rows == 0 {
		return now, then, tabled
	}
	for rest := tabled; rest != 0; rest &= rest - 1 {
		place := bits.TrailingZeros64(rest)
		bw.misses[place] = now[place] - then[place]
	}
	for p := source.Public.Page; rows != 0; {
		rest := bw.batch.Gather(p, against, rows)
		if guessed := bw.batch.Shape.Guessed; len(guessed) <= codec.MaxTabled {
			for _, row := range bw.batch.Rows {
				bw.misses[uint(row.Place)%store.BlockSize] = 0
			}
			for i := range guessed {
				bw.batch.Guess(&guessed[i], against)
				bw.batch.Compare(&bw.misses, p.Words, guessed[i].At)
			}
			tabled |= rows ^ rest
		}
		rows = rest
	}
	return &bw.misses, &codec.NoLanes, tabled
}
