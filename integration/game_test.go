package integration_test

import (
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/mlange-42/arche/ecs"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/archenet/archenet"
	"github.com/archenet/archenet/internal/runner"
	"github.com/archenet/archenet/nettest"
)

type runnerGame = archenet.Game[runner.Input]

func countingSystem(runs *int) func() archenet.System {
	return func() archenet.System { return archenet.SystemFunc(func(*ecs.World) { *runs++ }) }
}

func TestWhatIsAddedToACopyOfAGameReachesNoOther(t *testing.T) {
	original := runner.NewGame()
	original.Simulate(countingSystem(new(int)))
	original.Simulate(countingSystem(new(int)))
	a, b := original.With(archenet.Explain()), original.With(archenet.Explain())
	var runsOfA, runsOfB int
	a.RunOnServer(countingSystem(&runsOfA))
	b.RunOnServer(countingSystem(&runsOfB))
	archenet.Message[noteMessage](b)
	archenet.Reconcile[runner.Position](b)

	require.ErrorContains(t, b.Err(), "marked twice")
	require.NoError(t, original.Err())
	m := runner.Start(t, a, nettest.Config{}, 1)
	assert.Positive(t, runsOfA)
	assert.Zero(t, runsOfB)
	assert.ErrorContains(t, archenet.Send(m.Clients[0].Client, noteMessage{}), "not marked")
}

func TestMarkingATypeStopsWhatRunsAndAppliesToWhatIsMadeLater(t *testing.T) {
	for name, mark := range map[string]func(*runnerGame, ...archenet.Option){
		"component": archenet.Replicate[pingMessage, runner.Input],
		"resource":  archenet.ReconcileResource[pingMessage, runner.Input],
		"event":     archenet.Event[pingMessage, runner.Input],
		"message":   archenet.Message[pingMessage, runner.Input],
	} {
		t.Run(name, func(t *testing.T) {
			g := runner.NewGame()
			m := runner.Start(t, g, nettest.Config{}, 1)
			mark(g)
			assert.ErrorContains(t, m.Step(), "pingMessage was marked after")
			assert.ErrorContains(t, m.Clients[0].Err(), "pingMessage was marked after")
			runner.Start(t, g, nettest.Config{}, 1).Rest()
		})
	}
}

// Instinct sorts between the runner's components, so that leaving it out shifts the others.
type Instinct struct{ Anger int32 }

func TestOnlyOneSideNeedsARecordedType(t *testing.T) {
	withInstinct := runner.NewGame()
	archenet.Recorded[Instinct](withInstinct)
	for _, games := range [][2]*runnerGame{{withInstinct, runner.NewGame()}, {runner.NewGame(), withInstinct}} {
		m := runner.Start(t, games[0], nettest.Config{Link: nettest.Good}, 1)
		c, err := m.JoinWith(games[1])
		require.NoError(t, err)
		require.NoError(t, m.Start())
		archenet.Set(m.World, m.Body(c), Instinct{Anger: 3})
		c.SetInput(runner.Input{X: 1})
		m.Play(time.Second)
		m.Rest()
		assert.Positive(t, archenet.Get[runner.Position](c.World, m.Copy(c, m.Body(c))).X)
		assert.Nil(t, archenet.Get[Instinct](c.World, m.Copy(c, m.Body(c))))
	}
}

func TestEverySystemAndItsBuildFunctionsDrawNumbersOfTheirOwn(t *testing.T) {
	play := func() (drawn []uint64) {
		g := runner.NewGame()
		for _, add := range []func(func() archenet.System){g.RunOnServer, g.Simulate, g.RunOnServer, g.Simulate} {
			add(func() archenet.System {
				return archenet.SystemFunc(func(w *ecs.World) {
					commands := ecs.GetResource[archenet.Commands](w)
					draw := func(ecs.Entity) {
						random := commands.Random(ecs.Entity{})
						drawn = append(drawn, random.Uint64())
					}
					draw(ecs.Entity{})
					commands.Spawn(ecs.Entity{}, draw)
				})
			})
		}
		runner.Start(t, g, nettest.Config{Seed: 5}, 0)
		return drawn
	}
	drawn := play()
	assert.Equal(t, drawn, play())
	assert.Len(t, slices.Compact(slices.Sorted(slices.Values(drawn))), 8*120)
}

// Gauge and Flag are another type for each T.
type (
	Gauge[T any] struct{ Value float32 }
	Flag[T any]  struct{}
)

type manyTypes struct {
	gauges, flags []func(*runnerGame, ...archenet.Option)
	flagIDs       []func(*ecs.World) ecs.ID
}

func addType[T any](m *manyTypes) {
	m.gauges = append(m.gauges, archenet.Reconcile[Gauge[T], runner.Input])
	m.flags = append(m.flags, archenet.Replicate[Flag[T], runner.Input])
	m.flagIDs = append(m.flagIDs, ecs.ComponentID[Flag[T]])
}

func addFour[T any](m *manyTypes) {
	addType[[1]T](m)
	addType[[2]T](m)
	addType[[3]T](m)
	addType[[4]T](m)
}

func addSixteen[T any](m *manyTypes) {
	addFour[[1]T](m)
	addFour[[2]T](m)
	addFour[[3]T](m)
	addFour[[4]T](m)
}

// types has 112 of each.
var types = func() (m manyTypes) {
	for _, add := range []func(*manyTypes){
		addSixteen[int8], addSixteen[int16], addSixteen[int32], addSixteen[int64], addSixteen[uint8], addSixteen[uint16], addSixteen[bool],
	} {
		add(&m)
	}
	return m
}()

func gameOfTypes(interpolated, plain int, options ...archenet.GameOption) *runnerGame {
	g := archenet.NewGame[runner.Input](options...)
	for i, mark := range types.gauges[:interpolated] {
		mark(g, archenet.Named(fmt.Sprint("Gauge", i)), archenet.Interpolate())
	}
	for i, mark := range types.flags[:plain] {
		mark(g, archenet.Named(fmt.Sprint("Flag", i)))
	}
	return g
}

// A game that fills a world today must play with every later release, so roomForTypes may never fall.
func TestTheLimitOnTypesIsExact(t *testing.T) {
	limit, roomForTypes := 240, 222
	if ecs.MaskTotalBits == 64 {
		limit, roomForTypes = 64, 46
	}
	full := gameOfTypes(roomForTypes/2, 0, archenet.Explain(), archenet.Audit())
	m, err := nettest.New(full, nettest.Config{Link: nettest.Good})
	require.NoError(t, err)
	_, err = m.Server.Record(io.Discard, archenet.RecordConfig{Inline: true})
	require.NoError(t, err)
	m.Server.OnJoin(func(p archenet.Player) {
		e := m.World.NewEntity()
		archenet.Set(m.World, e, Gauge[[1][1]int8]{Value: 7})
		archenet.Set(m.World, e, archenet.PredictedByAll{})
		m.Server.Own(p, e)
	})
	for range 2 {
		_, err = m.Join()
		require.NoError(t, err)
	}
	require.NoError(t, errors.Join(m.Start(), m.Run(time.Second/2), m.Converge(time.Second)))
	assert.Len(t, ecs.ComponentIDs(m.World), limit)
	for _, c := range m.Clients {
		assert.LessOrEqual(t, len(ecs.ComponentIDs(c.World)), limit)
	}

	tooMany := fmt.Sprintf("needs %d component types, and an arche world holds %d", limit+1, limit)
	assert.ErrorContains(t, gameOfTypes(roomForTypes/2, 1).Err(), tooMany)
	_, err = nettest.New(full, nettest.Config{Load: func(w *ecs.World) { ecs.ComponentID[Instinct](w) }})
	assert.ErrorContains(t, err, tooMany)
	assert.ErrorContains(t, err, "1 are the game's others")
}

func TestAGameMarksUpTo186Types(t *testing.T) {
	if ecs.MaskTotalBits == 64 {
		t.Skip("a tiny world is full before that")
	}
	g := gameOfTypes(0, 112)
	for i, mark := range types.gauges[:75] {
		require.NoError(t, g.Err())
		mark(g, archenet.Named(fmt.Sprint("Gauge", i)))
	}
	assert.ErrorContains(t, g.Err(), "one more than the 186 types")
}

// flagMatch has one client, and a game of fourteen flags.
func flagMatch(t *testing.T) (m *nettest.Match[runner.Input], setFlags func(e ecs.Entity, flags uint)) {
	if testing.Short() {
		t.Skip("arche is slow with thousands of tables")
	}
	m, err := nettest.New(gameOfTypes(0, 14), nettest.Config{Load: func(w *ecs.World) { *w = ecs.NewWorld(1) }})
	require.NoError(t, err)
	_, err = m.Join()
	require.NoError(t, err)
	require.NoError(t, m.Start())
	return m, func(e ecs.Entity, flags uint) {
		var add, remove []ecs.ID
		for i, idOf := range types.flagIDs[:14] {
			switch id, wanted := idOf(m.World), flags>>i&1 == 1; {
			case wanted && !m.World.Has(e, id):
				add = append(add, id)
			case !wanted && m.World.Has(e, id):
				remove = append(remove, id)
			}
		}
		m.World.Exchange(e, add, remove)
	}
}

func TestSetsOfComponentsCountOnlyWhileTheyAreInUse(t *testing.T) {
	m, setFlags := flagMatch(t)
	var units []ecs.Entity
	for range 1000 {
		units = append(units, m.World.NewEntity(ecs.ComponentID[archenet.Networked](m.World)))
	}
	for i, flags := range rand.New(rand.NewPCG(1, 1)).Perm(10_000) {
		setFlags(units[i%len(units)], uint(flags))
		if (i+1)%len(units) == 0 {
			require.NoError(t, errors.Join(m.Step(), m.Converge(time.Second)))
		}
	}

	for flags := range uint(1 << 14) {
		setFlags(m.World.NewEntity(ecs.ComponentID[archenet.Networked](m.World)), flags)
	}
	require.NoError(t, m.Run(time.Second))
	assert.ErrorContains(t, m.Clients[0].Err(), "more than 8192 different sets of components are in use")
}
