// Package journal is what the blocks of a recording hold: a list of entries, each a tag and its fields.
// It is byte-aligned, so that it compresses. It shares only package layout's codes with snapshots, whose others are free to change.
package journal

import (
	"errors"

	"github.com/archenet/archenet/wire"
)

var errNumber = errors.New("a number is too large")

// Writer adds entries to a block.
type Writer struct{ wire.Writer }

// Number writes seven bits to a byte, low bits first.
func (w *Writer) Number(v uint64) {
	for ; v >= 0x80; v >>= 7 {
		w.Bits(v|0x80, 8)
	}
	w.Bits(v, 8)
}

// Text writes a length, then bytes.
func (w *Writer) Text(s string) {
	w.Number(uint64(len(s)))
	for i := range len(s) {
		w.Bits(uint64(s[i]), 8)
	}
}

// Reader reads what a [Writer] wrote. It keeps its first error, so a caller checks once, at the end.
type Reader struct{ wire.Reader }

// Number reads a number, and fails if it is over limit.
func (r *Reader) Number(limit uint64) uint64 {
	v := uint64(0)
	for shift := 0; shift < 64; shift += 7 {
		b := r.Bits(8)
		v |= b & 0x7f << shift
		if b >= 0x80 {
			continue
		}
		if v <= limit {
			return v
		}
		break
	}
	r.Fail(errNumber)
	return 0
}

// Any reads a number of any size.
func (r *Reader) Any() uint64 { return r.Number(^uint64(0)) }

// Count reads how many things follow, each of which takes a byte at least.
func (r *Reader) Count() int { return int(r.Number(uint64(r.BitsLeft() / 8))) }

// Text reads a length, then bytes.
func (r *Reader) Text() string {
	b := make([]byte, r.Count())
	for i := range b {
		b[i] = byte(r.Bits(8))
	}
	return string(b)
}

// Changes writes one bit for each word, set if it differs from before, and then each difference. A nil before stands for
// zeros. The difference of word i wraps round at width(i) bits.
func (w *Writer) Changes(words, before []uint64, width func(i int) uint8) {
	old := func(i int) uint64 {
		if before == nil {
			return 0
		}
		return before[i]
	}
	for i, word := range words {
		w.Bool(word != old(i))
	}
	w.Align()
	for i, word := range words {
		if shift := 64 - width(i); word != old(i) {
			w.Number(wire.Zigzag(int64((word-old(i))<<shift) >> shift))
		}
	}
}

// Changes applies what [Writer.Changes] wrote to words.
func (r *Reader) Changes(words []uint64, width func(i int) uint8) {
	// A copy of the reader takes the bits, while r skips past them to the differences.
	changed := r.Reader
	for range words {
		r.Bool()
	}
	r.Align()
	for i := range words {
		if shift := 64 - width(i); changed.Bool() {
			words[i] = (words[i] + uint64(wire.Unzigzag(r.Any()))) << shift >> shift
		}
	}
}

func fullWidth(int) uint8 { return 64 }
