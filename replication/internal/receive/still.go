package receive

import (
	"github.com/archenet/archenet/replication/internal/codec"
)

// KnownAt returns the newest tick at which the block is known to have been as in its newest version.
func (b *Block) KnownAt() int64 { return max(b.Versions.Newest().Tick, b.stillAt) }

// keepStill notes that the blocks of a range were still at a tick, unless something as new is known of them. That leaves
// out those that the same packet carried.
func (s *State) keepStill(still codec.BlockRange, tick int64) {
	at, _ := s.Search(still.First)
	for _, b := range s.Blocks[at:] {
		if b.number > still.Last {
			return
		}
		newest := b.Versions.Newest()
		if newest.Serial == 0 || b.KnownAt() >= tick {
			continue
		}
		b.stillAt = tick
		if newest.Present != 0 {
			a := arrival{Version: *newest, IsStill: true, number: b.number, Block: b}
			a.Tick, a.Page = tick, a.Page.Retain()
			s.Arrived = append(s.Arrived, a)
		}
	}
}
