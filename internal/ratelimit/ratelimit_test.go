package ratelimit

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	_ "github.com/archenet/archenet/internal/seeded"
)

var start = time.Unix(100, 0)

// drain returns how many calls the bucket allows at one instant.
func drain(b *Bucket, now time.Time, rate Rate) (allowed int) {
	for b.Allow(now, rate) {
		allowed++
	}
	return allowed
}

func TestBucketStartsFullAndRefillsUpToItsBurst(t *testing.T) {
	var b Bucket
	rate := Rate{PerSecond: 10, Burst: 30}
	assert.Equal(t, 30, drain(&b, start, rate))
	assert.Equal(t, 5, drain(&b, start.Add(time.Second/2), rate))
	assert.Equal(t, 30, drain(&b, start.Add(time.Hour), rate))
}

func TestClockThatStepsBackNeitherGivesNorTakesTokens(t *testing.T) {
	var b Bucket
	rate := Rate{PerSecond: 10, Burst: 30}
	require.True(t, b.Allow(start, rate))
	assert.Equal(t, 29.0, b.Tokens(start.Add(-time.Hour), rate))
	assert.Equal(t, 29.0, b.Tokens(start, rate))
}

func TestDebtIsPaidBeforeAnythingIsAllowed(t *testing.T) {
	var b Bucket
	rate := Rate{PerSecond: 10, Burst: 10}
	b.Take(b.Tokens(start, rate) + 20)
	assert.Equal(t, -10.0, b.Tokens(start.Add(time.Second), rate))
	assert.Equal(t, 10, drain(&b, start.Add(3*time.Second), rate))
}

func TestNoScheduleGetsMoreThanTheBurstPlusTheRate(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		rate := Rate{PerSecond: rapid.Float64Range(0, 100).Draw(t, "rate"), Burst: rapid.Float64Range(1, 100).Draw(t, "burst")}
		var b Bucket
		now, allowed := start, 0
		for _, step := range rapid.SliceOf(rapid.IntRange(0, 2000)).Draw(t, "milliseconds") {
			now = now.Add(time.Duration(step) * time.Millisecond)
			allowed += drain(&b, now, rate)
			require.LessOrEqual(t, float64(allowed), rate.Burst+rate.PerSecond*now.Sub(start).Seconds()+1e-6)
		}
	})
}
