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

func BlockOf(id ecs.NetID) uint64 { return uint64(id) >> BlockBits }

func BitOf(id ecs.NetID) uint64 { return 1 << (id & (BlockSize - 1)) }

// IDOf returns the ID of the first member of a set.
func IDOf(block, set uint64) ecs.NetID {
	return ecs.NetID(block<<BlockBits | uint64(bits.TrailingZeros64(set)))
}
