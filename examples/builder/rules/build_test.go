package rules_test

import (
	"slices"
	"testing"
	"time"

	"github.com/mlange-42/arche/ecs"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/archenet/archenet"
	"github.com/archenet/archenet/examples/builder/drag"
	"github.com/archenet/archenet/examples/builder/host"
	"github.com/archenet/archenet/examples/builder/internal/towntest"
	"github.com/archenet/archenet/examples/builder/rules"
	"github.com/archenet/archenet/nettest"
	"github.com/archenet/archenet/transport"
)

// meadow is a tile far from the town.
var meadow = rules.Spot{X: 100, Y: 100}

// links returns the usual links, or the good one alone for a short run.
func links() map[string]transport.Link {
	if testing.Short() {
		return map[string]transport.Link{"good": nettest.Good}
	}
	return towntest.Links
}

// listen returns the list that the reason of each answer is added to, with zero for an accepted action.
func listen(t *testing.T, c *towntest.Client) *[]rules.Reason {
	var reasons []rules.Reason
	drag.OnAnswer(c.Client, func(a drag.Answer) {
		assert.Equal(t, a.Reason == 0, a.Status == archenet.Accepted, "%+v", a)
		reasons = append(reasons, a.Reason)
	})
	return &reasons
}

func submit(t *testing.T, by archenet.Actor, tool rules.Tile, spots ...rules.Spot) {
	for _, at := range spots {
		_, err := drag.Submit(by, tool, at)
		require.NoError(t, err)
	}
}

// drawnAt returns the kinds of the buildings that a client draws on a tile.
func drawnAt(w *ecs.World, at rules.Spot) (kinds []rules.Tile) {
	for _, view := range towntest.All[archenet.View[rules.Building]](w) {
		if view.Value.At == at {
			kinds = append(kinds, view.Value.Kind)
		}
	}
	return kinds
}

func TestADragOf200TilesShowsWholeOnTheNextFrameWhileOthersEarnAndSpend(t *testing.T) {
	for name, link := range links() {
		t.Run(name, func(t *testing.T) {
			m := towntest.Start(t, link, 2)
			ann, bob := m.Clients[0], m.Clients[1]
			heard, before := listen(t, ann), ann.Stats()
			// The drag is made just before a delivery, which therefore comes while it waits for its answers.
			require.NoError(t, m.RunUntil(time.Minute, func() bool {
				return slices.ContainsFunc(towntest.All[rules.Hauler](m.World), func(h rules.Hauler) bool { return isAboutToDeliver(m.World, h) })
			}))
			earned := towntest.Stock(m.World).Earned

			road := drag.Drag{Tool: rules.Road, From: meadow, To: rules.Spot{X: 220, Y: 179}}.Spots()
			require.Len(t, road, 200)
			submit(t, ann, rules.Road, road...)
			submit(t, bob, rules.Depot, rules.Spot{X: 5, Y: 5})
			var earnedMeanwhile bool
			m.Play(5*time.Second, func() {
				require.False(t, slices.ContainsFunc(road, func(at rules.Spot) bool { return towntest.Map(ann.World).At(at) != rules.Road }))
				require.EqualValues(t, 200*rules.RoadCost, towntest.Stock(ann.World).Spent[ann.Player()])
				earnedMeanwhile = earnedMeanwhile || len(*heard) == 0 && towntest.Stock(m.World).Earned > earned
			})

			assert.True(t, earnedMeanwhile)
			assert.Equal(t, make([]rules.Reason, 200), *heard)
			assert.EqualValues(t, 200*rules.RoadCost+rules.BuildingCost, towntest.Spent(m.World))
			// On a lossy link an action may reach the server after the tick that predicted it.
			if link.Loss == 0 {
				assert.Equal(t, before.Mispredictions, ann.Stats().Mispredictions)
				assert.Equal(t, before.ResimulatedTicks, ann.Stats().ResimulatedTicks)
			}
		})
	}
}

// isAboutToDeliver reports whether a hauler is one tick from the end of its route, with a load.
func isAboutToDeliver(w *ecs.World, h rules.Hauler) bool {
	route := towntest.All[rules.Route](w)[slices.Index(towntest.All[rules.Hauler](w), h)].Ahead
	if !h.Loaded || len(route) != 1 {
		return false
	}
	x, y := h.X-float32(route[0].X), h.Y-float32(route[0].Y)
	return x*x+y*y < 0.01
}

func TestOfTwoPlayersOnOneTileOneWinsAndTheOtherHearsWhyAndGetsTheStockBack(t *testing.T) {
	for name, link := range links() {
		t.Run(name, func(t *testing.T) {
			m := towntest.Start(t, link, 2)
			kinds := []rules.Tile{rules.Quarry, rules.Depot}
			var heard []*[]rules.Reason
			for i, c := range m.Clients {
				heard = append(heard, listen(t, c))
				submit(t, c, kinds[i], meadow)
			}
			// A client that is slowing its clock may run no tick in one frame, and only a tick predicts an action.
			require.NoError(t, m.Step())
			require.NoError(t, m.Step())
			for i, c := range m.Clients {
				assert.Equal(t, kinds[i:i+1], drawnAt(c.World, meadow))
				assert.EqualValues(t, rules.BuildingCost, towntest.Stock(c.World).Spent[c.Player()])
			}
			m.Play(3 * time.Second)

			winner := slices.Index(kinds, towntest.Map(m.World).At(meadow))
			require.GreaterOrEqual(t, winner, 0)
			loser := m.Clients[1-winner]
			assert.Equal(t, []rules.Reason{0}, *heard[winner])
			assert.Equal(t, []rules.Reason{rules.Taken}, *heard[1-winner])
			assert.Zero(t, towntest.Stock(loser.World).Spent[loser.Player()])
			for _, c := range m.Clients {
				assert.Equal(t, kinds[winner:winner+1], drawnAt(c.World, meadow))
				assert.EqualValues(t, rules.BuildingCost, towntest.Spent(c.World))
			}
		})
	}
}

func TestTwoDragsThatTheStockCannotBothPayForSpendAllOfItAndNoMore(t *testing.T) {
	m := towntest.Start(t, nettest.Good, 2)
	host.Park(m.World)
	towntest.Stock(m.World).Earned = 30
	m.Play(time.Second)
	var heard []*[]rules.Reason
	for i, c := range m.Clients {
		heard = append(heard, listen(t, c))
		submit(t, c, rules.Road, drag.Drag{Tool: rules.Road, From: rules.Spot{Y: int16(i)}, To: rules.Spot{X: 19, Y: int16(i)}}.Spots()...)
	}
	require.NoError(t, m.Run(time.Second))
	want := slices.Concat(make([]rules.Reason, 30), slices.Repeat([]rules.Reason{rules.NoStock}, 10))
	assert.ElementsMatch(t, want, slices.Concat(*heard[0], *heard[1]))
	assert.Zero(t, towntest.Stock(m.World).Left())
	assert.NoError(t, m.Difference())
}

func TestABadActionIsRefusedWithItsReasonAndChangesNothing(t *testing.T) {
	m := towntest.Start(t, nettest.LAN, 1)
	ann := m.Clients[0]
	heard, tiles := listen(t, ann), slices.Clone(towntest.Map(m.World).Tiles)
	expect := func(want rules.Reason) {
		require.NoError(t, m.RunUntil(time.Second, func() bool { return len(*heard) > 0 }))
		assert.Equal(t, []rules.Reason{want}, *heard)
		*heard = nil
	}
	try := func(want rules.Reason, tool rules.Tile, at rules.Spot) {
		submit(t, ann, tool, at)
		expect(want)
	}
	for _, at := range []rules.Spot{{X: -1, Y: 1}, {X: rules.Size}, {Y: -1}, {Y: rules.Size}, {X: -32768, Y: 32767}} {
		for _, tool := range []rules.Tile{rules.Grass, rules.Road, rules.Depot} {
			try(rules.OffMap, tool, at)
		}
	}
	for _, kind := range []rules.Tile{rules.Grass, rules.Road, rules.Depot + 1, 255} {
		_, err := archenet.Submit(ann, rules.Place{At: meadow, Kind: kind})
		require.NoError(t, err)
		expect(rules.NoSuchBuilding)
	}
	try(rules.NothingThere, rules.Grass, meadow)
	try(rules.Taken, rules.Road, towntest.All[rules.Building](m.World)[0].At)
	try(rules.Taken, rules.Quarry, host.Centre)
	host.Park(m.World)
	towntest.Stock(m.World).Earned = rules.BuildingCost - 1
	try(rules.NoStock, rules.Quarry, meadow)

	assert.True(t, slices.Equal(tiles, towntest.Map(m.World).Tiles))
	assert.Zero(t, towntest.Spent(m.World))
}

func TestABulldozedBuildingIsGoneOnTheNextFrameAndRefundsOnce(t *testing.T) {
	m := towntest.Start(t, nettest.Good, 1)
	ann, at := m.Clients[0], towntest.All[rules.Building](m.World)[0].At
	heard, before := listen(t, ann), ann.Stats()
	require.Len(t, drawnAt(ann.World, at), 1)
	submit(t, ann, rules.Grass, at, at)
	m.Play(time.Second, func() {
		require.Empty(t, drawnAt(ann.World, at))
		require.EqualValues(t, -rules.BuildingRefund, towntest.Spent(ann.World))
	})
	assert.Equal(t, []rules.Reason{0, rules.NothingThere}, *heard)
	assert.Equal(t, before.Mispredictions, ann.Stats().Mispredictions)
}

func TestABuildingMayBeReplacedBeforeTheServerHasMadeIt(t *testing.T) {
	m := towntest.Start(t, nettest.Good, 1)
	ann := m.Clients[0]
	heard := listen(t, ann)
	submit(t, ann, rules.Quarry, meadow)
	require.NoError(t, m.Step())
	submit(t, ann, rules.Grass, meadow)
	submit(t, ann, rules.Depot, meadow)
	m.Play(time.Second, func() { require.Equal(t, []rules.Tile{rules.Depot}, drawnAt(ann.World, meadow), m.Elapsed()) })
	assert.Equal(t, []rules.Reason{0, 0, 0}, *heard)
}

func TestABuildingOutlivesItsBuilder(t *testing.T) {
	m := towntest.Start(t, nettest.Good, 2)
	ann, bob := m.Clients[0], m.Clients[1]
	submit(t, ann, rules.Depot, meadow)
	m.Play(time.Second)
	ann.Close()
	m.Play(time.Second)
	assert.Len(t, towntest.All[rules.Cursor](bob.World), 1)
	assert.Equal(t, []rules.Tile{rules.Depot}, drawnAt(bob.World, meadow))
}

func TestOthersSeeACursorWhereItLastPointedOnTheMap(t *testing.T) {
	m := towntest.Start(t, nettest.Good, 2)
	ann, bob := m.Clients[0], m.Clients[1]
	for _, input := range []rules.Input{{At: meadow, Pointing: true}, {At: rules.Spot{X: -1}, Pointing: true}, {}} {
		ann.SetInput(input)
		m.Play(300 * time.Millisecond)
		assert.ElementsMatch(t, []rules.Cursor{{At: meadow}, {At: host.Centre}}, towntest.All[rules.Cursor](bob.World))
	}
}
