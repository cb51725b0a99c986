package integration_test

import (
	"testing"
	"time"

	"github.com/mlange-42/arche-model/model"
	"github.com/mlange-42/arche/ecs"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/archenet/archenet"
	"github.com/archenet/archenet/internal/runner"
	"github.com/archenet/archenet/nettest"
	"github.com/archenet/archenet/transport"
)

// scheduledMatch is a server and a client, each in an arche-model scheduler that ticks 60 times a second and draws 144.
type scheduledMatch struct {
	now                      time.Time
	steps                    int
	serverModel, clientModel *model.Model
	server                   *archenet.Server[runner.Input]
	client                   *archenet.Client[runner.Input]
	clientSystem             archenet.System
	game                     *archenet.Game[runner.Input]
	network                  *transport.Memory
	left                     []error
	drawn                    func()
}

func startScheduled(t *testing.T) *scheduledMatch {
	m := &scheduledMatch{now: time.Unix(1, 0), serverModel: model.New(), clientModel: model.New(), drawn: func() {}}
	g, network, clock := runner.NewGame(), transport.NewMemory(transport.Limits{}), func() time.Time { return m.now }
	forEachSimulated(g, func(_ *ecs.World, _ ecs.Entity, p *runner.Position) { p.Y++ })
	m.game, m.network = g, network
	var err error
	m.server, err = archenet.NewServer(g, &m.serverModel.World)
	require.NoError(t, err)
	m.server.Accept(network)
	m.server.OnJoin(func(p archenet.Player) { m.server.Own(p, runner.Spawn(&m.serverModel.World)) })
	m.server.OnAway(func(archenet.Player) { t.Error("the link timed out") })
	m.server.OnLeave(func(_ archenet.Player, why error) { m.left = append(m.left, why) })
	spawnUnowned(&m.serverModel.World, 0)
	m.client, err = archenet.NewClient(network.Dialer(transport.NewShaper(nettest.Good, 1)), g, &m.clientModel.World)
	require.NoError(t, err)

	m.clientSystem = m.client.System(clock)
	m.serverModel.AddSystem(m.server.System(clock))
	m.serverModel.AddUISystem(m.server.UISystem(clock))
	m.clientModel.AddSystem(m.clientSystem)
	m.clientModel.AddUISystem(m.client.UISystem(clock))
	m.serverModel.Initialize()
	m.clientModel.Initialize()
	m.run(3 * time.Second)
	require.Equal(t, archenet.Playing, m.client.State())
	return m
}

func (m *scheduledMatch) run(d time.Duration) {
	const stepsPerSecond = 720
	for range d * stepsPerSecond / time.Second {
		m.now, m.steps = m.now.Add(time.Second/stepsPerSecond), m.steps+1
		if m.steps%(stepsPerSecond/60) == 0 {
			m.serverModel.Update()
			m.clientModel.Update()
		}
		if m.steps%(stepsPerSecond/144) == 0 {
			m.serverModel.UpdateUI()
			m.clientModel.UpdateUI()
			m.drawn()
		}
	}
}

func TestConnectionOutlivesAPausedScheduler(t *testing.T) {
	for _, side := range []string{"client", "server"} {
		t.Run(side, func(t *testing.T) {
			m := startScheduled(t)
			paused := map[string]*model.Model{"client": m.clientModel, "server": m.serverModel}[side]
			m.client.OnState(func(s archenet.State) { t.Errorf("the client is %v", s) })

			paused.Paused = true
			m.run(20 * time.Second)
			paused.Paused = false
			m.run(2 * time.Second)

			before := m.client.Stats()
			m.client.SetInput(runner.Input{X: 1})
			m.run(time.Second)
			assert.EqualValues(t, 30, m.client.Stats().Confirmed-before.Confirmed)
			world := &m.serverModel.World
			assert.InDelta(t, runner.Speed, archenet.Get[runner.Position](world, entitiesWith[archenet.Owner](world)[0]).X, 1)
			assert.Empty(t, m.left)
		})
	}
}

func TestEveryFrameOfAFastSchedulerHasAFreshView(t *testing.T) {
	m := startScheduled(t)
	world := &m.clientModel.World
	last, frames := map[ecs.Entity]float32{}, 0
	m.drawn = func() {
		frames++
		for _, e := range entitiesWith[runner.Position](world) {
			y := archenet.Get[archenet.View[runner.Position]](world, e).Value.Y
			if before, seen := last[e]; seen {
				require.InEpsilon(t, 60.0/144, y-before, 0.15, "predicted: %v", archenet.Get[archenet.Mine](world, e) != nil)
			}
			last[e] = y
		}
	}

	m.run(5 * time.Second)

	assert.Equal(t, 5*144, frames)
	assert.Len(t, last, 2)
}

func TestSchedulerSaysGoodbyeWhenItIsDone(t *testing.T) {
	t.Run("a client that is finalized", func(t *testing.T) {
		m := startScheduled(t)
		m.clientModel.Finalize()
		m.clientModel.Paused = true
		m.run(time.Second)
		require.Len(t, m.left, 1)
		assert.ErrorIs(t, m.left[0], archenet.ErrLeft)
	})
	t.Run("a client that is removed", func(t *testing.T) {
		m := startScheduled(t)
		m.clientModel.RemoveSystem(m.clientSystem)
		m.run(time.Second)
		require.Len(t, m.left, 1)
		assert.ErrorIs(t, m.left[0], archenet.ErrLeft)
	})
	t.Run("a server", func(t *testing.T) {
		m := startScheduled(t)
		m.serverModel.Finalize()
		m.run(time.Second)
		assert.ErrorIs(t, m.client.Err(), archenet.ErrShutdown)
	})
}

func TestAPausedServerAdmitsAndResumesWithoutATick(t *testing.T) {
	m := startScheduled(t)
	m.serverModel.Paused = true
	pausedAt := m.server.Tick()
	world, link := ecs.NewWorld(), transport.NewShaper(nettest.Good, 2)
	newcomer, err := archenet.NewClient(m.network.Dialer(link), m.game, &world)
	require.NoError(t, err)
	m.drawn = func() { require.NoError(t, newcomer.Update(m.now)) }
	m.run(2 * time.Second)
	require.Len(t, m.server.Players(), 2)

	link.SetOutage(true)
	m.run(8 * time.Second)
	link.SetOutage(false)
	m.run(30 * time.Second)
	assert.Equal(t, archenet.Loading, newcomer.State())
	assert.Equal(t, pausedAt, m.server.Tick())

	m.serverModel.Paused = false
	m.run(2 * time.Second)
	assert.Equal(t, archenet.Playing, newcomer.State())
	assert.Empty(t, m.left)
}
