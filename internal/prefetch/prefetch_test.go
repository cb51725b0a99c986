package prefetch

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestAHintNeitherFaultsNorChangesMemory(t *testing.T) {
	words := []uint64{1, 2, 3}
	for _, s := range [][]uint64{nil, words, words[3:]} {
		Start(s)
	}
	assert.Equal(t, []uint64{1, 2, 3}, words)
}
