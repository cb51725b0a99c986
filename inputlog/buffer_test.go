package inputlog

import (
	"math"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/archenet/archenet/internal/drawn"
	_ "github.com/archenet/archenet/internal/seeded"
	"github.com/archenet/archenet/wire"
)

func TestMissingInputRepeatsWhatWasHeldForASecond(t *testing.T) {
	bothWays(t, func(t *testing.T, l *link) {
		l.predict(pad{X: 1, Fire: true, Aim: 9})
		l.send()

		served := l.serve(testRate + 2)

		assert.Equal(t, slices.Concat([]pad{{X: 1, Fire: true, Aim: 9}}, slices.Repeat([]pad{{X: 1}}, testRate-1), make([]pad, 2)), served)
		assert.Equal(t, map[bool]int64{false: testRate + 1, true: 0}[l.buffer.format.OnChange], l.buffer.Stats.MissingInputs)

		// The key is still down when the client is heard again.
		l.predict(slices.Repeat([]pad{{X: 1}}, testRate+2)...)
		l.send()
		assert.Equal(t, []pad{{X: 1}}, l.serve(1))
	})
}

func TestPacketsThatCoverNoNewTickDoNotKeepAnInputHeld(t *testing.T) {
	bothWays(t, func(t *testing.T, l *link) {
		l.predict(pad{X: 1})

		for range testRate + 1 {
			l.send()
			l.serve(1)
		}

		assert.Equal(t, []pad{{}}, l.serve(1))
	})
}

func TestLateChangeTakesEffectOnTheNextTick(t *testing.T) {
	bothWays(t, func(t *testing.T, l *link) {
		l.predict(pad{X: 1})
		l.send()
		l.predict(pad{}, pad{})
		require.Equal(t, slices.Repeat([]pad{{X: 1}}, 3), l.serve(3))

		l.send()

		assert.Equal(t, []pad{{}}, l.serve(1))
		assert.Equal(t, map[bool]int64{false: 2, true: 1}[l.buffer.format.OnChange], l.buffer.Stats.LateInputs)
	})
}

func TestLatePressesAreAppliedOnceEachAndOneATick(t *testing.T) {
	bothWays(t, func(t *testing.T, l *link) {
		l.predict(pad{Fire: true, Aim: 1}, pad{}, pad{Fire: true, Aim: 2}, pad{})
		l.serve(4)

		var served []pad
		for range 4 {
			l.send()
			l.send()
			served = append(served, l.serve(1)...)
		}

		assert.Equal(t, []pad{{Fire: true, Aim: 1}, {Fire: true, Aim: 2}, {}, {}}, served)
		assert.EqualValues(t, 2, l.buffer.Stats.LatePresses)
		assert.EqualValues(t, 2, l.buffer.Settled())
	})
}

func TestPressOverHalfASecondLateIsDropped(t *testing.T) {
	for late, applied := range map[int]bool{testRate / 2: true, testRate/2 + 1: false, 3 * testRate: false} {
		l := newLink(t, false)
		l.predict(slices.Concat([]pad{{Jump: true}}, make([]pad, late))...)
		l.serve(late)

		l.send()

		assert.Equal(t, []pad{{Jump: applied}}, l.serve(1), late)
		assert.Equal(t, applied, l.buffer.Stats.AppliedPresses == 1, late)
		assert.EqualValues(t, 1, l.buffer.Stats.AppliedPresses+l.buffer.Stats.DroppedPresses, late)
		assert.EqualValues(t, 1, l.buffer.Settled())
	}
}

func TestInputsSentTwiceAsFastAreServedNoFaster(t *testing.T) {
	l := newLink(t, false)
	var predicted, served []pad
	for i := range 100 {
		predicted = append(predicted, l.predict(pad{Lean: float32(i), Jump: true}, pad{Lean: -float32(i + 1)})...)
		l.send()
		served = append(served, l.serve(1)...)
	}

	assert.Equal(t, predicted[:100], served)
	assert.EqualValues(t, 50, l.buffer.Stats.AppliedPresses)
}

func TestInputForAFarFutureTickIsRejectedWithoutAllocating(t *testing.T) {
	l := newLink(t, false)
	l.sampled = 20 * testRate
	l.predict(pad{X: 1, Jump: true})
	packet, _ := l.write()
	var r wire.Reader

	allocations := testing.AllocsPerRun(9, func() {
		r.Reset(packet)
		if l.buffer.Parse(&r) == nil {
			l.buffer.Accept(Arrival{})
		}
	})

	assert.Zero(t, allocations)
	assert.Equal(t, make([]pad, 21*testRate), l.serve(21*testRate))
	assert.Equal(t, Stats{RejectedInputs: 10}, l.buffer.Stats)
}

func TestValuesThatNoHonestClientSendsAreRepairedAndCounted(t *testing.T) {
	for _, lean := range []float64{math.NaN(), math.Inf(-1)} {
		l := newLink(t, false)
		l.predict(pad{Fire: true})
		const x, leanField, aim = 0, 1, 5
		words := l.sampler.values.at(1)
		words[x], words[leanField], l.sampler.presses[0].words[aim] = 31, uint64(math.Float32bits(float32(lean))), 255

		l.send()

		assert.Equal(t, []pad{{X: 1, Fire: true, Aim: 100}}, l.serve(1))
		assert.EqualValues(t, 3, l.buffer.Stats.RepairedInputs)
	}
}

func TestPressCannotClaimAnOlderViewThanItsLinkExplains(t *testing.T) {
	for claimed, want := range map[float64]float64{95.5: 95.5, 3: 90, 500: 101} {
		l := newLink(t, false)
		l.serve(100)
		l.sampler.Drawn = drawn.Times{From: 94, To: 96, Base: int64(claimed), Present: 99.5, PresentAtBase: 98.25}
		l.sampler.Set(pad{Fire: true}, claimed)
		l.sampler.Sample(101)

		l.send()
		l.serve(1)

		assert.Equal(t, want, l.buffer.history.press.Seen)
		assert.Equal(t, drawn.Times{From: 94, To: 96, Base: max(90, int64(claimed)), Present: 99.5, PresentAtBase: 98.25}, l.buffer.history.press.Drawn)
		assert.Equal(t, claimed == 3, l.buffer.Stats.ClampedRewinds == 1)
	}
}

func TestInputsFollowAClientWhoseClockJumpsBack(t *testing.T) {
	l := newLink(t, false)
	l.sampled = 100
	l.predict(pad{X: 1, Jump: true})
	beforeJump := l.send()

	l.sampled = 0
	predicted := l.predict(pad{X: -1}, pad{X: -1, Fire: true}, pad{})
	l.sampler.Acknowledge(beforeJump)
	l.send()

	assert.Equal(t, []pad{{X: -1, Jump: true}, predicted[1], {}}, l.serve(3))
	assert.Equal(t, make([]pad, 110), l.serve(110))
}

func TestServerAgreesWithTheClientOnAnyLinkThatIsInTime(t *testing.T) {
	anyPad := rapid.Custom(func(t *rapid.T) pad {
		return pad{
			X: rapid.Float32Range(-2, 2).Draw(t, "x"), Aim: rapid.Float32Range(-100, 100).Draw(t, "aim"),
			Jump: rapid.Bool().Draw(t, "jump"), Fire: rapid.Bool().Draw(t, "fire"),
		}
	})
	rapid.Check(t, func(t *rapid.T) {
		l := newLink(t, rapid.Bool().Draw(t, "on change"))
		l.sampled = rapid.SampledFrom([]int64{0, 1<<16 - 9, 1<<32 - 9}).Draw(t, "first tick")
		l.served, l.buffer.tick = l.sampled, l.sampled
		// Each burst's last packet arrives before the server needs its first input. The rest may be lost.
		for _, burst := range rapid.SliceOfN(rapid.SliceOfN(anyPad, 1, 20), 1, 10).Draw(t, "bursts") {
			var predicted []pad
			for i, input := range burst {
				predicted = append(predicted, l.predict(input)...)
				if i == len(burst)-1 || rapid.Bool().Draw(t, "arrives") {
					if coverage := l.send(); rapid.Bool().Draw(t, "acknowledged") {
						l.sampler.Acknowledge(coverage)
					}
				}
			}
			require.Equal(t, predicted, l.serve(len(burst)))
		}
		require.EqualValues(t, l.sampler.Presses(), l.buffer.Stats.AppliedPresses)
		require.Zero(t, l.buffer.Stats.LateInputs+l.buffer.Stats.MissingInputs)
	})
}

func FuzzParse(f *testing.F) {
	l := newLink(f, false)
	empty, _ := l.write()
	l.predict(pad{X: 1, Lean: 2}, pad{Jump: true}, pad{Fire: true, Aim: 5})
	first, _ := l.write()
	l.predict(pad{X: -1}, pad{Jump: true})
	second, _ := l.write()
	f.Add(empty, first, false)
	f.Add(first, second, true)
	f.Add(second, first[:len(first)-1], false)
	f.Fuzz(func(t *testing.T, first, second []byte, onChange bool) {
		l := newLink(t, onChange)
		for _, packet := range [][]byte{first, second} {
			before, settled := l.buffer.Stats, l.buffer.Settled()
			err := l.buffer.Parse(wire.NewReader(packet))
			require.True(t, before == l.buffer.Stats && settled == l.buffer.Settled(), "parsing alone changes nothing")
			if err == nil {
				l.buffer.Accept(Arrival{Time: float64(l.served), OldestSeen: float64(l.served - 10)})
			}
			for _, input := range l.serve(8) {
				lean := float64(input.Lean)
				if !(input.X >= -1 && input.X <= 1 && input.Aim >= -100 && input.Aim <= 100) || math.IsNaN(lean) || math.IsInf(lean, 0) ||
					!input.Fire && input.Aim != 0 || !input.Target.IsZero() {
					t.Fatalf("the systems were given %+v", input)
				}
			}
			require.GreaterOrEqual(t, l.buffer.Settled(), settled)
			require.LessOrEqual(t, l.buffer.Stats.AppliedPresses, l.served)
			require.LessOrEqual(t, len(l.buffer.presses), maxQueuedPresses)
		}
	})
}
