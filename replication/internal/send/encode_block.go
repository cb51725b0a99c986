package send

import (
	"math/bits"

	"github.com/archenet/archenet/internal/state"
	"github.com/archenet/archenet/replication/internal/bitset"
	"github.com/archenet/archenet/replication/internal/codec"
	"github.com/archenet/archenet/replication/internal/store"
	"github.com/archenet/archenet/wire"
)

// blockWriter codes blocks. It only reads what it is given, so several can work at once.
type blockWriter struct {
	rows            codec.RowWriter
	changes, oneRow wire.Writer
	batch           codec.RowBatch
	// misses has how far each row is from its guesses, with one lane for each field.
	misses codec.Lanes
}

// prepare sizes the buffers for a large block, so that a block that is busier than before does not allocate.
func (bw *blockWriter) prepare(components int) {
	bw.rows.Components = components
	bw.changes.Grow(4096)
	bw.oneRow.Grow(256)
}

func (bw *blockWriter) writeBody(w *wire.Writer, plan *blockPlan) span {
	start := w.BitLen()
	bw.writeBlock(w, plan)
	return span{start, w.BitLen() - start}
}

func versionOf(v *blockVersion) *store.Version {
	if v == nil {
		return &store.NoVersion
	}
	return &v.Version
}

// writeBlock writes a set bit, who is present and sent, then the entities that the baseline has, then the rest.
func (bw *blockWriter) writeBlock(w *wire.Writer, plan *blockPlan) {
	now, base := plan.now, versionOf(plan.base)
	writePresence(w, &now.Version, base)
	if known := now.Sent & base.Sent; known != 0 {
		bw.changes.Reset()
		changed := bw.writeChanges(&bw.changes, plan, known)
		codec.WriteSubset(w, bitset.Extract(changed, known), bits.OnesCount64(known))
		if changed != 0 {
			w.Append(&bw.changes)
		}
	}
	for rest := now.Sent &^ base.Sent; rest != 0; rest &= rest - 1 {
		bw.writeUnknown(w, plan, rest&-rest)
	}
}

func writePresence(w *wire.Writer, now, base *store.Version) {
	cameOrWent := now.Present ^ base.Present
	heldBack := (now.Present &^ now.Sent) ^ (base.Present &^ base.Sent)
	if cameOrWent|heldBack|now.Returned == 0 {
		w.Bits(0b01, 2)
		return
	}
	w.Bits(0b11, 2)
	codec.WriteSubset(w, cameOrWent, store.BlockSize)
	codec.WriteSubset(w, heldBack, store.BlockSize)
	codec.WriteSubset(w, now.Returned, store.BlockSize)
}

// writeChanges writes a change for each of the known entities, which the baseline has, that differs from its guess. It
// returns those.
func (bw *blockWriter) writeChanges(w *wire.Writer, plan *blockPlan, known uint64) uint64 {
	tick, base := plan.now.Tick, plan.base
	against := codec.NewBaselines(tick, &base.Version, versionOf(plan.earlier))
	since := plan.source.ChangesOf(against.Age)
	suspects := since.Changed | base.Page.Moving
	if trending := against.Trending(); trending&^suspects != 0 {
		suspects |= trending & plan.source.ChangesOf(tick-against.Earlier.Tick).Changed
	}
	suspects &= known
	if suspects == 0 {
		return 0
	}
	return bw.writeSuspects(w, plan.source, &against, suspects, since)
}

// writeUnknown writes an entity that the block's baseline did not send: against an older version if there is one.
func (bw *blockWriter) writeUnknown(w *wire.Writer, plan *blockPlan, bit uint64) {
	p := plan.now.Page
	value, older := p.Value(p.Row(bit)), plan.peerBlock.olderOf(bit)
	if older == nil {
		w.Gamma(0)
		bw.rows.WriteWhole(w, value)
		return
	}
	var b codec.RowBaseline
	against := codec.NewBaselines(plan.now.Tick, &older.Version, &store.NoVersion)
	against.RowBaseline(&b, bit)
	w.Gamma(uint64(against.Age))
	bw.writeMaybeChanged(w, value, &b)
}

func (bw *blockWriter) writeMaybeChanged(w *wire.Writer, v state.Value, b *codec.RowBaseline) {
	bw.oneRow.Reset()
	w.Bool(bw.rows.WriteChange(&bw.oneRow, v, b))
	w.Append(&bw.oneRow)
}
