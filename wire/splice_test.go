package wire_test

import (
	"io"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	_ "github.com/archenet/archenet/internal/seeded"
	"github.com/archenet/archenet/wire"
)

func writerOf(bits []bool) *wire.Writer {
	var w wire.Writer
	for _, bit := range bits {
		w.Bool(bit)
	}
	return &w
}

func TestSplicingMatchesWritingBitByBit(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		drawBits := func() []bool {
			n := rapid.IntRange(0, 700).Draw(t, "length")
			return rapid.SliceOfN(rapid.Bool(), n, n).Draw(t, "bits")
		}
		model, source := drawBits(), drawBits()
		w := writerOf(model)
		for range 3 {
			kept, from := rapid.IntRange(0, len(model)).Draw(t, "kept"), rapid.IntRange(0, len(source)).Draw(t, "from")
			n := rapid.IntRange(0, len(source)-from).Draw(t, "n")
			w.Truncate(kept)
			w.AppendFrom(writerOf(source), from, n)
			model = append(model[:kept], source[from:from+n]...)
			require.Equal(t, len(model), w.BitLen())
			require.Equal(t, string(writerOf(model).Bytes()), string(w.Bytes()))
		}
	})
}

func TestAWriterMaySpliceItself(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		bits := rapid.SliceOfN(rapid.Bool(), 50, 300).Draw(t, "bits")
		w, from := writerOf(bits), rapid.IntRange(0, 20).Draw(t, "from")
		w.AppendFrom(w, from, len(bits)-from)
		require.Equal(t, writerOf(append(bits, bits[from:]...)).Bytes(), w.Bytes())
	})
}

func TestWritingWhatWasGrownForDoesNotAllocate(t *testing.T) {
	var writers [2]wire.Writer
	next := 0
	for i := range writers {
		writers[i].Grow(1000)
	}
	assert.Zero(t, testing.AllocsPerRun(1, func() {
		for range 1000 {
			writers[next].Bits(0xff, 8)
		}
		next++
	}))
}

func TestSplicingPastTheEndPanics(t *testing.T) {
	w := writerOf(make([]bool, 9))
	assert.Panics(t, func() { w.Truncate(10) })
	assert.Panics(t, func() { new(wire.Writer).AppendFrom(w, 2, 8) })
}

func TestPeekAndSkipStopAtTheEnd(t *testing.T) {
	r := wire.NewReader([]byte{0xa5, 0x03})
	r.Skip(4)
	assert.EqualValues(t, 0x3a, r.Peek())
	r.Skip(12)
	require.NoError(t, r.Err())
	r.Skip(1)
	assert.ErrorIs(t, r.Err(), io.ErrUnexpectedEOF)
	assert.Zero(t, r.Peek())
}
