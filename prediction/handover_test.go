package prediction_test

import (
	"bytes"
	"fmt"
	"log/slog"
	"strings"
	"testing"
	"time"

	"github.com/mlange-42/arche/ecs"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/archenet/archenet"
	"github.com/archenet/archenet/nettest"
	"github.com/archenet/archenet/replay"
	"github.com/archenet/archenet/transport"
)

type (
	Turret struct{ Level int8 }
	Boost  struct{ Seconds float32 }
)

func loggedTo(log *bytes.Buffer) nettest.Config {
	return nettest.Config{Link: nettest.Good, Server: archenet.ServerConfig{Logger: slog.New(slog.NewTextHandler(log, nil))}}
}

func (m *match) predicts(c *client, e ecs.Entity) bool {
	return has[archenet.Simulated](c.World, m.copy(c, e))
}

// turretGame has each press place a turret.
func turretGame(options ...archenet.GameOption) *game {
	g := newGame(options...)
	archenet.Reconcile[Turret](g)
	g.Simulate(forEach(func(s systemContext, e ecs.Entity, input *Input) {
		if input.Fire && !has[Turret](s.World, e) {
			s.Spawn(e, func(turret ecs.Entity) {
				archenet.Set(s.World, turret, Turret{Level: 1})
				archenet.Set(s.World, turret, Position{Y: 5})
			})
		}
	}))
	return g
}

func TestASpawnThatIsHandedOverKeepsItsHandleAndIsNoMisprediction(t *testing.T) {
	for name, handOver := range map[string]func(m *match, maker, other *client, turret ecs.Entity){
		"to nobody":    func(m *match, _, _ *client, e ecs.Entity) { m.Server.Own(archenet.Player{}, e) },
		"to another":   func(m *match, _, other *client, e ecs.Entity) { m.Server.Own(m.player(other), e) },
		"to watch":     func(m *match, maker, _ *client, e ecs.Entity) { m.Server.Unpredict(m.player(maker), e) },
		"to its maker": func(m *match, maker, _ *client, e ecs.Entity) { m.Server.Own(m.player(maker), e) },
	} {
		for _, ticksLater := range []int{0, 1, 2, 30} {
			for wait := range 2 {
				t.Run(fmt.Sprint(name, ticksLater, wait), func(t *testing.T) {
					m := newMatch(t, turretGame(archenet.Explain()), roundTrip100ms)
					maker, other := m.join(), m.join()
					calls, madeWrong, otherWrong := countHooks(t, maker), countMispredictions(maker), countMispredictions(other)
					m.frames(wait)
					press(maker, 0)
					m.until(func() bool { return len(entitiesWith[Turret](maker.World)) == 1 })
					predicted := entitiesWith[Turret](maker.World)[0]
					m.until(func() bool { return len(entitiesWith[Turret](m.World)) == 1 })
					m.frames(ticksLater)

					handOver(m, maker, other, entitiesWith[Turret](m.World)[0])
					m.frames(60, func() { require.Equal(t, []ecs.Entity{predicted}, entitiesWith[Turret](maker.World)) })

					m.rest()
					assert.Equal(t, map[ecs.Entity]int{predicted: 1}, calls.appeared)
					if name != "to its maker" {
						assert.Zero(t, madeWrong()+otherWrong(), "%v%v", maker.Summary(), other.Summary())
						assert.EqualValues(t, 1, maker.Stats().Handovers)
					}
				})
			}
		}
	}
}

func TestAHandedOverSpawnWaitsForABlockThatComesLate(t *testing.T) {
	m := newMatch(t, turretGame(), nettest.Config{Link: transport.Link{Latency: 50 * time.Millisecond, Loss: 0.3}, Seed: 4})
	var crowd []ecs.Entity
	for i := range 1500 {
		crowd = append(crowd, m.spawnAt(Position{X: float32(i)}))
	}
	maker := m.join()
	calls := countHooks(t, maker)
	for round := range 20 {
		press(maker, 0)
		m.frames(30, func() {
			for i, e := range crowd {
				archenet.Get[Position](m.World, e).Y = float32((i*i + int(m.Server.Tick())*(i+7)) % 997)
			}
			for _, turret := range entitiesWith[Turret](m.World, ecs.ComponentID[archenet.Owner](m.World)) {
				m.Server.Own(archenet.Player{}, turret)
			}
		})
		require.Len(t, entitiesWith[Turret](maker.World), round+1)
	}
	m.rest()
	assert.Len(t, calls.appeared, 20)
	assert.Empty(t, calls.disappeared)
}

func TestASpawnThatIsGivenToAPlayerIsSteeredAndRecorded(t *testing.T) {
	g := turretGame()
	m := newMatch(t, g, roundTrip100ms)
	var recorded bytes.Buffer
	recording, err := m.Server.Record(&recorded, archenet.RecordConfig{Inline: true})
	require.NoError(t, err)
	maker, driver := m.join(), m.join()
	press(maker, 0)
	m.until(func() bool { return len(entitiesWith[Turret](m.World)) == 1 })
	turret := entitiesWith[Turret](m.World)[0]
	m.Server.Own(m.player(driver), turret)
	m.play(time.Second)

	wrong := countMispredictions(driver)
	driver.SetInput(Input{X: 1})
	m.frames(40)
	assert.EqualValues(t, 40*stepPerTick, xOf(driver.World, m.copy(driver, turret)))
	m.rest()
	assert.EqualValues(t, 40*stepPerTick, xOf(m.World, turret))
	assert.Zero(t, wrong())

	hash := m.Server.StateHash()
	require.NoError(t, recording.Close())
	file, err := replay.Open(bytes.NewReader(recorded.Bytes()))
	require.NoError(t, err)
	world := ecs.NewWorld()
	verified, err := archenet.Verify(file, g, &world)
	require.NoError(t, err)
	assert.Equal(t, hash, verified.StateHash)
}

func TestARemovalByTheServerIsStillAMisprediction(t *testing.T) {
	m, c := start(t, turretGame(), roundTrip100ms)
	press(c, 0)
	m.play(time.Second)
	wrong := countMispredictions(c)
	archenet.Remove(m.World, entitiesWith[Turret](m.World)[0])
	m.rest()
	assert.EqualValues(t, 1, wrong())
	assert.Zero(t, c.Stats().Handovers)
}

func TestPredictedByAllSparesSpectatorsAndThoseLeftOutAndReachesEarlierSpawns(t *testing.T) {
	m, maker := start(t, turretGame(), roundTrip100ms)
	archenet.Set(m.World, m.body(maker), archenet.PredictedByAll{})
	leftOut := m.join()
	m.Server.Unpredict(m.player(leftOut), m.body(maker))
	press(maker, 0)
	m.play(time.Second)
	late, spectator := m.join(), m.join(archenet.ClientConfig{Spectator: true})

	for _, e := range []ecs.Entity{m.body(maker), entitiesWith[Turret](m.World)[0]} {
		assert.Equal(t, []bool{true, false, true, false}, []bool{m.predicts(maker, e), m.predicts(leftOut, e), m.predicts(late, e), m.predicts(spectator, e)})
	}
	assert.Positive(t, spectator.Stats().Snapshots)
	assert.Zero(t, spectator.Stats().Confirmed, "it has predicted nothing")

	require.NoError(t, m.Server.Predict(m.player(leftOut), m.body(maker)))
	m.Server.Unpredict(m.player(maker), m.body(maker))
	m.rest()
	assert.True(t, m.predicts(leftOut, m.body(maker)))
	assert.False(t, m.predicts(maker, m.body(maker)))
}

func TestAnOwnerOnlyPowerUpSuspendsPredictedByAllAndStopsNobody(t *testing.T) {
	g := newGame()
	archenet.Reconcile[Boost](g, archenet.OwnerOnly())
	var log bytes.Buffer
	m, owner := start(t, g, loggedTo(&log))
	body := m.body(owner)
	archenet.Set(m.World, body, archenet.PredictedByAll{})
	early := m.join()

	archenet.Set(m.World, body, Boost{Seconds: 3})
	m.frames(1)
	assert.Contains(t, log.String(), "Boost, which is OwnerOnly")
	late := m.join()
	assert.Equal(t, []bool{true, false, false}, []bool{m.predicts(owner, body), m.predicts(early, body), m.predicts(late, body)})
	assert.Equal(t, 1, strings.Count(log.String(), "Boost"))

	archenet.Unset[Boost](m.World, body)
	m.rest()
	assert.Equal(t, []bool{true, true, true}, []bool{m.predicts(owner, body), m.predicts(early, body), m.predicts(late, body)})
}

func TestAClientThatHasOnlyReplicatedResourcesConfirmsNothing(t *testing.T) {
	g := newGame()
	archenet.ReplicateResource[Turret](g)
	spectator := newMatch(t, g, roundTrip100ms).join(archenet.ClientConfig{Spectator: true})
	assert.Positive(t, spectator.Stats().Snapshots)
	assert.Zero(t, spectator.Stats().Confirmed)
}

func TestARestartFromASnapshotIsCounted(t *testing.T) {
	m, c := start(t, newGame(), roundTrip100ms)
	require.Zero(t, c.Stats().Restarts)
	c.Stalled = true
	m.play(3 * time.Second)
	c.Stalled = false
	m.rest()
	assert.EqualValues(t, 1, c.Stats().Restarts)
}
