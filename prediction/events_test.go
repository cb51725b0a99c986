package prediction_test

import (
	"fmt"
	"slices"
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
	"github.com/archenet/archenet/replication"
)

type Sound struct {
	Name string
	X    float32
}

// collectEvents collects the events that a client hears, as "name status".
func collectEvents(t *testing.T, c *client) *[]string {
	news, names := new([]string), map[uint32]string{}
	archenet.OnEvent(c.Client, func(sound Sound, heard archenet.Heard) {
		require.False(t, contextOf(c.World).tick.Resimulating)
		if heard.Status.New() {
			require.NotContains(t, names, heard.ID)
			names[heard.ID] = sound.Name
		}
		require.Equal(t, sound.Name, names[heard.ID])
		*news = append(*news, fmt.Sprint(sound.Name, " ", heard.Status))
	})
	return news
}

// soundGame has a press make the sounds that names gives for the player's position.
func soundGame(names func(x float32) []string) *game {
	g := newGame()
	archenet.Event[Sound](g)
	g.Simulate(forEach(func(s systemContext, e arche.Entity, input *Input) {
		if x := xOf(s.World, e); input.Fire {
			for _, name := range names(x) {
				archenet.Emit(s.Commands, e, Sound{name, x})
			}
		}
	}))
	return g
}

func bang(float32) []string { return []string{"bang"} }

func TestResimulatedEventsPlayOnceAndAreConfirmedOrCancelledOnce(t *testing.T) {
	for _, order := range [][2][]string{
		{{"always", "before"}, {"always", "after"}},
		{{"before", "always"}, {"always", "after"}},
		{{"always", "before"}, {"after", "always"}},
	} {
		runs := 0
		g := soundGame(func(x float32) []string {
			runs++
			return order[min(1, int(x))]
		})
		m, c := start(t, g, roundTrip150ms)
		news := collectEvents(t, c)
		press(c, 0)
		for range 3 {
			m.shove(m.body(c), 1)
			m.frames(2)
		}
		m.rest()
		require.Equal(t, 5, runs, "once on the server, once predicted and three times again")
		assert.ElementsMatch(t, []string{
			"always predicted", "always confirmed", "after predicted", "after confirmed", "before predicted", "before cancelled",
		}, *news)
	}
}

func TestAnEventIsHeardOnThePressesFrameAndConfirmedWithTheServersValues(t *testing.T) {
	m, c := start(t, soundGame(bang), roundTrip100ms)
	var sounds []Sound
	var news []archenet.Heard
	archenet.OnEvent(c.Client, func(sound Sound, heard archenet.Heard) { sounds, news = append(sounds, sound), append(news, heard) })
	m.shove(m.body(c), 3)
	press(c, 0)
	m.frames(1)
	pressed := c.Tick()
	require.Len(t, news, 1)
	m.rest()

	assert.Equal(t, []Sound{{"bang", 0}, {"bang", 3}}, sounds)
	assert.Equal(t, []archenet.Heard{
		{Status: archenet.Predicted, ID: 1, Tick: pressed, Source: m.ownCopy(c)},
		{Status: archenet.Confirmed, ID: 1, Tick: pressed, Source: m.ownCopy(c)},
	}, news)
}

func TestEqualEventsOfOneTickAreEachHeard(t *testing.T) {
	m, c := start(t, soundGame(func(float32) []string { return []string{"bang", "bang"} }), roundTrip100ms)
	news := collectEvents(t, c)
	m.shove(m.body(c), 3)
	press(c, 0)
	m.rest()
	assert.Equal(t, []string{"bang predicted", "bang predicted", "bang confirmed", "bang confirmed"}, *news)
}

func TestALatePressAndWhatFollowsFromItAreHeardOnce(t *testing.T) {
	for outage := range 14 {
		g := boltGame(3)
		archenet.Event[Sound](g)
		g.Simulate(forEach(func(s systemContext, e arche.Entity, input *Input) {
			if input.Fire {
				archenet.Emit(s.Commands, e, Sound{Name: "bang"})
			}
		}))
		g.Simulate(forEach(func(s systemContext, e arche.Entity, bolt *Bolt) {
			if bolt.Age == bolt.Life {
				archenet.Emit(s.Commands, e, Sound{Name: "fizz"})
			}
		}))
		m, c, h := startArmed(t, g)
		news := collectEvents(t, c)
		c.Shaper.SetOutage(true)
		m.fire(c, 0)
		m.frames(outage)
		c.Shaper.SetOutage(false)
		m.rest()
		require.EqualValues(t, 1, m.Server.Stats().AppliedPresses)
		require.Equal(t, []string{"bang predicted", "fizz predicted", "bang confirmed", "fizz confirmed"}, *news, "outage of %d ticks", outage)
		require.Len(t, h.appeared, 1, "outage of %d ticks", outage)
	}
}

func TestAnEventThatACorrectionShiftsIsHeardOnce(t *testing.T) {
	for _, shove := range []float32{-3 * stepPerTick, 3 * stepPerTick} {
		g := newGame()
		archenet.Event[Sound](g)
		g.Simulate(forEach(func(s systemContext, e arche.Entity, input *Input) {
			if input.X != 0 && xOf(s.World, e) == 20 {
				archenet.Emit(s.Commands, e, Sound{Name: "line"})
			}
		}))
		m, c := start(t, g, roundTrip100ms)
		news := collectEvents(t, c)
		c.SetInput(Input{X: 1})
		m.until(func() bool { return len(*news) > 0 })
		require.Less(t, xOf(m.World, m.body(c))+shove, float32(20))
		m.shove(m.body(c), shove)
		m.play(time.Second)
		assert.Equal(t, []string{"line predicted", "line confirmed"}, *news)
	}
}

func TestAPressThatTheServerDropsIsCancelled(t *testing.T) {
	m, c := start(t, soundGame(bang), roundTrip100ms)
	news := collectEvents(t, c)
	c.Shaper.SetOutage(true)
	press(c, 0)
	m.play(900 * time.Millisecond)
	c.Shaper.SetOutage(false)
	m.rest()
	assert.Equal(t, []string{"bang predicted", "bang cancelled"}, *news)
}

func TestWatchersHearAnEventWhenTheirViewReachesIt(t *testing.T) {
	m := newMatch(t, soundGame(bang), nettest.Config{Link: nettest.Good, Seed: 5})
	owner, watcher := m.join(), m.join()
	var news []archenet.Heard
	archenet.OnEvent(watcher.Client, func(_ Sound, heard archenet.Heard) {
		require.GreaterOrEqual(t, watcher.ViewTick(), float64(heard.Tick))
		require.Less(t, watcher.ViewTick(), float64(heard.Tick)+1.1, "the frame before had not reached it")
		news = append(news, heard)
	})
	press(owner, 0)
	m.frames(1)
	pressed := owner.Tick()
	m.rest()
	assert.Equal(t, []archenet.Heard{{Status: archenet.Received, ID: 1, Tick: pressed, Source: m.copy(watcher, m.body(owner))}}, news)
}

func TestEventsThatNoClientCanPredictAreReceivedOnce(t *testing.T) {
	g := newGame()
	archenet.Event[Sound](g)
	onPress := func(name string, withSource bool) func() archenet.System {
		return forEach(func(s systemContext, e arche.Entity, input *Input) {
			if input.Fire && withSource {
				archenet.Emit(s.Commands, e, Sound{Name: name})
			} else if input.Fire {
				archenet.Emit(s.Commands, arche.Entity{}, Sound{Name: name})
			}
		})
	}
	g.RunOnServer(onPress("server's", true))
	g.Simulate(onPress("sourceless", false))
	m, c := start(t, g, nettest.Config{Link: nettest.Awful, Seed: 2})
	news := collectEvents(t, c)
	press(c, 0)
	m.rest()
	assert.ElementsMatch(t, []string{"server's received", "sourceless received"}, *news)
}

func TestABlendedEntitysEventsAreNotRepeatedByProjections(t *testing.T) {
	g := archenet.NewGame[Input]()
	archenet.Event[Sound](g)
	archenet.Blend(g, archenet.Blending[Boat, Input]{Advance: func(boat *Boat, input Input, _ float32, context archenet.BlendContext) {
		boat.X += input.X
		if boat.X >= 90.5 && boat.X < 91.5 {
			archenet.Emit(contextOf(context.World).Commands, context.Entity, Sound{Name: "buoy"})
		}
	}})
	m, c := startBoats(t, g, roundTrip100ms)
	news := collectEvents(t, c)
	c.SetInput(Input{X: 1})
	m.play(2 * time.Second)
	assert.Equal(t, []string{"buoy predicted", "buoy confirmed"}, *news)
}

func TestALevelChangeCancelsUnconfirmedEvents(t *testing.T) {
	m, c := start(t, soundGame(bang), roundTrip100ms)
	news := collectEvents(t, c)
	press(c, 0)
	m.frames(1)
	require.NoError(t, m.Server.ChangeLevel("next"))
	m.rest()
	assert.Equal(t, []string{"bang predicted", "bang cancelled"}, *news)
}

// predictSpark predicts one spark, on the tick that it returns, and collects the news.
func predictSpark(t *testing.T) (r *fixture, spark replication.Event, news func() []prediction.Status) {
	emits := false
	r = newFixture(t, func(registry *ecs.Registry) {
		ecs.Mark[Position](registry, mark.Options{Reconciled: true})
		ecs.MarkEvent[Spark](registry, mark.Options{NeverStale: true})
	}, func(*state.World) []ecs.System {
		return []ecs.System{forEach(func(s systemContext, e arche.Entity, _ *Position) {
			if emits {
				archenet.Emit(s.Commands, e, Spark{})
			}
		})()}
	})
	r.add()
	receiveValue(r, 0, Position{})
	emits = true
	r.run(1)
	emits = false
	news = func() (statuses []prediction.Status) {
		r.Announce(0, func(kind int, words []uint64, heard prediction.Heard) {
			spark = replication.Event{Tick: heard.Tick, Kind: kind, Cause: 1, Source: 1, Words: slices.Clone(words)}
			statuses = append(statuses, heard.Status)
		})
		return statuses
	}
	require.Equal(t, []prediction.Status{prediction.Predicted}, news())
	return r, spark, news
}

// runWithoutEvents reconciles on each tick, against snapshots whose events are still on their way.
func (r *fixture) runWithoutEvents(ticks int) {
	for range ticks {
		r.run(1)
		r.snapshot.EventLag = r.tick.Number
		r.receive(0)
	}
	r.snapshot.EventLag = 0
}

func TestAVerdictWaitsForEventsThatAreOnTheirWay(t *testing.T) {
	for _, verdict := range []prediction.Status{prediction.Confirmed, prediction.Cancelled} {
		r, spark, news := predictSpark(t)
		r.runWithoutEvents(50)
		require.Empty(t, news())
		if verdict == prediction.Confirmed {
			r.snapshot.Events.Push(spark)
		}
		r.receive(0)
		assert.Equal(t, []prediction.Status{verdict}, news())
	}
}

func TestAPredictionThatWaitedTooLongIsCancelledAndNotPlayedAgain(t *testing.T) {
	r, spark, news := predictSpark(t)
	r.runWithoutEvents(int(11 * time.Second / fixtureTick))
	require.Equal(t, []prediction.Status{prediction.Cancelled}, news())
	r.snapshot.Events.Push(spark)
	r.receive(0)
	assert.Empty(t, news())
	assert.EqualValues(t, 1, r.Stats.MissedEvents)
}
