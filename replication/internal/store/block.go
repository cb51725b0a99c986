// Package store holds entities' state outside a world, as both the server and a client keep it.
//
// A block is 64 consecutive IDs, and an entity's place is its index in its block, so a set of a block's entities is one word
// with a bit for each place. A [Page] has the values of a block's entities, one [Row] for each. A [Version] is a page with
// its tick, and with which entities one client was sent. Pages count their references and return to a pool, so that a steady
// tick allocates nothing.
package store

import (
	"math/bits"

	"github.com/archenet/archenet/ecs"
)

const (
	BlockBits = 6
	BlockSize = 1 << BlockBits
	// KeptVersions is how many versions of a block, or of the private section, a client keeps as baselines.
	KeptVersions = 64
	// UsableVersions is how many newer versions the server may have sent and still use a baseline.
	UsableVersions = KeptVersions - 4
	AllRows        = ^uint64(0)
)

// BlockOf returns the number of an entity's block.
func BlockOf(id ecs.NetID) uint64 { return uint64(id) >> BlockBits }

// BitOf returns an entity's bit in the sets of its block.
func BitOf(id ecs.NetID) uint64 { return 1 << (id & (BlockSize - 1)) }

// IDOf returns the ID of the first member of a set.
func IDOf(block, set uint64) ecs.NetID {
	return ecs.NetID(block<<BlockBits | uint64(bits.TrailingZeros64(set)))
}
