package wire_test

import (
	"bytes"
	"errors"
	"io"
	"math"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/archenet/archenet/wire"
)

type field struct {
	value uint64
	width int
}

var anyFields = rapid.SliceOf(rapid.Custom(func(t *rapid.T) field {
	return field{rapid.Uint64().Draw(t, "value"), rapid.IntRange(1, 64).Draw(t, "width")}
}))

func TestBitsMatchAByteAtATimePacker(t *testing.T) {
	var w wire.Writer
	rapid.Check(t, func(t *rapid.T) {
		fields := anyFields.Draw(t, "fields")
		var plain bytePacker
		w.Reset()
		for _, f := range fields {
			w.Bits(f.value, f.width)
			plain.write(f.value, f.width)
			require.Equal(t, plain.buf, w.Bytes())
			_ = append(w.Bytes(), 0xff) // must not reach the writer
		}
		r := wire.NewReader(w.Bytes())
		for _, f := range fields {
			require.Equal(t, f.value&(1<<f.width-1), r.Bits(f.width))
		}
		require.NoError(t, r.Err())
	})
}

func TestAppendEqualsWritingInPlace(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var halves [2]wire.Writer
		var whole wire.Writer
		for i := range halves {
			for _, f := range anyFields.Draw(t, "fields") {
				halves[i].Bits(f.value, f.width)
				whole.Bits(f.value, f.width)
			}
		}
		halves[0].Append(&halves[1])
		require.Equal(t, whole.BitLen(), halves[0].BitLen())
		require.True(t, bytes.Equal(whole.Bytes(), halves[0].Bytes()))

		whole.Append(&halves[0])
		halves[0].Append(&halves[0])
		require.True(t, bytes.Equal(whole.Bytes(), halves[0].Bytes()))
	})
}

func TestVariableLengthCodesReadBackAtAnyOffset(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		values := rapid.SliceOf(rapid.Uint64Max(math.MaxUint64-1)).Draw(t, "values")
		var w wire.Writer
		for _, v := range values {
			w.Uvarint(v)
			w.Varint(int64(v))
			w.Gamma(v)
		}
		r := wire.NewReader(w.Bytes())
		for _, v := range values {
			require.Equal(t, v, r.Uvarint())
			require.Equal(t, int64(v), r.Varint())
			require.Equal(t, v, r.Gamma())
		}
		require.NoError(t, r.Err())
	})
}

func TestGammaCostsTwiceTheLogarithm(t *testing.T) {
	for v, want := range map[uint64]int{0: 1, 1: 3, 2: 3, 3: 5, 6: 5, 7: 7, 1 << 31: 63, 1 << 32: 65, math.MaxUint64 - 1: 127} {
		var w wire.Writer
		w.Gamma(v)
		assert.Equal(t, want, w.BitLen(), v)
		assert.Equal(t, v, wire.NewReader(w.Bytes()).Gamma())
	}
	assert.Panics(t, func() { new(wire.Writer).Gamma(math.MaxUint64) })
}

func TestZigzagAlternatesSigns(t *testing.T) {
	for v, code := range map[int64]uint64{0: 0, -1: 1, 1: 2, math.MaxInt64: math.MaxUint64 - 1, math.MinInt64: math.MaxUint64} {
		assert.Equal(t, code, wire.Zigzag(v))
		assert.Equal(t, v, wire.Unzigzag(code))
	}
}

func TestBrokenInputGivesZeroAndAnErrorThatSticks(t *testing.T) {
	full := func(n int) []byte { return bytes.Repeat([]byte{0xff}, n) }
	for want, c := range map[string]struct {
		input []byte
		read  func(*wire.Reader) any
	}{
		"wanted 17 bits, 16 left": {full(2), func(r *wire.Reader) any { return r.Bits(17) }},
		"wanted 64 bits, 56 left": {full(7), func(r *wire.Reader) any { return r.Bits(64) }},
		"wanted 1 bits, 0 left":   {nil, func(r *wire.Reader) any { return r.Bool() }},
		"wanted 5 bits, 1 left":   {full(2), func(r *wire.Reader) any { return r.Varint() }},
		"wanted 7 bits, 0 left":   {[]byte{0x80}, func(r *wire.Reader) any { return r.Gamma() }},
		"wanted 9 bits, 8 left":   {full(1), func(r *wire.Reader) any { return r.Quantized(5, 6, 9) }},
		"wanted 6 bits, 2 left":   {full(2), func(r *wire.Reader) any { return r.Quaternion(6) }},
		"width of 0 bits":         {full(16), func(r *wire.Reader) any { return r.Bits(0) }},
		"width of 65 bits":        {full(16), func(r *wire.Reader) any { return r.Quantized(5, 6, 65) }},
		"more than 16 groups":     {full(16), func(r *wire.Reader) any { return r.Uvarint() }},
		"more than 63 leading":    {append(make([]byte, 8), full(16)...), func(r *wire.Reader) any { return r.Gamma() }},
	} {
		r := wire.NewReader(c.input)
		assert.Zero(t, c.read(r), want)
		r.Fail(errors.New("later"))
		assert.Zero(t, r.Bits(1))
		assert.False(t, r.Bool())
		assert.Zero(t, r.Gamma())
		assert.Zero(t, r.BitsLeft())
		assert.ErrorContains(t, r.Err(), want)

		r.Reset([]byte{3})
		assert.Equal(t, uint64(3), r.Bits(8))
		r.Bool()
		assert.ErrorIs(t, r.Err(), io.ErrUnexpectedEOF)
	}
}

func TestWritingABadWidthPanics(t *testing.T) {
	var w wire.Writer
	for _, n := range []int{-1, 0, 65} {
		assert.Panics(t, func() { w.Bits(0, n) })
		assert.Panics(t, func() { w.Quantized(2, 0, 1, n) })
		assert.Panics(t, func() { w.Quaternion([4]float32{1}, n) })
	}
	assert.Zero(t, w.BitLen())
}

func TestAlignSkipsToTheNextByte(t *testing.T) {
	var w wire.Writer
	w.Bool(true)
	w.Align()
	w.Align()
	w.Bits(0xab, 8)
	require.Equal(t, []byte{1, 0xab}, w.Bytes())

	r := wire.NewReader(w.Bytes())
	r.Bool()
	assert.False(t, r.Aligned())
	r.Align()
	r.Align()
	assert.True(t, r.Aligned())
	assert.Equal(t, uint64(0xab), r.Bits(8))
}

func TestTheEndsOfARangeAreExactAtEveryWidth(t *testing.T) {
	for n := 1; n <= 64; n++ {
		var w wire.Writer
		w.Quantized(-3.3, -3.3, 100.1, n)
		w.Quantized(100.1, -3.3, 100.1, n)
		r := wire.NewReader(w.Bytes())
		assert.Equal(t, []float32{-3.3, 100.1}, []float32{r.Quantized(-3.3, 100.1, n), r.Quantized(-3.3, 100.1, n)}, n)
		assert.Zero(t, w.Clamped())
	}
}

func TestClampsAreCountedAndTheFirstIsPlaced(t *testing.T) {
	var w, outer wire.Writer
	w.Quaternion([4]float32{0, 0.7071068, 0, 0.7071068}, 10)
	_, ok := w.FirstClamped()
	assert.False(t, ok)
	w.Quantized(float32(math.NaN()), 0, 1, 8)
	w.Quantized(2, 0, 1, 8)
	w.Quaternion([4]float32{float32(math.NaN())}, 10)
	outer.Bits(0, 3)
	outer.Append(&w)

	bit, ok := outer.FirstClamped()
	assert.True(t, ok)
	assert.Equal(t, 3+32, bit)
	assert.Equal(t, 3, outer.Clamped())
	outer.Reset()
	assert.Zero(t, outer.Clamped())
}

func TestAWarmStreamAllocatesNothing(t *testing.T) {
	var w wire.Writer
	assert.Zero(t, testing.AllocsPerRun(10, func() {
		w.Reset()
		for i := range uint64(500) {
			w.Bits(i, 13)
			w.Uvarint(i)
			w.Gamma(i)
		}
		r := wire.NewReader(w.Bytes())
		for range 500 {
			_, _, _ = r.Bits(13), r.Uvarint(), r.Gamma()
		}
	}))
}

// FuzzReader checks that whatever reads without an error is what the writer would have written.
func FuzzReader(f *testing.F) {
	f.Add([]byte{0, 1, 2, 3, 4, 255, 126}, bytes.Repeat([]byte{0x5a, 0, 0xff}, 12))
	f.Fuzz(func(t *testing.T, calls, input []byte) {
		r := wire.NewReader(input)
		for _, call := range calls {
			var w wire.Writer
			before, n := r.BitsLeft(), int(call/4)+1
			switch call % 4 {
			case 0:
				w.Bits(r.Bits(n), n)
			case 1:
				w.Gamma(r.Gamma())
			case 2:
				w.Quaternion(r.Quaternion(n), n)
			case 3:
				v := r.Uvarint()
				w.Uvarint(v)
				require.Equal(t, v, wire.NewReader(w.Bytes()).Uvarint())
				continue // a varint may have needless groups
			}
			if r.Err() == nil {
				require.Equal(t, w.BitLen(), before-r.BitsLeft())
			}
		}
	})
}
