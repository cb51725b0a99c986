package replication

import (
	"math"
	"runtime"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/archenet/archenet/internal/state"
	"github.com/archenet/archenet/wire"
)

func (s *Sender) EditionsInUse() int { return s.editions.made - len(s.editions.free) }

// UseCrewsAlways has every snapshot encoded on several goroutines, until the test ends.
func UseCrewsAlways(t interface{ Cleanup(func()) }) {
	rows, cores := crewRows, runtime.GOMAXPROCS(maxCrews)
	crewRows = 1
	t.Cleanup(func() {
		crewRows = rows
		runtime.GOMAXPROCS(cores)
	})
}

func (s *Sender) Crews() int { return len(s.crews) }

func TestAPoolThatRanOutKeepsAReserve(t *testing.T) {
	var p pool[int]
	taken := map[*int]bool{}
	for range 200 {
		taken[p.take()] = true
	}
	require.True(t, p.settle())
	made := p.made
	for range 100 {
		taken[p.take()] = true
	}
	assert.Len(t, taken, 300)
	assert.False(t, p.settle())
	assert.Equal(t, made, p.made)
}

// The values are worked from the formula in docs/snapshot-protocol.md.
func TestAGuessByRateRoundsItsPaceFirst(t *testing.T) {
	g := state.Guessed{Rate: 1, RateLowest: -1024, RateScale: int64(math.Round((1 << 32) / 60.0)), Max: 65536}
	for _, c := range []struct{ rate, age, moved int64 }{{320, 7, 37}, {-320, 7, -37}, {1, 31, 0}, {1, 32, 1}, {-1, 32, 0}, {-1, 33, -1}, {-1024, 60, -1000}} {
		b := basis{base: []uint64{1000, uint64(c.rate + 1024)}, age: c.age}
		assert.EqualValues(t, 1000+c.moved, b.guess(&g), "%+v", c)
	}
}

func TestAJoinedGammaIsTheWriters(t *testing.T) {
	for v := range uint64(blockSize + 1) {
		var want, got wire.Writer
		want.Gamma(v)
		code, length := gammaOf(v)
		got.Bits(code, int(length))
		assert.Equal(t, want.Bytes(), got.Bytes())
		assert.Equal(t, want.BitLen(), got.BitLen())
	}
}

func TestALinksSerialMayWrap(t *testing.T) {
	var editions pool[edition]
	issued := func(serial int32) issue {
		e := editions.take()
		e.holders, e.pool = 1, &editions
		return issue{e, serial}
	}
	l := &blockLink{linkExtras: &linkExtras{}}
	l.open(7, math.MaxInt32-1)
	older, newer := issued(l.serial+1), issued(l.serial+2)
	l.serial += 2
	l.acknowledge(newer)
	l.acknowledge(older)
	assert.Same(t, newer.edition, l.base.edition)
	assert.True(t, l.usable(l.base))
}
