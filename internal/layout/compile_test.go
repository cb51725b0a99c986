package layout_test

import (
	"reflect"
	"testing"
	"time"
	"unsafe"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/archenet/archenet/internal/layout"
)

// handle stands in for an entity handle.
type handle struct{ id, generation uint32 }

type Vec struct{ X, Y float32 }

func tryCompile[T any](tag string) (*layout.Layout, error) {
	return layout.Compile(reflect.TypeFor[T](), layout.Options{
		Tags:       map[string]string{"": tag},
		References: []reflect.Type{reflect.TypeFor[handle]()},
	})
}

// typed is a layout of T, with methods that take a T instead of an unsafe.Pointer.
type typed[T any] struct{ *layout.Layout }

func compile[T any](t require.TestingT, tag string) typed[T] {
	l, err := tryCompile[T](tag)
	require.NoError(t, err)
	return typed[T]{l}
}

func (l typed[T]) words(v T, form layout.Form) []uint64 {
	return l.Append(nil, unsafe.Pointer(&v), form, nil)
}

func (l typed[T]) value(words []uint64, form layout.Form) (v T) {
	l.StoreAll(unsafe.Pointer(&v), words, form, nil)
	return v
}

// quantize returns v as a watcher sees it, and the names of the fields that were clamped.
func (l typed[T]) quantize(v T) (got T, clamped []string) {
	c := layout.Context{Clamped: func(field string) { clamped = append(clamped, field) }}
	return l.value(l.Append(nil, unsafe.Pointer(&v), layout.Quantized, &c), layout.Quantized), clamped
}

func TestDescribeListsEveryLeafWithItsTags(t *testing.T) {
	type Target handle
	type hidden struct{ Level, Shadowed uint8 }
	type Body struct {
		hidden
		_        int
		Shadowed bool
		Motion   struct {
			Points  [1]Vec
			Fine    float64 `net:"step=0.25,rate=Velocity.X"`
			Heading float32 `net:"angle=360"`
			ID      uint16
			Gear    int8 `net:"min=-1,max=5"`
		} `net:"min=-8,max=8,step=0.5"`
		Fire   bool     `net:"pulse"`
		Aim    Target   `net:"with=Fire"`
		Names  []string `net:"maxlen=3"`
		Cells  [65]bool
		Skip   func() `net:"-"`
		Marker struct{}
	}
	l := compile[Body](t, "")
	assert.Equal(t, []string{
		"Body.Level uint8",
		"Body.hidden.Shadowed uint8",
		"Body.Shadowed bool",
		"Body.Motion.Points[0].X float32 min=-8 max=8 step=0.5",
		"Body.Motion.Points[0].Y float32 min=-8 max=8 step=0.5",
		"Body.Motion.Fine float64 min=-8 max=8 step=0.25 rate=Velocity.X",
		"Body.Motion.Heading float32 min=-180 max=179.5 step=0.5 angle=360",
		"Body.Motion.ID uint16",
		"Body.Motion.Gear int8 min=-1 max=5",
		"Body.Fire bool pulse",
		"Body.Aim reference with=Fire",
		"Body.Names slice maxlen=3",
		"Body.Names[] string maxlen=1024",
		"Body.Cells array len=65",
		"Body.Cells[] bool",
	}, l.Describe())
	assert.Equal(t, layout.Field{
		Name: "Body.Motion.Points[0].Y", Path: "Motion.Points[0].Y", Kind: layout.Float32,
		Bits: [2]int{32, 6}, Max: [2]uint64{1<<32 - 1, 32}, Step: 0.5, Lowest: -16, Tolerance: 0.25,
	}, l.Fields()[4])
	assert.True(t, l.HasRefs())
	assert.True(t, l.HasTail())
}

func TestAScalarOrAnEmptyStructCanBeCompiled(t *testing.T) {
	type Health uint8
	type Marker struct{}
	assert.Equal(t, []string{"Health uint8 min=0 max=100"}, compile[Health](t, "min=0,max=100").Describe())
	assert.Empty(t, compile[Marker](t, "").words(Marker{}, layout.Exact))
	assert.False(t, compile[[64]bool](t, "").HasTail())
}

type Box[T any] struct{ V T }

// compileError returns the error for a struct whose one field, V, is a T with this tag.
func compileError[T any](tag string) error {
	_, err := layout.Compile(reflect.TypeFor[Box[T]](), layout.Options{Tags: map[string]string{"V": tag}})
	return err
}

func TestWhatCannotBeSentIsRefusedByName(t *testing.T) {
	type Inventory struct{ Items map[string]int }
	_, err := tryCompile[Inventory]("")
	assert.EqualError(t, err, `Inventory.Items is a map with no bound on its length: tag it net:"maxlen=N", or net:"-"`)

	_, err = tryCompile[map[string]int]("")
	assert.ErrorContains(t, err, `Tags(map[string]string{"": "maxlen=N"})`)

	type Tree struct{ Children []Tree }
	type Graph map[int]Graph
	for want, err := range map[string]error{
		".V is a pointer":                       compileError[*int](""),
		".V is a map with keys of type float32": compileError[map[float32]int]("maxlen=2"),
		".V[] is a pointer":                     compileError[map[int]*int]("maxlen=2"),
		".V[] is recursive":                     compileError[Graph]("maxlen=2"),
		".V is an interface":                    compileError[any](""),
		".V is a chan":                          compileError[chan int](""),
		".V[] is a complex number":              compileError[[2]complex64](""),
		".V.wall is unexported":                 compileError[time.Time](""),
		".V.Children[].Children is recursive":   compileError[Tree]("maxlen=2"),
		".V is a slice with no bound":           compileError[[]int](""),
		".V is a slice whose elements send no":  compileError[[]struct{}]("maxlen=2"),
		`.V has the unknown tag "stpe"`:         compileError[float32]("min=0,max=1,stpe=0.1"),
		`.V has the unknown tag "-"`:            compileError[float32]("-,angle"),
		".V has min twice":                      compileError[int]("min=0,min=1"),
		`.V has the bad tag "min=NaN"`:          compileError[float32]("min=NaN,max=1,step=0.1"),
		`.V has the bad tag "step=0"`:           compileError[float32]("min=0,max=1,step=0"),
		`.V has the bad tag "maxlen=1048577"`:   compileError[string]("maxlen=1048577"),
		`.V has the bad tag "quat=21"`:          compileError[[4]float32]("quat=21"),
		`.V has the bad tag "angle=0"`:          compileError[float32]("angle=0"),
		`.V has the bad tag "tolerance=-1"`:     compileError[float32]("tolerance=-1"),
		`.V has the bad tag "pulse=false"`:      compileError[bool]("pulse=false"),
		".V is a float with an incomplete":      compileError[float32]("min=0,max=1"),
		".V is an integer with an incomplete":   compileError[int]("max=1"),
		".V is an integer, which takes no step": compileError[int]("min=0,max=10,step=2"),
		".V has the empty range 1..1":           compileError[int]("min=1,max=1"),
		".V has the empty range 2..1":           compileError[float64]("min=2,max=1,step=1"),
		"whole numbers in 0..255":               compileError[uint8]("min=0,max=256"),
		"whole numbers in -128..127":            compileError[int8]("min=0.5,max=3"),
		"does not fit a float32":                compileError[float32]("min=0,max=1e40,step=1e38"),
		"over 2^48 steps":                       compileError[float64]("min=0,max=1,step=1e-300"),
		"fewer than two values":                 compileError[float64]("min=0,max=1,step=2"),
		`"pulse", which applies to nothing`:     compileError[int]("pulse"),
		`"quat", which applies to nothing`:      compileError[[4]float64]("quat"),
		`"min=0", which applies to nothing`:     compileError[Vec]("min=0,max=1"),
		`"rate=A.B", which applies to nothing`:  compileError[float32]("rate=A.B"),
		"with=Fire, which names no pulse":       compileError[int]("with=Fire"),
		".V cannot hold a pulse":                compileError[[]bool]("maxlen=2,pulse"),
	} {
		assert.ErrorContains(t, err, want)
	}
}

func TestAMalformedStructTagIsRefused(t *testing.T) {
	for tag, refused := range map[reflect.StructTag]bool{`net:min=0`: true, `Net:"-"`: true, `json:"x",net:"-"`: true, `subnet:"a" json:"net"`: false} {
		_, err := layout.Compile(reflect.StructOf([]reflect.StructField{{Name: "X", Type: reflect.TypeFor[int](), Tag: tag}}), layout.Options{})
		assert.Equal(t, refused, err != nil, tag)
	}
}

// FuzzTag checks that a tag is refused, or else gives words that fit their fields.
func FuzzTag(f *testing.F) {
	for _, tag := range []string{"min=-1,max=1,step=0.125", "angle=360,step=7", "min=0,max=9,maxlen=2", "quat=2,tolerance=0"} {
		f.Add(tag, 1e9, int64(-4))
	}
	type Mixed struct {
		Wide   float64
		Narrow [4]float32
		Count  int64
		Text   string
	}
	f.Fuzz(func(t *testing.T, tag string, v float64, n int64) {
		l, err := tryCompile[Mixed](tag)
		if err != nil {
			return
		}
		words := typed[Mixed]{l}.words(Mixed{v, [4]float32{float32(v), float32(n), float32(-v)}, n, tag}, layout.Quantized)
		for i, field := range l.Fields() {
			require.LessOrEqual(t, words[i], field.Max[layout.Quantized], field.Name)
			require.Positive(t, field.Bits[layout.Quantized])
		}
	})
}
