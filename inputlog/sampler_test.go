package inputlog

import (
	"math"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/archenet/archenet/wire"
)

func TestClientPredictsWithWhatTheServerWillGet(t *testing.T) {
	bothWays(t, func(t *testing.T, l *link) {
		nan, infinity := float32(math.NaN()), float32(math.Inf(1))

		predicted := l.predict(pad{X: 0.3, Lean: 0.3, Local: 1}, pad{X: 7, Lean: infinity}, pad{X: nan, Lean: nan}, pad{X: -0.3, Aim: 5, Local: 1})
		l.send()

		assert.Equal(t, []pad{{X: 0.25, Lean: 0.3}, {X: 1}, {}, {X: -0.25}}, predicted)
		assert.Equal(t, predicted, l.serve(4))
		assert.Equal(t, pad{X: -0.25}, l.sampler.Held())
	})
}

func TestPulseIsTrueForOneTickPerPress(t *testing.T) {
	bothWays(t, func(t *testing.T, l *link) {
		predicted := l.predict(pad{Jump: true}, pad{Jump: true}, pad{Jump: true, Fire: true}, pad{}, pad{Jump: true, Fire: true})
		l.send()

		assert.Equal(t, []pad{{Jump: true}, {}, {Fire: true}, {}, {Jump: true, Fire: true}}, predicted)
		assert.Equal(t, predicted, l.serve(5))
	})
}

func TestPressesBetweenTwoTicksKeepTheirPayloadsAndTakeATickEach(t *testing.T) {
	bothWays(t, func(t *testing.T, l *link) {
		l.predict(pad{})
		for _, frame := range []pad{{Fire: true, Aim: 10}, {Aim: 20}, {Fire: true, Aim: 30}, {Fire: true, Aim: 40}} {
			l.sampler.Set(frame, 1)
		}

		predicted := l.predict(pad{Aim: 50}, pad{}, pad{})
		l.send()

		assert.Equal(t, []pad{{Fire: true, Aim: 10}, {Fire: true, Aim: 30}, {}}, predicted)
		assert.Equal(t, predicted, l.serve(4)[1:])
	})
}

func TestPressesBeforeTheFirstTickAreNoBurst(t *testing.T) {
	l := newLink(t, false)
	for aim := range 5 {
		l.sampler.Set(pad{Fire: true, Aim: float32(aim)}, 0)
		l.sampler.Set(pad{}, 0)
	}

	assert.Equal(t, []pad{{Fire: true, Aim: 4}, {}}, l.predict(pad{}, pad{}))
}

func TestResimulationMovesAPressThatTheServerLacksToItsFirstTick(t *testing.T) {
	l := newLink(t, false)
	l.predict(pad{Jump: true}, pad{Fire: true, Aim: 3}, pad{X: 1}, pad{X: 0.5})

	// The snapshot of tick 2 has the jump, but not the shot.
	l.sampler.Settle(1)
	l.sampler.Rewind()

	for tick, want := range []pad{{X: 1, Fire: true, Aim: 3}, {X: 0.5}} {
		l.sampler.Next(int64(3 + tick))
		got, _ := l.sampler.Log().At(int64(3 + tick))
		assert.Equal(t, want, got)
	}
}

func TestSettlingSurvivesTheWrapOfAPressNumber(t *testing.T) {
	l := newLink(t, false)
	for press := uint32(1); press < 3<<SettledBits; press++ {
		l.predict(pad{Jump: true}, pad{})
		l.sampler.Settle((press - 1) % (1 << SettledBits))
		simulated, settled := l.sampler.Progress()
		require.Equal(t, [2]uint32{press, press - 1}, [2]uint32{simulated, settled})
	}
}

func TestLogReportsOnlyTheTicksThatItHolds(t *testing.T) {
	l := newLink(t, false)
	l.predict(slices.Repeat([]pad{{X: 1}}, 130)...)

	for tick, want := range map[int64]bool{-1: false, 0: false, 10: false, 11: true, 130: true, 131: false} {
		_, held := l.sampler.Log().At(tick)
		assert.Equal(t, want, held, tick)
	}
	_, held := Log[pad]{}.At(0)
	assert.False(t, held)
}

func TestDeeperLogKeepsWhatItHad(t *testing.T) {
	l := newLink(t, false)
	for tick := range 200 {
		l.predict(pad{Lean: float32(tick + 1)})
	}

	l.sampler.Deepen(300)
	l.predict(make([]pad, 150)...)

	logged, _ := l.sampler.Log().At(100)
	assert.Equal(t, pad{Lean: 100}, logged)
	l.sampler.Next(101)
	resimulated, _ := l.sampler.Log().At(101)
	assert.Equal(t, pad{Lean: 101}, resimulated)
}

func TestRepeatLogsWhatTheServerAssumes(t *testing.T) {
	l := newLink(t, false)
	l.predict(pad{X: 1})
	l.sampler.Set(pad{X: -1, Jump: true}, 0)
	after := func(log func(int64), tick int64) pad {
		log(tick)
		l.sampler.Next(tick)
		got, _ := l.sampler.Log().At(tick)
		return got
	}

	assert.Equal(t, pad{X: 1}, after(l.sampler.Repeat, 5))
	assert.Equal(t, pad{X: -1, Jump: true}, after(l.sampler.Sample, 6))
	assert.Equal(t, pad{}, after(l.sampler.Repeat, 7+testRate))
}

func TestPacketRepeatsWhatIsUnacknowledgedForASecondAtMost(t *testing.T) {
	l := newLink(t, false)
	covered := func() [2]int64 {
		l.send()
		return [2]int64{l.buffer.parsed.from, l.buffer.parsed.to}
	}

	l.predict(make([]pad, 5)...)
	first := l.send()
	l.predict(make([]pad, 3)...)
	assert.Equal(t, [2]int64{1, 8}, covered())
	l.sampler.Acknowledge(first)
	assert.Equal(t, [2]int64{6, 8}, covered())
	l.predict(slices.Repeat([]pad{{X: 1}}, 92)...)
	assert.Equal(t, [2]int64{100 - testRate, 100}, covered())
	packet, _ := l.write()
	assert.LessOrEqual(t, len(packet), 7, "a run costs no more than one input")
}

func TestPacketKeepsTheNewestInputsWhenNotAllFit(t *testing.T) {
	for _, maxBits := range []int{0, 200} {
		l := newLink(t, false)
		for i := range 50 {
			l.predict(pad{Lean: float32(i), Fire: i%2 == 0})
		}
		var w wire.Writer

		l.sampler.Write(&w, maxBits)
		l.deliver(w.Bytes())

		assert.LessOrEqual(t, w.BitLen(), max(maxBits, 80))
		assert.Equal(t, pad{Lean: 49}, l.serve(50)[49])
		assert.EqualValues(t, 25, l.buffer.Stats.AppliedPresses+l.buffer.Stats.DroppedPresses)
	}
}

func TestChangeIsUrgentUntilItIsAcknowledged(t *testing.T) {
	l := newLink(t, true)
	urgentTicks := func(input pad, ticks int) (urgent int) {
		for range ticks {
			l.predict(input)
			if l.sampler.Urgent() {
				urgent++
			}
		}
		return urgent
	}
	l.predict(pad{})
	l.sampler.Acknowledge(l.send())

	assert.Zero(t, urgentTicks(pad{X: 0.01}, 20), "a change within a step is none")
	assert.Equal(t, 10, urgentTicks(pad{X: 1}, 20))
	l.sampler.Acknowledge(l.send())
	assert.Zero(t, urgentTicks(pad{X: 1}, 20))
	assert.Equal(t, 10, urgentTicks(pad{X: 1, Jump: true}, 20))
}
