package serial

import (
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	_ "github.com/archenet/archenet/internal/seeded"
)

func TestNearestRebuildsAnyNumberWithinHalfTheRange(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		bits := rapid.IntRange(1, 32).Draw(t, "bits")
		known := rapid.Int64Range(-1<<60, 1<<60).Draw(t, "known")
		number := known + rapid.Int64Range(-1<<(bits-1), 1<<(bits-1)-1).Draw(t, "gap")
		require.Equal(t, number, Nearest(uint64(number)&(1<<bits-1), bits, known))
	})
}
