package integration_test

import (
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/mlange-42/arche/ecs"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/archenet/archenet"
	"github.com/archenet/archenet/internal/runner"
	"github.com/archenet/archenet/nettest"
	"github.com/archenet/archenet/transport"
)

// herd is a match of one player who steers many runners, so that their exact state would be most of a snapshot.
type herd struct {
	*runner.Match
	client  *nettest.Client[runner.Input]
	runners []ecs.Entity
	// truth has where the server had the runners after each tick. shove, if set, may move one before that is noted.
	truth map[int64][]runner.Position
	shove func(*runner.Position)
}

func startHerd(t *testing.T, config nettest.Config, options ...archenet.GameOption) *herd {
	h, game := &herd{truth: map[int64][]runner.Position{}}, runner.NewGame(options...)
	game.RunOnServerAt(archenet.Before(archenet.StageCapture), func() archenet.System {
		return archenet.SystemFunc(func(w *ecs.World) {
			tick := ecs.GetResource[archenet.Tick](w).Number
			for _, e := range h.runners {
				position := archenet.Get[runner.Position](w, e)
				if h.shove != nil {
					h.shove(position)
				}
				h.truth[tick] = append(h.truth[tick], *position)
			}
		})
	})
	h.Match = runner.Start(t, game, config, 1)
	h.client = h.Clients[0]
	for i := range 20 {
		e := runner.Spawn(h.World)
		archenet.Get[runner.Position](h.World, e).X = 1.37 * float32(i)
		h.Server.Own(h.Server.Players()[0], e)
		h.runners = append(h.runners, e)
	}
	h.client.Script = func(elapsed time.Duration) runner.Input {
		return runner.Input{X: float32(elapsed/(710*time.Millisecond)%2*2 - 1), Sprint: true}
	}
	h.Play(3 * time.Second)
	return h
}

// bytesPerSnapshot plays for a while, and requires on each frame that the client has the server's exact state.
func (h *herd) bytesPerSnapshot(t *testing.T, d time.Duration) float64 {
	before := h.Server.Stats().Players[0]
	const frame = time.Second / 60
	seen := map[runner.Position]bool{}
	for range d / frame {
		h.Play(frame)
		for i, e := range h.runners {
			position, tick, known := archenet.ServerValue[runner.Position](h.client.World, h.Copy(h.client, e))
			require.True(t, known)
			require.Equal(t, h.truth[tick][i], position, "runner %d at tick %d", i, tick)
			seen[position] = true
		}
	}
	require.Greater(t, len(seen), 2*len(h.runners), "the runners moved")
	after := h.Server.Stats().Players[0]
	return float64(after.SnapshotBytes-before.SnapshotBytes) / float64(after.SnapshotsSent-before.SnapshotsSent)
}

func TestStateThatWasPredictedExactlyIsNotSentAgain(t *testing.T) {
	h := startHerd(t, nettest.Config{Link: nettest.Good})
	packets := h.client.Stats().PacketsSent
	assert.Less(t, h.bytesPerSnapshot(t, 2*time.Second), 20.0)
	assert.InDelta(t, 120, h.client.Stats().PacketsSent-packets, 1, "a claim adds no packet")

	// This is within the field's tolerance, so only the hash can tell.
	h.shove = func(p *runner.Position) { p.X += 1e-5 }
	assert.Greater(t, h.bytesPerSnapshot(t, 2*time.Second), 60.0)
}

func TestClaimsThatNeverMatchAreMadeSeldomUntilOneDoes(t *testing.T) {
	h := startHerd(t, nettest.Config{Link: nettest.Good})
	bytesUp := func() int64 {
		before := h.client.Stats().BytesSent
		h.Play(2 * time.Second)
		return h.client.Stats().BytesSent - before
	}
	whileRight := bytesUp()
	h.shove = func(p *runner.Position) { p.X += 0.1 }
	h.Play(2 * time.Second)
	assert.Less(t, bytesUp(), whileRight-250)

	h.shove = nil
	h.Play(time.Second)
	assert.Less(t, h.bytesPerSnapshot(t, time.Second), 20.0)
}

func TestAClientHasTheExactStateWhicheverClaimsAreLostLateOrWrong(t *testing.T) {
	slow := transport.Link{Latency: time.Second, Jitter: 300 * time.Millisecond, Loss: 0.1, Duplicate: 0.1}
	for seed, link := range []transport.Link{nettest.Poor, nettest.Awful, slow} {
		for _, onStream := range []bool{false, true} {
			t.Run(fmt.Sprintf("%+v, on the stream: %v", link, onStream), func(t *testing.T) {
				config := nettest.Config{Link: nettest.Good, Seed: uint64(seed), Server: archenet.ServerConfig{SnapshotsOnStream: onStream}}
				h, random := startHerd(t, config, archenet.SnapshotRate(20*(seed+1))), rand.New(rand.NewPCG(uint64(seed), 1))
				h.client.Shaper.SetLink(link)
				h.shove = func(p *runner.Position) {
					if random.IntN(2000) == 0 {
						p.X++
					}
				}
				h.bytesPerSnapshot(t, 5*time.Second)
				h.client.Shaper.SetOutage(true)
				h.Play(time.Second)
				h.client.Shaper.SetOutage(false)
				h.bytesPerSnapshot(t, 8*time.Second)
				assert.Positive(t, h.client.Stats().Mispredictions)
				assert.Zero(t, h.client.Stats().BadPackets)
			})
		}
	}
}
