package capture

import (
	"cmp"
	"math/bits"
	"slices"

	arche "github.com/mlange-42/arche/ecs"

	"github.com/archenet/archenet/ecs"
	"github.com/archenet/archenet/internal/state"
	"github.com/archenet/archenet/replication/internal/store"
)

// State is what a [Capture] has recorded, for the sender to read.
type State struct {
	World *state.World
	// Tick is the newest tick that has been captured.
	Tick int64
	// Blocks is sorted by number.
	Blocks []*Block
	// OwnerOnly selects the components that are not sent to everyone.
	OwnerOnly *state.Selection
	// Pages supplies the pages of the capture, and of the sender's private sections.
	Pages store.PagePool
}

// StateOf returns what c has recorded. It is not a method, because Capture's methods are public API.
func StateOf(c *Capture) *State { return &c.captured }

// Search returns the index of the block with this number, or the index at which it would be, and whether it is there.
func (s *State) Search(number uint64) (int, bool) {
	return slices.BinarySearchFunc(s.Blocks, number, func(b *Block, n uint64) int { return cmp.Compare(b.Number, n) })
}

// Block is 64 consecutive IDs on the server.
type Block struct {
	Number uint64
	// Live has a bit for each place that has an entity, and Members lists those entities in order.
	Live    uint64
	Members []arche.Entity
	// Regroupings counts the times that the members, or their sets of components, have changed.
	Regroupings       int
	Public, ownerOnly Layer

	// addresses has the address of each member's Networked component at the last regrouping. It is emptied to force the next.
	addresses []*ecs.Networked
	// regrouped is true if the members or their shapes may have changed since the newest page.
	regrouped bool
	history   *history
}

// rank returns the index in Members that the entity with this bit has, or would have.
func (b *Block) rank(bit uint64) int { return bits.OnesCount64(b.Live & (bit - 1)) }

// has reports whether e is the member with an ID that is in the block's range.
func (b *Block) has(id ecs.NetID, e arche.Entity) bool {
	return b.Live&store.BitOf(id) != 0 && b.Members[b.rank(store.BitOf(id))] == e
}

// Layer is a block's public state, or its owner-only state, which only a rewind reads.
type Layer struct {
	// Page is the newest, or nil if the block is empty. The layer has a reference to it.
	Page *store.Page
	// groups divides the block's members into consecutive entities of one shape.
	groups []state.Group
}
