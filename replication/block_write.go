package replication

import (
	"math/bits"

	"github.com/archenet/archenet/internal/state"
	"github.com/archenet/archenet/wire"
)

// span is a block's bits among the sender's bodies.
type span struct{ at, bits int }

func (s span) end() int { return s.at + s.bits }

// encoding is a block's newest whole edition, coded against a base and this earlier edition.
type encoding struct {
	earlier *edition
	body    span
	// others counts the sender's encodings up to and with the next against the same base. It is zero if there is none.
	others int
}

// maxEncodings bounds the search for an encoding to share.
const maxEncodings = 32

// encode gives the plan its body, which is another client's if that one needed the same.
func (s *Sender) encode(plan *blockPlan) {
	if plan.source == nil || plan.now != plan.source.whole || plan.link.hasOlder {
		s.encodeAlone(plan)
		return
	}
	base := plan.base
	if base == nil {
		base = &plan.source.unseen
	}
	if base.encodedAt != s.sends {
		s.encodeAlone(plan)
		s.offer(base, plan)
		return
	}
	tried := 0
	for e := &base.first; ; e, tried = &s.encodings[e.others-1], tried+1 {
		if e.earlier == plan.earlier {
			plan.body = e.body
			return
		}
		if e.others == 0 {
			break
		}
	}
	if s.encodeAlone(plan); tried < maxEncodings {
		s.encodings = append(s.encodings, encoding{plan.earlier, plan.body, base.first.others})
		base.first.others = len(s.encodings)
	}
}

func (s *Sender) encodeAlone(plan *blockPlan) { plan.body = s.writeBody(&s.bodies, plan) }

// blockWriter codes blocks. It only reads what it is given, so several can work at once.
type blockWriter struct {
	rows            rowWriter
	changes, oneRow wire.Writer
}

// prepare makes room for the largest block that is usual, so that a busier one than before does not allocate.
func (bw *blockWriter) prepare(components int) {
	bw.rows.components = components
	bw.changes.Grow(4096)
	bw.oneRow.Grow(256)
}

func (bw *blockWriter) writeBody(w *wire.Writer, plan *blockPlan) span {
	start := w.BitLen()
	bw.writeBlock(w, plan)
	return span{start, w.BitLen() - start}
}

func versionOf(e *edition) *version {
	if e == nil {
		return &noVersion
	}
	return &e.version
}

// writeBlock writes a set bit, who is present and sent, then the entities that the baseline has, then the rest.
func (bw *blockWriter) writeBlock(w *wire.Writer, plan *blockPlan) {
	now, base := plan.now, versionOf(plan.base)
	writeCast(w, &now.version, base)
	if known := now.sent & base.sent; known != 0 {
		bw.changes.Reset()
		changed := bw.writeChanges(&bw.changes, plan, known)
		if writeSubset(w, extract(changed, known), bits.OnesCount64(known)); changed != 0 {
			w.Append(&bw.changes)
		}
	}
	for rest := now.sent &^ base.sent; rest != 0; rest &= rest - 1 {
		bw.writeUnknown(w, plan, rest&-rest)
	}
}

func writeCast(w *wire.Writer, now, base *version) {
	cameOrWent := now.present ^ base.present
	heldBack := (now.present &^ now.sent) ^ (base.present &^ base.sent)
	if cameOrWent|heldBack|now.returned == 0 {
		w.Bits(0b01, 2)
		return
	}
	w.Bits(0b11, 2)
	writeSubset(w, cameOrWent, blockSize)
	writeSubset(w, heldBack, blockSize)
	writeSubset(w, now.returned, blockSize)
}

// writeChanges writes the known entities that are not as guessed, and returns them.
func (bw *blockWriter) writeChanges(w *wire.Writer, plan *blockPlan, known uint64) uint64 {
	tick, base := plan.now.tick, plan.base
	against := newBaselines(tick, &base.version, versionOf(plan.earlier))
	since := plan.source.changesOf(against.age)
	suspects := since.changed | base.page.moving
	if trending := against.trending(); trending&^suspects != 0 {
		suspects |= trending & plan.source.changesOf(tick-against.earlier.tick).changed
	}
	if suspects &= known; suspects == 0 {
		return 0
	}
	return bw.rows.changes(w, plan.source, &against, suspects, since)
}

// writeUnknown writes an entity that the block's baseline did not send: against an older version if there is one.
func (bw *blockWriter) writeUnknown(w *wire.Writer, plan *blockPlan, bit uint64) {
	p := plan.now.page
	value, older := p.value(p.row(bit)), plan.link.olderOf(bit)
	if older == nil {
		w.Gamma(0)
		bw.rows.whole(w, value)
		return
	}
	var b basis
	against := newBaselines(plan.now.tick, &older.version, &noVersion)
	against.of(&b, bit)
	w.Gamma(uint64(against.age))
	bw.writeMaybeChanged(w, value, &b)
}

func (bw *blockWriter) writeMaybeChanged(w *wire.Writer, v state.Value, b *basis) {
	bw.oneRow.Reset()
	w.Bool(bw.rows.change(&bw.oneRow, v, b))
	w.Append(&bw.oneRow)
}
