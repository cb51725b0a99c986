package box2d

import (
	"runtime"
	"strings"
	"testing"
	"time"

	b2 "github.com/ByteArena/box2d"
	"github.com/mlange-42/arche/ecs"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/archenet/archenet"
	"github.com/archenet/archenet/internal/seeded"
	"github.com/archenet/archenet/nettest"
)

// allocationsOutsideEngine runs f, and counts its allocations by the function that made them, unless that is the engine's.
func allocationsOutsideEngine(f func()) (outside map[string]int64, inEngine int64) {
	defer func(rate int) { runtime.MemProfileRate = rate }(runtime.MemProfileRate)
	runtime.MemProfileRate = 1
	before := profiledAllocations()
	profiled(f)
	outside = map[string]int64{}
	for function, count := range profiledAllocations() {
		count -= before[function]
		if strings.HasPrefix(function, "github.com/ByteArena/box2d.") {
			inEngine += count
		} else if count > 0 {
			outside[function] = count
		}
	}
	return outside, inEngine
}

// profiled marks the stacks that profiledAllocations counts.
func profiled(f func()) { f() }

func profiledAllocations() map[string]int64 {
	// The profile is up to two collections old.
	runtime.GC()
	runtime.GC()
	n, _ := runtime.MemProfile(nil, true)
	records := make([]runtime.MemProfileRecord, n+1000)
	n, _ = runtime.MemProfile(records, true)
	counts := map[string]int64{}
	for _, record := range records[:n] {
		var allocator string
		for frames, more := runtime.CallersFrames(record.Stack()), true; more; {
			var frame runtime.Frame
			frame, more = frames.Next()
			if allocator == "" && !strings.HasPrefix(frame.Function, "runtime.") {
				allocator = frame.Function
			}
			if strings.HasSuffix(frame.Function, "box2d.profiled") {
				counts[allocator] += record.AllocObjects
			}
		}
	}
	return counts
}

var escaped *int

func TestASteadyTickAllocatesOnlyInTheEngine(t *testing.T) {
	if seeded.UnderRace() {
		t.Skip("the race detector allocates")
	}
	s := newScene(t, earth)
	s.add(static(Loop(Vec{-10, 0}, Vec{10, 0}, Vec{10, 20}, Vec{-10, 20})), Pose{})
	s.add(static(sensor(Box(1, 4))), Pose{Y: 12})
	asleep, awake := s.addStack(-5), s.addStack(5)
	s.body(awake[0]).NeverSleeps = true
	rubber := Circle(0.2)
	rubber.Restitution, rubber.Friction = 1, 0
	shot := s.add(Body{Shapes: []Shape{rubber}, Bullet: true, Buoyancy: 1}, Pose{Y: 12})
	s.velocity(shot).X = 50
	rotor := s.add(crate(), Pose{Y: 6})
	s.join(Joint{A: s.add(static(), Pose{Y: 6}), B: rotor, Motor: Motor{3, 100}})

	var query Query
	probe, hits := Box(1, 1), 0
	play := func() {
		for range 200 {
			PushAt(s.World, rotor, Vec{X: 1}, Vec{Y: 6})
			s.run(1)
			_, isHit := query.Ray(s.World, Vec{-8, 1}, Vec{8, 1})
			found, _ := query.Overlap(s.World, probe, Pose{X: 5, Y: 1})
			if isHit && len(found) > 0 {
				hits++
			}
		}
	}
	for range 3 {
		play()
	}
	outside, inEngine := allocationsOutsideEngine(play)
	assert.Empty(t, outside)
	assert.NotZero(t, inEngine)
	assert.Equal(t, 800, hits)
	assert.True(t, s.allAsleep(asleep...))

	outside, _ = allocationsOutsideEngine(func() { escaped = new(int) })
	assert.Len(t, outside, 1, "the count sees an allocation of ours")
}

// The benchmarks have twenty stacks of five that never sleep. A floor that shakes keeps every pose changing, so that no
// contact can be reused as it is.
const benchmarkStacks = 20

func benchmarkCrates(add func(Body, Pose)) {
	for i := range 5 * benchmarkStacks {
		add(Body{Shapes: []Shape{Box(1, 1)}, NeverSleeps: true}, stackedAt(3*float32(i/5)-30, i%5))
	}
}

func shakingFloor() (Body, Pose) {
	return Body{Kind: Kinematic, Shapes: []Shape{Box(200, 2)}}, Pose{Y: -1}
}

// shake is the floor's vertical speed, which changes too slowly to throw the crates.
func shake(tick int) float32 { return float32(max(tick%64-32, 32-tick%64)-16) / 32 }

func BenchmarkBareEngineStep(b *testing.B) {
	world := b2.MakeB2World(earth.engine())
	world.SetAllowSleeping(false)
	floor := addBareBox(&world, b2.B2BodyType.B2_kinematicBody, 200, 2, Pose{Y: -1})
	var top *b2.B2Body
	benchmarkCrates(func(_ Body, at Pose) { top = addBareBox(&world, b2.B2BodyType.B2_dynamicBody, 1, 1, at) })
	for tick := 0; b.Loop(); tick++ {
		floor.M_linearVelocity.Y = float64(shake(tick))
		world.Step(1.0/60, 8, 3)
	}
	require.InDelta(b, 5.6, top.GetPosition().Y-floor.GetPosition().Y, 0.1, "the stacks stand")
}

func benchmarkStep(b *testing.B, beforeTick func(*scene)) {
	s := newScene(b, earth)
	floor := s.add(shakingFloor())
	var top ecs.Entity
	benchmarkCrates(func(body Body, at Pose) { top = s.add(body, at) })
	for tick := 0; b.Loop(); tick++ {
		beforeTick(s)
		s.velocity(floor).Y = shake(tick)
		s.run(1)
	}
	require.InDelta(b, 5.6, s.pose(top).Y-s.pose(floor).Y, 0.1, "the stacks stand")
}

func BenchmarkStep(b *testing.B) { benchmarkStep(b, func(*scene) {}) }

func BenchmarkStepBuiltAfresh(b *testing.B) { benchmarkStep(b, (*scene).forget) }

func BenchmarkStepAsleep(b *testing.B) {
	s, _ := newSceneWithFloor(b)
	var top ecs.Entity
	benchmarkCrates(func(_ Body, at Pose) { top = s.add(crate(), at) })
	s.run(120)
	require.True(b, s.allAsleep(top))
	for b.Loop() {
		s.run(1)
	}
}

func BenchmarkStepOfOneStackAmong1000Watched(b *testing.B) {
	s, _ := newSceneWithFloor(b)
	s.body(s.addStack(0)[0]).NeverSleeps = true
	for i := range 1000 {
		archenet.Unset[archenet.Simulated](s.World, s.add(crate(), stackedAt(2+1.5*float32(i/5), i%5)))
	}
	for b.Loop() {
		s.run(1)
	}
}

// BenchmarkMatch has a server move the floor behind a client's back, so that every snapshot is a rollback. A restore lasts
// from the start of the client's reconciling to its first resimulated tick. A client's tick includes recording its history.
func BenchmarkMatch(b *testing.B) {
	var restores, clientTicks, serverTicks stopwatch
	var floor ecs.Entity
	game := archenet.NewGame[struct{}]()
	system := func(f archenet.SystemFunc) func() archenet.System { return func() archenet.System { return f } }
	game.RunOnServer(system(func(w *ecs.World) {
		archenet.Get[Velocity](w, floor).Y = shake(int(ecs.GetResource[archenet.Tick](w).Number))
	}))
	require.NoError(b, Add(game, Config{Gravity: earth}))
	game.RunOnServerAt(archenet.Before(archenet.StageSimulate), system(serverTicks.start))
	game.RunOnServerAt(archenet.After(archenet.StageCapture), system(serverTicks.stop))
	game.RunOnClientAt(archenet.Before(archenet.StageReconcile), system(restores.start))
	game.RunOnClientAt(archenet.Before(archenet.StageSimulate), system(func(w *ecs.World) {
		if ecs.GetResource[archenet.Tick](w).Resimulating {
			restores.stop(w)
		}
		clientTicks.start(w)
	}))
	game.RunOnClientAt(archenet.After(archenet.StageRecordHistory), system(clientTicks.stop))

	match, err := nettest.New(game, nettest.Config{Link: nettest.Good, Seed: 1})
	require.NoError(b, err)
	body, at := shakingFloor()
	floor = spawn(match.World, body, at)
	benchmarkCrates(func(body Body, at Pose) { spawn(match.World, body, at) })
	join(b, match, 1)
	restores, clientTicks, serverTicks = stopwatch{}, stopwatch{}, stopwatch{}
	for b.Loop() {
		require.NoError(b, match.Run(100*time.Millisecond))
	}
	require.NotZero(b, restores.laps)
	b.ReportMetric(restores.mean(), "ns/restore")
	b.ReportMetric(clientTicks.mean(), "ns/client-tick")
	b.ReportMetric(serverTicks.mean(), "ns/server-tick")
}

type stopwatch struct {
	started time.Time
	total   time.Duration
	laps    int
}

func (s *stopwatch) start(*ecs.World) { s.started = time.Now() }

func (s *stopwatch) stop(*ecs.World) {
	if !s.started.IsZero() {
		s.total, s.laps, s.started = s.total+time.Since(s.started), s.laps+1, time.Time{}
	}
}

func (s *stopwatch) mean() float64 { return float64(s.total) / float64(s.laps) }

// BenchmarkClientAmongStacks times a client's frames while its car drives to and fro among the first stacks of a row.
func BenchmarkClientAmongStacks(b *testing.B) {
	for _, c := range []struct {
		name          string
		stacks        int
		radius, sight float32
	}{{"50 crates", 10, 0, 0}, {"1000 by all", 200, 0, 0}, {"1000 within 20 m", 200, 20, 0}, {"1000 within 20 m and seen within 60", 200, 20, 60}} {
		b.Run(c.name, func(b *testing.B) {
			var frames stopwatch
			game := newYardGame(b)
			game.RunOnClientAt(archenet.Before(archenet.StageReceive), func() archenet.System { return archenet.SystemFunc(frames.start) })
			game.RunOnClientAt(archenet.After(archenet.StageUpdateViews), func() archenet.System { return archenet.SystemFunc(frames.stop) })
			y, client := newLongYard(b, game, c.stacks, c.radius)
			if c.sight > 0 {
				locate := func(p *Pose) (x, y, z float32) { return p.X, p.Y, 0 }
				require.NoError(b, archenet.SeeWithin(y.Server, archenet.Sight[Pose]{Radius: c.sight, Locate: locate}))
			}
			client.Script = driveToAndFro(2*time.Second, 1)
			require.NoError(b, y.Run(time.Second))
			frames = stopwatch{}
			for b.Loop() {
				require.NoError(b, y.Run(4*time.Second))
			}
			b.ReportMetric(frames.mean(), "ns/client-frame")
		})
	}
}
