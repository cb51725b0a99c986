package layout_test

import (
	"runtime"
	"strings"
	"testing"
	"unsafe"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/archenet/archenet/internal/layout"
	"github.com/archenet/archenet/wire"
)

type Item struct {
	Label  string
	Weight float32 `net:"min=0,max=10,step=0.5"`
	Counts []int32
}

type Everything struct {
	Flag    bool
	Small   int8
	Medium  uint16
	Large   int64
	Ranged  int32 `net:"min=-5,max=5"`
	Precise float64
	Spot    [2]Vec     `net:"min=-9,max=9,step=0.1"`
	Turn    [4]float32 `net:"quat"`
	Name    string
	Blob    []byte `net:"maxlen=1000"`
	Items   []Item `net:"maxlen=1000"`
	Hash    [70]byte
	Heights [65]uint16
	Stock   map[string]Item `net:"maxlen=1000"`
	Seats   map[int8]bool   `net:"maxlen=1000"`
}

func TestAnyValueSurvivesWordsAndTheWire(t *testing.T) {
	l := compile[Everything](t, "")
	fixed := len(l.Fields())
	var reused Everything
	rapid.Check(t, func(t *rapid.T) {
		v := rapid.Make[Everything]().Draw(t, "v")
		for _, form := range []layout.Form{layout.Quantized, layout.Exact} {
			words := l.words(v, form)
			var w wire.Writer
			l.Write(&w, words, form)

			r := wire.NewReader(w.Bytes())
			got, err := l.Read(r, nil, form)
			require.NoError(t, err)
			require.Equal(t, words, got)

			l.Store(unsafe.Pointer(&reused), got, form, nil)
			l.StoreTail(unsafe.Pointer(&reused), got[fixed:], form, nil)
			if form == layout.Quantized {
				l.Dequantize(got, got)
			} else {
				require.Equal(t, got, l.words(reused, form))
			}
			require.Equal(t, got[:fixed], l.words(reused, layout.Exact)[:fixed])
		}
		require.Equal(t, v.Name, reused.Name)
		require.Equal(t, v.Hash, reused.Hash)
		require.Len(t, reused.Items, len(v.Items))
	})
}

func TestValuesOverMaxlenAreCutAndReported(t *testing.T) {
	type Chat struct {
		Line  string
		Marks []int8
	}
	got, clamped := compile[Chat](t, "maxlen=4").quantize(Chat{"ab€", []int8{1, 2, 3, 4, 5}})
	assert.Equal(t, Chat{"ab", []int8{1, 2, 3, 4}}, got)
	assert.Equal(t, []string{"Chat.Line", "Chat.Marks"}, clamped)

	text, _ := compile[string](t, "").quantize(strings.Repeat("\x80", 2000))
	assert.Len(t, text, 1024)
}

func TestStoreNeverWritesThroughASharedSlice(t *testing.T) {
	type Slot struct {
		Item
		Local int `net:"-"`
	}
	l := compile[[]Slot](t, "maxlen=4")
	build := func() []Slot { return []Slot{{Item{"a", 1.1, []int32{1}}, 7}, {Item{"b", 2, nil}, 8}} }
	original := build()
	store := func(v []Slot, form layout.Form) []Slot {
		shallow := original
		l.StoreAll(unsafe.Pointer(&shallow), l.words(v, form), form, nil)
		runtime.GC()
		return shallow
	}
	assert.Same(t, &original[0], &store(build(), layout.Exact)[0])
	assert.Equal(t, []Slot{{Item{"a", 1, []int32{1}}, 7}, {Item{"b", 2, nil}, 8}}, store(build(), layout.Quantized))
	assert.Equal(t, []Slot{{Item{"a", 1.1, []int32{2}}, 7}}, store([]Slot{{Item: Item{"a", 1.1, []int32{2}}}}, layout.Exact))
	assert.Len(t, append(store(build()[:1], layout.Exact), Slot{}), 2)
	assert.Nil(t, store(nil, layout.Exact))
	assert.Equal(t, build(), original)
}

func TestReferencesAreTranslatedWhereverTheyAre(t *testing.T) {
	type Squad struct {
		Leader  handle
		Name    string
		Members []handle `net:"maxlen=4"`
	}
	l := compile[Squad](t, "")
	c := layout.Context{
		ToWord:   func(p unsafe.Pointer) uint64 { return uint64((*handle)(p).id) },
		FromWord: func(p unsafe.Pointer, word uint64) { *(*handle)(p) = handle{uint32(word), 9} },
		SameRef:  func(a, b uint64) bool { return a+10 == b },
	}
	squad := Squad{handle{1, 5}, "a long name", []handle{{2, 5}, {3, 5}}}
	before := l.Append(nil, unsafe.Pointer(&squad), layout.Exact, &c)
	after := append([]uint64(nil), before...)
	l.EachRef(after, layout.Exact, func(word *uint64) { *word += 10 })
	l.StoreAll(unsafe.Pointer(&squad), after, layout.Exact, &c)

	assert.Equal(t, Squad{handle{11, 9}, "a long name", []handle{{12, 9}, {13, 9}}}, squad)
	assert.True(t, l.Agree(before, before[1:], after, after[1:], -1, &c))
	assert.False(t, l.Agree(before, before[1:], after, after[1:], -1, nil))
	assert.True(t, compile[[]handle](t, "maxlen=1").HasRefs())
}

func TestReadRefusesLengthsAndWordsOutOfRange(t *testing.T) {
	for want, c := range map[string]struct {
		layout *layout.Layout
		varint uint64
	}{
		"above its maxlen of 3":      {compile[string](t, "maxlen=3").Layout, 4},
		"bits left can hold":         {compile[[]int](t, "maxlen=1048576").Layout, 1 << 20},
		"code 7, above its largest":  {compile[uint8](t, "min=0,max=5").Layout, 7},
		"int32 has the code 4294967": {compile[int32](t, "").Layout, 1 << 32},
		"reading float64":            {compile[float64](t, "").Layout, 0},
	} {
		var w wire.Writer
		w.Uvarint(c.varint)
		words, err := c.layout.Read(wire.NewReader(w.Bytes()), []uint64{42}, layout.Quantized)
		assert.ErrorContains(t, err, want)
		assert.Equal(t, []uint64{42}, words)
	}
}

// FuzzRead checks whatever Read accepts. Exact words must survive a store and a load, and Quantized ones must give a
// value that is within its ranges.
func FuzzRead(f *testing.F) {
	l := compile[Everything](f, "")
	for _, form := range []layout.Form{layout.Exact, layout.Quantized} {
		var w wire.Writer
		l.Write(&w, l.words(Everything{Name: "n", Blob: []byte{1}, Items: []Item{{"a", 1, []int32{-1}}}}, form), form)
		f.Add(w.Bytes())
	}
	f.Fuzz(func(t *testing.T, input []byte) {
		if words, err := l.Read(wire.NewReader(input), nil, layout.Exact); err == nil {
			require.Equal(t, words, l.words(l.value(words, layout.Exact), layout.Exact))
		}
		if words, err := l.Read(wire.NewReader(input), nil, layout.Quantized); err == nil {
			_, clamped := l.quantize(l.value(words, layout.Quantized))
			require.Empty(t, clamped)
		}
	})
}
