package layout_test

import (
	"errors"
	"reflect"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/archenet/archenet/internal/layout"
	"github.com/archenet/archenet/internal/rope"
	"github.com/archenet/archenet/wire"
)

type keptThing struct {
	Lit    bool
	Level  int8       `net:"min=-3,max=9"`
	X      float32    `net:"min=-5,max=5,step=0.01"`
	Turn   [4]float32 `net:"quat"`
	Name   string
	Grid   [100]uint8
	Rows   [][]int16                  `net:"maxlen=300"`
	ByName map[string]struct{ A int } `net:"maxlen=4"`
	ByID   map[int8]string            `net:"maxlen=4"`
}

// FuzzParse takes a description and a value, as a file may have them. Whatever can be read and converted must be safe to store.
func FuzzParse(f *testing.F) {
	present, err := layout.Compile(reflect.TypeFor[keptThing](), layout.Options{})
	require.NoError(f, err)
	same, err := layout.Parse("keptThing", present.Describe())
	require.NoError(f, err)
	require.Equal(f, present.Describe(), same.Describe())
	thing := keptThing{Name: "a", Rows: [][]int16{{1}, {2, 3}}, ByName: map[string]struct{ A int }{"b": {4}}, ByID: map[int8]string{5: "c"}}
	words := present.Append(nil, reflect.ValueOf(&thing).UnsafePointer(), layout.Quantized, nil)
	var w wire.Writer
	present.WriteEdits(&w, words[len(present.Fields()):], nil, layout.Quantized, nil)
	f.Add(strings.Join(present.Describe(), "\n"), w.Bytes())

	f.Fuzz(func(t *testing.T, description string, tail []byte) {
		stored, err := layout.Parse("keptThing", strings.Split(description, "\n"))
		if err != nil {
			return
		}
		var r wire.Reader
		var edits layout.EditReader
		ropes := new(rope.Table)
		r.Reset(tail)
		edits.Reset(1<<20, errors.New("too large"))
		read := edits.Read(stored, &r, nil, nil, layout.Quantized, ropes)
		converter, err := layout.NewConverter(stored, present)
		if err != nil || r.Err() != nil {
			return
		}
		words := stored.Flatten(make([]uint64, len(stored.Fields())), read, layout.Quantized, ropes)
		exact, err := converter.Convert(nil, words, layout.Quantized, nil, 1<<30)
		require.NoError(t, err)
		present.StoreAll(reflect.ValueOf(new(keptThing)).UnsafePointer(), exact, layout.Exact, nil)
		require.NotEmpty(t, exact)
	})
}
