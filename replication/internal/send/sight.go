package send

import (
	"math/bits"
	"slices"

	"github.com/archenet/archenet/replication/internal/store"
)

// sighting is the entities that a client sees in a block, unless they are only seen for being in its private section.
type sighting struct {
	block   *sharedBlock
	visible uint64
}

// findFoci notes where each of the peer's players sees from.
func (s *Sender) findFoci(peer *Peer) {
	peer.foci, peer.fociEnds = peer.foci[:0], peer.fociEnds[:0]
	for i := range 1 + len(peer.Locals) {
		if s.Interest.Locate != nil {
			s.addFoci(peer, peer.playerAt(i))
		}
		peer.fociEnds = append(peer.fociEnds, len(peer.foci))
	}
}

func (s *Sender) addFoci(peer *Peer, player LocalPlayer) {
	w := s.world
	if w.Alive(player.Focus) {
		peer.foci = s.tracker.AppendFocus(peer.foci, player.Focus)
		return
	}
	for _, entry := range peer.private {
		// A spawn that takes no input, such as a projectile, is not a focus.
		if entry.owned && w.OwnerOf(entry.entity) == player.ID && (!w.HasUnchecked(entry.entity, w.IDs.Origin) || w.HasUnchecked(entry.entity, w.IDs.Press)) {
			peer.foci = s.tracker.AppendFocus(peer.foci, entry.entity)
		}
	}
}

// findRoots notes the furthest ancestor of each child.
func (s *Sender) findRoots() {
	w := s.world
	clear(s.roots)
	s.children = w.Family.AppendAllChildren(s.children[:0])
	for _, e := range s.children {
		s.roots[w.Directory.ID(e)] = w.Directory.ID(w.Family.Root(e))
	}
}

// followRoots returns which of a block's marginal entities the peer sees, given those that it saw. A child goes by its root.
func (s *Sender) followRoots(peer *Peer, number, marginal, seen uint64) uint64 {
	for ; marginal != 0; marginal &= marginal - 1 {
		if root, isChild := s.roots[store.IDOf(number, marginal)]; isChild && peer.Sees(root) {
			seen |= marginal & -marginal
		} else if isChild {
			seen &^= marginal & -marginal
		}
	}
	return seen
}

// look returns the blocks that the peer's snapshot must consider, in order. If isComplete, the peer sees nothing in the
// others. If not, they are still, and have not changed.
func (s *encoder) look(peer *Peer) (sight []sighting, isComplete bool) {
	switch {
	case s.Interest.Rule != nil:
		return peer.sight, true
	case s.Interest.Locate != nil:
		s.sight = s.lookAround(s.sight[:0], peer, peer.foci)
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

// lookAround appends what the peer would see from some foci if there were no rule.
func (s *encoder) lookAround(sight []sighting, peer *Peer, foci [][3]float32) []sighting {
	marked, had := s.lookout.Search(&s.tracker, foci), 0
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
				if len(s.roots) > 0 {
					visible = s.followRoots(peer, b.number, marginal, visible)
				}
			}
			sight = append(sight, sighting{b, visible})
		}
	}
	return sight
}

// lookBeforeRule finds what each of the peer's players would see if there were no rule.
func (s *encoder) lookBeforeRule(peer *Peer) {
	peer.sights = slices.Grow(peer.sights[:0], len(peer.fociEnds))[:len(peer.fociEnds)]
	from := 0
	for i, to := range peer.fociEnds {
		peer.sights[i], from = s.lookAround(peer.sights[i][:0], peer, peer.foci[from:to]), to
	}
}

// applyRule gives the peer the sight of its players, without what the game's rule hides from each.
func (s *Sender) applyRule(peer *Peer) {
	for player, sight := range peer.sights {
		for i := range sight {
			seen := &sight[i]
			seen.visible = s.tracker.Allowed(peer.playerAt(player).ID, seen.block.captured, seen.visible)
		}
	}
	for _, other := range peer.sights[1:] {
		peer.sights[0] = unite(peer.sights[0], other)
	}
	peer.sight = peer.sights[0]
}
