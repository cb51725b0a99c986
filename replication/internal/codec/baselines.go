package codec

import (
	"github.com/archenet/archenet/replication/internal/store"
)

// Baselines are the versions that a block is coded against. Changes are relative to Base. Earlier and Earliest are ever
// older, and show how its entities were moving. Each may be [store.NoVersion], and then so are the older ones.
type Baselines struct {
	Base, Earlier, Earliest *store.Version
}

// BaselineGap returns how many ticks apart the baselines of a block are best, given the age of the newest. A longer gap
// spans more changes of direction, and a shorter one magnifies rounding.
func BaselineGap(age int64) int64 { return max(3, 2*age/3) }
