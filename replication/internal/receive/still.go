package receive

import (
	"slices"

	"github.com/archenet/archenet/replication/internal/codec"
	"github.com/archenet/archenet/replication/internal/store"
)

// KnownAt returns the newest tick at which the block is known to have been as in its newest version.
func (b *Block) KnownAt() int64 { return max(b.Versions.Newest().Tick, b.stillAt) }

// keepStill notes that the blocks of a range were still at a tick, unless something as new is known of them. That leaves
// out those that the same packet carried. It stops once maxArrivals wait to be applied: the next snapshot will say it again.
func (s *State) keepStill(still codec.BlockRange, tick int64, maxArrivals int) {
	at, _ := s.Search(still.First)
	for _, b := range s.Blocks[at:] {
		if b.number > still.Last || len(s.Arrived) >= maxArrivals {
			return
		}
		newest := b.Versions.Newest()
		if newest.Serial == 0 || newest.Tick <= s.restartTick || b.KnownAt() >= tick {
			continue
		}
		b.stillAt = tick
		if newest.Present != 0 {
			a := arrival{Version: *newest, number: b.number, Block: b}
			a.Tick, a.Page = tick, a.Page.Retain()
			s.Arrived = append(s.Arrived, a)
		}
	}
}

// settleBlocks leaves each block that has been still for a while with one page. The server will only name versions
// that are the same as the newest, and by now no packet that was overtaken is likely to name another.
func (s *State) settleBlocks() {
	for _, b := range s.Blocks {
		newest := *b.Versions.Newest()
		if len(b.Versions) == 0 || b.stillAt-newest.Tick < int64(s.World.TickRate) {
			continue
		}
		from := len(b.Versions) - 1
		for ; from > 0 && areAlike(&b.Versions[from-1], &newest); from-- {
			v := &b.Versions[from-1]
			v.Page.Release()
			v.Page = newest.Page.Retain()
		}
		b.Versions.dropOldest(from)
		s.freeList(b)
	}
}

// areAlike reports whether two versions have the same entities with the same values.
func areAlike(a, b *store.Version) bool {
	if a.Present != b.Present || a.Sent != b.Sent {
		return false
	}
	return a.Page == b.Page || slices.EqualFunc(a.Page.Rows, b.Page.Rows, func(x, y store.Row) bool {
		return x.Shape == y.Shape && slices.Equal(a.Page.WordsOf(&x), b.Page.WordsOf(&y))
	})
}
