package integration_test

import (
	"math/rand/v2"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/mlange-42/arche/ecs"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/archenet/archenet"
	netecs "github.com/archenet/archenet/ecs"
	"github.com/archenet/archenet/internal/runner"
	"github.com/archenet/archenet/nettest"
	"github.com/archenet/archenet/transport"
)

type (
	churnLabel struct {
		Text string
		Tags []uint16 `net:"maxlen=8"`
	}
	churnSecret struct{ Code int64 }
	churnTarget struct{ Entity ecs.Entity }
	churnParent struct{ ecs.Relation }
	churnFlag   struct{}
	churnScore  struct{ Points int32 }
)

// randomChanger changes a server's world at random, in every way that a game can.
type randomChanger struct {
	*nettest.Match[runner.Input]
	random   *rand.Rand
	entities []ecs.Entity
	// maxEntities bounds the entities, and changeKinds is how many kinds of change are made.
	maxEntities, changeKinds int
}

func newRandomChangeGame(options ...archenet.GameOption) *archenet.Game[runner.Input] {
	g := runner.NewGame(options...)
	archenet.Replicate[churnLabel](g)
	archenet.Replicate[churnSecret](g, archenet.OwnerOnly())
	archenet.Reconcile[churnTarget](g)
	archenet.Reconcile[churnParent](g)
	archenet.Reconcile[churnFlag](g)
	archenet.ReplicateResource[churnScore](g)
	return g
}

func (c *randomChanger) pick() ecs.Entity { return c.entities[c.random.IntN(len(c.entities))] }

func (c *randomChanger) change(t require.TestingT) {
	w, random := c.World, c.random
	if len(c.entities) == 0 || len(c.entities) < c.maxEntities && random.IntN(4) == 0 {
		e := runner.Spawn(w)
		archenet.Set(w, e, archenet.Networked{})
		c.entities = append(c.entities, e)
		return
	}
	e, players := c.pick(), append(c.Server.Players(), archenet.Player{})
	player, adds := players[random.IntN(len(players))], random.IntN(3) > 0
	switch random.IntN(c.changeKinds) {
	case 0, 1:
		netecs.Remove(w, e)
		c.entities = slices.DeleteFunc(c.entities, func(other ecs.Entity) bool { return other == e })
	case 2, 3:
		setOrUnset(w, e, adds, runner.Position{X: 2000*random.Float32() - 1000, Y: random.Float32()})
	case 4:
		setOrUnset(w, e, adds, churnLabel{strings.Repeat("x", random.IntN(200)), make([]uint16, random.IntN(9))})
	case 5:
		c.Server.Own(player, e)
	case 6:
		setOrUnset(w, e, adds, churnTarget{c.pick()})
	case 7:
		if adds {
			netecs.Relate[churnParent](w, e, c.pick())
		} else {
			netecs.Unset[churnParent](w, e)
		}
	case 8:
		setOrUnset(w, e, adds, churnFlag{})
	case 9:
		setOrUnset(w, e, !adds, archenet.Frozen{})
	case 10:
		setOrUnset(w, e, !adds, archenet.Exact{})
	case 11:
		setOrUnset(w, e, adds, churnSecret{random.Int64()})
	case 12:
		if !adds {
			c.Server.Unpredict(player, e)
		} else if player.ID != 0 {
			require.NoError(t, c.Server.Predict(player, e))
		}
	case 13:
		ecs.GetResource[churnScore](w).Points++
	}
}

func setOrUnset[T any](w *ecs.World, e ecs.Entity, present bool, value T) {
	if present {
		archenet.Set(w, e, value)
	} else {
		netecs.Unset[T](w, e)
	}
}

func (c *randomChanger) join(t require.TestingT) {
	client, err := c.Join()
	require.NoError(t, err)
	client.Script = runner.Wander(c.random.Uint64())
}

// run makes about perSecond changes a second.
func (c *randomChanger) run(t require.TestingT, d time.Duration, perSecond float64) {
	for end := c.Elapsed() + d; c.Elapsed() < end; {
		before := c.Elapsed()
		require.NoError(t, c.Step())
		for range int(perSecond*(c.Elapsed()-before).Seconds() + c.random.Float64()) {
			c.change(t)
		}
	}
}

func (c *randomChanger) settle(t require.TestingT) {
	for _, client := range c.Clients {
		client.Script = nil
		client.SetInput(runner.Input{})
	}
	require.NoError(t, c.Start())
	// Stamina takes over three seconds to stop changing.
	require.NoError(t, c.Run(6*time.Second))
	require.NoError(t, c.Converge(20*time.Second))
}

func TestAnyRunOfChangesConvergesOnAnyLink(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		seed := rapid.Uint64().Draw(t, "seed")
		options := []archenet.GameOption{archenet.TickRate(rapid.IntRange(10, 128).Draw(t, "tick rate"))}
		if rapid.Bool().Draw(t, "on change") {
			options = append(options, archenet.SendOnChange())
		}
		// rapid favours small numbers, so these are subtracted from the worst values.
		delay := 500 - rapid.IntRange(0, 500).Draw(t, "milliseconds under the longest delay")
		jitter := rapid.IntRange(0, delay/2).Draw(t, "jitter")
		link := transport.Link{
			Latency: time.Duration(delay-jitter) * time.Millisecond, Jitter: time.Duration(jitter) * time.Millisecond,
			Loss: float64(50-rapid.IntRange(0, 50).Draw(t, "points under the worst loss")) / 100, Duplicate: rapid.Float64Range(0, 0.2).Draw(t, "duplicates"),
		}
		match, err := nettest.New(newRandomChangeGame(options...), nettest.Config{Link: link, Seed: seed})
		require.NoError(t, err)
		c := &randomChanger{Match: match, random: rand.New(rand.NewPCG(seed, 2)), changeKinds: 14, maxEntities: rapid.SampledFrom([]int{3, 20, 100}).Draw(t, "entities")}
		perSecond := rapid.SampledFrom([]float64{3, 30, 200}).Draw(t, "changes a second")

		c.join(t)
		first, present := c.Clients[0], map[ecs.Entity]bool{}
		first.OnAppear(func(e ecs.Entity) { require.False(t, present[e]); present[e] = true })
		first.OnDisappear(func(e ecs.Entity) { require.True(t, present[e]); delete(present, e) })
		require.NoError(t, c.Start())
		c.run(t, time.Second, perSecond)
		c.join(t)
		c.run(t, 3*time.Second, perSecond)
		c.settle(t)

		require.Len(t, present, len(c.entities))
		for _, client := range c.Clients {
			require.Zero(t, client.Stats().BadPackets+client.Stats().Recovered)
		}
		require.Zero(t, c.Server.Stats().BadPackets)
	})
}

func TestMemoryIsFlatOverAnHourOfEntitiesComingAndGoing(t *testing.T) {
	if testing.Short() {
		t.Skip("an hour of virtual play")
	}
	match, err := nettest.New(newRandomChangeGame(archenet.TickRate(20)), nettest.Config{Link: nettest.Poor, Seed: 1})
	require.NoError(t, err)
	// arche never frees an archetype, so the kinds of change are few enough to meet each one early.
	c := &randomChanger{Match: match, random: rand.New(rand.NewPCG(1, 2)), changeKinds: 6, maxEntities: 12}
	c.join(t)
	appeared := 0
	c.Clients[0].OnAppear(func(ecs.Entity) { appeared++ })
	heapAfter := func(d time.Duration) float64 {
		c.run(t, d, 40)
		var memory runtime.MemStats
		runtime.GC()
		runtime.GC()
		runtime.ReadMemStats(&memory)
		return float64(memory.HeapAlloc)
	}

	early, late := heapAfter(20*time.Minute), heapAfter(40*time.Minute)

	assert.Greater(t, appeared, 10_000)
	assert.Less(t, late, 1.05*early)
	c.settle(t)
}
