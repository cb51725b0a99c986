package replication

import (
	"math/bits"

	"github.com/archenet/archenet/wire"
)

// blockPlan is one block of one client's snapshot.
type blockPlan struct {
	link   *blockLink
	source *block
	now    version
	baselines
	body *wire.Writer
}

// encodingKey is all that the bits of a block depend on, within one tick.
type encodingKey struct {
	baseTick, earlierTick              int64
	basePresent, baseSent, earlierSent uint64
	present, sent, returned            uint64
}

type encoding struct {
	key  encodingKey
	body *wire.Writer
}

// maxEncodings bounds the search for an encoding to share.
const maxEncodings = 64

// writerPool lends writers until it is reset.
type writerPool struct {
	writers []*wire.Writer
	used    int
}

func (p *writerPool) take() *wire.Writer {
	if p.used == len(p.writers) {
		p.writers = append(p.writers, &wire.Writer{})
	}
	w := p.writers[p.used]
	p.used++
	w.Reset()
	return w
}

// encode gives the plan its body, which is another client's if that one needed the same.
func (s *Sender) encode(plan *blockPlan) {
	now, b := &plan.now, plan.source
	shareable := b != nil && now.page != nil && now.sent == now.page.mask && plan.link.olderMask&now.sent == 0
	if !shareable {
		plan.body = s.ownBodies.take()
		s.writeBlock(plan.body, plan)
		return
	}
	key := encodingKey{
		plan.base.tick, plan.earlier.tick, plan.base.present, plan.base.sent, plan.earlier.sent,
		now.present, now.sent, now.returned,
	}
	for i := range b.encodings {
		if e := &b.encodings[i]; e.key.baseTick == key.baseTick && e.key == key {
			plan.body = e.body
			return
		}
	}
	if len(b.encodings) < maxEncodings {
		plan.body = s.sharedBodies.take()
		b.encodings = append(b.encodings, encoding{key, plan.body})
	} else {
		plan.body = s.ownBodies.take()
	}
	s.writeBlock(plan.body, plan)
}

// writeBlock writes who is present and sent, then the entities that the baseline has, then the rest.
func (s *Sender) writeBlock(w *wire.Writer, plan *blockPlan) {
	now, base := &plan.now, &plan.base
	cameOrWent := now.present ^ base.present
	heldBack := (now.present &^ now.sent) ^ (base.present &^ base.sent)
	if w.Bool(cameOrWent|heldBack|now.returned != 0); cameOrWent|heldBack|now.returned != 0 {
		writeSubset(w, cameOrWent, blockSize)
		writeSubset(w, heldBack, blockSize)
		writeSubset(w, now.returned, blockSize)
	}
	if known := now.sent & base.sent; known != 0 {
		s.changes.Reset()
		writeSubset(w, s.writeChanges(&s.changes, plan, known), bits.OnesCount64(known))
		w.Append(&s.changes)
	}
	for rest := now.sent &^ base.sent; rest != 0; rest &= rest - 1 {
		s.writeUnknown(w, plan, rest&-rest)
	}
}

// writeChanges writes the known entities that are not as guessed, and returns their places among the known.
func (s *Sender) writeChanges(w *wire.Writer, plan *blockPlan, known uint64) (changed uint64) {
	p := plan.now.page
	if p == plan.base.page && plan.still() {
		return 0
	}
	for place := uint64(1); known != 0; known, place = known&(known-1), place<<1 {
		bit := known & -known
		r := p.row(bit)
		if r.resting && r.changed <= plan.base.tick && (plan.earlier.serial == 0 || r.changed <= plan.earlier.tick) {
			continue
		}
		if b := plan.of(bit); s.rows.change(w, p.value(r), &b) {
			changed |= place
		}
	}
	return changed
}

// writeUnknown writes an entity that the block's baseline did not send: against an older version if there is one.
func (s *Sender) writeUnknown(w *wire.Writer, plan *blockPlan, bit uint64) {
	p := plan.now.page
	value := p.value(p.row(bit))
	older, found := plan.link.olderOf(bit)
	if !found {
		w.Gamma(0)
		s.rows.whole(w, value)
		return
	}
	against := newBaselines(plan.now.tick, older, version{})
	b := against.of(bit)
	w.Gamma(uint64(against.age))
	s.writeMaybeChanged(w, value, &b)
}
