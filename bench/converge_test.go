package main

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/archenet/archenet/nettest"
)

// joinWorld plays a client's join of a world at rest on a good link, until it has all of it.
func joinWorld(t testing.TB, entities int) (match *nettest.Match[steering], frames int) {
	match, tickLength, err := newStillMatch(options{seed: 1, views: true})
	require.NoError(t, err)
	newFlock(match.World, 1, entities, 0, fullExtent)
	client, err := match.Join()
	require.NoError(t, err)
	for ; client.SyncProgress() < 1; frames++ {
		require.Less(t, frames, 1000)
		require.NoError(t, match.Run(tickLength))
	}
	return match, frames
}

func TestAHundredThousandEntitiesConvergeInProportionateMemory(t *testing.T) {
	skipUnderRace(t)
	heapOf := func(entities int) float64 {
		before := settledHeapKB()
		match, _ := joinWorld(t, entities)
		defer match.Server.Close()
		heap := liveHeapKB() - before
		require.NoError(t, match.Difference())
		return heap
	}
	require.Less(t, heapOf(100_000), 12*heapOf(10_000))
}

// BenchmarkConverge times both sides, from building the world until the client has it.
func BenchmarkConverge(b *testing.B) {
	for _, entities := range []int{10_000, 100_000} {
		b.Run(fmt.Sprint(entities), func(b *testing.B) {
			for b.Loop() {
				match, frames := joinWorld(b, entities)
				match.Server.Close()
				b.ReportMetric(float64(frames), "frames")
			}
		})
	}
}
