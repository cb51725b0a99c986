package judge_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/mlange-42/arche/ecs"
	"github.com/mlange-42/arche/generic"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/archenet/archenet"
	"github.com/archenet/archenet/internal/runner"
	_ "github.com/archenet/archenet/internal/seeded"
	"github.com/archenet/archenet/nettest"
	"github.com/archenet/archenet/transport"
)

type (
	velocity struct{ X, Y float32 }
	// spin is predicted but not smoothed, and shield is only replicated. Both come and go.
	spin struct {
		Angle float32 `net:"angle"`
	}
	shield struct {
		Charge float32 `net:"min=0,max=1000,step=0.01"`
		Level  uint8
	}
)

func newBusyGame(tickRate, snapshotRate int) *archenet.Game[runner.Input] {
	g := runner.NewGame(archenet.TickRate(tickRate), archenet.SnapshotRate(snapshotRate))
	archenet.Reconcile[velocity](g)
	archenet.Reconcile[spin](g, archenet.Interpolate())
	archenet.Replicate[shield](g, archenet.Interpolate())
	archenet.Event[shout](g)
	g.Simulate(each(func(w *ecs.World, e ecs.Entity, v *velocity, tick *archenet.Tick) {
		p := archenet.Get[position](w, e)
		p.X, p.Y = p.X+v.X*tick.Delta, p.Y+v.Y*tick.Delta
	}))
	g.Simulate(each(func(_ *ecs.World, _ ecs.Entity, s *spin, tick *archenet.Tick) { s.Angle += 2 * tick.Delta }))
	g.RunOnServer(each(func(_ *ecs.World, _ ecs.Entity, s *shield, tick *archenet.Tick) {
		s.Charge += 5 * tick.Delta
		s.Level = uint8(s.Charge)
	}))
	// A jump throws a ball, which its thrower predicts.
	g.Simulate(each(func(w *ecs.World, e ecs.Entity, input *runner.Input, _ *archenet.Tick) {
		if input.Jump && archenet.Get[runner.Tally](w, e) != nil {
			from := *archenet.Get[position](w, e)
			ecs.GetResource[archenet.Commands](w).Spawn(e, func(ball ecs.Entity) {
				archenet.Set(w, ball, from)
				archenet.Set(w, ball, velocity{X: 15})
			})
		}
	}))
	return g
}

// each makes a system that calls update for every simulated entity with a T.
func each[T any](update func(*ecs.World, ecs.Entity, *T, *archenet.Tick)) func() archenet.System {
	return func() archenet.System {
		var ordered archenet.Ordered
		filter := generic.NewFilter1[T]().With(generic.T[archenet.Simulated]())
		return archenet.SystemFunc(func(w *ecs.World) {
			for _, e := range ordered.Entities(w, filter.Filter(w)) {
				update(w, e, archenet.Get[T](w, e), ecs.GetResource[archenet.Tick](w))
			}
		})
	}
}

// busyMatch is a match in which the server changes something at random, about twenty times a second.
// It keeps its own time, so that its server can stall.
type busyMatch struct {
	*nettest.Match[runner.Input]
	t       require.TestingT
	random  *rand.Rand
	frame   time.Duration
	now     time.Time
	elapsed time.Duration
	scripts []func(time.Duration) runner.Input
	hidden  map[sighting]bool
	bodies  archenet.Ordered
}

type sighting struct {
	player archenet.PlayerID
	entity ecs.Entity
}

// setup is what a busy match is made from.
type setup struct {
	TickRate, SnapshotRate, FrameRate int
	Link                              transport.Link
	Seed                              uint64
}

func drawSetup(t *rapid.T) setup {
	return setup{
		TickRate: rapid.IntRange(10, 128).Draw(t, "ticks"), SnapshotRate: rapid.IntRange(10, 60).Draw(t, "snapshots"),
		FrameRate: rapid.IntRange(30, 240).Draw(t, "frames"), Seed: rapid.Uint64Range(0, 1<<20).Draw(t, "seed"),
		Link: transport.Link{Latency: drawMillis(t, "latency", 0, 150), Jitter: drawMillis(t, "jitter", 0, 20)},
	}
}

func drawMillis(t *rapid.T, name string, least, most int) time.Duration {
	return time.Duration(rapid.IntRange(least, most).Draw(t, name)) * time.Millisecond
}

func startBusyMatch(t require.TestingT, s setup) *busyMatch {
	m := &busyMatch{t: t, random: rand.New(rand.NewPCG(s.Seed, 0)), frame: time.Second / time.Duration(s.FrameRate), hidden: map[sighting]bool{}}
	var err error
	m.Match, err = nettest.New(newBusyGame(s.TickRate, s.SnapshotRate), nettest.Config{Link: s.Link, Seed: s.Seed, Frame: m.frame, Judge: true})
	require.NoError(t, err)
	m.Server.OnJoin(func(p archenet.Player) { m.Server.Own(p, runner.Spawn(m.World)) })
	m.Server.SeeIf(func(player archenet.PlayerID, e ecs.Entity) bool { return !m.hidden[sighting{player, e}] })
	for i := range uint64(2) {
		_, err := m.Join()
		require.NoError(t, err)
		m.scripts = append(m.scripts, runner.Wander(s.Seed+i))
	}
	require.NoError(t, m.Start())
	m.now = m.Now()
	return m
}

// play lets time pass, with or without the server.
func (m *busyMatch) play(length time.Duration, serves bool) {
	const changesPerSecond = 20
	for end := m.elapsed + length; m.elapsed < end; {
		m.now, m.elapsed = m.now.Add(m.frame), m.elapsed+m.frame
		if serves {
			if m.random.Float64() < changesPerSecond*m.frame.Seconds() {
				m.change()
			}
			require.NoError(m.t, m.Server.Update(m.now))
		}
		for i, c := range m.Clients {
			c.SetInput(m.scripts[i](m.elapsed))
			require.NoError(m.t, c.Update(m.now))
		}
	}
}

func (m *busyMatch) within(limit float32) float32 { return limit * (2*m.random.Float32() - 1) }

// change does one random thing to a random ball.
func (m *busyMatch) change() {
	w, commands := m.World, ecs.GetResource[archenet.Commands](m.World)
	balls := slices.Clone(m.bodies.Entities(w, generic.NewFilter1[velocity]().Filter(w)))
	if m.random.IntN(8) >= len(balls) {
		e := w.NewEntity()
		archenet.Set(w, e, position{X: m.within(50), Y: m.within(50)})
		archenet.Set(w, e, velocity{m.within(20), m.within(20)})
		archenet.Set(w, e, archenet.Networked{})
		balls = []ecs.Entity{e}
	}
	e, player := balls[m.random.IntN(len(balls))], m.Server.Players()[m.random.IntN(len(m.Clients))]
	switch m.random.IntN(11) {
	case 0:
		archenet.Remove(w, e)
	case 1:
		archenet.Emit(commands, e, shout{})
		commands.Remove(e)
	case 2:
		archenet.Emit(commands, e, shout{})
		archenet.Set(w, e, velocity{m.within(20), m.within(20)})
	case 3:
		toggle(w, e, spin{Angle: m.within(3)})
	case 4:
		toggle(w, e, shield{})
	case 5, 6:
		m.hidden[sighting{player.ID, e}] = !m.hidden[sighting{player.ID, e}]
	case 7:
		m.Server.Own(player, e)
	case 8:
		require.NoError(m.t, m.Server.Predict(player, e))
	case 9:
		m.Server.Unpredict(player, e)
	case 10:
		archenet.Set(w, e, position{X: m.within(50), Y: m.within(50)})
		commands.Teleport(e)
	}
}

func toggle[T any](w *ecs.World, e ecs.Entity, value T) {
	if archenet.Get[T](w, e) == nil {
		archenet.Set(w, e, value)
	} else {
		archenet.Unset[T](w, e)
	}
}

// requireNoGlitchFor forgets the frames so far, and judges those of the next seconds.
func (m *busyMatch) requireNoGlitchFor(length time.Duration, about string) {
	for _, c := range m.Clients {
		m.Server.Judge(c.Client)
	}
	m.play(length, true)
	verdict := m.Server.Verdict()
	require.Greater(m.t, verdict.Frames, int64(length/m.frame), "over half of the frames were judged")
	require.Zero(m.t, verdict.Glitched, "%s\n%v", about, verdict)
}

// roundTrip is the longest on a link.
func roundTrip(link transport.Link) time.Duration { return 2 * (link.Latency + link.Jitter) }

// check runs a property beside the others. Each plays a hundred matches, so a short run leaves them out.
func check(t *testing.T, property func(*rapid.T)) {
	if testing.Short() {
		t.Skip("this plays many matches")
	}
	t.Parallel()
	rapid.Check(t, property)
}

func TestNoFrameHasAGlitchOnALosslessLink(t *testing.T) {
	check(t, func(t *rapid.T) {
		s := drawSetup(t)
		startBusyMatch(t, s).requireNoGlitchFor(5*time.Second, fmt.Sprintf("%+v", s))
	})
}

func TestGlitchesEndWithinASecondAndARoundTripOfAHitch(t *testing.T) {
	check(t, func(t *rapid.T) {
		s, hitch := drawSetup(t), drawMillis(t, "hitch", 20, 3000)
		m := startBusyMatch(t, s)
		m.play(2*time.Second, true)
		m.play(hitch, false)
		m.play(time.Second+roundTrip(s.Link), true)
		m.requireNoGlitchFor(3*time.Second, fmt.Sprintf("%+v, hitch %v", s, hitch))
	})
}

func TestGlitchesEndWithinASecondAndARoundTripOfAStepOfLatency(t *testing.T) {
	check(t, func(t *rapid.T) {
		s := drawSetup(t)
		after := transport.Link{Latency: drawMillis(t, "new latency", 0, 300), Jitter: s.Link.Jitter}
		m := startBusyMatch(t, s)
		m.play(2*time.Second, true)
		for _, c := range m.Clients {
			c.Shaper.SetLink(after)
		}
		m.play(time.Second+max(roundTrip(s.Link), roundTrip(after)), true)
		m.requireNoGlitchFor(3*time.Second, fmt.Sprintf("%+v, then %v", s, after.Latency))
	})
}
