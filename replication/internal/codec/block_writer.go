package codec

import (
	"slices"

	"github.com/archenet/archenet/internal/state"
	"github.com/archenet/archenet/replication/internal/store"
	"github.com/archenet/archenet/wire"
)

// Block is a version of a block, and what to code it against.
type Block struct {
	Now *store.Version
	Baselines
	// Changed includes each entity that differs from Base. Turned includes each that differs in a steady field, a tail or
	// its shape. Either may include others, which costs time and changes no bit.
	Changed, Turned uint64
	// Older is nil, or has by place the baseline of each entity that Base did not send but an older version did.
	Older *[store.BlockSize]*store.Version
}

// BlockWriter codes blocks and single entities. It only reads what it is given, and no result depends on an earlier one, so
// each goroutine can have its own.
type BlockWriter struct {
	RowWriter
	trial wire.Writer
}

// Each of these is the set bit that announces a block, and then the block's kind. The lowest bit is first.
const (
	blockOfChanges = 0b01
	unchangedBlock = 0b011
	blockWithSets  = 0b111
)

// Write writes a block: its sets of entities, the changes of those that the baseline sent, and then the others.
func (bw *BlockWriter) Write(w *wire.Writer, b *Block) {
	now, base := b.Now, b.Base
	known := now.Sent & base.Sent
	hasChanges := b.firstDiffering(known) != 0
	cameOrWent := now.Present ^ base.Present
	heldBack := (now.Present &^ now.Sent) ^ (base.Present &^ base.Sent)
	switch {
	case cameOrWent|heldBack|now.Returned != 0:
		w.Bits(blockWithSets, 3)
		WriteSubset(w, cameOrWent, store.AllRows)
		WriteSubset(w, heldBack, store.AllRows)
		WriteSubset(w, now.Returned, store.AllRows)
		if known != 0 {
			w.Bool(hasChanges)
		}
	case hasChanges:
		w.Bits(blockOfChanges, 2)
	default:
		w.Bits(unchangedBlock, 3)
	}
	if hasChanges {
		bw.writeChanges(w, b, known)
	}
	for rest := now.Sent &^ known; rest != 0; rest &= rest - 1 {
		bw.writeUnknown(w, b, rest&-rest)
	}
}

// writeChanges writes each group of some rows that the baseline sent.
func (bw *BlockWriter) writeChanges(w *wire.Writer, b *Block, rows uint64) {
	for g := &bw.group; rows != 0; rows &^= g.rows {
		sameShape := g.gather(b.Now.Page, b.Now.Tick, &b.Baselines, rows)
		bw.writeGroup(w, g.rows&^sameShape, b.Changed, b.Turned, func(bit uint64) (now, base state.Value) {
			return valueOf(b.Now, bit), valueOf(b.Base, bit)
		})
	}
}

// writeUnknown writes an entity that the baseline did not send: against an older version if there is one.
func (bw *BlockWriter) writeUnknown(w *wire.Writer, b *Block, bit uint64) {
	if b.Older == nil || b.Older[placeOf(bit)] == nil {
		w.Gamma(0)
		bw.WriteWhole(w, valueOf(b.Now, bit))
		return
	}
	older := b.Older[placeOf(bit)]
	age := b.Now.Tick - older.Tick
	w.Gamma(uint64(age))
	bw.WriteEntity(w, valueOf(b.Now, bit), valueOf(older, bit), age)
}

// Differing returns the sent entities that differ from the baseline, or that it did not send. The others cost next to nothing.
func (b *Block) Differing() (differing uint64) {
	for rest := b.Now.Sent & b.Base.Sent; rest != 0; {
		first := b.firstDiffering(rest)
		differing, rest = differing|first, rest&-first&^first
	}
	return differing | b.Now.Sent&^b.Base.Sent
}

// Estimate returns about how many bits one sent entity adds to its block.
func (bw *BlockWriter) Estimate(b *Block, bit uint64) int {
	bw.trial.Reset()
	bw.trial.Grow(256)
	if b.Base.Sent&bit != 0 {
		bw.writeChanges(&bw.trial, b, bit)
	} else {
		bw.writeUnknown(&bw.trial, b, bit)
	}
	return bw.trial.BitLen()
}

// firstDiffering returns the bit of the first of some known rows that differs from the baseline, or zero.
func (b *Block) firstDiffering(rows uint64) uint64 {
	if b.Now.Page == b.Base.Page {
		return 0
	}
	for rows &= b.Changed; rows != 0; rows &= rows - 1 {
		now, base := valueOf(b.Now, rows&-rows), valueOf(b.Base, rows&-rows)
		if now.Shape != base.Shape || !slices.Equal(now.Words, base.Words) {
			return rows & -rows
		}
	}
	return 0
}

func valueOf(v *store.Version, bit uint64) state.Value { return v.Page.Value(v.Page.Row(bit)) }
