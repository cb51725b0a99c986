package prediction_test

import (
	"math"
	"testing"
	"time"

	arche "github.com/mlange-42/arche/ecs"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/archenet/archenet"
	"github.com/archenet/archenet/ecs"
	"github.com/archenet/archenet/internal/mark"
	"github.com/archenet/archenet/internal/state"
	"github.com/archenet/archenet/nettest"
	"github.com/archenet/archenet/prediction"
)

const halfLife = 80 * time.Millisecond

var smoothed = mark.Options{Reconciled: true, Interpolate: true, Smooth: true, HalfLife: halfLife}

type Shield struct{ Strength float32 }

// smoothFixture has one entity with a T, which step changes on each tick.
func smoothFixture[T any](t *testing.T, options mark.Options, first T, step func(systemContext, arche.Entity, *T)) (*fixture, arche.Entity) {
	r := newFixture(t, func(registry *ecs.Registry) {
		ecs.Mark[T](registry, options)
		ecs.Mark[Shield](registry, smoothed)
	}, func(*state.World) []ecs.System { return []ecs.System{forEach(step)()} })
	e := r.add()
	receiveValue(r, 0, first)
	return r, e
}

func noChange[T any](systemContext, arche.Entity, *T) {}

func TestACorrectionIsAnOffsetInTheViewAlone(t *testing.T) {
	r, e := smoothFixture(t, smoothed, Position{}, noChange)
	view := func(elapsed time.Duration) float32 {
		r.Draw(1, elapsed)
		return drawn[Position](r.World, e).X
	}
	r.run(10)
	receiveValue(r, 5, Position{X: 8})
	assert.Equal(t, float32(0), view(0))
	assert.Equal(t, float32(4), view(halfLife))

	r.run(2)
	receiveValue(r, 5, Position{X: 8})
	recorded, _ := prediction.At[Position](r.Predictor, e, r.tick.Number)
	assert.Equal(t, Position{X: 8}, recorded)
	assert.Equal(t, float32(8), xOf(r.World, e))
	assert.Equal(t, prediction.Stats{PredictedTicks: 12, ResimulatedTicks: 5, Snapshots: 2, Confirmed: 1, Mispredictions: 1}, r.Stats)

	r.run(2)
	receiveValue(r, 5, Position{X: 20})
	assert.Equal(t, float32(4), view(0), "a second correction adds to the first")
	assert.Equal(t, float32(12), view(halfLife))
	assert.Equal(t, float32(20), view(5*time.Second))
}

func TestACorrectionReportsWhatItMoved(t *testing.T) {
	r, e := smoothFixture(t, smoothed, Position{}, func(_ systemContext, _ arche.Entity, p *Position) { p.X++ })
	other := r.add()
	r.writeSnapshotEntity(1, func(e arche.Entity) { ecs.Set(r.World, e, Shield{}) })
	receiveValue(r, 0, Position{})
	r.run(10)
	receiveValue(r, 6, Position{X: 7, Y: 4})
	r.run(3)

	seen, settled, corrected := prediction.Correction[Position](r.Predictor, e)
	assert.Equal(t, []any{Position{X: 10}, Position{X: 13, Y: 4}, true}, []any{seen, settled, corrected})
	assert.Equal(t, 5.0, prediction.Moved[Position](r.Predictor, e))
	_, _, corrected = prediction.Correction[Shield](r.Predictor, other)
	assert.False(t, corrected, "it went back too, and came to the same")

	receiveValue(r, 6, Position{X: 10, Y: 4})
	_, _, corrected = prediction.Correction[Position](r.Predictor, e)
	assert.False(t, corrected)
}

func TestSnapBeyondShowsOnlyLongCorrectionsAtOnce(t *testing.T) {
	options := smoothed
	options.SnapBeyond = 200
	for distance, want := range map[float32]float32{40: 0, 5000: 5000} {
		r, e := smoothFixture(t, options, Position{}, noChange)
		r.run(10)
		receiveValue(r, 5, Position{X: distance})
		r.Draw(1, 0)
		assert.Equal(t, want, drawn[Position](r.World, e).X)
	}
}

func TestAnOffsetOutlivesTheArrivalOfAnotherViewedComponent(t *testing.T) {
	r, e := smoothFixture(t, smoothed, Position{}, noChange)
	r.run(10)
	receiveValue(r, 5, Position{X: 8}, func(w *arche.World, e arche.Entity) { ecs.Set(w, e, Shield{Strength: 3}) })
	r.Draw(1, halfLife)
	assert.Equal(t, float32(4), drawn[Position](r.World, e).X)
	assert.Equal(t, float32(3), drawn[Shield](r.World, e).Strength)
}

func TestAnglesTakeTheShortWayRound(t *testing.T) {
	type Heading struct {
		Degrees float32 `net:"angle=360"`
	}
	r, e := smoothFixture(t, smoothed, Heading{330}, func(s systemContext, _ arche.Entity, h *Heading) {
		if s.tick.Number <= 2 {
			h.Degrees = float32(math.Mod(float64(h.Degrees+20), 360))
		}
	})
	view := func(between float64, elapsed time.Duration) float64 {
		r.Draw(between, elapsed)
		return math.Remainder(float64(drawn[Heading](r.World, e).Degrees), 360)
	}
	r.run(2)
	assert.InDelta(t, -5, view(0.25, 0), 1e-4, "between 350 and 10")

	r.run(10)
	receiveValue(r, 5, Heading{330})
	assert.InDelta(t, -10, view(1, halfLife), 1e-4, "corrected from 10 to 330")
}

func TestQuaternionsTakeTheShortWayRound(t *testing.T) {
	type Rotation struct {
		Q [4]float32 `net:"quat"`
	}
	turn := func(degrees, sign float64) Rotation {
		sin, cos := math.Sincos(degrees * math.Pi / 360)
		return Rotation{[4]float32{0, 0, float32(sign * sin), float32(sign * cos)}}
	}
	r, e := smoothFixture(t, smoothed, turn(0, 1), func(s systemContext, _ arche.Entity, rotation *Rotation) {
		if s.tick.Number == 2 {
			*rotation = turn(40, -1)
		}
	})
	view := func(between float64, elapsed time.Duration) float64 {
		r.Draw(between, elapsed)
		q := drawn[Rotation](r.World, e).Q
		require.InDelta(t, 1, math.Hypot(float64(q[2]), float64(q[3])), 1e-5)
		return math.Remainder(math.Atan2(float64(q[2]), float64(q[3]))*360/math.Pi, 360)
	}
	r.run(2)
	assert.InDelta(t, 20, view(0.5, 0), 1e-3)

	r.run(10)
	receiveValue(r, 5, turn(100, 1))
	assert.InDelta(t, 40, view(1, 0), 1e-3)
	assert.InDelta(t, 70, view(1, halfLife), 1e-3)
}

func TestAnAuthorsFunctionDrawsOwnedAndWatchedEntities(t *testing.T) {
	type Clock struct{ Ticks, Share float32 }
	g := newGame()
	archenet.Reconcile[Clock](g, archenet.InterpolateWith(func(a, b Clock, t float32) Clock {
		return Clock{Ticks: a.Ticks + (b.Ticks-a.Ticks)*t, Share: -1}
	}))
	g.Simulate(forEach(func(s systemContext, _ arche.Entity, clock *Clock) { clock.Ticks = float32(s.tick.Number) }))
	m := newMatch(t, g, roundTrip100ms)
	m.build = func(w *arche.World, e arche.Entity) { ecs.Set(w, e, Clock{}) }
	owner, watcher := m.join(), m.join()

	own, watched := drawn[Clock](owner.World, m.ownCopy(owner)), drawn[Clock](watcher.World, m.copy(watcher, m.body(owner)))
	assert.Equal(t, []float32{-1, -1}, []float32{own.Share, watched.Share})
	assert.InDelta(t, float64(owner.Tick())-0.5, own.Ticks, 0.5)
	assert.InDelta(t, watcher.ViewTick(), watched.Ticks, 1e-3)
	assert.Zero(t, ecs.Get[Clock](owner.World, m.ownCopy(owner)).Share)
}

func TestViewsMoveEvenlyAt144FramesAnd30Ticks(t *testing.T) {
	config := roundTrip100ms
	config.Frame = time.Second / 144
	m := newMatch(t, newGame(archenet.TickRate(30)), config)
	owner, watcher := m.join(), m.join()
	owner.SetInput(Input{X: 1})
	m.play(time.Second)

	wrong := countMispredictions(owner)
	var checks []func()
	for _, c := range []*client{owner, watcher} {
		e := m.copy(c, m.body(owner))
		last := drawn[Position](c.World, e).X
		checks = append(checks, func() {
			x := drawn[Position](c.World, e).X
			require.InEpsilon(t, stepPerTick*30/144, x-last, 0.101, "the clock slews by a tenth at most")
			last = x
		})
	}
	m.frames(288, checks...)
	assert.Zero(t, wrong())
}

func TestTeleportsSnapForOwnersAndWatchers(t *testing.T) {
	for _, distance := range []float32{2, 1000} {
		for _, predicted := range []bool{true, false} {
			g := newGame()
			respawn := forEach(func(s systemContext, e arche.Entity, input *Input) {
				if input.Fire {
					ecs.Get[Position](s.World, e).X = input.Aim
					s.Teleport(e)
				}
			})
			if predicted {
				g.Simulate(respawn)
			} else {
				g.RunOnServer(respawn)
			}
			config := roundTrip100ms
			config.Frame = time.Second / 144
			m := newMatch(t, g, config)
			owner, watcher := m.join(), m.join()
			press(owner, distance)

			seen := map[*client][]float32{owner: {0}, watcher: {0}}
			m.frames(144, func() {
				for c, places := range seen {
					if x := drawn[Position](c.World, m.copy(c, m.body(owner))).X; x != places[len(places)-1] {
						seen[c] = append(places, x)
					}
				}
			})
			assert.Equal(t, []float32{0, distance}, seen[owner], "predicted: %v", predicted)
			assert.Equal(t, []float32{0, distance}, seen[watcher], "predicted: %v", predicted)
		}
	}
}

func TestATeleportThatWasPredictedElsewhereOrWronglySnaps(t *testing.T) {
	for name, server := range map[string][]func(*arche.World, arche.Entity){"elsewhere": {teleported}, "never": nil} {
		r, e := smoothFixture(t, smoothed, Position{}, func(s systemContext, e arche.Entity, p *Position) {
			if s.tick.Number == 3 {
				p.X = 500
				s.Teleport(e)
			}
		})
		r.run(10)
		r.Draw(1, 0)
		receiveValue(r, 5, Position{X: -700}, server...)
		r.Draw(1, 0)
		assert.Equal(t, float32(-700), drawn[Position](r.World, e).X, name)
	}
}

func TestFreezingWorksWithRollback(t *testing.T) {
	m, c := start(t, newGame(), roundTrip100ms)
	commands, body, own := contextOf(m.World).Commands, m.body(c), m.ownCopy(c)
	commands.Freeze(body)
	m.play(time.Second)
	wrong := countMispredictions(c)
	c.SetInput(Input{X: 1})
	m.play(time.Second)
	assert.Zero(t, xOf(c.World, own))
	assert.Zero(t, wrong())

	m.shove(body, 42)
	m.play(time.Second)
	assert.Equal(t, float32(42), xOf(c.World, own))

	commands.Thaw(body)
	thawed := m.Server.Tick() + 1
	m.play(time.Second)
	assert.Equal(t, 42+stepPerTick*float32(c.Tick()-thawed), xOf(c.World, own))
	assert.EqualValues(t, 2, wrong())
}

func TestAPredictedFreezeAndThawNeedNoRollback(t *testing.T) {
	g := newGame()
	g.Simulate(system(func(s systemContext) {
		for _, e := range entitiesWith[Input](s.World) {
			if fires := ecs.Get[Input](s.World, e).Fire; fires && has[archenet.Frozen](s.World, e) {
				s.Thaw(e)
			} else if fires {
				s.Freeze(e)
			}
		}
	}))
	m, c := start(t, g, roundTrip100ms)
	wrong, first := countMispredictions(c), c.Tick()
	c.SetInput(Input{X: 1})
	m.frames(20)
	press(c, 0)
	frozenAt := c.Tick()
	m.frames(20)
	press(c, 0)
	frozenFor := c.Tick() - frozenAt
	m.frames(20)
	assert.Equal(t, stepPerTick*float32(c.Tick()-first-frozenFor), xOf(c.World, m.ownCopy(c)))
	m.rest()
	assert.Zero(t, wrong())
}

func TestAShoveEasesInOnABadLink(t *testing.T) {
	m, c := start(t, newGame(), nettest.Config{Link: nettest.Poor, Seed: 1})
	m.shove(m.body(c), 10)
	last := float32(0)
	m.frames(120, func() {
		x := drawn[Position](c.World, m.ownCopy(c)).X
		require.GreaterOrEqual(t, x, last)
		require.Less(t, x-last, float32(1.35), "one frame's share of 10, at a half-life of 80 ms")
		last = x
	})
	assert.InDelta(t, 10, last, 1e-3)
}
