package send

import (
	"math/bits"
	"slices"

	"github.com/archenet/archenet/replication/internal/interest"
	"github.com/archenet/archenet/replication/internal/store"
)

// sighting is the entities that a client sees in a block, unless they are only seen for being in its private section.
type sighting struct {
	block   *sharedBlock
	visible uint64
}

// findFoci notes where the peer sees from.
func (s *Sender) findFoci(peer *Peer) {
	w := s.world
	peer.foci = peer.foci[:0]
	if s.Interest.Locate == nil {
		return
	}
	if w.Alive(peer.Focus) {
		peer.foci = s.tracker.AppendFocus(peer.foci, peer.Focus)
		return
	}
	for _, entry := range peer.private {
		// A spawn that takes no input, such as a projectile, is not a focus.
		if entry.owned && (!w.HasUnchecked(entry.entity, w.IDs.Origin) || w.HasUnchecked(entry.entity, w.IDs.Press)) {
			peer.foci = s.tracker.AppendFocus(peer.foci, entry.entity)
		}
	}
}

// look returns the blocks that the peer's snapshot must consider, in order. If isComplete, the peer sees nothing in the
// others. If not, they are still, and have not changed.
func (s *encoder) look(peer *Peer) (sight []sighting, isComplete bool) {
	switch {
	case s.Interest.Rule != nil:
		return peer.sight, true
	case s.Interest.Locate != nil:
		s.sight = s.lookAround(s.sight[:0], peer)
		return s.sight, true
	}
	s.sight = slices.Grow(s.sight[:0], len(s.blocks.all))
	if !s.markAwake(peer) {
		for _, b := range s.blocks.all {
			s.sight = append(s.sight, sighting{b, b.live})
		}
		return s.sight, true
	}
	s.markPrivate(s.marked, peer)
	for word, rest := range s.marked {
		for ; rest != 0; rest &= rest - 1 {
			b := s.blocks.all[word<<6|bits.TrailingZeros64(rest)]
			s.sight = append(s.sight, sighting{b, b.live})
		}
	}
	return s.sight, false
}

// markAwake marks the blocks that have changed, and those that were not still in the peer's last snapshot. It reports
// whether those are all that can need sending.
func (s *encoder) markAwake(peer *Peer) bool {
	if peer.listedAwakeAt != s.blocks.snapshot-1 || s.blocks.lostEntities {
		return false
	}
	s.marked = append(s.marked[:0], s.blocks.changed...)
	for _, b := range peer.awake {
		if b.index < 0 {
			return false
		}
		s.marked[b.index/64] |= 1 << (b.index % 64)
	}
	return true
}

// markPrivate marks the blocks of what the peer owns or predicts.
func (s *Sender) markPrivate(marked []uint64, peer *Peer) {
	for _, entry := range peer.private {
		at, _ := s.captured.Search(store.BlockOf(entry.id))
		marked[at/64] |= 1 << (at % 64)
	}
}

// lookAround appends what the peer would see if there were no rule.
func (s *encoder) lookAround(sight []sighting, peer *Peer) []sighting {
	marked, had := s.lookout.Search(&s.tracker, peer.foci), 0
	s.markPrivate(marked, peer)
	for word, rest := range marked {
		for ; rest != 0; rest &= rest - 1 {
			at := word<<6 | bits.TrailingZeros64(rest)
			b := s.blocks.all[at]
			visible, marginal := s.lookout.Take(at)
			if marginal != 0 {
				had = peer.seek(had, b.number)
				if had < len(peer.blocks) && peer.blocks[had].number == b.number {
					visible |= marginal & peer.blocks[had].visible
				}
			}
			sight = append(sight, sighting{b, visible})
		}
	}
	return sight
}

func (s *encoder) lookBeforeRule(peer *Peer) { peer.sight = s.lookAround(peer.sight[:0], peer) }

// applyRule takes out of the peer's sight what the game's rule hides.
func (s *Sender) applyRule(peer *Peer) {
	for i := range peer.sight {
		seen := &peer.sight[i]
		seen.visible = interest.Allowed(&s.Interest, peer.player, seen.block.captured, seen.visible)
	}
}
