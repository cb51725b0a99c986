package prefetch_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/archenet/archenet/internal/prefetch"
)

func TestPrefetchingAnyAddressIsHarmless(t *testing.T) {
	words := []uint64{1, 2, 3}
	allocations := testing.AllocsPerRun(10, func() {
		var local [100]uint64
		prefetch.Value(&local)
		prefetch.Value[[9000]byte](nil)
		prefetch.Slice[uint64](nil)
		prefetch.Slice(words)
		prefetch.Lines[uint64](nil, ^uint64(0))
		prefetch.Lines(words, 0)
		prefetch.Lines(words, 1<<63|1)
	})
	assert.Zero(t, allocations)
	assert.Equal(t, []uint64{1, 2, 3}, words)
}
