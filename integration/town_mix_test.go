package integration_test

import (
	"bytes"
	"errors"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/mlange-42/arche/ecs"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/archenet/archenet"
	"github.com/archenet/archenet/internal/runner"
	"github.com/archenet/archenet/nettest"
)

// townsfolk is one client's part in a random match.
type townsfolk struct {
	*nettest.Client[runner.Input]
	local *archenet.LocalPlayer[runner.Input]
	// submitted has the IDs of the actions for the systems, and asked those of the ones for the server alone.
	submitted, asked []archenet.ActionID
	backAt           time.Duration
	present          map[ecs.Entity]bool
}

// act has the client's players do something, about four times a second.
func (f *townsfolk) act(t require.TestingT, random *rand.Rand, now time.Duration) {
	f.Shaper.SetOutage(now < f.backAt)
	var by archenet.Actor = f.Client
	if f.local != nil && f.local.Player() != 0 && random.IntN(2) == 0 {
		by = f.local
		f.local.SetInput(runner.Input{X: random.Float32(), Jump: random.IntN(30) == 0})
	}
	trees := append(drawnTrees(f.World), ecs.Entity{})
	tree := func() ecs.Entity { return trees[random.IntN(len(trees))] }
	switch roll := random.IntN(600); {
	case roll < 8:
		for range 1 + random.IntN(30) {
			f.submitted = append(f.submitted, submit(t, by, Pave{random.Int32N(1500)}))
		}
	case roll < 18:
		f.submitted = append(f.submitted, submit(t, by, Plant{random.Float32()}))
	case roll < 24:
		f.submitted = append(f.submitted, submit(t, by, Prune{tree()}))
	case roll < 27:
		f.submitted = append(f.submitted, submit(t, by, Fell{tree()}))
	case roll < 35:
		f.submitted = append(f.submitted, submit(t, by, Graft{tree(), tree()}))
	case roll < 38:
		f.asked = append(f.asked, submit(t, by, Ask{}))
	case roll < 40 && f.local == nil:
		local, err := f.AddLocalPlayer("", nil)
		require.NoError(t, err)
		f.local = local
	case roll == 40 && f.local != nil:
		f.local.Leave()
		f.local = nil
	case roll == 41 && now > f.backAt+8*time.Second:
		// The longest are resumed on a new connection.
		f.backAt = now + time.Duration(random.IntN(7000))*time.Millisecond
	}
}

// check holds what must be true of every frame.
func (f *townsfolk) check(t require.TestingT) {
	require.NoError(t, f.Err())
	require.Equal(t, townStock, countPaved(f.World)+int(stones(f.World)), "each stone is in the pile or on a tile")
	var children archenet.Ordered
	for _, e := range children.Entities(f.World, ecs.All(ecs.ComponentID[Crown](f.World))) {
		parent := crownOf(f.World, e)
		require.True(t, parent.IsZero() || archenet.Get[Tree](f.World, parent) != nil, "a child has its parent")
	}
}

func TestInAnyMixOfTheTownsDoingsEveryActionHasOneAnswerInOrder(test *testing.T) {
	rapid.Check(test, func(t *rapid.T) {
		seed := rapid.Uint64().Draw(t, "seed")
		link := allLinks[rapid.SampledFrom([]string{"awful", "poor", "good", "lan"}).Draw(t, "link")]
		random, g, ran := rand.New(rand.NewPCG(seed, 7)), newTown(), 0
		g.RunOnServer(func() archenet.System {
			return archenet.SystemFunc(func(w *ecs.World) {
				for range archenet.Answers[Pave, Why](ecs.GetResource[archenet.Commands](w)) {
					ran++
				}
			})
		})
		m := startTown(test, g, nettest.Config{Link: link, Seed: seed, Server: archenet.ServerConfig{MaxLocalPlayers: 2}}, 2)
		var file bytes.Buffer
		recording, err := m.Server.Record(&file, archenet.RecordConfig{Inline: true})
		require.NoError(t, err)

		var folk []*townsfolk
		paveAnswers := map[archenet.ActionStatus]int{}
		for i, c := range m.Clients {
			f := &townsfolk{Client: c, present: map[ecs.Entity]bool{}, backAt: -time.Minute}
			c.Script = runner.Wander(seed + uint64(i))
			c.OnAppear(func(e ecs.Entity) { require.False(t, f.present[e]); f.present[e] = true })
			c.OnDisappear(func(e ecs.Entity) { delete(f.present, e) })
			archenet.OnAnswer(c.Client, func(a archenet.Answer[Pave, Why]) { paveAnswers[a.Status]++ })
			folk = append(folk, f)
		}
		frames := 600
		if testing.Short() {
			frames = 100
		}
		for range frames {
			if random.IntN(100) == 0 {
				require.NoError(t, m.Server.SetSpeed([]float64{0, 0, 1, 1, 0.3, 2.5, 8}[random.IntN(7)]))
			}
			for _, f := range folk {
				f.act(t, random, m.Elapsed())
			}
			require.NoError(t, m.Step())
			for _, f := range folk {
				f.check(t)
			}
		}

		require.NoError(t, m.Server.SetSpeed(1))
		for _, f := range folk {
			f.Shaper.SetOutage(false)
			f.Script = nil
			f.SetInput(runner.Input{})
			if f.local != nil {
				f.local.SetInput(runner.Input{})
			}
		}
		for _, f := range folk {
			require.NoError(t, m.RunUntil(time.Minute, func() bool { return len(m.answers[f.Client]) >= len(f.submitted)+len(f.asked) }))
		}
		require.NoError(t, errors.Join(m.Run(2*time.Second), m.Converge(20*time.Second), recording.Close()))
		for _, f := range folk {
			var answered, replied []archenet.ActionID
			for _, answer := range m.answers[f.Client] {
				if slices.Contains(f.asked, answer.id) {
					replied = append(replied, answer.id)
				} else {
					answered = append(answered, answer.id)
				}
			}
			require.Equal(t, f.submitted, answered)
			require.Equal(t, f.asked, replied)
			require.Zero(t, f.Stats().BadPackets+f.Stats().Recovered+m.Server.Stats().BadPackets)
			f.check(t)
		}
		require.Equal(t, ran, paveAnswers[archenet.Accepted]+paveAnswers[archenet.Refused])
		require.Equal(t, countPaved(m.World), paveAnswers[archenet.Accepted])
		requireVerifies(t, &file, g, m.Server.StateHash())
	})
}
