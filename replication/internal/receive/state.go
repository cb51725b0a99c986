package receive

import (
	"cmp"
	"slices"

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
	// Note, ResourceLag and Handovers are those of the newest private section.
	Note        []byte
	ResourceLag int64
	Handovers   []codec.Handover

	// newestTick is the highest tick of any packet so far.
	newestTick int64
	// restartTick is what that was when another process last took the server's place.
	restartTick int64
	// foreign is nil unless the server is of another build.
	foreign     state.Foreign
	pages       store.PagePool
	spareBlocks store.Pool[Block]
	spareLists  store.Pool[versions]
	// slots counts the slots that have been given out, of which no block has freeSlots now.
	slots, reservedSlots int
	freeSlots            []int
}

// StateOf returns what r has decoded. It is not a method, because Receiver's methods are public API.
func StateOf(r *Receiver) *State { return &r.received }

// Block is 64 consecutive IDs on a client.
type Block struct {
	number   uint64
	Versions versions
	// Versions is in few until that is full, and then in list, which is from a pool.
	few  [6]store.Version
	list *versions
	// stillAt is the newest tick at which a packet said that it was still.
	stillAt int64
	// Slot is less than [State.Slots], and no other block has it. The mirror finds its replicas by it.
	Slot int
}

// arrival is a decoded version of a block or of the private section. It owns a reference to its page.
type arrival struct {
	store.Version
	IsPrivate bool
	number    uint64
	Block     *Block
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
		*b = Block{number: number, Slot: s.takeSlot()}
		s.Blocks = slices.Insert(s.Blocks, at, b)
		s.pages.Bytes += blockBytes
	}
	return s.Blocks[at]
}

func (s *State) takeSlot() int {
	if len(s.freeSlots) == 0 {
		s.freeSlots = append(s.freeSlots, s.slots)
		s.slots++
	}
	slot := s.freeSlots[len(s.freeSlots)-1]
	s.freeSlots = s.freeSlots[:len(s.freeSlots)-1]
	return slot
}

// addVersion keeps a version of a block. See [versions.add].
func (s *State) addVersion(b *Block, v store.Version, oldestNeeded, longKeptSince int64) {
	if b.list == nil && len(b.Versions) == len(b.few) {
		b.list = s.spareLists.Take()
		b.Versions = append((*b.list)[:0], b.Versions...)
		clear(b.few[:])
	} else if b.Versions == nil {
		b.Versions = b.few[:0]
	}
	b.Versions.add(v, oldestNeeded, longKeptSince)
}

// freeList moves a block's versions back into the block itself, if they fit.
func (s *State) freeList(b *Block) {
	if b.list != nil && len(b.Versions) <= len(b.few) {
		*b.list, b.Versions = b.Versions, append(b.few[:0], b.Versions...)
		clear(*b.list)
		s.spareLists.Put(b.list)
		b.list = nil
	}
}

// ClearArrived empties [State.Arrived], and releases its pages.
func (s *State) ClearArrived() {
	for i := range s.Arrived {
		s.Arrived[i].Page.Release()
	}
	s.Arrived = s.Arrived[:0]
}

// Slots returns a bound on the Slot of every block, and of those that are in reserve. It never shrinks.
func (s *State) Slots() int { return max(s.slots, s.reservedSlots) }

// Replenish fits the receiver's memory to what it has needed lately.
func (s *State) Replenish() {
	s.settleBlocks()
	s.spareBlocks.Replenish()
	s.reservedSlots = max(s.reservedSlots, s.spareBlocks.Size())
	s.spareLists.Replenish()
	s.pages.Replenish(true)
	s.Blocks, s.Arrived = store.Refit(s.Blocks, 0), store.Refit(s.Arrived, len(s.Blocks))
	s.freeSlots = slices.Grow(s.freeSlots, s.Slots()-len(s.freeSlots))
}

// ForgetEmptyBlocks drops the blocks that have been empty for so long that any late packet about them is stale, unless they
// are inUse.
func (s *State) ForgetEmptyBlocks(inUse func(*Block) bool) {
	horizon := s.newestTick - 2*staleSeconds*int64(s.World.TickRate)
	s.Blocks = slices.DeleteFunc(s.Blocks, func(b *Block) bool {
		if newest := b.Versions.Newest(); newest.Present != 0 || newest.Tick > horizon || inUse(b) {
			return false
		}
		b.Versions.dropOldest(len(b.Versions))
		s.freeList(b)
		s.freeSlots = append(s.freeSlots, b.Slot)
		s.pages.Bytes -= blockBytes
		s.spareBlocks.Put(b)
		return true
	})
}
