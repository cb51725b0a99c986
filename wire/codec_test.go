package wire_test

import (
	"errors"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/archenet/archenet/internal/seeded"
	"github.com/archenet/archenet/wire"
)

// Flags brings its own codec, since a map has none.
type Flags struct{ set map[uint8]bool }

func (f *Flags) MarshalWire(w *wire.Writer) {
	for i := range uint8(5) {
		w.Bool(f.set[i])
	}
}

func (f *Flags) UnmarshalWire(r *wire.Reader) error {
	for i := range uint8(5) {
		if r.Bool() {
			if f.set == nil {
				f.set = map[uint8]bool{}
			}
			f.set[i] = true
		}
	}
	return nil
}

func flags(i uint8) Flags { return Flags{map[uint8]bool{i: true}} }

// Die has a codec that trusts its input too far.
type Die uint8

func (d Die) MarshalWire(w *wire.Writer) { w.Bits(uint64(d), 3) }

var errZeroDie = errors.New("a die has no zero")

func (d *Die) UnmarshalWire(r *wire.Reader) error {
	*d = []Die{0, 1, 2, 3, 4, 5, 6}[r.Bits(3)]
	if *d == 0 {
		return errZeroDie
	}
	return nil
}

type handle struct{ id, generation uint32 }

type marker struct{ _ *int }

type Unit struct {
	marker
	Name   string  `net:"maxlen=12"`
	Speed  float32 `net:"min=0,max=10,step=0.5"`
	Score  int
	Target handle
	Path   []struct{ X, Y int16 } `net:"maxlen=4,min=-100,max=100"`
	Turn   [4]float32             `net:"quat"`
	Flags  Flags
	Dice   []Die `net:"maxlen=3"`
	Cache  *int  `net:"-"`
}

func unitCodec(t testing.TB) (*wire.Codec[Unit], Unit) {
	codec, err := wire.Compile[Unit](wire.Reference[handle](), wire.Ignore[marker]())
	require.NoError(t, err)
	return codec, Unit{
		marker: marker{}, Name: "scout", Speed: 2.6, Score: -70000, Target: handle{7, 1}, Path: []struct{ X, Y int16 }{{1, -2}, {3, 4}},
		Turn: [4]float32{3: 1}, Flags: flags(2), Dice: []Die{6, 1},
	}
}

func roundTrip[T any](t *testing.T, v T, opts ...wire.Option) (got T) {
	codec, err := wire.Compile[T](opts...)
	require.NoError(t, err)
	var w wire.Writer
	codec.Write(&w, &v)
	require.NoError(t, codec.Read(wire.NewReader(w.Bytes()), &got))
	return got
}

func TestOnlyTheQuantisedFormRounds(t *testing.T) {
	codec, unit := unitCodec(t)
	var w wire.Writer
	codec.WriteExact(&w, &unit)
	codec.Write(&w, &unit)

	r := wire.NewReader(w.Bytes())
	unit.Cache = new(int)
	got := Unit{Cache: unit.Cache}
	require.NoError(t, codec.ReadExact(r, &got))
	assert.Equal(t, unit, got)
	require.NoError(t, codec.Read(r, &got))
	unit.Speed = 2.5
	assert.Equal(t, unit, got)
}

func TestATruncatedValueChangesNothing(t *testing.T) {
	codec, unit := unitCodec(t)
	var w wire.Writer
	codec.Write(&w, &unit)
	for size := range len(w.Bytes()) {
		got, r := Unit{Name: "old"}, wire.NewReader(w.Bytes()[:size])
		require.Error(t, codec.Read(r, &got))
		assert.Error(t, r.Err())
		assert.Equal(t, Unit{Name: "old"}, got)
	}
}

func TestRegistrationTagsReplaceTheFieldsOwn(t *testing.T) {
	type Vec struct{ X, Y float64 }
	type Foreign struct {
		Vec
		Body   struct{ Points [2]Vec }
		Coarse float64 `net:"min=0,max=10,step=5"`
		secret int
	}
	v := Foreign{Vec: Vec{1.3, 1.3}, Coarse: 1.3, secret: 1}
	v.Body.Points[1] = v.Vec
	const halves = "min=0,max=2,step=0.5"
	got := roundTrip(t, v, wire.Tags(map[string]string{"X": halves, "Vec.Y": "-", "Body.Points.Y": halves}), wire.Tags(map[string]string{"Coarse": "", "secret": "-"}))

	want := Foreign{Vec: Vec{X: 1.5}, Coarse: 1.3}
	want.Body.Points[1] = Vec{1.3, 1.5}
	assert.Equal(t, want, got)
	assert.Equal(t, Vec{1.5, 2}, roundTrip(t, Vec{1.3, 9}, wire.Tags(map[string]string{"": halves})))

	_, err := wire.Compile[Vec](wire.Tags(map[string]string{"Z": halves}))
	assert.EqualError(t, err, `Vec.Z is given a tag, but is not a field that can take one: use one of ["" "X" "Y"]`)
}

type Overriding struct {
	Flags
	level uint8
}

func (o *Overriding) MarshalWire(w *wire.Writer) { w.Bits(uint64(o.level), 8) }

func (o *Overriding) UnmarshalWire(r *wire.Reader) error {
	o.level = uint8(r.Bits(8))
	return nil
}

func TestAPromotedCodecDoesNotHideItsSiblings(t *testing.T) {
	type Inheriting struct {
		Flags
		Level uint8
	}
	type Rolled struct {
		Die
		Level uint8
	}
	assert.Equal(t, Inheriting{flags(1), 9}, roundTrip(t, Inheriting{flags(1), 9}))
	assert.Equal(t, Rolled{3, 9}, roundTrip(t, Rolled{3, 9}))
	assert.Equal(t, Overriding{level: 9}, roundTrip(t, Overriding{flags(1), 9}))
}

func TestAnOwnCodecDoesNotWriteThroughSharedMemory(t *testing.T) {
	codec, err := wire.Compile[Flags]()
	require.NoError(t, err)
	var w wire.Writer
	sent := flags(4)
	codec.Write(&w, &sent)
	original := flags(1)
	shallow := original
	require.NoError(t, codec.Read(wire.NewReader(w.Bytes()), &shallow))
	assert.Equal(t, flags(4), shallow)
	assert.Equal(t, flags(1), original)
}

func TestAnOwnCodecsFailureIsAnErrorThatNamesIt(t *testing.T) {
	codec, err := wire.Compile[Die]()
	require.NoError(t, err)
	read := func(bits, face uint64) error {
		var w wire.Writer
		w.Uvarint(bits)
		w.Bits(face, 16)
		die := Die(2)
		err := codec.Read(wire.NewReader(w.Bytes()), &die)
		assert.Equal(t, Die(2), die)
		return err
	}
	assert.ErrorIs(t, read(3, 0), errZeroDie)
	assert.ErrorContains(t, read(3, 7), "reading Die: UnmarshalWire panicked")
	assert.ErrorContains(t, read(9, 1), "read 3 bits of 9")
	assert.ErrorContains(t, read(1<<63, 1), "bits left can hold")
}

type WriteOnly struct{}

func (*WriteOnly) MarshalWire(*wire.Writer) {}

type Misspelt struct{}

func (*Misspelt) MarshalWire(*wire.Writer)   {}
func (*Misspelt) UnmarshalWire(*wire.Reader) {}

type ByValue struct{}

func (ByValue) MarshalWire(*wire.Writer)         {}
func (ByValue) UnmarshalWire(*wire.Reader) error { return nil }

func TestABrokenCodecIsRefused(t *testing.T) {
	type Holder struct{ Inner WriteOnly }
	_, err := wire.Compile[Holder]()
	assert.ErrorContains(t, err, "Holder.Inner has an incomplete codec: give *WriteOnly both")
	_, err = wire.Compile[Misspelt]()
	assert.ErrorContains(t, err, "incomplete codec")
	_, err = wire.Compile[ByValue]()
	assert.ErrorContains(t, err, "declare it on *ByValue")
	_, err = wire.Compile[int](wire.Reference[*int]())
	assert.ErrorContains(t, err, "cannot use *int as a reference")
}

func TestAnUnchangedValueTravelsWithoutAllocating(t *testing.T) {
	if seeded.UnderRace() {
		t.Skip("the race detector empties pools at random")
	}
	codec, unit := unitCodec(t)
	var err error
	unit.Flags = Flags{} // its codec makes a map
	var w wire.Writer
	var r wire.Reader
	assert.Zero(t, testing.AllocsPerRun(100, func() {
		w.Reset()
		codec.Write(&w, &unit)
		r.Reset(w.Bytes())
		err = codec.Read(&r, &unit)
	}))
	require.NoError(t, err)
}

// FuzzCodec checks that any value that reads is one that can be sent on, within its limits.
func FuzzCodec(f *testing.F) {
	codec, unit := unitCodec(f)
	var quantized, exact wire.Writer
	codec.Write(&quantized, &unit)
	codec.WriteExact(&exact, &unit)
	f.Add(quantized.Bytes(), false)
	f.Add(exact.Bytes(), true)
	f.Fuzz(func(t *testing.T, input []byte, isExact bool) {
		read, write := codec.Read, codec.Write
		if isExact {
			read, write = codec.ReadExact, codec.WriteExact
		}
		var got Unit
		if read(wire.NewReader(input), &got) != nil {
			require.Zero(t, got)
			return
		}
		var w wire.Writer
		write(&w, &got)
		require.Zero(t, w.Clamped())
		require.NoError(t, read(wire.NewReader(w.Bytes()), &got))
	})
}
