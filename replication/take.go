package replication

import (
	"math/bits"
	"slices"

	"github.com/archenet/archenet/internal/state"
)

func (m *Mirror) takeBlock(b *heldBlock, v version) {
	present := b.versions.newest().present
	for rest := b.mirrored &^ present; rest != 0; rest &= rest - 1 {
		m.doomed = append(m.doomed, b.replicas[bits.TrailingZeros64(rest)])
	}
	if v.page == nil {
		return
	}
	p, sampled := v.page, len(m.world.Viewed) > 0
	rest := p.mask & present
	if !sampled && v.returned|b.returned == 0 && p.mask&^(present&b.mirrored) == 0 {
		var changed uint64
		changed, rest = b.refresh(p, v.tick)
		for ; changed != 0; changed &= changed - 1 {
			m.touch(b.replicas[bits.TrailingZeros64(changed)%blockSize])
		}
	}
	for ; rest != 0; rest &= rest - 1 {
		bit := rest & -rest
		row := p.row(bit)
		value := p.value(row)
		r := m.replica(b, row.id, value)
		if v.tick > r.tick {
			if v.returned&^b.returned&bit != 0 {
				r.track.restart(v.tick)
			}
			b.returned = b.returned&^bit | v.returned&bit
		}
		if sampled && !r.predicted {
			m.sample(r, v.tick, value)
		}
		m.take(r, v.tick, value)
	}
}

// refresh is take for a page whose rows all have replicas. It returns those that changed, and those that it has left to take.
func (b *heldBlock) refresh(p *page, tick int64) (changed, left uint64) {
	rows, all := p.rows, p.words
	for i := range rows {
		row := &rows[i]
		r := b.replicas[row.id%blockSize]
		words, held := all[row.from:row.to], r.value.Words
		if tick <= r.tick || r.value.Shape != row.shape || len(held) != len(words) {
			left |= bitOf(row.id)
			continue
		}
		var differences uint64
		for j, word := range words {
			differences, held[j] = differences|(held[j]^word), word
		}
		r.tick = tick
		changed |= uint64(oneIf(differences != 0)) << (row.id % blockSize)
	}
	return changed, left
}

// take gives r a value, unless it has a newer one.
func (m *Mirror) take(r *replica, tick int64, value state.Value) {
	if tick <= r.tick {
		return
	}
	r.tick = tick
	if r.value.Shape != value.Shape || !slices.Equal(r.value.Words, value.Words) {
		r.value.CopyFrom(value)
		m.touch(r)
	}
}

func (m *Mirror) touch(r *replica) {
	if !r.dirty {
		r.dirty, m.dirty = true, append(m.dirty, r)
	}
}
