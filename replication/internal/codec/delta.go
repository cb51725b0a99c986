package codec

import (
	"math/bits"

	"github.com/archenet/archenet/internal/state"
	"github.com/archenet/archenet/wire"
)

// difference returns a − b in a field of the given width, wrapped to the signed value nearest zero.
func difference(a, b uint64, width uint8) int64 {
	shift := (64 - width) & 63
	return int64((a-b)<<shift) >> shift
}

// deltaWriter writes each field's difference from its guess.
type deltaWriter struct {
	// fields describes shape, which is that of the last row written. It is rebuilt when the shape changes.
	shape  *state.Shape
	fields []deltaField
}

type deltaField struct {
	// guessOffset is the guess minus the baseline.
	guessOffset uint64
	lengths     *lengthTable
	width       uint8
}

// code returns the length prefix and the remaining bits for a word that differs from its guess.
func (f *deltaField) code(word, base uint64) (prefix lengthCode, rest uint64) {
	zigzag := wire.Zigzag(difference(word, base+f.guessOffset, f.width))
	length := bits.Len64(zigzag|1) - 1
	return f.lengths[length&63], zigzag &^ (1 << (length & 63))
}

func (f *deltaField) size(word, base uint64) int {
	if word == base+f.guessOffset {
		return 1
	}
	prefix, _ := f.code(word, base)
	return int(prefix.total)
}

// write writes a row as a delta. It returns how many bits it wrote, and whether any field differs from its guess.
func (d *deltaWriter) write(w *wire.Writer, words []uint64, b *RowBaseline) (took int, differs bool) {
	d.guess(words, b)
	start, fields, base := w.BitLen(), d.fields, b.Base
	code, length, at := packFields(fields, words, base, deltaCode, deltaBits, 0)
	w.Bits(code, length)
	for at < len(fields) {
		code, length, at = packFields(fields, words, base, 0, 0, at)
		if length == 0 {
			// This field alone is too long to pack.
			prefix, rest := fields[at].code(words[at], base[at])
			w.Bits(uint64(prefix.code), int(prefix.size))
			code, length, at = rest, int(prefix.total-prefix.size), at+1
		}
		w.Bits(code, length)
	}
	took = w.BitLen() - start
	return took, took > deltaBits+len(fields) || !isAsGuessed(fields, words, base)
}

// isAsGuessed reports whether every field equals its guess. The size of a delta cannot tell, because a one-bit field takes
// one bit whether or not it has changed.
func isAsGuessed(fields []deltaField, words, base []uint64) bool {
	for i := range fields {
		if words[i] != base[i]+fields[i].guessOffset {
			return false
		}
	}
	return true
}

func (d *deltaWriter) guess(words []uint64, b *RowBaseline) {
	if d.shape != b.Shape {
		d.shape, d.fields = b.Shape, d.fields[:0]
		for _, slot := range b.Shape.Slots {
			kind := unguessed
			if slot.Guess == state.ByRate {
				kind = guessedByRate
			}
			d.fields = append(d.fields, deltaField{lengths: &lengthTables[kind][slot.Bits-1], width: slot.Bits})
		}
	}
	for i := range b.Shape.Guessed {
		g := &b.Shape.Guessed[i]
		f, base := &d.fields[g.At], b.Base[g.At]
		if g.Rate >= 0 {
			f.guessOffset = clamp(int64(base)+byRate(VelocityOf(b.Base[g.Rate], g), b.Age), g.Max) - base
			continue
		}
		f.guessOffset = b.guess(g) - base
		switch {
		case f.guessOffset == 0:
			f.lengths = &lengthTables[unguessed][f.width-1]
		case words[g.At] != base:
			f.lengths = &lengthTables[trended][f.width-1]
		default:
			f.lengths = &endedTrend
		}
	}
}

// packFields appends the codes of fields[at:] to code, for as long as they fit a word. It returns the new code, its length
// and the index of the first field left.
//
//go:noinline
func packFields(fields []deltaField, words, base []uint64, code uint64, length, at int) (uint64, int, int) {
	words, base = words[:len(fields)], base[:len(fields)]
	for ; uint(at) < uint(len(fields)) && length < 56; at++ {
		f := &fields[at]
		if words[at] == base[at]+f.guessOffset {
			length++
			continue
		}
		prefix, rest := f.code(words[at], base[at])
		if length+int(prefix.total) > 56 {
			break
		}
		code |= (uint64(prefix.code) | rest<<(prefix.size&63)) << (length & 63)
		length += int(prefix.total)
		code &= 1<<(length&63) - 1
	}
	return code, length, at
}
