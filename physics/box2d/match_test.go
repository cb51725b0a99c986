package box2d

import (
	"bytes"
	"math"
	"slices"
	"testing"
	"time"

	"github.com/mlange-42/arche/ecs"
	"github.com/mlange-42/arche/generic"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/archenet/archenet"
	"github.com/archenet/archenet/internal/seeded"
	"github.com/archenet/archenet/nettest"
	"github.com/archenet/archenet/replay"
	"github.com/archenet/archenet/transport"
)

// The game of these tests has cars on wheel joints, a ball and stacks of crates, in a closed yard.

type controls struct {
	Throttle float32 `net:"min=-1,max=1,step=0.125"`
	Fire     bool    `net:"pulse"`
}

// bump is emitted when a chassis hits something.
type bump struct{ Speed float32 }

// shell marks what a car fires. It is removed when its time is up.
type shell struct{ TicksLeft uint8 }

// greenLight is the tick before which no car drives, so that every player's input can arrive first.
const greenLight = 180

func newYardGame(t testing.TB) *archenet.Game[controls] {
	game := archenet.NewGame[controls]()
	archenet.Event[bump](game)
	archenet.Reconcile[shell](game)
	game.Simulate(func() archenet.System { return &driving{} })
	require.NoError(t, Add(game, Config{Gravity: earth, OnError: func(_ ecs.Entity, err error) { t.Error(err) }}))
	return game
}

// driving runs before the step, so it reads the contacts of the tick before.
type driving struct {
	wheels *generic.Filter2[controls, Joint]
	cars   *generic.Filter3[controls, Pose, Contacts]
	shells *generic.Filter1[shell]
}

func (d *driving) Initialize(*ecs.World) {
	simulated := generic.T[archenet.Simulated]()
	d.wheels = generic.NewFilter2[controls, Joint]().With(simulated)
	d.cars = generic.NewFilter3[controls, Pose, Contacts]().With(simulated).Without(generic.T[Joint]())
	d.shells = generic.NewFilter1[shell]().With(simulated)
}

func (d *driving) Update(w *ecs.World) {
	if ecs.GetResource[archenet.Tick](w).Number < greenLight {
		return
	}
	commands := ecs.GetResource[archenet.Commands](w)
	for query := d.wheels.Query(w); query.Next(); {
		input, joint := query.Get()
		joint.Motor.Speed = -30 * input.Throttle
	}
	for query := d.cars.Query(w); query.Next(); {
		input, pose, contacts := query.Get()
		for _, c := range contacts.List {
			if c.Phase == Began {
				archenet.Emit(commands, query.Entity(), bump{c.Speed})
			}
		}
		if muzzle := (Pose{X: pose.X, Y: pose.Y + 1}); input.Fire {
			commands.Spawn(query.Entity(), func(e ecs.Entity) {
				archenet.Set(w, e, Body{Shapes: []Shape{Box(0.4, 0.4)}, Mass: 1, Bullet: true})
				archenet.Set(w, e, muzzle)
				archenet.Set(w, e, Velocity{X: 60})
				archenet.Set(w, e, shell{TicksLeft: 45})
			})
		}
	}
	for query := d.shells.Query(w); query.Next(); {
		query.Get().TicksLeft--
		if query.Get().TicksLeft == 0 {
			commands.Remove(query.Entity())
		}
	}
}

func (*driving) Finalize(*ecs.World) {}

func loadYard(w *ecs.World) {
	addLevelBody(w, 1, static(Loop(Vec{-30, 0}, Vec{30, 0}, Vec{30, 20}, Vec{-30, 20})))
}

func addLevelBody(w *ecs.World, key uint32, body Body) {
	e := w.NewEntity()
	archenet.Set(w, e, body)
	archenet.Set(w, e, Pose{})
	archenet.Set(w, e, archenet.Key{Value: key})
}

// spawn makes a body on the server, which every player predicts.
func spawn(w *ecs.World, body Body, at Pose) ecs.Entity {
	e := w.NewEntity()
	archenet.Set(w, e, body)
	archenet.Set(w, e, at)
	archenet.Set(w, e, Velocity{})
	archenet.Set(w, e, archenet.Networked{})
	archenet.Set(w, e, archenet.PredictedByAll{})
	return e
}

type yard struct {
	*nettest.Match[controls]
	crates, cars []ecs.Entity
	// starts has the place where each crate and car was made.
	starts map[ecs.Entity]Pose
	// sides is -1 for each player who starts on the left, and 1 for the others.
	sides map[archenet.PlayerID]float32
}

func newYard(t *testing.T, game *archenet.Game[controls], link transport.Link, stacks int) *yard {
	match, err := nettest.New(game, nettest.Config{Link: link, Seed: 1, Load: loadYard})
	require.NoError(t, err)
	y := &yard{Match: match, starts: map[ecs.Entity]Pose{}, sides: map[archenet.PlayerID]float32{}}
	ball := Circle(0.8)
	ball.Density, ball.Restitution = 0.2, 0.6
	spawn(y.World, Body{Shapes: []Shape{ball}, AngularDamping: 1}, Pose{Y: 0.81})
	for i := range 5 * stacks {
		side := float32(i/5%2*2 - 1)
		y.crates = append(y.crates, y.spawn(crate(), stackedAt(side*(4+1.5*float32(i/10)), i%5)))
	}
	match.Server.OnJoin(y.addCar)
	return y
}

func (y *yard) spawn(body Body, at Pose) ecs.Entity {
	e := spawn(y.World, body, at)
	y.starts[e] = at
	return e
}

func (y *yard) addCar(p archenet.Player) {
	side := float32(len(y.cars)%2*2 - 1)
	x := side * (16 + 4*float32(len(y.cars)/2))
	chassis := y.spawn(Body{Shapes: []Shape{Box(2.4, 0.5)}, Mass: 6}, Pose{X: x, Y: 0.8})
	y.Server.Own(p, chassis)
	for _, axle := range []float32{-0.9, 0.9} {
		tyre := Circle(0.4)
		tyre.Density, tyre.Friction = 2, 1.5
		wheel := spawn(y.World, dynamic(tyre), Pose{X: x + axle, Y: 0.41})
		archenet.Set(y.World, wheel, Joint{
			Kind: Wheel, A: chassis, B: wheel, AnchorA: Vec{axle, -0.4}, Axis: Vec{Y: 1}, Spring: Spring{5, 0.7}, Motor: Motor{MaxForce: 12},
		})
		y.Server.Own(p, wheel)
	}
	y.cars, y.sides[p.ID] = append(y.cars, chassis), side
}

// moved counts the entities that are over half a crate's width from where they were made.
func (y *yard) moved(entities []ecs.Entity) (count int) {
	for _, e := range entities {
		now, start := archenet.Get[Pose](y.World, e), y.starts[e]
		if math.Hypot(float64(now.X-start.X), float64(now.Y-start.Y)) > 0.5 {
			count++
		}
	}
	return count
}

// join lets players join, and gives their clocks time to learn the link.
func join[I any](t testing.TB, match *nettest.Match[I], players int) []*nettest.Client[I] {
	for range players {
		_, err := match.Join()
		require.NoError(t, err)
	}
	require.NoError(t, match.Start())
	require.NoError(t, match.Run(2*time.Second))
	return match.Clients
}

func copyOn[I any](client *nettest.Client[I], server *ecs.World, e ecs.Entity) ecs.Entity {
	return client.Entity(archenet.Get[archenet.Networked](server, e).ID)
}

// figures are what the clients and the server counted during a stretch of play.
type figures struct {
	sent, reconciled, mispredicted int64
	bytesPerSnapshot               float64
}

func (y *yard) play(t *testing.T, d time.Duration) figures {
	serverBefore, before := y.Server.Stats(), y.Report()
	require.NoError(t, y.Run(d))
	server, after := y.Server.Stats(), y.Report()
	sent := server.SnapshotsSent - serverBefore.SnapshotsSent
	f := figures{
		sent: sent, reconciled: after.Snapshots - before.Snapshots, mispredicted: after.Mispredictions - before.Mispredictions,
		bytesPerSnapshot: float64(server.SnapshotBytes-serverBefore.SnapshotBytes) / float64(sent),
	}
	t.Logf("%d snapshots sent, %d reconciled, %d mispredicted, %.0f bytes each", f.sent, f.reconciled, f.mispredicted, f.bytesPerSnapshot)
	require.NotZero(t, f.reconciled)
	return f
}

// driveToAndFro turns round every few seconds.
func driveToAndFro(period time.Duration, first float32) func(time.Duration) controls {
	return func(elapsed time.Duration) controls {
		return controls{Throttle: first * float32(1-2*((elapsed-2*time.Second)/period%2))}
	}
}

func skipIfShortUnderRace(t *testing.T) {
	if testing.Short() && seeded.UnderRace() {
		t.Skip("a long match on one goroutine, which the race detector makes fifteen times as slow")
	}
}

func TestOnePlayerKnocksTheStacksOverWithNoMisprediction(t *testing.T) {
	skipIfShortUnderRace(t)
	y := newYard(t, newYardGame(t).With(archenet.Audit(), archenet.Explain()), nettest.Good, 2)
	player := join(t, y.Match, 1)[0]
	heard := map[archenet.EventStatus]int{}
	archenet.OnEvent(player.Client, func(_ bump, h archenet.Heard) { heard[h.Status]++ })
	player.Script = driveToAndFro(6*time.Second, 1)

	played := y.play(t, 8*time.Second)
	assert.Zero(t, played.mispredicted, y.Report().Summary)
	assert.GreaterOrEqual(t, y.moved(y.crates), 8)

	player.Script = nil
	player.SetInput(controls{})
	require.NoError(t, y.Converge(20*time.Second))
	assert.Empty(t, y.Report().Findings)
	assert.NotZero(t, heard[archenet.Predicted])
	assert.Equal(t, map[archenet.EventStatus]int{archenet.Predicted: heard[archenet.Predicted], archenet.Confirmed: heard[archenet.Predicted]}, heard)
}

func TestSixPlayersWhoHoldTheirInputsCollideWithNoMisprediction(t *testing.T) {
	skipIfShortUnderRace(t)
	y := newYard(t, newYardGame(t).With(archenet.Explain()), nettest.Good, 2)
	for _, player := range join(t, y.Match, 6) {
		player.SetInput(controls{Throttle: -y.sides[player.Player()]})
	}
	require.NoError(t, y.RunUntil(time.Second, func() bool { return y.Server.Tick() >= greenLight-10 }))
	carsHit := map[ecs.Entity]bool{}
	archenet.OnEmitted(y.Server, func(_ bump, car ecs.Entity) { carsHit[car] = true })

	played := y.play(t, 8*time.Second)
	assert.Zero(t, played.mispredicted, y.Report().Summary)
	assert.Equal(t, 6, y.moved(y.cars))
	assert.Len(t, carsHit, 6)
	assert.GreaterOrEqual(t, y.moved(y.crates), 5)
}

func TestSixPlayersWhoKeepTurningConvergeAndTheirRecordingVerifies(t *testing.T) {
	skipIfShortUnderRace(t)
	y := newYard(t, newYardGame(t), nettest.Good, 2)
	var file bytes.Buffer
	recording, err := y.Server.Record(&file)
	require.NoError(t, err)
	players := join(t, y.Match, 6)
	for i, player := range players {
		player.Script = driveToAndFro(4*time.Second+time.Duration(i)*300*time.Millisecond, -y.sides[player.Player()])
	}
	assert.NotZero(t, y.play(t, 10*time.Second).mispredicted, "nobody can foresee another's turn")
	assert.GreaterOrEqual(t, y.moved(y.crates), 5)
	for _, player := range players {
		player.Script = nil
		player.SetInput(controls{})
	}
	require.NoError(t, y.Converge(30*time.Second))
	require.NoError(t, recording.Close())

	opened, err := replay.Open(bytes.NewReader(file.Bytes()))
	require.NoError(t, err)
	world := ecs.NewWorld()
	loadYard(&world)
	verified, err := archenet.Verify(opened, newYardGame(t), &world)
	require.NoError(t, err)
	assert.Equal(t, y.Server.StateHash(), verified.StateHash)
}

func TestASleepingYardCostsUnder40BytesASnapshot(t *testing.T) {
	y := newYard(t, newYardGame(t), nettest.Good, 2)
	players := join(t, y.Match, 6)
	played := y.play(t, 5*time.Second)
	assert.LessOrEqual(t, played.bytesPerSnapshot, 40.0)
	assert.Zero(t, played.mispredicted)
	assert.Zero(t, y.moved(y.crates))
	for _, e := range slices.Concat(y.crates, y.cars) {
		assert.True(t, Asleep(players[0].World, copyOn(players[0], y.World, e)))
	}
}

func TestSixtyCratesConvergeOnAnAwfulLink(t *testing.T) {
	skipIfShortUnderRace(t)
	y := newYard(t, newYardGame(t), nettest.Awful, 12)
	player := join(t, y.Match, 1)[0]
	player.Script = driveToAndFro(5*time.Second, 1)
	y.play(t, 10*time.Second)
	assert.GreaterOrEqual(t, y.moved(y.crates), 5)
	player.Script = nil
	player.SetInput(controls{})
	require.NoError(t, y.Converge(30*time.Second))
}

// A shell hits within two ticks, so it has contacts while its ID is provisional, and when that ID is replaced.
func TestBodiesComeAndGoThroughCommandsWithNoMisprediction(t *testing.T) {
	y := newYard(t, newYardGame(t).With(archenet.Audit(), archenet.Explain()), transport.Link{Latency: 100 * time.Millisecond}, 0)
	for level := range 5 {
		y.crates = append(y.crates, y.spawn(crate(), stackedAt(-13.5, level)))
	}
	player := join(t, y.Match, 1)[0]
	shells := 0
	player.OnAppear(func(ecs.Entity) { shells++ })
	require.NoError(t, y.RunUntil(time.Second, func() bool { return y.Server.Tick() >= greenLight }))
	began := y.Elapsed()
	player.Script = func(elapsed time.Duration) controls {
		return controls{Fire: elapsed-began < 400*time.Millisecond && (elapsed-began)/(50*time.Millisecond)%2 == 0}
	}
	assert.Zero(t, y.play(t, 2*time.Second).mispredicted, y.Report().Summary)
	assert.Equal(t, 4, shells)
	assert.GreaterOrEqual(t, y.moved(y.crates), 3)
	assert.Empty(t, y.Report().Findings)
	query := generic.NewFilter1[shell]().Query(player.World)
	assert.Zero(t, query.Count())
	query.Close()
}

func TestPredictedCratesRestOnWatchedOnesWithNoMisprediction(t *testing.T) {
	y := newYard(t, newYardGame(t), nettest.Good, 1)
	require.NoError(t, y.Run(3*time.Second))
	for _, level := range []int{0, 2, 4} {
		archenet.Unset[archenet.PredictedByAll](y.World, y.crates[level])
	}
	player := join(t, y.Match, 1)[0]
	assert.Zero(t, y.play(t, 2*time.Second).mispredicted)
	for level, e := range y.crates {
		onClient := copyOn(player, y.World, e)
		assert.Equal(t, level%2 == 1, Asleep(player.World, onClient))
		assert.Equal(t, archenet.Get[Pose](y.World, e), archenet.Get[Pose](player.World, onClient))
	}
}

func TestWarmStartsAreLostAlikeOnBothSides(t *testing.T) {
	y := newYard(t, newYardGame(t), nettest.Good, 0)
	for i := range 7 {
		y.spawn(crate(), stackedAt(-10+1.25*float32(i), 0))
	}
	plank := y.spawn(dynamic(Box(9, 0.2)), Pose{X: -6.25, Y: 1.13})
	player := join(t, y.Match, 1)[0]
	player.SetInput(controls{Throttle: 1})
	assert.Zero(t, y.play(t, 5*time.Second).mispredicted)
	assert.NotEqual(t, y.starts[plank].X, archenet.Get[Pose](y.World, plank).X)
	assert.NotZero(t, ecs.GetResource[Stats](y.World).LostWarmStarts)
	assert.NotZero(t, ecs.GetResource[Stats](player.World).LostWarmStarts)
}

// newLongYard has a car at one end of a row of stacks, and prediction within a radius or else by all.
func newLongYard(t testing.TB, game *archenet.Game[controls], stacks int, radius float32) (*yard, *nettest.Client[controls]) {
	match, err := nettest.New(game, nettest.Config{Link: nettest.Good, Seed: 1, Load: func(w *ecs.World) {
		addLevelBody(w, 1, static(Chain(Vec{-500, 0}, Vec{500, 0})))
	}})
	require.NoError(t, err)
	y := &yard{Match: match, starts: map[ecs.Entity]Pose{}, sides: map[archenet.PlayerID]float32{}}
	for i := range 5 * stacks {
		y.crates = append(y.crates, y.spawn(crate(), stackedAt(-12+2.5*float32(i/5), i%5)))
		if radius > 0 {
			archenet.Unset[archenet.PredictedByAll](y.World, y.crates[i])
		}
	}
	if radius > 0 {
		locate := func(p *Pose) (x, y, z float32) { return p.X, p.Y, 0 }
		require.NoError(t, archenet.PredictWithin(match.Server, archenet.Sight[Pose]{Radius: radius, Locate: locate}))
	}
	match.Server.OnJoin(y.addCar)
	return y, join(t, match, 1)[0]
}

func TestACarAmong1000CratesPredictsOnlyThoseNearIt(t *testing.T) {
	skipIfShortUnderRace(t)
	y, client := newLongYard(t, newYardGame(t), 200, 20)
	client.SetInput(controls{Throttle: 1})
	f := y.play(t, 5*time.Second)
	simulated := generic.NewFilter1[Pose]().With(generic.T[archenet.Simulated]()).Query(client.World)
	defer simulated.Close()
	assert.InDelta(t, 50, simulated.Count(), 25)
	assert.Positive(t, client.Stats().Handovers)
	assert.Positive(t, y.moved(y.crates))
	assert.Zero(t, f.mispredicted)
}
