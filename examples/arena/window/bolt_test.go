package window

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/archenet/archenet"
	"github.com/archenet/archenet/examples/arena/rules"
)

func TestAnotherPlayersBoltLeavesTheirGunAndReachesTheWall(t *testing.T) {
	// A bolt flies this far in a frame. No client can know of the two frames between snapshots.
	const step, unknowable = rules.BoltSpeed / 60.0, 3 * rules.BoltSpeed / 60.0
	tb := sitDown(t)
	shooter, err := tb.Join()
	require.NoError(t, err)
	tb.frames(120)
	var burst *rules.Burst
	archenet.OnEvent(tb.Client, func(heard rules.Burst, _ archenet.Heard) { burst = &heard })

	// The shots begin and end on ticks with a snapshot, and on ticks without.
	for shot := range 6 {
		burst = nil
		gun := tb.scene.players[1]
		shooter.SetInput(rules.Input{Bolt: true, BoltAt: gun.at.Plus(rules.Point{X: -5, Y: 1 + 0.1*float32(shot)})})
		tb.frames(1)
		shooter.SetInput(rules.Input{})
		tb.framesUntil(func() bool { return len(tb.scene.bolts) == 1 })
		at := tb.scene.bolts[0].at.Point
		assert.LessOrEqual(t, at.Minus(gun.at.Point).Length(), float32(unknowable), "shot %d starts at the gun", shot)

		var steps []float32
		for tb.frames(1); len(tb.scene.bolts) == 1; tb.frames(1) {
			steps = append(steps, tb.scene.bolts[0].at.Minus(at).Length())
			at = tb.scene.bolts[0].at.Point
		}
		require.Greater(t, len(steps), 20)
		for _, moved := range steps[:len(steps)-2] {
			assert.InDelta(t, step, moved, 0.03, "shot %d flies evenly", shot)
		}
		assert.LessOrEqual(t, tb.framesUntil(func() bool { return burst != nil }), 1)
		assert.InDelta(t, rules.Height/2, burst.At.Y, 0.01, "shot %d bursts on the wall", shot)
		assert.LessOrEqual(t, at.Minus(burst.At).Length(), float32(unknowable), "shot %d reaches the wall", shot)
		tb.frames(30 + shot)
	}
}
