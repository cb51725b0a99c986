package wire_test

import (
	"fmt"
	"image"

	"github.com/archenet/archenet/wire"
)

func ExampleWriter() {
	var w wire.Writer
	w.Bool(true)
	w.Bits(5, 3)
	w.Varint(-2)
	fmt.Printf("%d bits: %x\n", w.BitLen(), w.Bytes())
	// Output: 9 bits: 3b00
}

func ExampleReader() {
	r := wire.NewReader([]byte{0x3b, 0x00})
	fmt.Println(r.Bool(), r.Bits(3), r.Varint(), r.Err())

	// A read past the end gives zero and sets the error, so one check at the end is enough.
	fmt.Println(r.Bits(32), r.Err())
	// Output:
	// true 5 -2 <nil>
	// 0 wire: underrun: wanted 32 bits, 7 left
}

func ExampleQuantize() {
	code := wire.Quantize(0.3, 0, 1, 8)
	fmt.Printf("%d %.3f\n", code, wire.Dequantize(code, 0, 1, 8))
	// Output: 77 0.302
}

func ExampleCompile() {
	type Position struct {
		X, Y float32 `net:"min=-512,max=512,step=0.01"`
	}
	codec, err := wire.Compile[Position]()
	if err != nil {
		panic(err)
	}
	var w wire.Writer
	codec.Write(&w, &Position{X: 1.234, Y: 600})

	var p Position
	err = codec.Read(wire.NewReader(w.Bytes()), &p)
	fmt.Println(p, w.BitLen(), w.Clamped(), err)
	// Output: {1.23 512} 34 1 <nil>
}

func ExampleTags() {
	codec, err := wire.Compile[image.Point](wire.Tags(map[string]string{"X": "min=0,max=1023", "Y": "min=0,max=255"}))
	if err != nil {
		panic(err)
	}
	var w wire.Writer
	codec.Write(&w, &image.Point{X: 640, Y: 200})
	fmt.Println(w.BitLen(), "bits")
	// Output: 18 bits
}

// Suit is one of four, and sends itself in two bits.
type Suit int

func (s *Suit) MarshalWire(w *wire.Writer) { w.Bits(uint64(*s), 2) }

func (s *Suit) UnmarshalWire(r *wire.Reader) error {
	*s = Suit(r.Bits(2))
	return r.Err()
}

func ExampleMarshaler() {
	type Card struct{ Suit Suit }
	codec, err := wire.Compile[Card]()
	if err != nil {
		panic(err)
	}
	var w wire.Writer
	codec.Write(&w, &Card{Suit: 3})

	var card Card
	err = codec.Read(wire.NewReader(w.Bytes()), &card)
	fmt.Println(card, err)
	// Output: {3} <nil>
}
