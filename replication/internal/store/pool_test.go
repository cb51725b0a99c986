package store

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestAPoolThatRanOutKeepsAReserve(t *testing.T) {
	var p Pool[int]
	taken := map[*int]bool{}
	for range 200 {
		taken[p.Take()] = true
	}
	require.True(t, p.Replenish())
	made := p.Made
	for range 100 {
		taken[p.Take()] = true
	}
	assert.Len(t, taken, 300)
	assert.False(t, p.Replenish())
	assert.Equal(t, made, p.Made)
}
