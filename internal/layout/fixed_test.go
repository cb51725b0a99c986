package layout_test

import (
	"fmt"
	"math"
	"testing"
	"unsafe"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/archenet/archenet/internal/layout"
	_ "github.com/archenet/archenet/internal/seeded"
)

var nan, inf = float32(math.NaN()), float32(math.Inf(1))

type rounding[T any] struct {
	tag      string
	in, want T
	clamped  bool
}

func checkRounding[T any](t *testing.T, cases []rounding[T]) {
	for _, c := range cases {
		got, clamped := compile[T](t, c.tag).quantize(c.in)
		assert.Equal(t, c.want, got, "%+v", c)
		assert.Equal(t, c.clamped, clamped != nil, "%+v", c)
	}
}

func TestFloatsRoundToAStepAndClamp(t *testing.T) {
	const metres = "min=-512,max=512,step=0.01"
	checkRounding(t, []rounding[float32]{
		{metres, 0, 0, false},
		{metres, -0.004, 0, false},
		{metres, 1.236, 1.24, false},
		{metres, -512, -512, false},
		{metres, 512.1, 512, true},
		{metres, -inf, -512, true},
		{metres, nan, 0, true},
		{"min=2,max=3,step=0.5", nan, 2, true},
		{"min=-0.3,max=0.3,step=0.1", 0.3, 0.3, false},
		{"min=-1,max=1,step=0.35", 1, 0.7, false},
	})
}

func TestAnglesWrapInsteadOfClamping(t *testing.T) {
	checkRounding(t, []rounding[float32]{
		{"angle=360,step=1", 725, 5, false},
		{"angle=360,step=1", 270, -90, false},
		{"angle=360,step=1", 179.8, -180, false},
		{"angle=360,step=1", inf, 0, true},
		{"angle=360,min=0,max=360,step=1", -90, 270, false},
		{"angle=360,min=0,max=360,step=1", 359.8, 0, false},
		{"angle=360,min=-80,max=80,step=1", 350, -10, false},
		{"angle=360,min=-80,max=80,step=1", 100, 80, true},
		{"angle,step=0.01", 2*math.Pi + 1, 1, false},
	})
	assert.Equal(t, 8, compile[float32](t, "angle=360,step=1.40625").Fields()[0].Bits[layout.Quantized])
}

func TestRangedIntegersClampOnlyWhenQuantised(t *testing.T) {
	checkRounding(t, []rounding[int16]{{"min=-3,max=4", -3, -3, false}, {"min=-3,max=4", -4, -3, true}, {"min=-3,max=4", 32767, 4, true}})
	checkRounding(t, []rounding[uint64]{{"min=5,max=9", math.MaxUint64, 9, true}, {"min=5,max=9", 0, 5, true}})
	checkRounding(t, []rounding[int64]{
		{"min=-9223372036854775808,max=9223372036854775807", math.MaxInt64, math.MaxInt64, false},
		{"min=1,max=9", math.MinInt64, 1, true},
	})
	l := compile[int16](t, "min=-3,max=4")
	assert.Equal(t, []uint64{1}, l.words(-2, layout.Quantized))
	assert.Equal(t, []uint64{0xff9c}, l.words(-100, layout.Exact))
	assert.Equal(t, -2.0, l.Fields()[0].Float(1, layout.Quantized))
	assert.Equal(t, -100.0, l.Fields()[0].Float(0xff9c, layout.Exact))
}

func TestQuantisingMovesAValueByHalfAStepAtMostAndOnlyOnce(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		step, turn := rapid.Float64Range(0.001, 2).Draw(t, "step"), rapid.SampledFrom([]float64{0, 2 * math.Pi, 360}).Draw(t, "turn")
		tag := fmt.Sprintf("min=-600,max=600,step=%v", step)
		if turn > 0 {
			tag = fmt.Sprintf("angle=%v,step=%v", turn, step)
		}
		l, v := compile[float64](t, tag), rapid.Float64Range(-590, 590).Draw(t, "v")
		got, clamped := l.quantize(v)
		require.Empty(t, clamped)
		gap := got - v
		if turn > 0 {
			gap = math.Remainder(gap, turn)
		}
		require.LessOrEqual(t, math.Abs(gap), step/2+1e-9)
		require.Equal(t, l.words(v, layout.Quantized), l.words(got, layout.Quantized))
	})
}

func TestQuaternionsKeepTheirRotation(t *testing.T) {
	type Rotation struct{ X, Y, Z, W float32 }
	identity := Rotation{W: 1}
	checkRounding(t, []rounding[Rotation]{
		{"quat", identity, identity, false},
		{"quat", Rotation{Y: -1}, Rotation{Y: 1}, false},
		{"quat", Rotation{}, identity, false},
		{"quat", Rotation{X: 3}, Rotation{X: 1}, true},
		{"quat", Rotation{X: nan}, identity, true},
	})
	l := compile[[4]float32](t, "quat=12")
	rapid.Check(t, func(t *rapid.T) {
		turn := rapid.Float64Range(0, 2*math.Pi)
		s, c := math.Sincos(turn.Draw(t, "a"))
		s1, c1 := math.Sincos(turn.Draw(t, "b"))
		s2, c2 := math.Sincos(turn.Draw(t, "c"))
		q := [4]float32{float32(s * s1), float32(s * c1), float32(c * s2), float32(c * c2)}
		got, clamped := l.quantize(q)
		require.Empty(t, clamped)
		require.True(t, l.Agree(l.words(q, layout.Exact), nil, l.words(got, layout.Exact), nil, 0.001, nil))
	})
}

func BenchmarkFixedWords(b *testing.B) {
	type Mover struct {
		Position, Velocity Vec   `net:"min=-512,max=512,step=0.01"`
		Health             uint8 `net:"min=0,max=100"`
		Team               uint16
		Stamina            float32
		Grounded           bool
	}
	l, v := compile[Mover](b, ""), &Mover{Position: Vec{3, 4}, Health: 50}
	run := func(name string, call func()) {
		b.Run(name, func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				call()
			}
			b.ReportMetric(float64(b.Elapsed())/float64(b.N*len(l.Fields())), "ns/field")
		})
	}
	for form, name := range []string{"Exact", "Quantized"} {
		words := l.words(*v, layout.Form(form))
		run("Load"+name, func() { l.Load(words, unsafe.Pointer(v), layout.Form(form), nil) })
		run("Store"+name, func() { l.Store(unsafe.Pointer(v), words, layout.Form(form), nil) })
	}
	from, to, mixed := l.words(*v, layout.Exact), l.words(Mover{Position: Vec{3.001, 4.001}, Health: 50}, layout.Exact), l.words(*v, layout.Exact)
	run("Agree", func() { l.Agree(from, nil, to, nil, -1, nil) })
	run("Mix", func() { l.Mix(mixed, from, to, 0.5) })
}
