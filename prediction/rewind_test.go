package prediction_test

import (
	"math"
	"testing"
	"time"

	"github.com/mlange-42/arche/ecs"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/archenet/archenet"
	"github.com/archenet/archenet/nettest"
)

// Runner makes an entity run stepPerTick on each tick.
type Runner struct{}

// beam is what the server made of one press.
type beam struct {
	aim, rewound, live float32
	err                error
}

// shootingRange is a match with a running target, at which every press is a beam.
type shootingRange struct {
	*match
	target ecs.Entity
	beams  []beam
}

func newRange(t *testing.T, config nettest.Config) *shootingRange {
	r, g := &shootingRange{}, newGame()
	archenet.Reconcile[Runner](g)
	archenet.Reconcile[Ammo](g, archenet.OwnerOnly())
	g.Simulate(forEach(func(s systemContext, e ecs.Entity, _ *Runner) { archenet.Get[Position](s.World, e).X += stepPerTick }))
	// Twice over, as a game with two targets would ask.
	for range 2 {
		g.RunOnServer(forEach(func(s systemContext, e ecs.Entity, input *Input) {
			if input.Fire {
				before := r.Server.StateHash()
				seen, err := archenet.Rewind[Position](s.World, e, r.target)
				require.Equal(t, before, r.Server.StateHash(), "the live world changed")
				r.beams = append(r.beams, beam{input.Aim, seen.X, xOf(s.World, r.target), err})
			}
		}))
	}
	r.match = newMatch(t, g, config)
	r.target = r.spawnAt(Position{})
	archenet.Set(r.World, r.target, Runner{})
	return r
}

func (r *shootingRange) aim(c *client) { press(c, drawn[Position](c.World, r.copy(c, r.target)).X) }

func TestABeamHitsWhereARunningTargetWasDrawn(t *testing.T) {
	for _, config := range []nettest.Config{roundTrip150ms, {Link: nettest.Poor, Seed: 4, Frame: time.Second / 144}} {
		r := newRange(t, config)
		c := r.join()
		for range 50 {
			r.aim(c)
			r.play(110 * time.Millisecond)
		}
		r.play(time.Second)

		require.Len(t, r.beams, 100)
		for _, b := range r.beams {
			require.NoError(t, b.err)
			require.InDelta(t, b.aim, b.rewound, 1.0/64)
			require.Greater(t, b.live-b.aim, float32(8*stepPerTick), "without the rewind it would miss")
		}
		stats := r.Server.Stats()
		assert.Zero(t, stats.ClampedRewinds+stats.CappedRewinds)
	}
}

func TestAClaimOlderThanTheLinkExplainsIsClampedAndCounted(t *testing.T) {
	r := newRange(t, roundTrip150ms)
	c := r.join()
	// A stalled client's press carries the view of its last frame.
	c.Stalled = true
	r.aim(c)
	r.frames(14)
	c.Stalled = false
	r.play(time.Second)

	require.Len(t, r.beams, 2)
	b := r.beams[0]
	assert.NoError(t, b.err)
	assert.Greater(t, b.rewound-b.aim, float32(2*stepPerTick))
	assert.Less(t, b.live-b.rewound, float32(30*stepPerTick))
	assert.EqualValues(t, 1, r.Server.Stats().ClampedRewinds)
}

func TestMaxRewindCapsEachPressOnce(t *testing.T) {
	config := roundTrip150ms
	config.Server.MaxRewind = 100 * time.Millisecond
	r := newRange(t, config)
	a, b := r.join(), r.join()
	r.aim(a)
	r.aim(b)
	r.play(time.Second)

	require.Len(t, r.beams, 4)
	for _, b := range r.beams {
		assert.NoError(t, b.err)
		assert.InDelta(t, 6*stepPerTick, b.live-b.rewound, 1e-4)
	}
	assert.EqualValues(t, 2, r.Server.Stats().CappedRewinds)
}

func TestATargetThatTheShooterPredictsIsNotRewound(t *testing.T) {
	r := newRange(t, roundTrip150ms)
	c := r.join()
	require.NoError(t, r.Server.Predict(r.player(c), r.target))
	r.play(2 * time.Second)
	r.aim(c)
	r.play(time.Second)
	require.Len(t, r.beams, 2)
	assert.InDelta(t, r.beams[0].aim, r.beams[0].rewound, stepPerTick)
}

func TestARewindThatCannotBeAnsweredSaysSo(t *testing.T) {
	r := newRange(t, roundTrip100ms)
	c := r.join()
	born := float64(r.Server.Tick() + 1)
	late := r.spawnAt(Position{X: 7})
	r.frames(5)
	archenet.Set(r.World, late, Ammo{Rounds: 3})
	r.frames(5)
	now := float64(r.Server.Tick())
	failure := func(e ecs.Entity, tick float64) error {
		position, err := archenet.RewindTo[Position](r.World, e, tick)
		assert.Zero(t, position)
		return err
	}

	for _, tick := range []float64{now - 40, now + 0.5, -1, math.NaN(), math.Inf(1)} {
		assert.ErrorIs(t, failure(r.target, tick), archenet.ErrNotHeld, "tick %v", tick)
	}
	assert.ErrorIs(t, failure(late, born-0.5), archenet.ErrDidNotExist)
	assert.ErrorIs(t, failure(r.World.NewEntity(), now), archenet.ErrDidNotExist)
	assert.ErrorIs(t, failure(ecs.Entity{}, now), archenet.ErrDidNotExist)
	_, err := archenet.RewindTo[Ammo](r.World, late, born+4)
	assert.ErrorIs(t, err, archenet.ErrDidNotExist)
	_, err = archenet.RewindTo[Sprite](r.World, late, now)
	assert.ErrorContains(t, err, "Sprite cannot be rewound")
	_, err = archenet.Rewind[Position](r.World, r.body(c), r.target)
	assert.ErrorIs(t, err, archenet.ErrNoPress)
	_, err = archenet.Rewind[Position](c.World, r.ownCopy(c), r.ownCopy(c))
	assert.ErrorContains(t, err, "only a server can rewind")

	ammo, err := archenet.RewindTo[Ammo](r.World, late, born+5)
	assert.Equal(t, []any{Ammo{3}, nil}, []any{ammo, err})
	position, err := archenet.RewindTo[Position](r.World, r.target, now-29.5)
	assert.Equal(t, []any{Position{X: float32(now-29.5) * stepPerTick}, nil}, []any{position, err})
}

func TestARewindNeverSlidesAcrossATeleport(t *testing.T) {
	m := newMatch(t, newGame(), roundTrip100ms)
	e := m.spawnAt(Position{})
	m.frames(5)
	m.shove(e, 100)
	contextOf(m.World).Teleport(e)
	m.frames(1)
	position, err := archenet.RewindTo[Position](m.World, e, float64(m.Server.Tick())-0.5)
	assert.Equal(t, []any{Position{}, nil}, []any{position, err})
}
