package prediction_test

import (
	"bytes"
	"log/slog"
	"strings"
	"testing"
	"time"

	"github.com/mlange-42/arche/ecs"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/archenet/archenet"
)

// Bolt flies a unit a tick, until it is Life ticks old.
type Bolt struct {
	Aim       float32
	Age, Life int32
}

// Gun fires while it is not jammed, and remembers its last bolt.
type Gun struct {
	Jammed bool
	Last   ecs.Entity
}

// Trail is what a bolt's function adds, and nobody sends.
type Trail struct{}

func boltGame(life int32) *game {
	g := newGame()
	archenet.Reconcile[Bolt](g)
	archenet.Reconcile[Gun](g)
	g.Simulate(forEach(func(s systemContext, e ecs.Entity, bolt *Bolt) {
		archenet.Get[Position](s.World, e).Y++
		bolt.Age++
		if bolt.Age == bolt.Life {
			s.Commands.Remove(e)
		}
	}))
	g.Simulate(forEach(func(s systemContext, e ecs.Entity, input *Input) {
		if !input.Fire || archenet.Get[Gun](s.World, e).Jammed {
			return
		}
		aim, from := input.Aim, *archenet.Get[Position](s.World, e)
		s.Spawn(e, func(bolt ecs.Entity) {
			archenet.Set(s.World, bolt, Bolt{Aim: aim, Life: life})
			archenet.Set(s.World, bolt, from)
			s.World.Add(bolt, ecs.ComponentID[Trail](s.World))
			archenet.Get[Gun](s.World, e).Last = bolt
		})
	}))
	return g
}

func addGun(w *ecs.World, e ecs.Entity) {
	archenet.Set(w, e, Position{})
	archenet.Set(w, e, Gun{})
}

func startArmed(t *testing.T, g *game) (*match, *client, hookCounts) {
	m := newMatch(t, g, roundTrip100ms)
	m.build = addGun
	c := m.join()
	return m, c, countHooks(t, c)
}

// fire returns the bolt that a press spawns on the next frame.
func (m *match) fire(c *client, aim float32) ecs.Entity {
	press(c, aim)
	m.frames(1)
	bolt := archenet.Get[Gun](c.World, m.ownCopy(c)).Last
	require.True(m.t, has[archenet.View[Position]](c.World, bolt), "there is no bolt to draw")
	return bolt
}

func (m *match) onlyBolt(c *client, bolt ecs.Entity) func() {
	return func() {
		require.Equal(m.t, []ecs.Entity{bolt}, entitiesWith[Bolt](c.World))
		require.Equal(m.t, bolt, archenet.Get[Gun](c.World, m.ownCopy(c)).Last)
		require.Equal(m.t, &Sprite{Frame: 7}, archenet.Get[Sprite](c.World, bolt))
		require.True(m.t, has[Trail](c.World, bolt) && has[archenet.Mine](c.World, bolt))
	}
}

func TestAPredictedSpawnsWholeLifeNeedsNoRollback(t *testing.T) {
	for _, life := range []int32{1, 2, 3, 40} {
		m, c, h := startArmed(t, boltGame(life))
		wrong := countMispredictions(c)
		for range 3 {
			m.fire(c, 1)
			m.frames(4)
		}
		m.rest()
		assert.Zero(t, wrong(), "life %d", life)
		assert.Len(t, h.appeared, 3)
		assert.Equal(t, h.appeared, h.disappeared)
	}
}

func TestAResimulatedSpawnKeepsItsHandle(t *testing.T) {
	m, c, h := startArmed(t, boltGame(1000))
	wrong := countMispredictions(c)
	bolt := m.fire(c, 3)
	m.frames(40, m.onlyBolt(c, bolt), func() {
		if len(entitiesWith[Bolt](m.World)) == 0 {
			m.shove(m.body(c), 1)
		}
	})

	onServer := entitiesWith[Bolt](m.World)
	require.Len(t, onServer, 1)
	assert.GreaterOrEqual(t, wrong(), int64(2))
	assert.Equal(t, bolt, m.copy(c, onServer[0]))
	assert.Equal(t, xOf(m.World, onServer[0]), xOf(c.World, bolt))
	assert.Equal(t, map[ecs.Entity]int{bolt: 1}, h.appeared)
	assert.Empty(t, h.disappeared)
}

func TestASpawnThatTheServerNeverMakesDisappears(t *testing.T) {
	m, c, h := startArmed(t, boltGame(1000))
	archenet.Get[Gun](m.World, m.body(c)).Jammed = true
	bolt := m.fire(c, 3)
	m.until(func() bool { return len(entitiesWith[Bolt](c.World)) == 0 })

	assert.False(t, c.World.Alive(bolt))
	assert.Zero(t, archenet.Get[Gun](c.World, m.ownCopy(c)).Last, "a reference to it points at none")
	assert.Equal(t, map[ecs.Entity]int{bolt: 1}, h.appeared)
	assert.Equal(t, h.appeared, h.disappeared)
	m.rest()
}

func TestASpawnThatOnlyTheResimulationMakesAppearsOnce(t *testing.T) {
	m, c, h := startArmed(t, boltGame(1000))
	archenet.Get[Gun](m.World, m.body(c)).Jammed = true
	m.play(time.Second)
	archenet.Get[Gun](m.World, m.body(c)).Jammed = false
	press(c, 3)
	m.frames(1)
	require.Empty(t, entitiesWith[Bolt](c.World))

	m.until(func() bool { return len(entitiesWith[Bolt](c.World)) > 0 })
	bolt := entitiesWith[Bolt](c.World)[0]
	m.frames(30, m.onlyBolt(c, bolt))
	assert.Equal(t, map[ecs.Entity]int{bolt: 1}, h.appeared)
}

func TestALatePressStillMakesOneBoltWithItsAim(t *testing.T) {
	var lateness []int32
	for outage := range 20 {
		m, c, h := startArmed(t, boltGame(1000))
		c.Shaper.SetOutage(true)
		bolt, pressed := m.fire(c, 12.5), c.Tick()
		m.frames(outage, m.onlyBolt(c, bolt))
		c.Shaper.SetOutage(false)
		c.SetInput(Input{Aim: -40})
		m.frames(40, m.onlyBolt(c, bolt))

		onServer := entitiesWith[Bolt](m.World)
		require.Len(t, onServer, 1)
		flown := archenet.Get[Bolt](m.World, onServer[0])
		require.Equal(t, float32(12.5), flown.Aim)
		require.Equal(t, Bolt{Aim: 12.5, Age: flown.Age + int32(c.Tick()-m.Server.Tick()), Life: 1000}, *archenet.Get[Bolt](c.World, bolt))
		require.Equal(t, map[ecs.Entity]int{bolt: 1}, h.appeared)
		lateness = append(lateness, int32(m.Server.Tick()-pressed)-flown.Age)
	}
	assert.Subset(t, lateness, []int32{2, 10})
}

func TestOneTicksSpawnsAreToldApart(t *testing.T) {
	g := newGame()
	archenet.Reconcile[Bolt](g)
	g.Simulate(forEach(func(s systemContext, e ecs.Entity, input *Input) {
		for i := 0; input.Fire && i < 3; i++ {
			s.Spawn(e, func(bolt ecs.Entity) { archenet.Set(s.World, bolt, Bolt{Aim: float32(i), Life: 1}) })
		}
	}))
	// Each of them splits at once, before the server has given it an ID.
	g.Simulate(forEach(func(s systemContext, e ecs.Entity, bolt *Bolt) {
		if aim := bolt.Aim; bolt.Life == 1 {
			bolt.Life = 0
			s.Spawn(e, func(shard ecs.Entity) { archenet.Set(s.World, shard, Bolt{Aim: aim + 10}) })
		}
	}))
	m, c := start(t, g, roundTrip100ms)
	wrong := countMispredictions(c)
	press(c, 0)
	m.frames(2)
	predicted := entitiesWith[Bolt](c.World)
	m.rest()

	require.Len(t, predicted, 6)
	for i, e := range entitiesWith[Bolt](m.World) {
		assert.Equal(t, predicted[i], m.copy(c, e))
	}
	assert.Zero(t, wrong())
}

func TestAServersSpawnIsOwnedButWatched(t *testing.T) {
	g := newGame()
	archenet.Reconcile[Bolt](g)
	g.RunOnServer(forEach(func(s systemContext, e ecs.Entity, input *Input) {
		if input.Fire {
			s.Spawn(e, func(bolt ecs.Entity) { archenet.Set(s.World, bolt, Bolt{}) })
		}
	}))
	m, c := start(t, g, roundTrip100ms)
	press(c, 0)
	m.rest()
	bolts := entitiesWith[Bolt](c.World)
	require.Len(t, bolts, 1)
	assert.True(t, has[archenet.Mine](c.World, bolts[0]))
	assert.False(t, has[archenet.Simulated](c.World, bolts[0]) || has[Input](c.World, bolts[0]))
}

// Coin is taken by a press, unless it is nailed down.
type Coin struct{ Nailed bool }

func startWithCoin(t *testing.T, take func(systemContext, ecs.Entity), config ...archenet.ClientConfig) (m *match, c *client, h hookCounts, coin ecs.Entity) {
	g := newGame()
	archenet.Reconcile[Coin](g)
	archenet.Reconcile[Gun](g)
	g.Simulate(forEach(func(s systemContext, _ ecs.Entity, input *Input) {
		fires := input.Fire
		for _, e := range entitiesWith[Coin](s.World) {
			if fires && !archenet.Get[Coin](s.World, e).Nailed {
				take(s, e)
			}
		}
	}))
	m = newMatch(t, g, roundTrip100ms)
	c = m.join(config...)
	h, coin = countHooks(t, c), m.spawnAt(Position{X: 5})
	archenet.Set(m.World, coin, Coin{})
	archenet.Set(m.World, m.body(c), Gun{Last: coin})
	require.NoError(t, m.Server.Predict(m.player(c), coin))
	m.play(time.Second)
	return m, c, h, coin
}

func removeByCommand(s systemContext, e ecs.Entity) { s.Commands.Remove(e) }

func TestAnUndoneRemovalKeepsTheHandleAndTheSprite(t *testing.T) {
	m, c, h, coin := startWithCoin(t, removeByCommand)
	handle, commands := m.copy(c, coin), contextOf(c.World).Commands
	archenet.Get[Sprite](c.World, handle).Frame = 99
	archenet.Get[Coin](m.World, coin).Nailed = true
	press(c, 0)
	m.frames(1)
	assert.False(t, commands.Alive(handle))
	assert.False(t, has[Position](c.World, handle) || has[archenet.View[Position]](c.World, handle) || has[archenet.Simulated](c.World, handle))
	assert.True(t, has[Sprite](c.World, handle))

	m.until(func() bool { return commands.Alive(handle) })
	assert.Equal(t, handle, m.copy(c, coin))
	assert.Equal(t, Position{X: 5}, drawn[Position](c.World, handle))
	assert.Equal(t, &Sprite{Frame: 99}, archenet.Get[Sprite](c.World, handle))
	assert.Equal(t, handle, archenet.Get[Gun](c.World, m.ownCopy(c)).Last)
	assert.Equal(t, map[ecs.Entity]int{handle: 1}, h.appeared)
	assert.Empty(t, h.disappeared)
	m.rest()
}

func TestAReferenceToARemovedEntityNeverResolvesToAnother(t *testing.T) {
	m, c, h, coin := startWithCoin(t, removeByCommand)
	handle, wrong := m.copy(c, coin), countMispredictions(c)
	press(c, 0)
	m.frames(40, func() {
		// New entities take the freed slot, on both sides.
		m.spawnAt(Position{})
		c.World.NewEntity()
		require.False(t, contextOf(c.World).Commands.Alive(archenet.Get[Gun](c.World, m.ownCopy(c)).Last))
	})
	assert.False(t, c.World.Alive(handle))
	assert.Equal(t, map[ecs.Entity]int{handle: 1}, h.disappeared)
	assert.Zero(t, wrong())
	m.rest()
}

func TestADirectRemovalIsRecoveredFromAndReported(t *testing.T) {
	var log bytes.Buffer
	config := archenet.ClientConfig{Logger: slog.New(slog.NewTextHandler(&log, nil))}
	m, c, _, coin := startWithCoin(t, func(s systemContext, e ecs.Entity) { s.RemoveEntity(e) }, config)
	archenet.Get[Coin](m.World, coin).Nailed = true
	press(c, 0)
	m.frames(1)
	require.Empty(t, entitiesWith[Coin](c.World))
	m.rest()

	assert.Equal(t, m.copy(c, coin), archenet.Get[Gun](c.World, m.ownCopy(c)).Last)
	assert.True(t, has[Sprite](c.World, m.copy(c, coin)), "it appears again")
	assert.Positive(t, c.Stats().DirectRemovals)
	assert.Equal(t, 1, strings.Count(log.String(), "use Commands.Remove"))
}

func TestADirectRemovalBetweenFramesIsCountedOnce(t *testing.T) {
	for phase := range 2 {
		m, c := start(t, newGame(), roundTrip100ms)
		m.frames(phase)
		c.World.RemoveEntity(m.ownCopy(c))
		c.SetInput(Input{X: 1})
		m.play(time.Second)
		m.rest()
		assert.EqualValues(t, 1, c.Stats().DirectRemovals, "phase %d", phase)
		assert.Equal(t, float32(60*stepPerTick), xOf(c.World, m.ownCopy(c)))
	}
}

func TestAddedAndDroppedComponentsArePredictedAndUndone(t *testing.T) {
	g := newGame()
	archenet.Reconcile[Gun](g)
	archenet.Reconcile[Shield](g, archenet.Interpolate())
	g.Simulate(forEach(func(s systemContext, e ecs.Entity, input *Input) {
		switch {
		case !input.Fire || archenet.Get[Gun](s.World, e).Jammed:
		case has[Shield](s.World, e):
			archenet.Drop[Shield](s.Commands, e)
		default:
			archenet.Add(s.Commands, e, Shield{Strength: input.Aim})
		}
	}))
	m, c, _ := startArmed(t, g)
	own, wrong := m.ownCopy(c), countMispredictions(c)
	for _, step := range []struct {
		jammed             bool
		predicted, settled *Shield
		wrong              int64
	}{
		{true, &Shield{5}, nil, 1},
		{false, &Shield{5}, &Shield{5}, 2},
		{true, nil, &Shield{5}, 3},
		{false, nil, nil, 4},
	} {
		archenet.Get[Gun](m.World, m.body(c)).Jammed = step.jammed
		if !step.jammed {
			m.play(time.Second)
		}
		press(c, 5)
		m.frames(1)
		require.Equal(t, step.predicted, archenet.Get[Shield](c.World, own))
		require.Equal(t, step.predicted != nil, has[archenet.View[Shield]](c.World, own))
		m.rest()
		require.Equal(t, step.settled, archenet.Get[Shield](c.World, own))
		require.Equal(t, step.wrong, wrong(), "only the gun's change is a surprise")
	}
}

func TestCommandsAboutAWatchedEntityWaitForTheServer(t *testing.T) {
	m, c, _, coin := startWithCoin(t, removeByCommand)
	m.Server.Unpredict(m.player(c), coin)
	m.play(time.Second)
	handle := m.copy(c, coin)
	press(c, 0)
	m.frames(3)
	assert.Equal(t, float32(5), xOf(c.World, handle))
	m.rest()
	assert.False(t, c.World.Alive(handle))
}
