package codec

import (
	"math"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/archenet/archenet/internal/state"
)

// The values are worked from the formula in docs/snapshot-protocol.md.
func TestAGuessByRateRoundsItsVelocityFirst(t *testing.T) {
	g := state.Guessed{Rate: 1, RateLowest: -1024, RateScale: int64(math.Round((1 << 32) / 60.0)), Max: 65536}
	for _, c := range []struct{ rate, age, moved int64 }{{320, 7, 37}, {-320, 7, -37}, {1, 31, 0}, {1, 32, 1}, {-1, 32, 0}, {-1, 33, -1}, {-1024, 60, -1000}} {
		b := RowBaseline{Base: []uint64{1000, uint64(c.rate + 1024)}, Age: c.age}
		assert.EqualValues(t, 1000+c.moved, b.guess(&g), "%+v", c)
	}
}
