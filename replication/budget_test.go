package replication_test

import (
	"bytes"
	"log/slog"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	arche "github.com/mlange-42/arche/ecs"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/archenet/archenet"
	"github.com/archenet/archenet/ecs"
	"github.com/archenet/archenet/internal/runner"
	"github.com/archenet/archenet/nettest"
)

func seconds(n float64) time.Duration { return time.Duration(n * float64(time.Second)) }

// Noisy changes at random on every tick, and says on which.
type Noisy struct {
	Noise uint64
	Tick  uint16
}

// noisyMatch is a match with one player, and entities that cannot be guessed.
type noisyMatch struct {
	*runner.Match
	client   *nettest.Client[runner.Input]
	entities []arche.Entity
	paused   bool
}

func newNoisyMatch(t *testing.T, config nettest.Config, entities int) *noisyMatch {
	s, g, random := &noisyMatch{}, runner.NewGame(), rand.New(rand.NewPCG(config.Seed, 2))
	archenet.Replicate[Noisy](g)
	archenet.Message[Parcel](g)
	g.RunOnServer(func() archenet.System {
		return archenet.SystemFunc(func(w *arche.World) {
			for i := 0; !s.paused && i < len(s.entities); i++ {
				archenet.Set(w, s.entities[i], Noisy{random.Uint64() >> 18, uint16(s.Server.Tick())})
			}
		})
	})
	s.Match = runner.Start(t, g, config, 1)
	s.client = s.Clients[0]
	s.client.Script = runner.Wander(config.Seed)
	for range entities {
		e := s.World.NewEntity()
		archenet.Set(s.World, e, archenet.Networked{})
		s.entities = append(s.entities, e)
	}
	s.Play(seconds(3))
	return s
}

// oldestValueAge returns the age of the oldest value that the client has.
func (s *noisyMatch) oldestValueAge(t *testing.T) (age time.Duration) {
	for _, e := range s.entities {
		value := archenet.Get[Noisy](s.client.World, s.Copy(s.client, e))
		require.NotNil(t, value)
		age = max(age, time.Duration(uint16(s.Server.Tick())-value.Tick)*time.Second/60)
	}
	return age
}

// watch plays for a while, and returns the bytes sent each second and the greatest age of the client's newest snapshot.
func (s *noisyMatch) watch(d time.Duration) (rate float64, oldest time.Duration) {
	before := s.Server.Stats().SnapshotBytes
	for range d / (time.Second / 20) {
		s.Play(time.Second / 20)
		newest := s.client.Tick() - s.client.Stats().Lead
		oldest = max(oldest, time.Duration(s.Server.Tick()-newest)*time.Second/60)
	}
	return float64(s.Server.Stats().SnapshotBytes-before) / d.Seconds(), oldest
}

func TestTenTimesTheBudgetStarvesNothing(t *testing.T) {
	const entities, budget = 700, 10_000
	demand, _ := newNoisyMatch(t, nettest.Config{Link: nettest.Good}, entities).watch(time.Second)
	require.Greater(t, demand, 10.0*budget)

	s := newNoisyMatch(t, nettest.Config{Link: nettest.Good, Server: archenet.ServerConfig{Budget: budget}}, entities)
	before := s.client.Stats()
	for range 8 {
		rate, _ := s.watch(time.Second)
		assert.InEpsilon(t, budget, rate, 0.03)
		assert.Less(t, s.oldestValueAge(t), seconds(1))
	}
	after := s.client.Stats()
	assert.InDelta(t, 8*30, after.Confirmed-before.Confirmed, 2, "the player's own state comes whole every time")
	assert.Zero(t, after.MissingBaselines)
	assert.Positive(t, s.Server.Stats().HeldBack)

	s.paused = true
	s.Rest()
	rate, _ := s.watch(time.Second)
	assert.Less(t, rate, 1000.0)
}

func TestAWorldFarOverTheBudgetStillConverges(t *testing.T) {
	s := newNoisyMatch(t, nettest.Config{Link: nettest.Poor, Server: archenet.ServerConfig{Budget: 2000}}, 1500)
	s.paused, s.client.Script = true, nil
	s.client.SetInput(runner.Input{})
	require.NoError(t, s.Converge(seconds(30)))
}

// updates counts how often each entity reaches the client, while all change on every tick.
func updates(r *rig, v *client, all []arche.Entity) []int {
	counts, random := make([]int, len(all)), rand.New(rand.NewPCG(1, 2))
	for range 600 {
		for _, e := range all {
			set(r, e, Traits{Raw: random.Float32()})
		}
		r.run(1)
		for i, e := range all {
			if v.mirror.SentAt(r.Directory.ID(e)) == r.tick {
				counts[i]++
			}
		}
	}
	return counts
}

func TestAnAuthorsWeightSetsHowOftenAnEntityIsSent(t *testing.T) {
	r := newRig(t)
	v, all := r.join(2500), spawnMany(r, 100)
	weights := map[arche.Entity]float32{all[0]: 4, all[1]: -5}
	r.sender.Interest.Priority = func(_ ecs.PlayerID, e arche.Entity, _ float32) float32 { return 1 + weights[e] }
	counts := updates(r, v, all)
	assert.InDelta(t, 5, float64(counts[0])/float64(counts[50]), 1.5)
	assert.Less(t, counts[1], counts[50]/10)
}

func TestNearEntitiesAreSentMoreOften(t *testing.T) {
	r, v := newRigWithSight(t)
	v.peer.SetBudget(2500)
	var all []arche.Entity
	for i := range 100 {
		all = append(all, r.spawn(Place{X: float32(i)}))
	}
	counts := updates(r, v, all)
	assert.InDelta(t, 4, float64(counts[0])/float64(counts[99]), 1)
}

func TestAnEntityLargerThanTheBudgetIsSentOnCredit(t *testing.T) {
	r := newRig(t)
	v := r.join(1000)
	for _, e := range spawnMany(r, 3) {
		set(r, e, Label{noise(4000)})
	}
	r.run(15 * tickRate)
	v.requireInSync()
	assert.Less(t, v.peer.Stats.SnapshotBytes, int64(16_000))
}

func TestABudgetTooSmallForThePrivateSectionIsReportedByName(t *testing.T) {
	var log bytes.Buffer
	config := archenet.ServerConfig{Budget: 100, Logger: slog.New(slog.NewTextHandler(&log, nil))}
	m := runner.Start(t, runner.NewGame(), nettest.Config{Server: config}, 0)
	c, err := m.Join(archenet.ClientConfig{Name: "frugal"})
	require.NoError(t, err)
	require.NoError(t, m.Start())
	c.Script = runner.Wander(1)
	m.Play(time.Second)
	before := c.Stats().Confirmed
	m.Play(time.Second)
	assert.EqualValues(t, 30, c.Stats().Confirmed-before, "it still goes whole")
	assert.Positive(t, m.Server.Stats().OverBudget)
	assert.Regexp(t, `over the Budget.*player=frugal`, log.String())
	assert.Equal(t, 1, strings.Count(log.String(), "over the Budget"))
}
