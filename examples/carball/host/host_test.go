package host

import (
	"testing"
	"time"

	"github.com/mlange-42/arche/ecs"
	"github.com/mlange-42/arche/generic"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/archenet/archenet"
	"github.com/archenet/archenet/examples/carball/bot"
	"github.com/archenet/archenet/examples/carball/rules"
	"github.com/archenet/archenet/nettest"
	"github.com/archenet/archenet/physics/box2d"
	"github.com/archenet/archenet/transport"
)

type match = nettest.Match[rules.Input]

// start opens a match, and lets its players join.
func start(t *testing.T, config nettest.Config, settings Settings, players int) *match {
	m, err := nettest.New(rules.NewGame().With(archenet.Explain()), config)
	require.NoError(t, err)
	Open(m.Server, m.World, settings)
	for range players {
		_, err := m.Join()
		require.NoError(t, err)
	}
	require.NoError(t, m.Start())
	return m
}

func runToTick(t *testing.T, m *match, tick int64) {
	require.NoError(t, m.RunUntil(time.Minute, func() bool { return m.Server.Tick() >= tick }))
}

// all returns the entities that have both an A and a B.
func all[A, B any](w *ecs.World) (entities []ecs.Entity) {
	for query := generic.NewFilter2[A, B]().Query(w); query.Next(); {
		entities = append(entities, query.Entity())
	}
	return entities
}

func ballOf(w *ecs.World) ecs.Entity { return all[rules.Ball, box2d.Pose](w)[0] }

func carOf(c *nettest.Client[rules.Input]) ecs.Entity {
	return all[rules.Car, archenet.Mine](c.World)[0]
}

func TestOneBotIsNeverMispredictedFromTheMomentItJoins(t *testing.T) {
	if testing.Short() {
		t.Skip("several long matches")
	}
	for seed := range uint64(5) {
		m := start(t, nettest.Config{Link: nettest.Good, Seed: seed}, Settings{Crates: 10}, 1)
		m.Clients[0].Script = bot.New(m.Clients[0].World, seed).Input
		require.NoError(t, m.Run(20*time.Second))
		assert.Positive(t, ecs.GetResource[rules.Score](m.World).Goals[rules.Blue], seed)
		assert.Zero(t, m.Report().Mispredictions, "seed %d: %v", seed, m.Report().Summary)
	}
}

func TestSixPlayersWhoHoldTheirThrottlesCollideWithNoMisprediction(t *testing.T) {
	m := start(t, nettest.Config{Link: nettest.Good, Seed: 1}, Settings{Crates: 10}, 6)
	runToTick(t, m, FirstStart/2)
	for _, c := range m.Clients {
		c.SetInput(rules.Input{Throttle: int8(archenet.Get[rules.Car](c.World, carOf(c)).Team.Forward())})
	}
	// By now everybody knows what the others hold, and no car has moved.
	runToTick(t, m, FirstStart-10)
	before, collided := m.Report(), map[ecs.Entity]bool{}
	for range 5 * rules.TickRate {
		require.NoError(t, m.Step())
		for _, car := range all[rules.Car, box2d.Contacts](m.World) {
			for _, c := range archenet.Get[box2d.Contacts](m.World, car).List {
				if c.Phase == box2d.Began && archenet.Get[rules.Car](m.World, c.Other) != nil {
					collided[car] = true
				}
			}
		}
	}
	assert.Len(t, collided, 6)
	assert.Greater(t, m.Report().Snapshots-before.Snapshots, int64(850))
	assert.Equal(t, before.Mispredictions, m.Report().Mispredictions, m.Report().Summary)
}

func TestAHitShowsAtOnceAndTheBallFliesOnSmoothly(t *testing.T) {
	m := start(t, nettest.Config{Link: transport.Link{Latency: 75 * time.Millisecond}, Seed: 1}, Settings{}, 1)
	player := m.Clients[0]
	runToTick(t, m, FirstStart)
	var heard []archenet.EventStatus
	archenet.OnEvent(player.Client, func(_ rules.Hit, h archenet.Heard) { heard = append(heard, h.Status) })
	view := func(e ecs.Entity) box2d.Pose { return archenet.Get[archenet.View[box2d.Pose]](player.World, e).Value }
	ball, car := ballOf(player.World), carOf(player)

	player.SetInput(rules.Input{Throttle: 1})
	for frame := 0; len(heard) == 0; frame++ {
		require.Less(t, frame, 200)
		require.Zero(t, view(ball).X, "the ball waits for the car")
		require.NoError(t, m.Step())
	}
	assert.Equal(t, []archenet.EventStatus{archenet.Predicted}, heard)
	assert.InDelta(t, -2, view(car).X, 0.4, "the car is drawn at the ball")

	player.SetInput(rules.Input{})
	var lastStep float32
	for frame := range 20 {
		before := view(ball).X
		require.NoError(t, m.Step())
		step := view(ball).X - before
		assert.Positive(t, step, frame)
		if frame < 3 {
			assert.Zero(t, archenet.Get[box2d.Pose](m.World, ballOf(m.World)).X, "the server's ball is still to be hit")
		} else {
			assert.InDelta(t, lastStep, step, 0.02, "no jolt when the server's word comes, at frame %d", frame)
		}
		lastStep = step
	}
	assert.Equal(t, []archenet.EventStatus{archenet.Predicted, archenet.Confirmed}, heard)
}

func TestAGoalCountsOnceAndItsKickOffIsDrawnAsACut(t *testing.T) {
	m := start(t, nettest.Config{Link: nettest.Good, Seed: 1}, Settings{}, 1)
	player := m.Clients[0]
	player.Script = bot.New(player.World, 1).Input
	score := func() [2]uint16 { return ecs.GetResource[rules.Score](player.World).Goals }
	require.NoError(t, m.RunUntil(20*time.Second, func() bool { return score() != [2]uint16{} }))

	drawnAt := func() float32 {
		return archenet.Get[archenet.View[box2d.Pose]](player.World, ballOf(player.World)).Value.X
	}
	require.NoError(t, m.RunUntil(2*time.Second, func() bool { return drawnAt() < 15 }))
	assert.Zero(t, drawnAt(), "the ball is never drawn on its way back")
	require.NoError(t, m.Run(time.Second/2))
	assert.InDelta(t, -6, archenet.Get[box2d.Pose](player.World, carOf(player)).X, 0.05, "the car waits at home")
	assert.Equal(t, [2]uint16{1, 0}, score())
}

func TestAJumpRightsAnOverturnedCarAndCannotBeRepeatedInTheAir(t *testing.T) {
	m := start(t, nettest.Config{}, Settings{}, 1)
	pose := func() *box2d.Pose { return archenet.Get[box2d.Pose](m.World, all[rules.Car, box2d.Pose](m.World)[0]) }
	*pose() = box2d.Pose{X: pose().X, Y: 0.6, Angle: 3.14}
	for _, wheel := range all[rules.WheelOf, box2d.Pose](m.World) {
		p := archenet.Get[box2d.Pose](m.World, wheel)
		p.X, p.Y = 2*pose().X-p.X, 0.8
	}
	runToTick(t, m, FirstStart)
	require.Greater(t, max(pose().Angle, -pose().Angle), float32(3))

	var highest float32
	for frame := range 3 * rules.TickRate {
		m.Clients[0].SetInput(rules.Input{Jump: frame == 0 || frame == 45})
		require.NoError(t, m.Step())
		highest = max(highest, pose().Y)
	}
	assert.InDelta(t, 3.8, highest, 0.5)
	assert.InDelta(t, 0, pose().Angle, 0.05)
}

func TestACarIsPredictedOrWatchedWithItsWheels(t *testing.T) {
	m := start(t, nettest.Config{Link: nettest.Good, Seed: 1}, Settings{PredictWithin: 8}, 2)
	runToTick(t, m, FirstStart)
	player := m.Clients[0]
	player.SetInput(rules.Input{Throttle: int8(archenet.Get[rules.Car](player.World, carOf(player)).Team.Forward())})
	framesWith := map[int]int{}
	for range 2 * rules.TickRate {
		require.NoError(t, m.Step())
		cars := len(all[rules.Car, archenet.Simulated](player.World))
		require.Len(t, all[rules.WheelOf, archenet.Simulated](player.World), 2*cars)
		framesWith[cars]++
	}
	assert.Positive(t, framesWith[1])
	assert.Positive(t, framesWith[2])
}

func TestALeaverTakesTheirWheelsAndFreesTheirSeat(t *testing.T) {
	m := start(t, nettest.Config{}, Settings{}, MaxPlayers+1)
	require.NoError(t, m.Run(time.Second/2))
	require.Len(t, all[rules.Car, rules.Home](m.World), MaxPlayers)
	leaver := m.Clients[1]
	seat := *archenet.Get[rules.Home](leaver.World, carOf(leaver))
	leaver.Close()
	require.NoError(t, m.Run(time.Second/2))
	assert.Len(t, all[rules.WheelOf, rules.Home](m.World), 2*(MaxPlayers-1))

	next, err := m.Join()
	require.NoError(t, err)
	require.NoError(t, m.Run(time.Second))
	assert.Equal(t, seat, *archenet.Get[rules.Home](next.World, carOf(next)))
}
