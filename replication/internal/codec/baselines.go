package codec

import (
	"github.com/archenet/archenet/replication/internal/store"
	"github.com/archenet/archenet/wire"
)

// Baselines are the versions that a block is coded against. Changes are relative to Base. Earlier and Earliest are ever
// older, and show how its entities were moving. Each may be [store.NoVersion], and then so are the older ones.
type Baselines struct {
	Base, Earlier, Earliest *store.Version
}

// BaselineGap returns how many ticks apart the baselines of a block are best, given the age of the newest. A longer gap
// spans more changes of direction, and a shorter one magnifies rounding.
func BaselineGap(age int64) int64 { return max(3, 2*age/3) }

// olderAgeUnit is the ticks to which an older age is rounded up. It need not be exact, as it only bounds what a client keeps.
const olderAgeUnit = 12

// WriteOlderAge writes the age, at least 1, of the oldest version that is still the baseline of an entity that was held back.
func WriteOlderAge(w *wire.Writer, age int64) { w.Gamma(uint64(age-1) / olderAgeUnit) }

// ReadOlderAge undoes [WriteOlderAge], and may return a little more.
func ReadOlderAge(r *wire.Reader) int64 { return int64(min(r.Gamma(), MaxAge)+1) * olderAgeUnit }
