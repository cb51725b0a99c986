package layout_test

import (
	"math"
	"slices"
	"testing"
	"unsafe"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/archenet/archenet/internal/layout"
)

type watched struct {
	Lit    bool
	Level  int16 `net:"min=-3,max=9"`
	Count  uint16
	Single float32 `net:"min=-8,max=8,step=0.25"`
	Double float64 `net:"angle=360,step=1"`
	Raw    float32
	Wide   int64
	Lean   [4]float32 `net:"quat"`
}

func TestAWatchGivesTheSameWordsAsLoad(t *testing.T) {
	l := compile[watched](t, "").Layout
	stride := len(l.Fields())
	rapid.Check(t, func(t *rapid.T) {
		form := rapid.SampledFrom([]layout.Form{layout.Exact, layout.Quantized}).Draw(t, "form")
		values := make([]watched, rapid.SampledFrom([]int{1, 5, layout.MaxWatched}).Draw(t, "values"))
		var watch layout.Watch
		watch.Reset(l, form)
		for k := range values {
			watch.Add(unsafe.Pointer(&values[k]))
		}
		words, changed := make([]uint64, stride*len(values)), make([]uint64, stride)
		for range 12 {
			for range rapid.IntRange(0, 4).Draw(t, "writes") {
				v := &values[rapid.IntRange(0, len(values)-1).Draw(t, "which")]
				n := rapid.SampledFrom([]float64{0, 0.01, 1, -2.5, 8, 400, math.NaN()}).Draw(t, "number")
				whole := rapid.IntRange(-5, 12).Draw(t, "integer")
				rapid.SampledFrom([]func(){
					func() { v.Lit = !v.Lit }, func() { v.Level = int16(whole) }, func() { v.Count = uint16(whole) },
					func() { v.Single = float32(n) }, func() { v.Double = n }, func() { v.Raw = float32(n) },
					func() { v.Wide = int64(whole) << 40 }, func() { v.Lean[whole&3] = float32(n) },
				}).Draw(t, "write")()
			}
			var clamps, wantClamps []string
			want, wantChanged := make([]uint64, len(words)), make([]uint64, stride)
			for k := range values {
				l.Load(want[k*stride:], unsafe.Pointer(&values[k]), form, &layout.Context{Clamped: func(f string) { wantClamps = append(wantClamps, f) }})
			}
			for i := range want {
				if want[i] != words[i] {
					wantChanged[i%stride] |= 1 << (i / stride)
				}
			}
			clear(changed)
			if watch.Poll() {
				watch.Reload(words, stride, changed, &layout.Context{Clamped: func(f string) { clamps = append(clamps, f) }})
			}
			require.Equal(t, want, words)
			require.Equal(t, wantChanged, changed)
			require.Equal(t, slices.Sorted(slices.Values(wantClamps)), slices.Sorted(slices.Values(clamps)))
		}
	})
}
