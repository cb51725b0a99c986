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
	p.Replenish()
	made := p.Size()
	for range 100 {
		taken[p.Take()] = true
	}
	assert.Len(t, taken, 300)
	p.Replenish()
	assert.Equal(t, made, p.Size())
}

func TestAPoolGivesBackWhatHasLongBeenUnused(t *testing.T) {
	var p Pool[int]
	var taken []*int
	for range 1000 {
		taken = append(taken, p.Take())
	}
	for _, value := range taken[100:] {
		p.Put(value)
	}
	for range len(p.peaks) {
		p.Replenish()
		require.GreaterOrEqual(t, p.Size(), 1000, "the peak may come again")
	}
	p.Replenish()
	assert.Equal(t, 158, p.Size())
	assert.Equal(t, 100, p.InUse())
}
