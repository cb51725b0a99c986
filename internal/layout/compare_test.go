package layout_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/archenet/archenet/internal/layout"
)

// differences returns the differences of a and b. It also checks that Agree says the same, and does not allocate.
func (l typed[T]) differences(t *testing.T, a, b T, tolerance float64) []layout.Difference {
	x, y, n := l.words(a, layout.Exact), l.words(b, layout.Exact), len(l.Fields())
	found := l.Differences(x[:n], x[n:], y[:n], y[n:], tolerance, nil)
	var agree bool
	assert.Zero(t, testing.AllocsPerRun(10, func() { agree = l.Agree(x[:n], x[n:], y[:n], y[n:], tolerance, nil) }))
	assert.Equal(t, len(found) == 0, agree)
	return found
}

func TestFloatsAgreeWithinTheirTolerance(t *testing.T) {
	for _, c := range []struct {
		tag      string
		a, b     float32
		override float64
		agree    bool
	}{
		{"", 1, 1.00005, -1, true},
		{"", 1, 1.0002, -1, false},
		{"", 1e6, 1e6 + 0.5, -1, true},
		{"", 1, 1.00005, 0, false},
		{"", nan, -nan, 0, true},
		{"", nan, 1, 9, false},
		{"", inf, inf, -1, true},
		{"", inf, 1, -1, false},
		{"", inf, -inf, -1, false},
		{"min=0,max=9,step=0.5", 1, 1.2, -1, true},
		{"min=0,max=9,step=0.5", 1, 1.3, -1, false},
		{"min=0,max=9,step=0.5,tolerance=1", 1, 1.9, -1, true},
		{"tolerance=0", 1, 1.00005, -1, false},
		{"tolerance=0", 1, 2, 1, true},
		{"angle=360,tolerance=1", 359.8, 0.1, -1, true},
		{"angle=360,tolerance=1", 358, 0.1, -1, false},
	} {
		assert.Equal(t, c.agree, compile[float32](t, c.tag).differences(t, c.a, c.b, c.override) == nil, "%+v", c)
	}
}

func TestAQuaternionAgreesWithItsNegationOnly(t *testing.T) {
	l := compile[[4]float32](t, "quat")
	assert.Empty(t, l.differences(t, [4]float32{0.6, 0, 0, 0.8}, [4]float32{-0.6, 0, 0, -0.8}, -1))
	assert.NotEmpty(t, l.differences(t, [4]float32{0.6, 0, 0, 0.8}, [4]float32{0.6, 0, 0, -0.8}, -1))
	assert.Empty(t, l.differences(t, [4]float32{nan}, [4]float32{nan}, -1))
}

func TestDifferencesNameEveryLeaf(t *testing.T) {
	a := Everything{Small: -1, Name: "a\n", Items: []Item{{Weight: 1}, {Weight: 1, Counts: []int32{1, 2}}, {}}}
	b := Everything{Small: 2, Name: "b", Blob: []byte{15}, Items: []Item{{Weight: 1.1}, {Weight: 2, Counts: []int32{1, 3}}, {Counts: []int32{0}}}}
	b.Heights[64] = 1
	assert.Equal(t, []layout.Difference{
		{Field: "Everything.Small", A: "-1", B: "2"},
		{Field: "Everything.Name", A: `"a\n"`, B: `"b"`},
		{Field: "Everything.Blob", A: `""`, B: "0x0f"},
		{Field: "Everything.Items[1].Weight", A: "1", B: "2"},
		{Field: "Everything.Items[1].Counts[1]", A: "2", B: "3"},
		{Field: "Everything.Items[2].Counts", A: "0 elements", B: "1 elements"},
		{Field: "Everything.Heights[64]", A: "0", B: "1"},
	}, compile[Everything](t, "").differences(t, a, b, -1))
	assert.Empty(t, compile[Everything](t, "").differences(t, a, a, -1))
}

func TestMixInterpolatesFloatsAndSwitchesTheRestAtTheEnd(t *testing.T) {
	type Pose struct {
		X       float64
		Heading float32    `net:"angle=360"`
		Turn    [4]float32 `net:"quat"`
		Frame   int
		Broken  float32
	}
	l := compile[Pose](t, "")
	a, b := Pose{0, 350, [4]float32{3: 1}, 1, 5}, Pose{8, 10, [4]float32{-0.96, 0, 0, -0.28}, 2, inf}
	mix := func(t float64) Pose {
		words := l.words(a, layout.Exact)
		l.Mix(words, words, l.words(b, layout.Exact), t)
		return l.value(words, layout.Exact)
	}
	assert.Equal(t, a, mix(0))
	half := mix(0.5)
	assert.InDeltaSlice(t, []float32{0.6, 0, 0, 0.8}, half.Turn[:], 1e-6)
	assert.Equal(t, Pose{4, 360, half.Turn, 1, 5}, half)
	assert.Equal(t, Pose{8, 10, mix(1).Turn, 2, inf}, mix(1))
	assert.Equal(t, Pose{12, 380, mix(1.5).Turn, 2, inf}, mix(1.5))
}
