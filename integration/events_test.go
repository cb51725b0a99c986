package integration_test

import (
	"testing"
	"time"

	"github.com/mlange-42/arche/ecs"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/archenet/archenet"
	"github.com/archenet/archenet/internal/runner"
	"github.com/archenet/archenet/nettest"
	"github.com/archenet/archenet/transport"
)

type (
	// Puff and Goal are the server's, and numbered in one order. A Goal is never stale.
	Puff struct {
		Number int32
		X, Y   float32
	}
	Goal struct{ Number int32 }
	// Footfall is predicted.
	Footfall struct{ Tick, Foot int32 }
)

// noisy is a match of one player, which checks each event as it is heard.
type noisy struct {
	*nettest.Match[runner.Input]
	t      require.TestingT
	client *nettest.Client[runner.Input]
	// puffs and footfalls are emitted on each tick, and a goal on every tenth if there are goals.
	puffs, footfalls int32
	goals            bool
	// ready is whether the player is being sent the level.
	ready bool

	emitted, goalsEmitted, goalsHeard int64
	news                              [archenet.Received + 1]int64
	// inStep counts the puffs that were heard within a snapshot of their tick.
	inStep     int64
	lastNumber int32
	played     map[Footfall]bool
	unjudged   map[uint32]bool
}

func newNoisy(t require.TestingT, config nettest.Config, options ...archenet.GameOption) *noisy {
	n := &noisy{t: t, played: map[Footfall]bool{}, unjudged: map[uint32]bool{}}
	g := runner.NewGame(options...)
	archenet.Event[Puff](g)
	archenet.Event[Goal](g, archenet.NeverStale())
	archenet.Event[Footfall](g)
	g.RunOnServer(func() archenet.System { return archenet.SystemFunc(n.emitOnServer) })
	g.Simulate(func() archenet.System { return archenet.SystemFunc(n.emitFootfalls) })
	var err error
	n.Match, err = nettest.New(g, config)
	require.NoError(t, err)
	n.Server.OnJoin(func(p archenet.Player) { n.Server.Own(p, runner.Spawn(n.World)) })
	n.Server.OnReady(func(archenet.Player) { n.ready = true })
	n.client, err = n.Join()
	require.NoError(t, err)
	n.listen()
	require.NoError(t, n.Start())
	n.play(2 * time.Second)
	return n
}

func (n *noisy) emitOnServer(w *ecs.World) {
	if !n.ready {
		return
	}
	commands := ecs.GetResource[archenet.Commands](w)
	for range n.puffs {
		n.emitted++
		archenet.Emit(commands, ecs.Entity{}, Puff{Number: int32(n.emitted)})
	}
	if n.goals && n.Server.Tick()%10 == 0 {
		n.emitted++
		n.goalsEmitted++
		archenet.Emit(commands, ecs.Entity{}, Goal{int32(n.emitted)})
	}
}

func (n *noisy) emitFootfalls(w *ecs.World) {
	if n.footfalls == 0 {
		return
	}
	commands, tick := ecs.GetResource[archenet.Commands](w), ecs.GetResource[archenet.Tick](w).Number
	for query := w.Query(ecs.All(ecs.ComponentID[runner.Input](w), ecs.ComponentID[archenet.Simulated](w))); query.Next(); {
		if (*runner.Input)(query.Get(ecs.ComponentID[runner.Input](w))).X == 0 {
			continue
		}
		for foot := range n.footfalls {
			archenet.Emit(commands, query.Entity(), Footfall{int32(tick), foot})
			if w == n.World && n.ready {
				n.emitted++
			}
		}
	}
}

func (n *noisy) listen() {
	c, second := n.client, 60.0
	inOrder := func(number int32, heard archenet.Heard) (late float64) {
		n.news[heard.Status]++
		late = c.ViewTick() - float64(heard.Tick)
		if number <= n.lastNumber || late < 0 {
			require.Failf(n.t, "out of order, or early", "event %d follows %d, %v ticks late", number, n.lastNumber, late)
		}
		n.lastNumber = number
		return late
	}
	archenet.OnEvent(c.Client, func(puff Puff, heard archenet.Heard) {
		switch late := inOrder(puff.Number, heard); {
		case late > second:
			require.Failf(n.t, "a stale event", "%v ticks late", late)
		case late <= 3:
			n.inStep++
		}
	})
	archenet.OnEvent(c.Client, func(goal Goal, heard archenet.Heard) {
		inOrder(goal.Number, heard)
		n.goalsHeard++
	})
	archenet.OnEvent(c.Client, func(footfall Footfall, heard archenet.Heard) {
		n.news[heard.Status]++
		switch {
		case heard.Status.New() && (n.played[footfall] || c.ViewTick()-float64(heard.Tick) > second):
			require.Failf(n.t, "played twice, or stale", "%v is %v at %v", footfall, heard.Status, c.ViewTick())
		case heard.Status.New():
			n.played[footfall] = true
		case !n.unjudged[heard.ID]:
			require.Failf(n.t, "a verdict with no prediction", "%v is %v", footfall, heard.Status)
		}
		delete(n.unjudged, heard.ID)
		if heard.Status == archenet.Predicted {
			n.unjudged[heard.ID] = true
		}
	})
}

func (n *noisy) play(d time.Duration) { require.NoError(n.t, n.Run(d)) }

func (n *noisy) stall(d time.Duration) {
	n.client.Stalled = true
	n.play(d)
	n.client.Stalled = false
}

func (n *noisy) cutOff(d time.Duration) {
	n.client.Shaper.SetOutage(true)
	n.play(d)
	n.client.Shaper.SetOutage(false)
}

// settle stops the events, requires each to be accounted for, and returns how many were dropped.
func (n *noisy) settle() int64 {
	n.puffs, n.goals = 0, false
	n.client.SetInput(runner.Input{})
	n.play(10 * time.Second)
	require.NoError(n.t, n.client.Err())
	stats := n.Server.Stats()
	require.Zero(n.t, stats.BadPackets+n.client.Stats().BadPackets)
	require.Empty(n.t, n.unjudged, "each prediction has its verdict")
	require.Equal(n.t, n.emitted-n.news[archenet.Received]-n.news[archenet.Confirmed], stats.DroppedEvents, "of %d", n.emitted)
	return stats.DroppedEvents
}

func TestManyEventsDoNotHoldUpTheReconcile(t *testing.T) {
	play := func(puffs, footfalls int32) (*noisy, float64) {
		n := newNoisy(t, nettest.Config{Link: nettest.Awful, Seed: 3})
		n.puffs, n.footfalls = puffs, footfalls
		n.client.SetInput(runner.Input{X: 1})
		before := n.client.Stats().Snapshots
		n.play(20 * time.Second)
		reconciled := n.client.Stats().Snapshots - before
		t.Logf("%d puffs and %d footfalls a tick: %d reconciled, %d bytes", puffs, footfalls, reconciled, n.Server.Stats().SnapshotBytes)
		assert.Zero(t, n.settle())
		t.Logf("of %d events, %d in step; news %v", n.emitted, n.inStep, n.news)
		return n, float64(reconciled)
	}
	_, quiet := play(0, 0)
	n, withPuffs := play(20, 0)
	assert.Greater(t, withPuffs, 0.93*quiet)
	assert.Greater(t, float64(n.inStep), 0.96*float64(n.emitted), "it is from 96.7% to all, by the seed")

	n, withFootfalls := play(0, 20)
	assert.Greater(t, withFootfalls, 0.93*quiet)
	assert.Greater(t, n.news[archenet.Confirmed], int64(23000))
	assert.LessOrEqual(t, n.news[archenet.Cancelled], int64(20*5), "only an input that came late is mispredicted")
}

func TestStaleEventsAreDroppedAndThoseThatAreNeverStaleAreNot(t *testing.T) {
	for name, interrupt := range map[string]func(*noisy){
		"a short stall": func(n *noisy) { n.stall(3 * time.Second) },
		"a long stall":  func(n *noisy) { n.stall(20 * time.Second) },
		"an outage":     func(n *noisy) { n.cutOff(4 * time.Second) },
		"a resume":      func(n *noisy) { n.cutOff(20 * time.Second) },
		"a stall in an outage": func(n *noisy) {
			n.client.Shaper.SetOutage(true)
			n.stall(1800 * time.Millisecond)
			n.cutOff(time.Second)
		},
	} {
		t.Run(name, func(t *testing.T) {
			n := newNoisy(t, nettest.Config{Link: nettest.Good, Seed: 1})
			n.puffs, n.footfalls, n.goals = 1, 1, true
			n.client.SetInput(runner.Input{X: 1})
			n.play(time.Second)
			interrupt(n)
			n.play(4 * time.Second)
			before := n.inStep
			n.play(time.Second)
			assert.InDelta(t, 60, n.inStep-before, 2, "new events play as before")
			assert.Greater(t, n.settle(), int64(60))
			assert.Equal(t, n.goalsEmitted, n.goalsHeard)
		})
	}
}

func TestAPredictionIsConfirmedAfterAnOutage(t *testing.T) {
	n := newNoisy(t, nettest.Config{Link: nettest.Good, Seed: 1})
	n.footfalls = 1
	n.client.SetInput(runner.Input{X: 1})
	n.play(time.Second)
	before := n.news[archenet.Confirmed]
	// The server repeats the held input for a while, and so emits some of what the client predicts.
	n.cutOff(3 * time.Second)
	n.play(2 * time.Second)
	assert.Greater(t, n.news[archenet.Confirmed]-before, int64(2*60+30), "more than those since the outage")
	assert.Zero(t, n.settle())
}

func TestEventsKeepToATightBudget(t *testing.T) {
	const budget = 8000
	n := newNoisy(t, nettest.Config{Link: nettest.Poor, Seed: 1, Server: archenet.ServerConfig{Budget: budget}})
	n.puffs, n.goals = 20, true
	before := n.Server.Stats().SnapshotBytes
	n.play(10 * time.Second)
	assert.LessOrEqual(t, n.Server.Stats().SnapshotBytes-before, int64(10.1*budget))
	assert.Positive(t, n.settle())
	assert.Equal(t, n.goalsEmitted, n.goalsHeard)
	assert.Greater(t, n.news[archenet.Received], int64(2000))
}

func TestEveryEventIsHeardOnceOrCountedAsDropped(t *testing.T) {
	links := rapid.SampledFrom([]transport.Link{nettest.LAN, nettest.Good, nettest.Poor, nettest.Awful})
	rapid.Check(t, func(t *rapid.T) {
		config := nettest.Config{Link: links.Draw(t, "link"), Seed: rapid.Uint64Range(0, 1000).Draw(t, "seed")}
		config.Server.Budget = rapid.SampledFrom([]int{0, 6000, 60000}).Draw(t, "budget")
		config.Server.SnapshotsOnStream = rapid.IntRange(0, 3).Draw(t, "lane") == 3
		n := newNoisy(t, config, archenet.SnapshotRate(rapid.SampledFrom([]int{10, 30, 60}).Draw(t, "snapshots")))
		n.goals, n.footfalls = true, rapid.SampledFrom([]int32{0, 1, 3}).Draw(t, "footfalls")
		n.client.SetInput(runner.Input{X: 1})
		changedLevel := false
		for range rapid.IntRange(1, 3).Draw(t, "troubles") {
			n.puffs = rapid.SampledFrom([]int32{0, 1, 20}).Draw(t, "puffs")
			n.play(time.Duration(rapid.IntRange(50, 600).Draw(t, "calm")) * time.Millisecond)
			length := rapid.SampledFrom([]time.Duration{300, 1100, 3000, 12000}).Draw(t, "length") * time.Millisecond
			switch rapid.SampledFrom([]string{"stall", "outage", "burst", "level"}).Draw(t, "trouble") {
			case "stall":
				n.stall(length)
			case "outage":
				n.cutOff(length)
			case "burst":
				n.puffs = 5000
				require.NoError(t, n.Step())
			case "level":
				changedLevel, n.ready = true, false
				require.NoError(t, n.Server.ChangeLevel("next"))
			}
			n.puffs = min(n.puffs, 20)
			// Without this, troubles in a row could outlast the window for a resume.
			require.NoError(t, n.RunUntil(15*time.Second, func() bool { return n.ready && n.client.Stats().Lead < 60 && n.client.State() == archenet.Playing }))
		}
		n.settle()
		if !changedLevel {
			require.Equal(t, n.goalsEmitted, n.goalsHeard)
		}
	})
}

func TestManyEventsAllocateNothing(t *testing.T) {
	n := newNoisy(t, nettest.Config{Link: transport.Link{Latency: 125 * time.Millisecond}})
	n.puffs = 20
	n.play(20 * time.Second)
	before := n.inStep
	assert.Zero(t, testing.AllocsPerRun(9, func() {
		for range 30 {
			_ = n.Step()
		}
	}))
	assert.EqualValues(t, 300*20, n.inStep-before)
}

func TestNeverStaleMustAgreeBetweenTheSides(t *testing.T) {
	with, without := runner.NewGame(), runner.NewGame()
	archenet.Event[Goal](with, archenet.NeverStale())
	archenet.Event[Goal](without)
	m, err := nettest.New(with, nettest.Config{})
	require.NoError(t, err)
	_, err = m.JoinWith(without)
	require.NoError(t, err)
	assert.ErrorContains(t, m.Start(), "event Goal goes stale (never) is only on the server")
}
