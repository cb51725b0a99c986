package replication_test

import (
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/archenet/archenet"
	"github.com/archenet/archenet/internal/runner"
	"github.com/archenet/archenet/nettest"
)

// steadyMotionBytes returns the bytes of a snapshot of 640 entities that move 0.1 along X, and 0.5 along Z, on each tick.
func steadyMotionBytes(t *testing.T, claimed Speed) int {
	r := newRig(t)
	v, all := r.join(unlimited), spawnMany(r, 640)
	for tick := range 10 {
		for _, e := range all {
			set(r, e, Place{X: 0.1 * float32(tick), Z: 0.5 * float64(tick)})
			set(r, e, claimed)
		}
		r.run(1)
		v.requireInSync()
	}
	return v.size()
}

func TestARunOfRightGuessesCostsAFewBits(t *testing.T) {
	assert.LessOrEqual(t, steadyMotionBytes(t, Speed{X: 0.1 * tickRate}), 27)
}

func TestAWrongHintLosesToABetterGuess(t *testing.T) {
	assert.LessOrEqual(t, steadyMotionBytes(t, Speed{X: -50, Y: 50, Push: 2}), 40)
}

func TestAGuessStopsAtTheEndOfItsRange(t *testing.T) {
	r := newRig(t)
	v, e := r.join(unlimited), r.spawn(Place{X: 500, Y: -500})
	r.run(1)
	resting := r.spawn(Place{})
	set(r, e, Speed{X: 50, Y: -50})
	r.run(3)
	pressing := v.size()
	v.requireInSync()
	r.RemoveEntity(e)
	r.run(3)
	assert.True(t, v.has(resting))
	assert.Equal(t, v.size(), pressing)
}

func TestABadRateHintFailsAtRegistration(t *testing.T) {
	type Rates struct {
		Plain   float32
		Stepped float32 `net:"min=-1,max=1,step=0.1"`
	}
	type Secret Rates
	type Spot struct{ X float32 }
	for rate, complaint := range map[string]string{
		"Rates.Missing":  "no marked component has that field",
		"Nothing.X":      "no marked component has that field",
		"Rates.Plain":    "both must be quantised floats",
		"Spot.X":         "names itself",
		"Secret.Stepped": "watchers are not sent",
	} {
		g := archenet.NewGame[runner.Input]()
		archenet.Replicate[Rates](g)
		archenet.Replicate[Secret](g, archenet.OwnerOnly())
		archenet.Replicate[Spot](g, archenet.Tags(map[string]string{"X": "min=-9,max=9,step=0.1,rate=" + rate}))
		_, err := nettest.New(g, nettest.Config{})
		assert.ErrorContains(t, err, "Spot.X")
		assert.ErrorContains(t, err, complaint)
		assert.ErrorContains(t, g.Err(), complaint)
	}
}

func TestTheMeterAccountsForEveryBitAndChangesNone(t *testing.T) {
	play := func(meter map[string]int64) (sent []packet) {
		r, random := newRig(t), rand.New(rand.NewPCG(1, 2))
		r.sender.Meter = meter
		r.join(unlimited)
		r.join(unlimited)
		r.join(3000)
		c := newRandomWorld(r, random, 150)
		for range 60 {
			c.step()
			r.run(1)
			for _, v := range r.clients {
				sent = append(sent, v.packets...)
			}
		}
		return sent
	}
	meter, sum := map[string]int64{}, int64(0)
	sent := play(meter)
	require.Equal(t, play(nil), sent)
	for name, bits := range meter {
		require.GreaterOrEqual(t, bits, int64(0), name)
		sum += bits
	}
	assert.EqualValues(t, 8*(&client{packets: sent}).size(), sum)
	assert.Less(t, meter["(headers)"], sum/4)
}

func TestTheMeterNamesTheFieldThatCosts(t *testing.T) {
	type Noise struct{ Loud, Quiet uint8 }
	g := runner.NewGame()
	archenet.Replicate[Noise](g)
	m, random := runner.Start(t, g, nettest.Config{}, 2), rand.New(rand.NewPCG(1, 2))
	e := m.World.NewEntity()
	archenet.Set(m.World, e, archenet.Networked{})
	archenet.Set(m.World, e, Noise{})
	m.Play(seconds(1))

	m.Server.MeterBandwidth(true)
	before := m.Server.Stats()
	for range 120 {
		archenet.Set(m.World, e, Noise{Loud: uint8(random.Uint32())})
		require.NoError(t, m.Step())
	}
	after, sum := m.Server.Stats(), int64(0)
	for _, bits := range after.Bits {
		sum += bits
	}
	snapshots := after.SnapshotsSent - before.SnapshotsSent
	assert.Equal(t, 8*(after.SnapshotBytes-before.SnapshotBytes), sum)
	assert.Equal(t, snapshots, after.Bits["Noise.Quiet"], "one bit says that it is unchanged")
	assert.InDelta(t, 10, float64(after.Bits["Noise.Loud"])/float64(snapshots), 1)
}

func TestEarlierBaselinesReturnWhenAHintStopsBeingTrue(t *testing.T) {
	r := newRig(t)
	v, all := r.join(unlimited), spawnMany(r, 640)
	// play moves each entity at a speed of its own, and returns the bytes of the last snapshot.
	tick := 0
	play := func(ticks int, isHinted bool) int {
		for range ticks {
			tick++
			for i, e := range all {
				speed := float32(i%50 - 25)
				set(r, e, Place{X: speed * float32(tick) / tickRate})
				set(r, e, Speed{X: map[bool]float32{true: speed}[isHinted]})
			}
			r.run(1)
			v.requireInSync()
		}
		return v.size()
	}
	assert.Less(t, play(100, true), 200)
	assert.Greater(t, play(2, false), 400, "with one baseline there is no line to follow")
	assert.Less(t, play(30, false), 200)
}
