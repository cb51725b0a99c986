package replication

import (
	"math/bits"

	"github.com/archenet/archenet/internal/state"
	"github.com/archenet/archenet/wire"
)

// difference is a − b in a field of the given width, the short way round.
func difference(a, b uint64, width uint8) int64 {
	shift := (64 - width) & 63
	return int64((a-b)<<shift) >> shift
}

// deltaWriter writes each field's difference from its guess.
type deltaWriter struct {
	// fields are those of the last row, which had this shape.
	shape  *state.Shape
	fields []deltaField
}

type deltaField struct {
	// ahead is the guess less the baseline.
	ahead   uint64
	lengths *lengthTable
	width   uint8
}

// code returns what leads the difference of a word that is not as guessed, and the bits that follow.
func (f *deltaField) code(word, base uint64) (lead lengthCode, rest uint64) {
	zigzag := wire.Zigzag(difference(word, base+f.ahead, f.width))
	length := bits.Len64(zigzag|1) - 1
	return f.lengths[length&63], zigzag &^ (1 << (length & 63))
}

func (f *deltaField) size(word, base uint64) int {
	if word == base+f.ahead {
		return 1
	}
	lead, _ := f.code(word, base)
	return int(lead.total)
}

// write returns the bits that it took, and whether any field is not as guessed.
func (d *deltaWriter) write(w *wire.Writer, words []uint64, b *basis) (took int, differs bool) {
	d.guess(words, b)
	start, fields, base := w.BitLen(), d.fields, b.base
	code, length, at := packFields(fields, words, base, deltaCode, deltaBits, 0)
	for w.Bits(code, length); at < len(fields); w.Bits(code, length) {
		if code, length, at = packFields(fields, words, base, 0, 0, at); length == 0 {
			// This field alone is too long to pack.
			lead, rest := fields[at].code(words[at], base[at])
			w.Bits(uint64(lead.code), int(lead.size))
			code, length, at = rest, int(lead.total-lead.size), at+1
		}
	}
	took = w.BitLen() - start
	return took, took > deltaBits+len(fields) || !isAsGuessed(fields, words, base)
}

// isAsGuessed tells a field of one bit that has changed, which takes no more bits, from one that has not.
func isAsGuessed(fields []deltaField, words, base []uint64) bool {
	for i := range fields {
		if words[i] != base[i]+fields[i].ahead {
			return false
		}
	}
	return true
}

func (d *deltaWriter) guess(words []uint64, b *basis) {
	if d.shape != b.shape {
		d.shape, d.fields = b.shape, d.fields[:0]
		for _, slot := range b.shape.Slots {
			kind := unguessed
			if slot.Guess == state.ByRate {
				kind = guessedByRate
			}
			d.fields = append(d.fields, deltaField{lengths: &lengthTables[kind][slot.Bits-1], width: slot.Bits})
		}
	}
	for i := range b.shape.Guessed {
		g := &b.shape.Guessed[i]
		f, base := &d.fields[g.At], b.base[g.At]
		if g.Rate >= 0 {
			f.ahead = clamp(int64(base)+byRate(paceOf(b.base[g.Rate], g), b.age), g.Max) - base
			continue
		}
		switch f.ahead = b.guess(g) - base; {
		case f.ahead == 0:
			f.lengths = &lengthTables[unguessed][f.width-1]
		case words[g.At] != base:
			f.lengths = &lengthTables[trended][f.width-1]
		default:
			f.lengths = &endedTrend
		}
	}
}

// packFields adds the fields from at on to a code, for as long as they fit a word.
//
//go:noinline
func packFields(fields []deltaField, words, base []uint64, code uint64, length, at int) (uint64, int, int) {
	words, base = words[:len(fields)], base[:len(fields)]
	for ; uint(at) < uint(len(fields)) && length < 56; at++ {
		f := &fields[at]
		if words[at] == base[at]+f.ahead {
			length++
			continue
		}
		lead, rest := f.code(words[at], base[at])
		if length+int(lead.total) > 56 {
			break
		}
		code |= (uint64(lead.code) | rest<<(lead.size&63)) << (length & 63)
		length += int(lead.total)
		code &= 1<<(length&63) - 1
	}
	return code, length, at
}
