package serial

import (
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"
)

func TestWindowAgreesWithASetOfTheLatestNumbers(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var w Window
		var newest int64
		added := map[int64]bool{}
		edges := rapid.SampledFrom([]int64{-WindowSize - 1, -WindowSize, 1 - WindowSize, WindowSize - 1, WindowSize, WindowSize + 1, 1 << 40})
		steps := rapid.OneOf(rapid.Int64Range(-3, 3), rapid.Int64Range(-5000, 5000), edges)
		for _, step := range rapid.SliceOfN(steps, 50, 200).Draw(t, "steps") {
			number := newest + step
			remembered := newest-number < WindowSize
			require.Equal(t, remembered && added[number], w.Has(number))
			require.Equal(t, remembered && !added[number], w.IsNew(number))
			w.Add(number)
			added[number], newest = true, max(newest, number)
			require.Equal(t, newest, w.Newest())
		}
	})
}
