package capture

import (
	"cmp"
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
	return slices.BinarySearchFunc(s.Blocks, number, CompareBlock)
}

// CompareBlock orders blocks by number, for a binary search.
func CompareBlock(b *Block, number uint64) int { return cmp.Compare(b.Number, number) }

// Block is 64 consecutive IDs on the server.
type Block struct {
	Number uint64
	// Live has a bit for each place that has an entity.
	Live uint64
	// Index is the block's index in [State.Blocks], as of the last Update.
	Index    int
	Entities [store.BlockSize]arche.Entity
	// Members lists the live entities in order of ID, in memberStorage. ids and addresses have the ID of each and the
	// address of its Networked component.
	Members       []arche.Entity
	memberStorage [store.BlockSize]arche.Entity
	ids           [store.BlockSize]ecs.NetID
	addresses     [store.BlockSize]*ecs.Networked
	// Regroupings counts the times that the members, or their sets of components, have changed.
	Regroupings int
	// regrouped is true if the members or their shapes may have changed since the newest page.
	regrouped         bool
	Public, ownerOnly Layer
	// Changes[i] covers the last i+1 ticks.
	Changes [changeDepth]Changes
	// lastOccupied is the newest tick at which it had an entity.
	lastOccupied int64
}

// Layer is a block's public state, or its owner-only state, which only a rewind reads.
type Layer struct {
	// Page is the newest page in history, which is a ring indexed by tick. It is nil when the block is empty.
	Page    *store.Page
	history []*store.Page
	// Groups divides the block's members into consecutive entities of one shape.
	Groups []ShapeGroup
}

// ShapeGroup is consecutive members of a block that have one shape. Rows has a bit for each.
type ShapeGroup struct {
	state.Group
	Rows uint64
}
