package receive

import (
	"cmp"
	"slices"

	"github.com/archenet/archenet/internal/prefetch"
	"github.com/archenet/archenet/internal/state"
	"github.com/archenet/archenet/replication/internal/codec"
	"github.com/archenet/archenet/replication/internal/store"
)

// State is what a [Receiver] has decoded, for the mirror to apply.
type State struct {
	World *state.World
	// Blocks is sorted by number.
	Blocks []*Block
	// Private has the recent versions of the private section.
	Private versions
	// Arrived has what has been decoded since the last [State.ClearArrived], in order of arrival.
	Arrived []arrival
	// Events are those that the mirror has yet to take.
	Events EventLog
	// Note and Handovers are those of the newest private section.
	Note      []byte
	Handovers []codec.Handover

	// newestTick is the highest tick of any packet so far.
	newestTick  int64
	pages       store.PagePool
	spareBlocks store.Pool[Block]
}

// StateOf returns what r has decoded. It is not a method, because Receiver's methods are public API.
func StateOf(r *Receiver) *State { return &r.received }

// Block is 64 consecutive IDs on a client.
type Block struct {
	number   uint64
	Versions versions
	// stillAt is the newest tick at which a packet said that it was still.
	stillAt int64
	// Slot is less than [State.Slots], and no other block has it. The mirror finds its replicas by it.
	Slot int
}

// arrival is a decoded version of a block or of the private section. It owns a reference to its page.
type arrival struct {
	store.Version
	IsPrivate bool
	// IsStill is true if the packet only said that the block was, at this tick, as in its newest version.
	IsStill bool
	number  uint64
	Block   *Block
	// oldestNeeded is the oldest tick that the server may still name as a baseline, or zero if the packet does not say.
	oldestNeeded int64
}

// Search returns the index of the block with this number, or the index at which it would be, and whether it is there.
func (s *State) Search(number uint64) (int, bool) {
	return slices.BinarySearchFunc(s.Blocks, number, func(b *Block, n uint64) int { return cmp.Compare(b.number, n) })
}

// EnsureBlock returns the block with this number, and adds an empty one if there is none.
func (s *State) EnsureBlock(number uint64) *Block {
	at, found := s.Search(number)
	if !found {
		b := s.spareBlocks.Take()
		b.number, b.stillAt, s.Blocks = number, 0, slices.Insert(s.Blocks, at, b)
		s.pages.Bytes += blockBytes
	}
	return s.Blocks[at]
}

// ClearArrived empties [State.Arrived], and releases its pages.
func (s *State) ClearArrived() {
	for i := range s.Arrived {
		s.Arrived[i].Page.Release()
	}
	s.Arrived = s.Arrived[:0]
}

// Slots returns a bound on every block's Slot. It never shrinks.
func (s *State) Slots() int { return s.spareBlocks.Made }

// Replenish gives a reserve to each of the receiver's pools that has run out.
func (s *State) Replenish() {
	s.spareBlocks.Replenish()
	s.pages.Replenish(true)
}

// ForgetEmptyBlocks drops the blocks that have been empty for so long that any late packet about them is stale, unless they
// are inUse.
func (s *State) ForgetEmptyBlocks(inUse func(*Block) bool) {
	horizon := s.newestTick - 2*staleSeconds*int64(s.World.TickRate)
	s.Blocks = slices.DeleteFunc(s.Blocks, func(b *Block) bool {
		if newest := b.Versions.Newest(); newest.Present != 0 || newest.Tick > horizon || inUse(b) {
			return false
		}
		b.Versions.clear()
		s.pages.Bytes -= blockBytes
		s.spareBlocks.Put(b)
		return true
	})
}

// prefetchBaseline prefetches the version at tick of the block at an index.
func (s *State) prefetchBaseline(at int, tick int64) {
	if at >= len(s.Blocks) {
		return
	}
	if base := s.Blocks[at].Versions.at(tick); base != nil && base.Page != nil && base.Page.Trending != 0 {
		prefetch.Slice(base.Page.Words)
	}
}
