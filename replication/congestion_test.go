package replication_test

import (
	"bytes"
	"flag"
	"fmt"
	"math"
	"math/rand/v2"
	"testing"
	"time"

	arche "github.com/mlange-42/arche/ecs"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/archenet/archenet"
	"github.com/archenet/archenet/internal/runner"
	"github.com/archenet/archenet/nettest"
	"github.com/archenet/archenet/transport"
)

const (
	frame = time.Second / 60
	// noisyRate is about the bytes a second that one noisy entity takes.
	noisyRate     = 190
	defaultBudget = 1_000_000
)

// Parcel is a reliable message of any size.
type Parcel struct {
	Data []byte `net:"maxlen=1048576"`
}

// linkUse is what a client saw of its link for a while.
type linkUse struct {
	// share is how much of the bandwidth reached the client.
	share float64
	// queue is the longest that a snapshot took beyond the link's latency and jitter, to within a frame.
	queue time.Duration
	// updates is how many snapshots were reconciled each second.
	updates float64
}

func (s *noisyMatch) measureLink(d time.Duration) (use linkUse) {
	link, before := s.client.Shaper.Link(), s.client.Stats()
	newest := s.client.Tick() - before.Lead
	for range d / frame {
		s.Play(frame)
		if tick := s.client.Tick() - s.client.Stats().Lead; tick > newest {
			newest = tick
			use.queue = max(use.queue, time.Duration(s.Server.Tick()-tick)*frame-link.Latency-link.Jitter)
		}
	}
	after := s.client.Stats()
	use.share = float64(after.BytesReceived-before.BytesReceived) / d.Seconds() / float64(link.Bandwidth)
	use.updates = float64(after.Snapshots-before.Snapshots) / d.Seconds()
	return use
}

// requireUnlimited plays for a while, and requires that the player's rate is their whole budget all the time.
func (s *noisyMatch) requireUnlimited(t *testing.T, d time.Duration) {
	for range d / (time.Second / 10) {
		s.Play(time.Second / 10)
		require.Equal(t, defaultBudget, s.Server.Stats().Players[0].Rate, "on %+v at %v", s.client.Shaper.Link(), s.Elapsed())
	}
}

var links = flag.Int("links", 12, "how many seeded links each property of congestion is tried on")

// forEachLink runs a test on each seeded link. stepped is the same link with another latency.
func forEachLink(t *testing.T, test func(t *testing.T, seed uint64, link, stepped transport.Link)) {
	for seed := range uint64(*links) {
		t.Run(fmt.Sprint("seed", seed), func(t *testing.T) {
			t.Parallel()
			random := rand.New(rand.NewPCG(seed, 3))
			between := func(low, high float64) float64 { return low * math.Pow(high/low, random.Float64()) }
			link := transport.Link{
				Bandwidth: int(between(8000, 100_000)), Queue: seconds(between(0.05, 3)),
				Latency: seconds(between(0.005, 0.15)), Loss: []float64{0, 0, 0.02, 0.05, 0.1, 0.2}[random.IntN(6)],
				Jitter: time.Duration(random.IntN(3)) * 10 * time.Millisecond,
			}
			stepped := link
			stepped.Latency = seconds(between(0.005, 0.25))
			t.Logf("%+v, then a latency of %v", link, stepped.Latency)
			test(t, seed, link, stepped)
		})
	}
}

func TestAnyNarrowLinkIsFilledWithoutAQueue(t *testing.T) {
	forEachLink(t, func(t *testing.T, seed uint64, link, stepped transport.Link) {
		overload := []float64{1.2, 2, 4, 10}[seed%4]
		s := newNoisyMatch(t, nettest.Config{Link: link, Seed: seed}, int(overload*float64(link.Bandwidth)/noisyRate))
		check := func() {
			use := s.measureLink(seconds(5))
			assert.GreaterOrEqual(t, use.share, 0.7)
			assert.Less(t, use.queue, 200*time.Millisecond)
		}
		// The entities have been there for three seconds.
		s.Play(seconds(7))
		check()
		s.client.Shaper.SetLink(stepped)
		s.Play(seconds(10))
		check()
	})
}

func TestAGameThatFitsAnyLinkIsNeverHeldBack(t *testing.T) {
	forEachLink(t, func(t *testing.T, seed uint64, link, stepped transport.Link) {
		const playerRate = 1500
		load := []float64{0.3, 0.5, 0.75}[seed%3]
		s := newNoisyMatch(t, nettest.Config{Link: link, Seed: seed}, int(load*float64(link.Bandwidth-playerRate)/noisyRate))
		s.requireUnlimited(t, seconds(3))
		s.client.Shaper.SetLink(stepped)
		s.requireUnlimited(t, seconds(8))
		assert.Zero(t, s.Server.Stats().HeldBack)
	})
}

func TestHalfTheBandwidthKeepsSnapshotsFreshAndTheRateReturns(t *testing.T) {
	for name, queue := range map[string]time.Duration{"a short queue": 200 * time.Millisecond, "a bloated queue": 5 * time.Second} {
		t.Run(name, func(t *testing.T) {
			s := newNoisyMatch(t, nettest.Config{Link: nettest.Good, Seed: 1}, 400)
			demand, _ := s.watch(time.Second)
			narrow := nettest.Good
			narrow.Bandwidth, narrow.Queue = int(demand/2), queue
			s.client.Shaper.SetLink(narrow)
			_, oldest := s.watch(seconds(5))
			assert.Less(t, oldest, seconds(1), "while the rate is being found")

			rate, oldest := s.watch(seconds(40))
			t.Logf("%.0f%% of the link, and snapshots at most %v old", 100*rate/float64(narrow.Bandwidth), oldest)
			assert.Less(t, oldest, 300*time.Millisecond)
			assert.InDelta(t, 0.85, rate/float64(narrow.Bandwidth), 0.15)
			assert.Less(t, s.oldestValueAge(t), seconds(0.6))

			s.client.Shaper.SetLink(nettest.Good)
			s.Play(seconds(4))
			heldBack := s.Server.Stats().HeldBack
			rate, _ = s.watch(time.Second)
			assert.InEpsilon(t, demand, rate, 0.05)
			assert.Equal(t, heldBack, s.Server.Stats().HeldBack)
		})
	}
}

func TestRandomLossAndJitterAreNotCongestion(t *testing.T) {
	for _, link := range []transport.Link{nettest.Poor, nettest.Awful, {Latency: 20 * time.Millisecond, Loss: 0.4}} {
		s := newNoisyMatch(t, nettest.Config{Link: link, Seed: 2}, 100)
		for range 300 {
			s.Play(time.Second / 10)
			require.Equal(t, defaultBudget, s.Server.Stats().Players[0].Rate, "on %+v at %v", link, s.Elapsed())
		}
	}
}

func TestALongerPathHoldsNothingBack(t *testing.T) {
	for _, latency := range []time.Duration{50 * time.Millisecond, 150 * time.Millisecond, 500 * time.Millisecond} {
		s := newNoisyMatch(t, nettest.Config{Link: transport.Link{Latency: 10 * time.Millisecond}}, 200)
		s.client.Shaper.SetLink(transport.Link{Latency: latency})
		s.requireUnlimited(t, seconds(8))
		assert.Zero(t, s.Server.Stats().HeldBack)
	}
}

func TestADeepQueueIsNotTakenForThePath(t *testing.T) {
	link := transport.Link{Latency: 25 * time.Millisecond, Bandwidth: 8000, Queue: 2 * time.Second}
	s := newNoisyMatch(t, nettest.Config{Link: link, Seed: 1}, 200)
	s.Play(seconds(7))
	use := s.measureLink(seconds(50))
	assert.Less(t, use.queue, 200*time.Millisecond)
	assert.Greater(t, use.share, 0.8)
}

func TestAShortQueueThatOverflowsStarvesNoEntity(t *testing.T) {
	link := transport.Link{Latency: 25 * time.Millisecond, Bandwidth: 50_000, Queue: 50 * time.Millisecond}
	// The queue overflows whenever the rate is tried above the link's, which is every few seconds.
	for _, entities := range []int{800, 1500} {
		s := newNoisyMatch(t, nettest.Config{Link: link, Seed: 1}, entities)
		s.Play(seconds(3))
		for range 24 {
			s.Play(seconds(0.5))
			require.Less(t, s.oldestValueAge(t), time.Second, "of %d entities at %v", entities, s.Elapsed())
		}
	}
}

func TestTheServersOwnLatenessIsNotTheLinks(t *testing.T) {
	s := newNoisyMatch(t, nettest.Config{Link: transport.Link{Latency: 25 * time.Millisecond}}, 200)
	now := s.Now()
	// The server's frames grow from one tick to twenty, and the client's stay as they are.
	for frames := range 20 * 5 {
		require.NoError(t, s.Server.Update(now))
		for range 1 + frames/5 {
			now = now.Add(frame)
			require.NoError(t, s.client.Update(now))
		}
		require.Equal(t, defaultBudget, s.Server.Stats().Players[0].Rate)
	}
}

func TestALargeMessageSharesTheLinkWithSnapshots(t *testing.T) {
	const bandwidth, size = 100_000, 500_000
	for name, c := range map[string]struct {
		queue    time.Duration
		entities int
		onStream bool
		limit    time.Duration
	}{
		"a short queue":           {50 * time.Millisecond, 50, false, seconds(8)},
		"a deep queue":            {3 * time.Second, 50, false, seconds(8)},
		"snapshots on the stream": {3 * time.Second, 50, true, seconds(8)},
		"a game that fills it":    {200 * time.Millisecond, 700, false, seconds(28)},
	} {
		t.Run(name, func(t *testing.T) {
			link := transport.Link{Latency: 25 * time.Millisecond, Bandwidth: bandwidth, Queue: c.queue}
			s := newNoisyMatch(t, nettest.Config{Link: link, Seed: 1, Server: archenet.ServerConfig{SnapshotsOnStream: c.onStream}}, c.entities)
			sent, got := Parcel{make([]byte, size)}, Parcel{}
			_, _ = rand.NewChaCha8([32]byte{}).Read(sent.Data)
			archenet.OnMessage(s.client.Client, func(p Parcel) { got = p })
			require.NoError(t, archenet.Broadcast(s.Server, sent))

			use := s.measureLink(seconds(5))
			assert.Greater(t, use.updates, 26.0)
			assert.Less(t, use.queue, 400*time.Millisecond)
			require.NoError(t, s.RunUntil(c.limit-seconds(5), func() bool { return got.Data != nil }))
			assert.True(t, bytes.Equal(sent.Data, got.Data))
			if c.entities*noisyRate < bandwidth {
				assert.Zero(t, s.Server.Stats().HeldBack)
			}
		})
	}
}

func TestTheBudgetForSnapshotsDoesNotSlowMessages(t *testing.T) {
	s := newNoisyMatch(t, nettest.Config{Link: nettest.Good, Server: archenet.ServerConfig{Budget: 2000}}, 50)
	arrived := false
	archenet.OnMessage(s.client.Client, func(Parcel) { arrived = true })
	require.NoError(t, archenet.Broadcast(s.Server, Parcel{make([]byte, 1<<20)}))
	require.NoError(t, s.RunUntil(seconds(2), func() bool { return arrived }))
}

func TestARoundTripOfSixSecondsKeepsItsBaselines(t *testing.T) {
	for name, c := range map[string]struct{ ticks, snapshots int }{"30 snapshots": {60, 30}, "60 snapshots": {60, 60}, "128 ticks": {128, 64}} {
		t.Run(name, func(t *testing.T) {
			const movers = 100
			g := runner.NewGame(archenet.TickRate(c.ticks), archenet.SnapshotRate(c.snapshots))
			archenet.Replicate[Noisy](g)
			m, err := nettest.New(g, nettest.Config{Link: transport.Link{Latency: 3 * time.Second, Loss: 0.02}, Seed: 1})
			require.NoError(t, err)
			random := rand.New(rand.NewPCG(1, 2))
			var all []arche.Entity
			for range 3000 {
				e := m.World.NewEntity()
				archenet.Set(m.World, e, archenet.Networked{})
				archenet.Set(m.World, e, Noisy{Noise: random.Uint64() >> 18})
				all = append(all, e)
			}
			client, err := m.Join()
			require.NoError(t, err)
			play := func(seconds int) {
				for range seconds * c.ticks {
					for _, e := range all[:movers] {
						archenet.Set(m.World, e, Noisy{random.Uint64() >> 18, uint16(m.Server.Tick())})
					}
					require.NoError(t, m.Step())
				}
			}
			play(45)
			before := m.Server.Stats()
			play(10)
			after := m.Server.Stats()

			assert.InDelta(t, 6, after.Players[0].RoundTrip.Seconds(), 0.05)
			assert.Zero(t, after.HeldBack)
			assert.Zero(t, client.Stats().MissingBaselines)
			assert.Less(t, (after.SnapshotBytes-before.SnapshotBytes)/(after.SnapshotsSent-before.SnapshotsSent), int64(8*movers), "what stands still is not sent")
			seen := archenet.Get[Noisy](client.World, client.Entity(archenet.Get[archenet.Networked](m.World, all[0]).ID))
			assert.InDelta(t, 3, float64(uint16(m.Server.Tick())-seen.Tick)/float64(c.ticks), 0.1)
		})
	}
}

func TestASilentClientIsSentOneDatagramASnapshot(t *testing.T) {
	s := newNoisyMatch(t, nettest.Config{Link: nettest.Good}, 400)
	demand, _ := s.watch(time.Second)
	s.client.Shaper.SetOutage(true)
	s.Play(seconds(2.2))
	rate, _ := s.watch(time.Second)
	assert.Less(t, rate, 1.05*30*transport.MaxDatagram)

	s.client.Shaper.SetOutage(false)
	s.requireUnlimited(t, seconds(3))
	rate, _ = s.watch(time.Second)
	assert.InEpsilon(t, demand, rate, 0.05)
}
