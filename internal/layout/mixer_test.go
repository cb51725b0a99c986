package layout_test

import (
	"testing"
	"unsafe"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/archenet/archenet/internal/layout"
)

func TestAMixerGivesTheSameAsMixingAndThenStoring(t *testing.T) {
	type pose struct {
		X     float32 `net:"min=-512,max=512,step=0.01"`
		Y     float64 `net:"min=-512,max=512,step=0.01"`
		Turn  float32 `net:"angle=360,step=1"`
		Level int8    `net:"min=-3,max=9"`
		Lit   bool
		Count int16
		Raw   float32
		Wide  float64
	}
	l := compile[pose](t, "")
	rapid.Check(t, func(t *rapid.T) {
		draw := func() pose {
			near := rapid.Float32Range(-600, 600)
			return pose{
				near.Draw(t, "x"), float64(near.Draw(t, "y")), near.Draw(t, "turn"), rapid.Int8Range(-3, 9).Draw(t, "level"), rapid.Bool().Draw(t, "lit"),
				rapid.Int16().Draw(t, "count"), rapid.OneOf(rapid.Float32(), rapid.SampledFrom([]float32{nan, inf, -inf})).Draw(t, "raw"), rapid.Float64().Draw(t, "wide"),
			}
		}
		form, share := rapid.SampledFrom([]layout.Form{layout.Exact, layout.Quantized}).Draw(t, "form"), rapid.Float64Range(0, 0.999).Draw(t, "share")
		a, b := l.words(draw(), form), l.words(draw(), form)
		want := make([]uint64, len(a))
		l.Mix(want, l.words(l.value(a, form), layout.Exact), l.words(l.value(b, form), layout.Exact), share)

		var got pose
		layout.NewMixer(l.Layout, form).Store([]layout.Mixing{{Value: unsafe.Pointer(&got)}}, a, b, share)
		require.Equal(t, want, l.words(got, layout.Exact))
	})
}

func TestAQuaternionOrAStringHasNoMixer(t *testing.T) {
	assert.Nil(t, layout.NewMixer(compile[[4]float32](t, "quat").Layout, layout.Exact))
	assert.Nil(t, layout.NewMixer(compile[string](t, "maxlen=8").Layout, layout.Exact))
}
