package prediction_test

import (
	"flag"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/mlange-42/arche/ecs"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/archenet/archenet"
	_ "github.com/archenet/archenet/internal/seeded"
	"github.com/archenet/archenet/nettest"
)

// Shot names one press's effect on one body. A press's aim is a serial number, so no two shots are equal.
type Shot struct {
	Body   archenet.NetID
	Serial int32
}

// Rocket is a spawn that knows its shot.
type Rocket struct {
	Shot
	Life    int32
	Shooter ecs.Entity
}

// Report is the event of a rocket's launch or its end.
type Report struct {
	Shot
	Ended bool
	X     float32
}

// brawlGame has presses launch rockets and toggle shields. Rockets end by age, or at another's shield.
func brawlGame(onServer func(Report), options ...archenet.GameOption) *game {
	g := newGame(options...)
	archenet.Reconcile[Gun](g, archenet.PredictorsOnly())
	archenet.Reconcile[Shield](g, archenet.Interpolate(), archenet.Smooth())
	archenet.Reconcile[Rocket](g)
	archenet.Event[Report](g)
	report := func(s systemContext, e ecs.Entity, r Report) {
		archenet.Emit(s.Commands, e, r)
		if !has[archenet.History](s.World, e) {
			onServer(r)
		}
	}
	g.Simulate(forEach(func(s systemContext, e ecs.Entity, rocket *Rocket) {
		at := archenet.Get[Position](s.World, e)
		at.X += 2 * stepPerTick
		rocket.Life--
		for _, shielded := range entitiesWith[Shield](s.World) {
			if gap := xOf(s.World, shielded) - at.X; shielded != rocket.Shooter && gap > 0 && gap < 1 {
				rocket.Life = 0
			}
		}
		if rocket.Life == 0 {
			s.Commands.Remove(e)
			report(s, e, Report{rocket.Shot, true, at.X})
		}
	}))
	g.Simulate(forEach(func(s systemContext, e ecs.Entity, input *Input) {
		if !input.Fire || archenet.Get[Gun](s.World, e).Jammed {
			return
		}
		random, from := s.Random(e), *archenet.Get[Position](s.World, e)
		rocket := Rocket{Shot{archenet.Get[archenet.Networked](s.World, e).ID, int32(input.Aim)}, 1 + int32(random.IntN(40)), e}
		report(s, e, Report{Shot: rocket.Shot, X: from.X})
		s.Spawn(e, func(spawned ecs.Entity) {
			archenet.Set(s.World, spawned, rocket)
			archenet.Set(s.World, spawned, from)
			archenet.Get[Gun](s.World, e).Last = spawned
		})
		if has[Shield](s.World, e) {
			archenet.Drop[Shield](s.Commands, e)
		} else {
			archenet.Add(s.Commands, e, Shield{Strength: random.Float32()})
		}
	}))
	return g
}

// clientObserver records the hooks and events that one client has been told of.
type clientObserver struct {
	*client
	hookCounts
	// timesPlayed counts each report's plays, less its cancellations. unconfirmed has the predicted events that are neither
	// confirmed nor cancelled yet.
	timesPlayed map[Report]int
	unconfirmed map[uint32]Report
	ids         map[uint32]bool
	launches    map[Shot]int
}

func newClientObserver(t *rapid.T, c *client) *clientObserver {
	w := &clientObserver{c, countHooks(t, c), map[Report]int{}, map[uint32]Report{}, map[uint32]bool{}, map[Shot]int{}}
	archenet.OnEvent(c.Client, func(r Report, heard archenet.Heard) {
		r.X = 0
		if heard.Status.New() {
			require.False(t, w.ids[heard.ID], "%+v has the ID of another", r)
			w.ids[heard.ID] = true
			w.timesPlayed[r]++
		} else {
			require.Equal(t, r, w.unconfirmed[heard.ID], "a verdict on what was not predicted, or a second one")
			delete(w.unconfirmed, heard.ID)
		}
		switch heard.Status {
		case archenet.Predicted:
			w.unconfirmed[heard.ID] = r
		case archenet.Cancelled:
			w.timesPlayed[r]--
		}
		if !r.Ended && heard.Status.New() {
			w.launches[r.Shot]++
		}
	})
	return w
}

func (w *clientObserver) checkFrame(t *rapid.T) {
	shots, commands := map[Shot]bool{}, contextOf(w.World).Commands
	for _, e := range entitiesWith[Rocket](w.World) {
		rocket := archenet.Get[Rocket](w.World, e)
		require.False(t, shots[rocket.Shot], "%+v is doubled", rocket.Shot)
		shots[rocket.Shot] = true
		require.True(t, w.Entity(rocket.Body) == rocket.Shooter, "%+v refers to a stranger", rocket.Shot)
		// A watched rocket gets its view when the view time reaches it.
		hasViewIfDue := has[archenet.View[Position]](w.World, e) || !has[archenet.Simulated](w.World, e)
		require.True(t, has[Sprite](w.World, e) && hasViewIfDue, "%+v cannot be drawn", rocket.Shot)
	}
	for _, e := range entitiesWith[Gun](w.World) {
		if last := archenet.Get[Gun](w.World, e).Last; commands.Alive(last) {
			require.Equal(t, e, archenet.Get[Rocket](w.World, last).Shooter, "a reference to a stranger")
		}
	}
}

func (w *clientObserver) checkEnd(t *rapid.T, emitted map[Report]int) {
	require.Empty(t, w.unconfirmed, "predictions with no verdict")
	for r, count := range w.timesPlayed {
		require.Equal(t, emitted[r], count, "%+v", r)
	}
	for r := range emitted {
		require.Equal(t, 1, w.timesPlayed[r], "%+v", r)
	}
	for shot, count := range w.launches {
		require.Equal(t, 1, count, "the launch of %+v", shot)
	}
	for e, count := range w.appeared {
		require.Equal(t, 1, count)
		require.Equal(t, !w.World.Alive(e), w.disappeared[e] == 1)
	}
	for e, count := range w.disappeared {
		require.Equal(t, []int{1, 1}, []int{w.appeared[e], count})
	}
	require.Zero(t, w.Stats().DirectRemovals+w.Stats().Recovered)
}

// changeUnpredictably does on the server what no client can predict.
func (m *match) changeUnpredictably(random *rand.Rand, bodies []ecs.Entity) {
	body, player := bodies[random.IntN(len(bodies))], m.player(m.Clients[random.IntN(len(m.Clients))])
	rockets := entitiesWith[Rocket](m.World)
	switch action := random.IntN(8); {
	case action == 0:
		m.shove(body, float32(random.IntN(9)-4))
	case action == 1:
		archenet.Get[Gun](m.World, body).Jammed = random.IntN(3) == 0
	case action == 2:
		m.Server.Own(player, body)
	case action == 3:
		require.NoError(m.t, m.Server.Predict(player, body))
	case action == 4:
		m.Server.Unpredict(player, body)
	case action == 5:
		m.Clients[random.IntN(len(m.Clients))].Shaper.SetOutage(true)
	case action == 6 && len(rockets) > 0:
		m.Server.Unpredict(player, rockets[random.IntN(len(rockets))])
	case action == 7 && len(rockets) > 0:
		m.World.RemoveEntity(rockets[random.IntN(len(rockets))])
	}
}

func TestStructuralPredictionConvergesAndTellsTheGameOnce(t *testing.T) {
	// Each check is a whole match, so there are fewer than usual, unless -rapid.checks asks for more.
	if checks := flag.Lookup("rapid.checks"); checks.Value.String() == checks.DefValue {
		require.NoError(t, checks.Value.Set("25"))
	}
	var rockets, rollbacks int64
	rapid.Check(t, func(t *rapid.T) {
		seed := rapid.Uint64().Draw(t, "seed")
		options := []archenet.GameOption{archenet.TickRate(rapid.SampledFrom([]int{60, 30}).Draw(t, "tick rate"))}
		if rapid.Bool().Draw(t, "on change") {
			options = append(options, archenet.SendOnChange())
		}
		emitted := map[Report]int{}
		g := brawlGame(func(r Report) { r.X = 0; emitted[r]++ }, options...)
		m := newMatch(t, g, nettest.Config{Link: rapid.SampledFrom(everyLink).Draw(t, "link"), Seed: seed, Frame: time.Second / 50})
		m.build = addGun
		var witnesses []*clientObserver
		for range 2 {
			c, err := m.Join(archenet.ClientConfig{InputDelay: rapid.SampledFrom([]int{0, 0, 3}).Draw(t, "input delay")})
			require.NoError(t, err)
			witnesses = append(witnesses, newClientObserver(t, c))
		}
		require.NoError(t, m.Start())
		spare := m.spawnAt(Position{X: 3})
		archenet.Set(m.World, spare, Gun{})
		m.play(time.Second)
		// Enough bystanders, now and then, to spread a snapshot over several datagrams.
		var crowd []ecs.Entity
		for range rapid.SampledFrom([]int{0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 300}).Draw(t, "crowd") {
			crowd = append(crowd, m.spawnAt(Position{}))
		}

		random, serial := rand.New(rand.NewPCG(seed, 0)), float32(0)
		m.frames(150, func() {
			for _, w := range witnesses {
				w.checkFrame(t)
				if random.IntN(15) == 0 {
					w.SetInput(Input{X: float32(random.IntN(3) - 1)})
				}
				if random.IntN(8) == 0 {
					serial++
					press(w.client, serial)
				}
				if random.IntN(8) == 0 {
					w.Shaper.SetOutage(false)
				}
			}
			for _, e := range crowd {
				*archenet.Get[Position](m.World, e) = Position{4000 * random.Float32(), 4000 * random.Float32()}
			}
			if random.IntN(4) == 0 {
				m.changeUnpredictably(random, entitiesWith[Gun](m.World))
			}
		})
		for _, w := range witnesses {
			w.Shaper.SetOutage(false)
			w.SetInput(Input{})
		}
		for _, e := range crowd {
			m.World.RemoveEntity(e)
		}
		m.frames(100, func() { witnesses[0].checkFrame(t); witnesses[1].checkFrame(t) })
		m.rest()
		for _, w := range witnesses {
			w.checkEnd(t, emitted)
			rollbacks += w.Stats().Mispredictions
		}
		rockets += int64(len(emitted))
	})
	require.Positive(t, rockets)
	require.Positive(t, rollbacks)
}
