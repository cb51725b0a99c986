package prediction_test

import (
	"testing"
	"time"

	"github.com/mlange-42/arche/ecs"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/archenet/archenet"
)

func TestAReconciledResourceIsPredictedAndRolledBack(t *testing.T) {
	type Score struct{ Presses, Ticks int64 }
	g := newGame()
	archenet.ReconcileResource[Score](g)
	g.Simulate(system(func(s systemContext) { ecs.GetResource[Score](s.World).Ticks++ }))
	g.Simulate(forEach(func(s systemContext, _ ecs.Entity, input *Input) {
		if input.Fire {
			ecs.GetResource[Score](s.World).Presses++
		}
	}))
	m := newMatch(t, g, roundTrip100ms)
	c, other := m.join(), m.join()
	score, wrong, otherWrong := ecs.GetResource[Score](c.World), countMispredictions(c), countMispredictions(other)

	press(c, 0)
	m.frames(30, func() { require.Equal(t, Score{1, c.Tick()}, *score) })
	assert.Equal(t, Score{1, other.Tick()}, *ecs.GetResource[Score](other.World))
	assert.Equal(t, []int64{0, 1}, []int64{wrong(), otherWrong()})

	m.shove(m.body(c), 1)
	press(c, 0)
	m.frames(30, func() { require.Equal(t, Score{2, c.Tick()}, *score) })
	assert.EqualValues(t, 1, wrong())
}

func TestAReplicatedResourceFollowsTheServerWithNoRollback(t *testing.T) {
	type Round struct{ Name string }
	g := newGame()
	archenet.ReplicateResource[Round](g)
	m, c := start(t, g, roundTrip100ms)
	wrong := countMispredictions(c)
	ecs.GetResource[Round](m.World).Name = "final"
	m.rest()
	assert.Equal(t, "final", ecs.GetResource[Round](c.World).Name)
	assert.Zero(t, wrong())
}

func TestRandomNumbersAreTheSameOnBothSidesAndInAResimulation(t *testing.T) {
	draws, distinct := map[[2]int64][]uint64{}, map[uint64]bool{}
	g := newGame()
	g.Simulate(forEach(func(s systemContext, e ecs.Entity, position *Position) {
		random := s.Random(e)
		position.Y += random.Float32()
		moment, number := [2]int64{s.tick.Number, int64(archenet.Get[archenet.Networked](s.World, e).ID)}, random.Uint64()
		draws[moment], distinct[number] = append(draws[moment], number), true
	}))
	m := newMatch(t, g, roundTrip100ms)
	c, _ := m.join(), m.join()
	wrong, from := countMispredictions(c), archenet.Get[Position](c.World, m.ownCopy(c)).Y
	m.shove(m.body(c), 1)
	press(c, 0)
	m.play(2 * time.Second)

	assert.EqualValues(t, 1, wrong())
	assert.InDelta(t, 60, archenet.Get[Position](c.World, m.ownCopy(c)).Y-from, 10)
	assert.Len(t, distinct, len(draws), "each entity and tick has one number, and its own")
}

func TestALatePressDrawsTheNumbersThatItWasPredictedWith(t *testing.T) {
	g := newGame()
	g.Simulate(forEach(func(s systemContext, e ecs.Entity, input *Input) {
		if random := s.Random(e); input.Fire {
			archenet.Get[Position](s.World, e).Y = 1 + float32(random.IntN(4000))
		}
	}))
	m, c := start(t, g, roundTrip100ms)
	c.Shaper.SetOutage(true)
	press(c, 0)
	m.frames(6)
	predicted := *archenet.Get[Position](c.World, m.ownCopy(c))
	c.Shaper.SetOutage(false)
	m.rest()
	assert.EqualValues(t, 1, m.Server.Stats().LatePresses)
	assert.NotZero(t, predicted)
	assert.Equal(t, predicted, *archenet.Get[Position](m.World, m.body(c)))
}

// grid is derived state: every entity's position by handle, as a spatial hash has it.
type grid struct {
	t                  *testing.T
	cells              map[ecs.Entity]Position
	reads, resimulated *int
}

func (g *grid) Initialize(*ecs.World) {}
func (g *grid) Finalize(*ecs.World)   {}
func (g *grid) Rebuild(w *ecs.World)  { g.cells = positionsIn(w) }

// Update runs first, and requires the grid to match the world.
func (g *grid) Update(w *ecs.World) {
	if g.cells == nil {
		return
	}
	*g.reads++
	if contextOf(w).tick.Resimulating {
		*g.resimulated++
	}
	require.Equal(g.t, positionsIn(w), g.cells)
	// The game itself must keep the grid up to date with the tick's own changes.
	g.cells = nil
}

func positionsIn(w *ecs.World) map[ecs.Entity]Position {
	positions := map[ecs.Entity]Position{}
	for _, e := range entitiesWith[Position](w) {
		positions[e] = *archenet.Get[Position](w, e)
	}
	return positions
}

// handleChecker notes the handles at the end of each tick, and requires them to be there at the start of the next.
type handleChecker struct {
	t       *testing.T
	handles []ecs.Entity
}

func (f *handleChecker) Initialize(*ecs.World) {}
func (f *handleChecker) Finalize(*ecs.World)   {}
func (f *handleChecker) Rebuild(w *ecs.World)  { f.handles = entitiesWith[Position](w) }

func (f *handleChecker) Update(w *ecs.World) {
	// Only a client is rebuilt, and the server's own removals are the test's.
	if f.handles != nil {
		require.Subset(f.t, entitiesWith[Position](w), f.handles, "the hash has a handle that is gone")
		f.Rebuild(w)
	}
}

func TestDerivedStateIsRebuiltBeforeAnySystemReadsIt(t *testing.T) {
	g := boltGame(1000)
	g.Simulate(func() archenet.System { return &handleChecker{t: t} })
	m, c, h := startArmed(t, g)
	watched, predicted := m.spawnAt(Position{}), m.spawnAt(Position{})
	require.NoError(t, m.Server.Predict(m.player(c), predicted))
	m.play(time.Second)

	archenet.Get[Gun](m.World, m.body(c)).Jammed = true
	m.fire(c, 0)
	for _, e := range []ecs.Entity{watched, predicted} {
		m.play(time.Second)
		m.World.RemoveEntity(e)
	}
	m.rest()
	assert.Len(t, h.disappeared, 3, "one by a rollback, and two by snapshots")
}

func TestDerivedStateIsRebuiltFromTheValuesThatSystemsWillSee(t *testing.T) {
	for _, blended := range []bool{false, true} {
		reads, resimulated := 0, 0
		g := archenet.NewGame[Input]()
		g.Simulate(func() archenet.System { return &grid{t: t, reads: &reads, resimulated: &resimulated} })
		if blended {
			archenet.Blend(g, archenet.Blending[Position, Input]{Advance: func(*Position, Input, float32, archenet.BlendContext) {}})
		} else {
			archenet.Reconcile[Position](g)
		}
		m, c := start(t, g, roundTrip100ms)
		watched := m.spawnAt(Position{})
		reads, resimulated = 0, 0
		m.frames(60, func() { m.shove(m.body(c), 1); m.shove(watched, 1) })
		assert.GreaterOrEqual(t, reads, 30)
		assert.Equal(t, blended, resimulated == 0)
	}
}
