package box2d

import (
	"testing"
	"time"

	"github.com/mlange-42/arche/ecs"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/archenet/archenet"
	"github.com/archenet/archenet/nettest"
)

func TestARayMeetsTheNearestShapeThatItDoesNotPass(t *testing.T) {
	s := newScene(t, Vec{})
	wall := s.add(static(Chain(Vec{0, -5}, Vec{0, -1}, Vec{0, 5})), Pose{X: 12})
	side := Circle(1)
	side.Offset, side.Filter.Layers = Vec{X: -2}, 1
	target := s.add(dynamic(Box(2, 2), side), Pose{X: 9})
	mist := s.add(static(sensor(Box(2, 2))), Pose{X: 3})
	s.add(crate(), Pose{})

	for name, c := range map[string]struct {
		query Query
		want  Hit
	}{
		"plain":   {Query{}, Hit{target, 1, Vec{6, 0}, Vec{-1, 0}, 0.375}},
		"sensors": {Query{Sensors: true}, Hit{mist, 0, Vec{2, 0}, Vec{-1, 0}, 0.125}},
		"filter":  {Query{Filter: Filter{Ignores: 1}}, Hit{target, 0, Vec{8, 0}, Vec{-1, 0}, 0.5}},
		"except":  {Query{Except: target}, Hit{wall, 0, Vec{12, 0}, Vec{-1, 0}, 0.75}},
	} {
		hit, isHit := c.query.Ray(s.World, Vec{}, Vec{X: 16})
		assert.True(t, isHit, name)
		assert.Equal(t, c.want, hit, name)
	}
	for _, to := range []Vec{{X: 5}, {Y: 16}, {}, {X: nan}} {
		_, isHit := new(Query).Ray(s.World, Vec{}, to)
		assert.False(t, isHit, to)
	}
}

func TestAnOverlapListsEachBodyOnceWhereItIsNow(t *testing.T) {
	s := newScene(t, Vec{})
	ground := s.add(static(Chain(Vec{-5, 0}, Vec{0, 0}, Vec{5, 0})), Pose{Y: -0.5})
	ball, box := s.add(dynamic(Circle(0.5)), Pose{X: 1.2}), s.add(crate(), Pose{X: 1.4, Y: 1.4})
	s.run(1)
	var query Query
	overlap := func(shape Shape, at Pose) []ecs.Entity {
		found, err := query.Overlap(s.World, shape, at)
		require.NoError(t, err)
		return found
	}
	assert.Equal(t, []ecs.Entity{ground, ball}, overlap(Circle(1), Pose{}))
	assert.Equal(t, []ecs.Entity{ground, ball, box}, overlap(Box(2, 2), Pose{}))
	assert.Equal(t, []ecs.Entity{ground, ball}, overlap(Box(2, 2), Pose{Angle: 0.785}))
	s.pose(ball).Y = 50
	assert.Equal(t, []ecs.Entity{ball}, overlap(Circle(2), Pose{Y: 50}))

	_, err := query.Overlap(s.World, Box(0, 0), Pose{})
	assert.ErrorContains(t, err, "the query's shape is a polygon that is too small")
	_, err = query.Overlap(s.World, Chain(Vec{}, Vec{1, 1}), Pose{})
	assert.ErrorContains(t, err, "the query's shape is a chain")
	_, err = query.Overlap(s.World, Circle(1), Pose{X: nan})
	assert.ErrorContains(t, err, "the query's pose is NaN")
}

func TestAQuerySeenByAPlayerFindsABodyWhereTheyDrewIt(t *testing.T) {
	type aim struct {
		Fire bool    `net:"pulse"`
		X    float32 `net:"with=Fire"`
	}
	var gun, duck ecs.Entity
	var query Query
	shots := 0
	game := archenet.NewGame[aim]()
	require.NoError(t, Add(game, Config{}))
	game.RunOnServer(func() archenet.System {
		return archenet.SystemFunc(func(w *ecs.World) {
			input := archenet.Get[aim](w, gun)
			if input == nil {
				return
			}
			from, to, spot := Vec{X: input.X}, Vec{input.X, 20}, Pose{X: input.X, Y: 10}
			hit, isHit, err := query.RaySeenBy(w, gun, from, to)
			found, overlapErr := query.OverlapSeenBy(w, gun, Circle(0.05), spot)
			if !input.Fire {
				require.ErrorIs(t, err, archenet.ErrNoPress)
				require.ErrorIs(t, overlapErr, archenet.ErrNoPress)
				return
			}
			shots++
			require.NoError(t, err)
			require.NoError(t, overlapErr)
			assert.True(t, isHit)
			assert.Equal(t, duck, hit.Entity)
			assert.InDelta(t, -1, hit.Normal.Y, 0.01, "it is hit dead centre")
			assert.Equal(t, []ecs.Entity{duck}, found)

			hit, _ = query.Ray(w, from, to)
			assert.Equal(t, float32(15), hit.Point.Y, "in the present it has flown, and the ray meets the level")
		})
	})
	match, err := nettest.New(game, nettest.Config{Link: nettest.Good, Seed: 3, Load: func(w *ecs.World) {
		addLevelBody(w, 1, static(Chain(Vec{-100, 15}, Vec{100, 15})))
	}})
	require.NoError(t, err)
	duck = spawn(match.World, Body{Kind: Kinematic, Shapes: []Shape{Circle(0.25)}}, Pose{Y: 10})
	archenet.Unset[archenet.PredictedByAll](match.World, duck)
	archenet.Set(match.World, duck, Velocity{X: 10})
	match.Server.OnJoin(func(p archenet.Player) {
		gun = match.World.NewEntity()
		match.Server.Own(p, gun)
	})
	player := join(t, match, 1)[0]

	drawn := archenet.Get[archenet.View[Pose]](player.World, copyOn(player, match.World, duck)).Value
	player.SetInput(aim{Fire: true, X: drawn.X})
	require.NoError(t, match.Run(time.Second))
	assert.Equal(t, 1, shots)
}
