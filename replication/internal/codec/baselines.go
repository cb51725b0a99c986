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

// Cursor returns the header of a block that is coded against b at a tick.
func (b *Baselines) Cursor(number uint64, tick int64) BlockCursor {
	c := BlockCursor{Number: number}
	if b.Base.Serial != 0 {
		c.Age = uint64(tick - b.Base.Tick)
	}
	if b.Earlier.Serial != 0 {
		c.Gap = uint64(b.Base.Tick - b.Earlier.Tick)
	}
	if b.Earliest.Serial != 0 {
		c.EarlierGap = uint64(b.Earlier.Tick - b.Earliest.Tick)
	}
	return c
}
