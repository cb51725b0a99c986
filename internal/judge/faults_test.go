package judge_test

import (
	"testing"
	"time"

	"github.com/mlange-42/arche/ecs"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/archenet/archenet"
	"github.com/archenet/archenet/internal/runner"
	"github.com/archenet/archenet/nettest"
)

type (
	client   = nettest.Client[runner.Input]
	position = runner.Position
	view     = archenet.View[position]
)

// step is how far a runner goes in a tick. At the default rates a frame is one tick, and the allowance is three.
const step = float32(runner.Speed) / 60

// scene is a match in which the first player runs and the second watches. A test spoils what one of them draws.
type scene struct {
	*runner.Match
	runs, watches *client
	// spoil is called after each update of a client's views, with the frames that it has been called in for that client.
	spoil  map[*ecs.World]func(frame int)
	frames map[*ecs.World]int
}

func newScene(t *testing.T, g *archenet.Game[runner.Input]) *scene {
	s := &scene{spoil: map[*ecs.World]func(int){}, frames: map[*ecs.World]int{}}
	g.RunOnClientAt(archenet.After(archenet.StageUpdateViews), func() archenet.System {
		return archenet.SystemFunc(func(w *ecs.World) {
			if spoil := s.spoil[w]; spoil != nil {
				s.frames[w]++
				spoil(s.frames[w])
			}
		})
	})
	s.Match = runner.Start(t, g, nettest.Config{Link: nettest.Good, Seed: 1, Judge: true}, 2)
	s.runs, s.watches = s.Clients[0], s.Clients[1]
	s.runs.SetInput(runner.Input{X: 1})
	s.Play(time.Second)
	return s
}

// spoilRunner has spoil change c's view of the runner, in every frame from now on.
func (s *scene) spoilRunner(c *client, spoil func(frame int, drawn *position)) {
	e := s.Copy(c, s.Body(s.runs))
	s.spoil[c.World] = func(frame int) { spoil(frame, &archenet.Get[view](c.World, e).Value) }
}

// verdict plays for a second, and returns the verdict on the whole match.
func (s *scene) verdict() archenet.Verdict {
	s.Play(time.Second)
	return s.Report().Verdict
}

// kinds counts the frames with each kind of glitch.
func kinds(verdict archenet.Verdict) map[string]int64 {
	frames := map[string]int64{}
	for _, g := range verdict.Glitches {
		frames[g.Kind] += g.Frames
	}
	return frames
}

func TestAnUnspoiledMatchHasNoGlitch(t *testing.T) {
	verdict := newScene(t, runner.NewGame()).verdict()
	assert.Empty(t, verdict.Glitches)
	assert.InDelta(t, 2*4*60, verdict.Frames, 50)
}

func TestAFreezeIsAllowedOneSnapshotIntervalAndAFrame(t *testing.T) {
	for frames, want := range map[int]int64{3: 0, 4: 1, 10: 7} {
		s := newScene(t, runner.NewGame())
		var held position
		s.spoilRunner(s.watches, func(frame int, drawn *position) {
			if frame > 1 && frame <= 1+frames {
				*drawn = held
			}
			held = *drawn
		})
		assert.Equal(t, want, kinds(s.verdict())["freeze"], "frozen for %d frames", frames)
	}
}

func TestAViewMayStrayOneSnapshotIntervalAndAFrame(t *testing.T) {
	for _, predicted := range []bool{false, true} {
		for ticks, want := range map[float32]bool{2.9: false, -2.9: false, 3.3: true, -3.3: true} {
			s := newScene(t, runner.NewGame())
			c := map[bool]*client{false: s.watches, true: s.runs}[predicted]
			s.spoilRunner(c, func(frame int, drawn *position) { drawn.X += ticks * step * min(1, float32(frame)/20) })
			verdict := s.verdict()
			assert.Equal(t, want, verdict.Glitched > 0, "%v ticks off, predicted: %v\n%v", ticks, predicted, verdict)
			assert.Equal(t, verdict.Glitched, kinds(verdict)["astray"])
		}
	}
}

func TestALeapIsFoundAndNamed(t *testing.T) {
	s := newScene(t, runner.NewGame())
	s.spoilRunner(s.watches, func(frame int, drawn *position) {
		if frame >= 5 {
			drawn.X += 2.5 * step
		}
	})
	frame := int64((s.Elapsed() + time.Millisecond) * 60 / time.Second)
	verdict := s.verdict()
	require.Len(t, verdict.Glitches, 1)
	found := verdict.Glitches[0]
	assert.Equal(t, archenet.Glitch{
		Kind: "leap", Cause: "unknown", Type: "Position", Frames: 1, Player: s.watches.Player(),
		Entity: archenet.Get[archenet.Networked](s.World, s.Body(s.runs)).ID, Frame: frame + 5, Example: found.Example,
	}, found)
	assert.Contains(t, verdict.String(), "Position of entity 1 moved by 0.58")
}

func TestAStepBackIsFound(t *testing.T) {
	s := newScene(t, runner.NewGame())
	s.spoilRunner(s.watches, func(frame int, drawn *position) {
		if frame >= 5 {
			drawn.X -= 1.5 * step
		}
	})
	assert.Equal(t, map[string]int64{"step back": 1}, kinds(s.verdict()))
}

func TestAMissingViewIsFound(t *testing.T) {
	for _, predicted := range []bool{false, true} {
		s := newScene(t, runner.NewGame())
		c := map[bool]*client{false: s.watches, true: s.runs}[predicted]
		s.spoil[c.World] = func(frame int) {
			if frame == 5 {
				archenet.Unset[view](c.World, s.Copy(c, s.Body(s.runs)))
			}
		}
		assert.Positive(t, kinds(s.verdict())["missing"], "predicted: %v", predicted)
	}
}

func TestAnEntityThatThePlayerCannotSeeIsAGhostIfDrawnAndIsNotMissed(t *testing.T) {
	s := newScene(t, runner.NewGame())
	hidden := runner.Spawn(s.World)
	archenet.Set(s.World, hidden, archenet.Networked{})
	s.Server.SeeIf(func(_ archenet.PlayerID, e ecs.Entity) bool { return e != hidden })
	require.Empty(t, s.verdict().Glitches)

	w := s.watches.World
	var ghost ecs.Entity
	s.spoil[w] = func(frame int) {
		if frame == 1 {
			ghost = w.NewEntity()
			archenet.Set(w, ghost, *archenet.Get[archenet.Networked](s.World, hidden))
			archenet.Set(w, ghost, view{})
		} else {
			archenet.Remove(w, ghost)
		}
	}
	assert.Equal(t, map[string]int64{"ghost": 1}, kinds(s.verdict()))
}

func TestASlideAcrossATeleportIsFound(t *testing.T) {
	for _, slides := range []bool{false, true} {
		s := newScene(t, runner.NewGame())
		var last position
		s.spoilRunner(s.watches, func(frame int, drawn *position) {
			if slides && frame > 1 && drawn.Y-last.Y > 75 {
				drawn.Y = 50
			}
			last = *drawn
		})
		archenet.Get[position](s.World, s.Body(s.runs)).Y = 100
		ecs.GetResource[archenet.Commands](s.World).Teleport(s.Body(s.runs))
		verdict := s.verdict()
		assert.Equal(t, slides, kinds(verdict)["astray"] == 1, verdict)
		assert.Equal(t, slides, verdict.Glitched > 0, verdict)
	}
}

func TestAWrongPredictionAndItsCorrectionAreCountedApart(t *testing.T) {
	s := newScene(t, runner.NewGame())
	require.Zero(t, s.verdict().Mispredicted)
	archenet.Get[position](s.World, s.Body(s.runs)).Y += 5
	verdict := s.verdict()
	assert.Empty(t, verdict.Glitches)
	assert.Positive(t, verdict.Mispredicted)
	assert.Positive(t, verdict.Eased)
}

type shout struct{}

func TestAnOutageFreezesViewsAndDelaysEvents(t *testing.T) {
	g := runner.NewGame()
	archenet.Event[shout](g)
	s := newScene(t, g)
	emit := func() { archenet.Emit(ecs.GetResource[archenet.Commands](s.World), s.Body(s.runs), shout{}) }
	emit()
	require.Empty(t, s.verdict().Glitches)

	s.watches.Shaper.SetOutage(true)
	emit()
	s.Play(300 * time.Millisecond)
	s.watches.Shaper.SetOutage(false)
	verdict := s.verdict()
	require.NotEmpty(t, verdict.Glitches)
	assert.Equal(t, "snapshots ran out", verdict.Glitches[0].Cause)
	assert.Positive(t, kinds(verdict)["freeze"], verdict)
	assert.EqualValues(t, 1, kinds(verdict)["event out of step"], verdict)
}

func TestAClampedFieldIsNamedAsTheCause(t *testing.T) {
	s := newScene(t, runner.NewGame())
	archenet.Get[position](s.World, s.Body(s.runs)).X = 9998
	ecs.GetResource[archenet.Commands](s.World).Teleport(s.Body(s.runs))
	verdict := s.verdict()
	require.NotEmpty(t, verdict.Glitches)
	assert.Equal(t, "a field is clamped to its range", verdict.Glitches[0].Cause)
}

func TestJudgingAClientAgainForgetsItsFrames(t *testing.T) {
	s := newScene(t, runner.NewGame())
	s.spoilRunner(s.watches, func(frame int, drawn *position) {
		if frame == 1 {
			drawn.Y = 9
		}
	})
	before := s.verdict()
	require.Positive(t, before.Glitched)
	s.Server.Judge(s.watches.Client)
	after := s.Server.Verdict()
	assert.Zero(t, after.Glitched)
	assert.InDelta(t, before.Frames/2, after.Frames, 5)
}
