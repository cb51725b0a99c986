package layout_test

import (
	"errors"
	"maps"
	"math/rand/v2"
	"runtime"
	"slices"
	"strconv"
	"testing"
	"unsafe"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/archenet/archenet/internal/layout"
	"github.com/archenet/archenet/internal/rope"
	"github.com/archenet/archenet/wire"
)

var errTooLarge = errors.New("too large")

// inWorld is a value in a world, where large collections are ropes. tail is the last that was loaded or received.
type inWorld[T any] struct {
	layout  typed[T]
	form    layout.Form
	context layout.Context
	value   T
	tail    []uint64
	kept    layout.Kept
}

func newInWorld[T any](l typed[T], form layout.Form) *inWorld[T] {
	memo := layout.Memo{}
	return &inWorld[T]{layout: l, form: form, context: layout.Context{Ropes: new(rope.Table), Memo: func() layout.Memo { return memo }}}
}

func (w *inWorld[T]) load() []uint64 {
	return w.layout.AppendTail(nil, unsafe.Pointer(&w.value), w.form, &w.context)
}

func (w *inWorld[T]) keep(tail []uint64) {
	var kept layout.Kept
	w.layout.Keep(&kept, tail, w.context.Ropes)
	w.tail, w.kept = tail, kept
}

// send returns the edits since it was last called.
func (w *inWorld[T]) send() []byte {
	var bits wire.Writer
	now := w.load()
	w.layout.WriteEdits(&bits, now, w.tail, w.form, w.context.Ropes)
	w.keep(now)
	return bits.Bytes()
}

func (w *inWorld[T]) receive(edits []byte, room int) error {
	var reader layout.EditReader
	reader.Reset(room, errTooLarge)
	r := wire.NewReader(edits)
	tail := reader.Read(w.layout.Layout, r, nil, w.tail, w.form, w.context.Ropes)
	if r.Err() == nil {
		w.keep(tail)
		w.layout.StoreTail(unsafe.Pointer(&w.value), tail, w.form, &w.context)
	}
	runtime.KeepAlive(&reader)
	return r.Err()
}

type Tile struct {
	Kind   uint8
	Height float32 `net:"min=0,max=100,step=0.5"`
	Gold   int32
}

type Chunk struct {
	Name  string
	Cells []uint8 `net:"maxlen=40000"`
}

// Realm has every kind of collection.
type Realm struct {
	Cells  []uint8 `net:"maxlen=40000"`
	Tiles  []Tile  `net:"maxlen=4000"`
	Walls  [300]bool
	Owners []handle         `net:"maxlen=4000"`
	Chunks []Chunk          `net:"maxlen=100"`
	Scores map[string]int32 `net:"maxlen=4000"`
	Towns  map[int16]Chunk  `net:"maxlen=100"`
	Seen   map[uint64]Tile  `net:"maxlen=4000"`
}

// editSlice changes, adds or removes a stretch of up to most elements, which may all be the same.
func editSlice[E any](random *rand.Rand, s *[]E, most int, element func() E) {
	from := random.IntN(len(*s) + 1)
	added := make([]E, random.IntN(most+1)>>random.IntN(12))
	to := min(len(*s), from+[]int{0, len(added), random.IntN(most + 1)}[random.IntN(3)])
	for i := range added {
		added[i] = element()
	}
	if len(added) > 0 && random.IntN(3) == 0 {
		added = slices.Repeat(added[:1], len(added))
	}
	*s = slices.Replace(*s, from, to, added...)
	*s = (*s)[:min(len(*s), most)]
}

// editMap sets or deletes the entries of some of most keys.
func editMap[K comparable, V any](random *rand.Rand, m *map[K]V, most int, key func(int) K, value func() V) {
	if *m == nil {
		*m = map[K]V{}
	}
	deletes := random.IntN(3) == 0
	for range 1 + random.IntN(3*most)>>random.IntN(12) {
		if k := key(random.IntN(most)); deletes {
			delete(*m, k)
		} else {
			(*m)[k] = value()
		}
	}
}

func (r *Realm) edit(random *rand.Rand) {
	cell := func() uint8 { return uint8(random.IntN(4)) }
	tile := func() Tile { return Tile{cell(), 100 * random.Float32(), random.Int32() >> random.IntN(32)} }
	chunk := func() Chunk {
		return Chunk{strconv.Itoa(random.IntN(1000)), slices.Repeat([]uint8{cell()}, 17000>>random.IntN(20))}
	}
	switch random.IntN(10) {
	case 0:
		editSlice(random, &r.Cells, 40000, cell)
	case 1:
		editSlice(random, &r.Tiles, 4000, tile)
	case 2:
		r.Walls[random.IntN(len(r.Walls))] = cell() == 0
	case 3:
		editSlice(random, &r.Owners, 4000, func() handle { return handle{random.Uint32N(50), 0} })
	case 4:
		editSlice(random, &r.Chunks, 100, chunk)
	case 5:
		editMap(random, &r.Scores, 1000, strconv.Itoa, random.Int32)
	case 6:
		editMap(random, &r.Towns, 40, func(i int) int16 { return int16(i - 20) }, chunk)
	case 7:
		editMap(random, &r.Seen, 1000, func(i int) uint64 { return uint64(i) << 54 }, tile)
	case 8:
		if len(r.Chunks) > 0 {
			editSlice(random, &r.Chunks[random.IntN(len(r.Chunks))].Cells, 20000, cell)
		}
	case 9:
		if len(r.Tiles) > 0 {
			r.Tiles[random.IntN(len(r.Tiles))].Gold++
		}
	}
}

func TestAnyEditsToCollectionsArriveWhateverTheReceiverHasWritten(t *testing.T) {
	l := compile[Realm](t, "")
	rapid.Check(t, func(t *rapid.T) {
		random := rand.New(rand.NewPCG(rapid.Uint64().Draw(t, "seed"), 1))
		form := rapid.SampledFrom([]layout.Form{layout.Exact, layout.Quantized}).Draw(t, "form")
		sender, receiver := newInWorld(l, form), newInWorld(l, form)
		for step := range 5 {
			for range 4 {
				sender.value.edit(random)
			}
			receiver.value.edit(random)
			edits := sender.send()
			if step == 3 {
				runtime.GC()
			}
			require.NoError(t, receiver.receive(edits, 1<<30))

			flat := l.words(sender.value, form)
			require.True(t, slices.Equal(flat, l.words(receiver.value, form)))
			require.True(t, slices.Equal(flat, l.Flatten(nil, receiver.tail, form, receiver.context.Ropes)))
			require.True(t, slices.Equal(sender.tail, receiver.tail))
			require.True(t, slices.Equal(sender.tail, receiver.load()))
		}
	})
}

func TestAnEditCostsAboutItsElements(t *testing.T) {
	type Town struct {
		Cells  []uint8 `net:"maxlen=1048576"`
		Empty  [1 << 20]uint8
		Tiles  []Tile           `net:"maxlen=20000"`
		Few    []uint16         `net:"maxlen=50"`
		Scores map[string]int32 `net:"maxlen=2000"`
		Chunks []Chunk          `net:"maxlen=100"`
	}
	l, random := compile[Town](t, ""), rand.New(rand.NewPCG(1, 1))
	sender, receiver := newInWorld(l, layout.Quantized), newInWorld(l, layout.Quantized)
	v := &sender.value
	v.Cells, v.Scores = make([]uint8, 1<<20-1), map[string]int32{}
	_, _ = rand.NewChaCha8([32]byte{}).Read(v.Cells)
	for i := range 1000 {
		v.Tiles, v.Scores[strconv.Itoa(i)] = append(v.Tiles, Tile{1, 2, random.Int32()}), random.Int32()
	}
	for i := range 40 {
		v.Few, v.Chunks = append(v.Few, uint16(i)), append(v.Chunks, Chunk{Cells: slices.Clone(v.Cells[i:][:5000])})
	}
	require.NoError(t, receiver.receive(sender.send(), 1<<30))

	for _, c := range []struct {
		name  string
		bytes int
		edit  func()
	}{
		{"nothing", 1, func() {}},
		{"changing a cell", 8, func() { v.Cells[600_000]++ }},
		{"inserting a cell", 8, func() { v.Cells = slices.Insert(v.Cells, 300_000, 7) }},
		{"removing a cell", 7, func() { v.Cells = slices.Delete(v.Cells, 700_000, 700_001) }},
		{"a cell of an array", 8, func() { v.Empty[123_456] = 1 }},
		{"filling a stretch", 16, func() { copy(v.Empty[500_000:], slices.Repeat([]uint8{3}, 50_000)) }},
		{"a field of an element", 7, func() { v.Tiles[500].Height = 7 }},
		{"a queue moving on", 11, func() { v.Tiles = append(v.Tiles[1:], Tile{2, 3, 4}) }},
		{"removing by a swap", 14, func() { v.Tiles[200], v.Tiles = v.Tiles[999], v.Tiles[:999] }},
		{"removing three apart", 12, func() { v.Tiles = slices.Concat(v.Tiles[:10], v.Tiles[11:400], v.Tiles[401:800], v.Tiles[801:]) }},
		{"inserting in a short slice", 5, func() { v.Few = slices.Insert(v.Few, 0, 99) }},
		{"changing an entry", 6, func() { v.Scores["500"] = 1 }},
		{"adding an entry", 9, func() { v.Scores["5a"] = 1 }},
		{"deleting an entry", 4, func() { delete(v.Scores, "77") }},
		{"deleting one and adding another", 12, func() { delete(v.Scores, "12"); v.Scores["8a"] = 1 }},
		{"a cell of a chunk", 9, func() { v.Chunks[20].Cells[4000]++ }},
	} {
		c.edit()
		edits := sender.send()
		assert.LessOrEqual(t, len(edits), c.bytes, c.name)
		require.NoError(t, receiver.receive(edits, 1<<30))
		require.True(t, slices.Equal(sender.tail, receiver.load()), c.name)
	}
}

func TestASmallMapIsReplacedAndNeverWrittenThrough(t *testing.T) {
	l := compile[map[string]int8](t, "maxlen=3")
	original := map[string]int8{"a": 1, "b": 2}
	shallow, wanted := original, map[string]int8{"a": 1, "c": 3}
	l.StoreAll(unsafe.Pointer(&shallow), l.words(wanted, layout.Exact), layout.Exact, nil)
	assert.Equal(t, wanted, shallow)
	assert.Equal(t, map[string]int8{"a": 1, "b": 2}, original)
	assert.NotNil(t, l.value(l.words(nil, layout.Exact), layout.Exact))
}

func TestAMapOverItsMaxlenKeepsItsLowestKeys(t *testing.T) {
	got, clamped := compile[map[int8]bool](t, "maxlen=2").quantize(map[int8]bool{5: true, -3: true, 0: false})
	assert.Equal(t, map[int8]bool{-3: true, 0: false}, got)
	assert.Len(t, clamped, 1)

	names, clamped := compile[map[string]struct{}](t, "maxlen=2").quantize(map[string]struct{}{string(make([]byte, 1025)): {}, "b": {}})
	assert.Equal(t, []string{"b"}, slices.Collect(maps.Keys(names)))
	assert.Len(t, clamped, 1)
}

func TestDifferencesNameTheElementsOfRopesAndTheKeysOfMaps(t *testing.T) {
	l := compile[Realm](t, "")
	w := newInWorld(l, layout.Exact)
	w.value = Realm{Tiles: make([]Tile, 3000), Scores: map[string]int32{"ann": 1, "bob": 2}}
	w.send()
	w.value.Tiles[7].Height = 0.1
	assert.True(t, l.Agree(nil, w.tail, nil, w.load(), -1, &w.context), "it is within the tolerance")

	w.value.Tiles[2000].Gold, w.value.Scores["bob"] = 5, 3
	assert.Equal(t, []layout.Difference{
		{Field: "Realm.Tiles[2000].Gold", A: "0", B: "5"},
		{Field: `Realm.Scores["bob"]`, A: "2", B: "3"},
	}, l.Differences(nil, w.tail, nil, w.load(), -1, &w.context))
}

// editBits returns the bits of one edit to a tail of one collection, with these bytes as its elements.
func editBits(keep, changed, removed, inserted uint64, elements ...byte) []byte {
	var w wire.Writer
	w.Bits(0b11, 2)
	for _, n := range []uint64{keep, changed, removed, inserted} {
		w.Gamma(n)
	}
	for _, b := range elements {
		w.Bits(uint64(b), 8)
	}
	w.Bool(false)
	return w.Bytes()
}

func refusal[T any](t *testing.T, tag string, baseline T, edits []byte) error {
	w := newInWorld(compile[T](t, tag), layout.Quantized)
	w.value = baseline
	w.send()
	return w.receive(edits, 1<<20)
}

func TestEditsOutsideTheBaselineOrTheTagAreRefused(t *testing.T) {
	three, set := []uint8{1, 2, 3}, map[uint8]struct{}{1: {}, 5: {}}
	require.NoError(t, refusal(t, "maxlen=4", three, editBits(3, 0, 0, 1, 9)))
	require.NoError(t, refusal(t, "maxlen=4", set, editBits(1, 0, 0, 1, 4)))
	for _, c := range []struct {
		want string
		err  error
	}{
		{"past the end of its baseline", refusal(t, "maxlen=4", three, editBits(4, 0, 0, 1, 9))},
		{"past the end of its baseline", refusal(t, "maxlen=4", three, editBits(2, 2, 0, 0, 9, 9))},
		{"past the end of its baseline", refusal(t, "maxlen=4", three, editBits(0, 0, 1<<63, 0))},
		{"than its maxlen", refusal(t, "maxlen=4", three, editBits(0, 0, 0, 1<<40))},
		{"than its maxlen", refusal(t, "maxlen=4", three, editBits(0, 0, 0, 2, 9, 9))},
		{"does nothing", refusal(t, "maxlen=4", three, editBits(1, 0, 0, 0))},
		{"its length is 70", refusal(t, "", [70]uint8{}, editBits(0, 0, 1, 0))},
		{"above its largest", refusal(t, "maxlen=4,min=0,max=200", three, editBits(0, 1, 0, 0, 201))},
		{"repeated or out of order", refusal(t, "maxlen=4", set, editBits(1, 0, 0, 1, 5))},
		{"repeated or out of order", refusal(t, "maxlen=4", set, editBits(2, 0, 0, 1, 4))},
	} {
		assert.ErrorContains(t, c.err, c.want)
	}
	_, err := compile[map[uint8]struct{}](t, "maxlen=4").Read(wire.NewReader(bitsOf(t, []uint8{5, 1})), nil, layout.Exact)
	assert.ErrorContains(t, err, "repeated or out of order")
}

func bitsOf(t *testing.T, s []uint8) []byte {
	var w wire.Writer
	l := compile[[]uint8](t, "maxlen=4")
	l.Write(&w, l.words(s, layout.Exact), layout.Exact)
	return w.Bytes()
}

func TestRunsWithinRunsExpandNoFurtherThanTheRoom(t *testing.T) {
	l := compile[[][]uint8](t, "maxlen=1048576")
	sender := newInWorld(l, layout.Exact)
	sender.value = slices.Repeat([][]uint8{make([]uint8, 100_000)}, 100)
	edits := sender.send()
	require.Less(t, len(edits), 20)

	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	assert.ErrorIs(t, newInWorld(l, layout.Exact).receive(edits, 10_000_000), errTooLarge)
	runtime.ReadMemStats(&after)
	assert.Less(t, after.TotalAlloc-before.TotalAlloc, uint64(1<<20))
	assert.NoError(t, newInWorld(l, layout.Exact).receive(edits, 10_010_000))
}

// FuzzEditReader checks that whatever is accepted, whole or as edits, is a value that loads as the same words.
func FuzzEditReader(f *testing.F) {
	l := compile[Realm](f, "")
	sender, random := newInWorld(l, layout.Exact), rand.New(rand.NewPCG(1, 1))
	sender.value = Realm{Cells: make([]uint8, 3000), Tiles: make([]Tile, 90), Chunks: make([]Chunk, 20), Scores: map[string]int32{"a": 1}}
	baseline := sender.send()
	f.Add(baseline, true)
	for range 30 {
		edited := newInWorld(l, layout.Exact)
		require.NoError(f, edited.receive(baseline, 1<<20))
		edited.value.edit(random)
		f.Add(edited.send(), false)
	}
	f.Fuzz(func(t *testing.T, input []byte, isWhole bool) {
		w := newInWorld(l, layout.Exact)
		if !isWhole {
			require.NoError(t, w.receive(baseline, 1<<20))
		}
		if w.receive(input, 1<<20) == nil {
			require.Equal(t, w.tail, w.load())
		}
	})
}

func TestPatchesOfASparseGridAreNotTakenForShifts(t *testing.T) {
	w, random := newInWorld(compile[[]uint8](t, "maxlen=100000"), layout.Exact), rand.New(rand.NewPCG(1, 1))
	w.value = make([]uint8, 100_000)
	w.send()
	for range 20 {
		for range 20 {
			copy(w.value[random.IntN(len(w.value)):], slices.Repeat([]uint8{uint8(random.IntN(3))}, 1+random.IntN(60)))
		}
		assert.Less(t, len(w.send()), 20*7)
	}
}

func TestManyEditsAtOnceCostAboutTheirElements(t *testing.T) {
	type Census struct {
		Towns map[int32]Tile `net:"maxlen=5000"`
		Tiles []Tile         `net:"maxlen=5000"`
	}
	random := rand.New(rand.NewPCG(1, 1))
	tile := func() Tile { return Tile{1, 2, random.Int32()} }
	for _, edits := range []int{10, 30, 100, 100, 100, 300} {
		w := newInWorld(compile[Census](t, ""), layout.Quantized)
		v := &w.value
		v.Towns = map[int32]Tile{}
		for i := range int32(1000) {
			v.Towns[2*i], v.Tiles = tile(), append(v.Tiles, tile())
		}
		w.send()
		for i := range edits {
			key := 2 * random.Int32N(1000)
			v.Towns[key+int32(i%2)] = tile()
			if i%4 == 0 {
				delete(v.Towns, key)
			}
		}
		assert.Less(t, len(w.send()), 12*edits, "an entry takes about 10 bytes")
		for i := range edits {
			switch at := random.IntN(len(v.Tiles)); i % 3 {
			case 0:
				v.Tiles = slices.Insert(v.Tiles, at, tile())
			case 1:
				v.Tiles[at] = tile()
			case 2:
				v.Tiles = slices.Delete(v.Tiles, at, at+1)
			}
		}
		assert.Less(t, len(w.send()), 16*edits, "an element takes about 7 bytes")
	}
}
