package rules_test

import (
	"flag"
	"testing"
	"time"

	"github.com/mlange-42/arche/ecs"
	"github.com/mlange-42/arche/generic"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/archenet/archenet"
	"github.com/archenet/archenet/examples/arena/host"
	"github.com/archenet/archenet/examples/arena/rules"
	"github.com/archenet/archenet/nettest"
)

const tick = time.Second / 60

// duel is a match on a good link, whose players stand where the test puts them.
type duel struct {
	*nettest.Match[rules.Input]
	t       require.TestingT
	players []*player
}

type player struct {
	*nettest.Client[rules.Input]
	// body and flail are the server's.
	body, flail ecs.Entity
}

func startDuel(t require.TestingT, settings rules.Settings, places ...rules.Point) *duel {
	match, err := nettest.New(rules.NewGame(settings), nettest.Config{Link: nettest.Good})
	require.NoError(t, err)
	host.Open(match.Server, match.World, settings)
	d := &duel{Match: match, t: t}
	for _, place := range places {
		client, err := match.Join()
		require.NoError(t, err)
		require.NoError(t, match.Start())
		owned := match.Server.Owned(archenet.Player{ID: client.Player()})
		d.players = append(d.players, &player{client, owned[0], owned[1]})
		for _, e := range owned {
			archenet.Set(d.World, e, rules.Position{Point: place})
		}
	}
	d.play(2 * time.Second)
	return d
}

func (d *duel) play(length time.Duration) { require.NoError(d.t, d.Run(length)) }

// press gives an input for one frame, and then holds its direction.
func (d *duel) press(p *player, input rules.Input) {
	p.SetInput(input)
	d.play(tick)
	p.SetInput(rules.Input{X: input.X, Y: input.Y})
}

func onServer[T any](d *duel, p *player) *T { return archenet.Get[T](d.World, p.body) }

func countBolts(w *ecs.World) int {
	query := generic.NewFilter1[rules.Bolt]().Query(w)
	defer query.Close()
	return query.Count()
}

func statuses[E any](p *player) *[]archenet.EventStatus {
	var heard []archenet.EventStatus
	archenet.OnEvent(p.Client.Client, func(_ E, h archenet.Heard) { heard = append(heard, h.Status) })
	return &heard
}

func TestSprintCostsSixASecondAndAddsThreeTenths(t *testing.T) {
	for _, model := range []rules.Model{rules.EveryTick, rules.Blend} {
		d := startDuel(t, rules.Settings{Model: model}, rules.Point{X: -18, Y: -10}, rules.Point{X: -18, Y: 10})
		runner, sprinter := d.players[0], d.players[1]
		runner.SetInput(rules.Input{X: 1})
		sprinter.SetInput(rules.Input{X: 1, Sprint: true})
		d.play(time.Second)
		before := onServer[rules.Stamina](d, sprinter).Value
		d.play(time.Second)

		assert.InDelta(t, 8, onServer[rules.Velocity](d, runner).X, 0.01)
		assert.InDelta(t, 8*1.3, onServer[rules.Velocity](d, sprinter).X, 0.01)
		assert.InDelta(t, before+3-6, onServer[rules.Stamina](d, sprinter).Value, 0.01)
		assert.EqualValues(t, rules.MaxStamina, onServer[rules.Stamina](d, runner).Value)
	}
}

func TestAJumpClearsAHurdleButNotAPillar(t *testing.T) {
	d := startDuel(t, rules.Settings{}, rules.Point{X: 0, Y: -9}, rules.Point{X: 9.5, Y: -9})
	for _, p := range d.players {
		p.SetInput(rules.Input{Y: 1})
	}
	d.play(time.Second)
	assert.EqualValues(t, -6.5-rules.PlayerRadius, onServer[rules.Position](d, d.players[0]).Y)

	for _, p := range d.players {
		d.press(p, rules.Input{Y: 1, Jump: true})
	}
	d.play(time.Second)
	assert.Greater(t, onServer[rules.Position](d, d.players[0]).Y, float32(-5))
	assert.EqualValues(t, -7-rules.PlayerRadius, onServer[rules.Position](d, d.players[1]).Y)
}

func TestAPressInTheAirIsNoJump(t *testing.T) {
	d := startDuel(t, rules.Settings{}, rules.Point{Y: -10})
	p := d.players[0]
	d.press(p, rules.Input{Jump: true})
	d.play(20 * tick)
	assert.Greater(t, onServer[rules.Position](d, p).Z, float32(1))

	d.press(p, rules.Input{Jump: true})
	d.play(26 * tick)
	assert.Zero(t, onServer[rules.Position](d, p).Z)
}

func TestTheCurrentPushesOnlyWhoeverStandsInIt(t *testing.T) {
	d := startDuel(t, rules.Settings{}, rules.Point{X: -10}, rules.Point{X: -5, Y: 3})
	assert.InDelta(t, 4.8, onServer[rules.Velocity](d, d.players[0]).X, 0.01)
	assert.Equal(t, rules.Point{X: -5, Y: 3}, onServer[rules.Position](d, d.players[1]).Point)
}

func TestAShoveKnocksBackDrainsStaminaAndRollsTheVictimBack(t *testing.T) {
	for _, calm := range []bool{false, true} {
		d := startDuel(t, rules.Settings{Calm: calm}, rules.Point{X: -5, Y: -10}, rules.Point{Y: -10})
		victim := d.players[1]
		before := victim.Stats().Mispredictions
		d.players[0].SetInput(rules.Input{X: 1})
		d.play(1300 * time.Millisecond)

		assert.Equal(t, !calm, onServer[rules.Position](d, victim).X > 1)
		assert.Equal(t, !calm, onServer[rules.Stamina](d, victim).Value < rules.MaxStamina)
		assert.Equal(t, !calm, onServer[rules.Fighter](d, victim).Health < rules.MaxHealth)
		assert.Equal(t, !calm, victim.Stats().Mispredictions > before)
	}
}

func TestABoltAppearsAtOnceAndItsBurstIsPredicted(t *testing.T) {
	d := startDuel(t, rules.Settings{}, rules.Point{X: 15, Y: -10}, rules.Point{Y: 10})
	shooter := d.players[0]
	own, watched := statuses[rules.Burst](shooter), statuses[rules.Burst](d.players[1])
	before := shooter.Stats().Mispredictions
	d.press(shooter, rules.Input{Bolt: true, BoltAt: rules.Point{X: 19, Y: -10}})
	assert.Equal(t, 1, countBolts(shooter.World))
	assert.Zero(t, countBolts(d.World))

	d.play(time.Second)
	assert.Zero(t, countBolts(shooter.World))
	assert.Equal(t, []archenet.EventStatus{archenet.Predicted, archenet.Confirmed}, *own)
	assert.Equal(t, []archenet.EventStatus{archenet.Received}, *watched)
	assert.Equal(t, before, shooter.Stats().Mispredictions)
}

func TestShotsPassOverHurdlesAndStopAtPillars(t *testing.T) {
	for x, health := range map[float32]uint8{0: rules.MaxHealth - 12 - 16, 9.5: rules.MaxHealth} {
		from, at := rules.Point{X: x, Y: -9}, rules.Point{X: x, Y: -3}
		d := startDuel(t, rules.Settings{}, from, at)
		d.press(d.players[0], rules.Input{Bolt: true, BoltAt: at, Beam: true, BeamFrom: from, BeamAt: at})
		d.play(time.Second)
		assert.Equal(t, health, onServer[rules.Fighter](d, d.players[1]).Health)
	}
}

func TestABeamCannotStartFarAwayOrBeyondAPillar(t *testing.T) {
	at := rules.Point{X: 9.5, Y: -3}
	for _, claimed := range []rules.Point{{X: 9.5, Y: -4.8}, {X: 5, Y: -3}} {
		d := startDuel(t, rules.Settings{}, rules.Point{X: 9.5, Y: -7.6}, at)
		beams := statuses[rules.Beam](d.players[1])
		d.press(d.players[0], rules.Input{Beam: true, BeamFrom: claimed, BeamAt: at})
		d.play(time.Second)
		assert.Len(t, *beams, 1)
		assert.EqualValues(t, rules.MaxHealth, onServer[rules.Fighter](d, d.players[1]).Health)
	}
}

func TestAKnockOutFreezesForTwoSecondsAndThenRespawnsElsewhere(t *testing.T) {
	from, at := rules.Point{X: -5, Y: -10}, rules.Point{Y: -10}
	d := startDuel(t, rules.Settings{}, from, at)
	shooter, victim := d.players[0], d.players[1]
	onServer[rules.Fighter](d, victim).Health = 1
	d.press(shooter, rules.Input{Beam: true, BeamFrom: from, BeamAt: at})
	require.NoError(t, d.RunUntil(time.Second, func() bool { return onServer[rules.Fighter](d, victim).Health == 0 }))

	d.press(victim, rules.Input{X: 1, Beam: true, BeamFrom: at, BeamAt: from})
	d.play(2*time.Second - 3*tick)
	assert.Equal(t, at, onServer[rules.Position](d, victim).Point)
	assert.Equal(t, rules.Fighter{Health: rules.MaxHealth - 16, Score: 1}, *onServer[rules.Fighter](d, shooter), "the last gasp counts")

	d.play(3 * tick)
	assert.Equal(t, rules.Fighter{Health: rules.MaxHealth, Falls: 1}, *onServer[rules.Fighter](d, victim))
	place := onServer[rules.Position](d, victim).Point
	assert.Greater(t, place.Minus(at).Length(), float32(10))
	assert.Less(t, place.Minus(archenet.Get[rules.Position](d.World, victim.flail).Point).Length(), float32(1))
}

func TestABoltLeavesWithItsShooter(t *testing.T) {
	d := startDuel(t, rules.Settings{}, rules.Point{X: -18, Y: -10}, rules.Point{X: 18, Y: -10})
	d.press(d.players[0], rules.Input{Bolt: true, BoltAt: rules.Point{X: 18, Y: -10}})
	d.play(time.Second / 2)
	require.Equal(t, 1, countBolts(d.World))

	d.players[0].Close()
	d.play(time.Second / 2)
	assert.Zero(t, countBolts(d.World))
	assert.NoError(t, d.Converge(time.Second))
}

func TestNoInputTakesAPlayerOffTheFloorOrIntoAnObstacle(t *testing.T) {
	d := startDuel(t, rules.Settings{}, rules.Point{})
	p := d.players[0]
	require.NoError(t, flag.Set("rapid.seed", "1"))
	axis, coordinate := rapid.Float32Range(-1, 1), rapid.Float32Range(-40, 40)
	rapid.Check(t, func(t *rapid.T) {
		aim := rules.Point{X: coordinate.Draw(t, "aim x"), Y: coordinate.Draw(t, "aim y")}
		d.press(p, rules.Input{X: axis.Draw(t, "x"), Y: axis.Draw(t, "y"), Jump: rapid.Bool().Draw(t, "jump"), Bolt: true, BoltAt: aim})
		for range rapid.IntRange(1, 90).Draw(t, "ticks") {
			d.play(tick)
			at := onServer[rules.Position](d, p)
			require.True(t, rules.Floor.Contains(at.Point))
			for _, o := range rules.Obstacles {
				require.False(t, o.Contains(at.Point) && at.Z < o.Top)
			}
		}
	})
	assert.Empty(t, d.Server.Stats().Clamped)
}
