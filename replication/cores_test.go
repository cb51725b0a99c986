package replication_test

import (
	"bytes"
	"math/rand/v2"
	"runtime"
	"testing"

	arche "github.com/mlange-42/arche/ecs"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/archenet/archenet/ecs"
	"github.com/archenet/archenet/replication/internal/send"
)

// useAllCores has senders share out even the smallest snapshot among four goroutines, until the test ends.
func useAllCores(t *testing.T) {
	workPerCore, cores := send.WorkPerCore, runtime.GOMAXPROCS(4)
	send.WorkPerCore = 1
	t.Cleanup(func() {
		send.WorkPerCore = workPerCore
		runtime.GOMAXPROCS(cores)
	})
}

// goroutine returns the start of the calling goroutine's stack trace, which has its number.
func goroutine() string {
	trace := make([]byte, 32)
	name, _, _ := bytes.Cut(trace[:runtime.Stack(trace, false)], []byte("["))
	return string(name)
}

func TestTheGamesFunctionsRunOnlyOnTheCallersGoroutine(t *testing.T) {
	useAllCores(t)
	r, callers := newRig(t), map[string]map[string]bool{"Locate": {}, "Rule": {}, "Priority": {}}
	c := newRandomWorld(r, rand.New(rand.NewPCG(1, 2)), 100)
	r.seeWithin(120)
	interest, locate := &r.sender.Interest, r.sender.Interest.Locate
	interest.Locate = func(e arche.Entity) ([3]float32, bool) {
		callers["Locate"][goroutine()] = true
		return locate(e)
	}
	interest.Rule = func(_ ecs.PlayerID, e arche.Entity) bool {
		callers["Rule"][goroutine()] = true
		return e.ID()%5 != 0
	}
	interest.Priority = func(ecs.PlayerID, arche.Entity, float32) float32 {
		callers["Priority"][goroutine()] = true
		return 1
	}
	for i := range 8 {
		r.watch(r.join(2000), c.all[i])
	}
	for range 10 {
		c.step()
		r.run(1)
	}
	assert.Equal(t, 4, send.Workers(r.sender))
	for name, seen := range callers {
		assert.Equal(t, map[string]bool{goroutine(): true}, seen, name)
	}
}

// Under the race detector, this also shows that encoders write to nothing that they share. A metered sender has only one.
func TestAnyWorldIsTheSameBytesOnOneCoreAndOnSeveral(t *testing.T) {
	useAllCores(t)
	rapid.Check(t, func(t *rapid.T) {
		seed, entities := rapid.Uint64().Draw(t, "seed"), rapid.IntRange(1, 100).Draw(t, "entities")
		hasRadius, hasRule, hasWeights := rapid.Bool().Draw(t, "radius"), rapid.Bool().Draw(t, "rule"), rapid.Bool().Draw(t, "weights")
		budgets := rapid.SliceOfN(rapid.SampledFrom([]int{unlimited, 20_000, 3000}), 4, 4).Draw(t, "budgets")
		play := func(meter map[string]int64) (sent [][]packet) {
			r, random := newRig(t), rand.New(rand.NewPCG(seed, 1))
			r.sender.Meter = meter
			if hasRadius {
				r.seeWithin(100)
			}
			if hasRule {
				r.sender.Interest.Rule = func(player ecs.PlayerID, e arche.Entity) bool { return player%2 == 0 || get[Flag](r.World, e) == nil }
			}
			if hasWeights {
				r.sender.Interest.Priority = func(_ ecs.PlayerID, e arche.Entity, _ float32) float32 { return float32(e.ID() % 4) }
			}
			c := newRandomWorld(r, random, entities)
			var links []*badLink
			for i, budget := range budgets {
				v := r.join(budget)
				set(r, c.any(), ecs.Owner{Player: v.id})
				links = append(links, newBadLink(v, random, 0.2, i%2*3, i/2))
			}
			for range 20 {
				c.step()
				r.send()
				for _, l := range links {
					l.carry()
					sent = append(sent, l.packets)
				}
			}
			r.requireNoPageIsLeft()
			return sent
		}
		require.Equal(t, play(map[string]int64{}), play(nil))
	})
}
