package codec

import (
	"math/bits"

	"github.com/archenet/archenet/internal/state"
)

// A field's difference is a flag, the count of its bits below the leading one, and those bits. How the count is coded
// depends on the guess.
const (
	unguessed = iota
	guessedByRate
	trended
)

// A guessed field is seldom far off, so its length has a short code, whose last value is an escape.
const (
	shortLengthBits = 3
	shortLengthMax  = 1<<shortLengthBits - 1
)

// lengthCode is the prefix that gives a difference's length. size is the bits of the prefix, and total adds those of the
// difference.
type lengthCode struct {
	code        uint16
	size, total uint8
}

// lengthTable is indexed by how many bits a difference has below its leading one.
type lengthTable [64]lengthCode

// lengthTables is indexed by the kind of guess, and then by the field's width minus one.
var lengthTables = func() (tables [3][64]lengthTable) {
	for width := uint(1); width <= 64; width++ {
		lengthBits := uint(bits.Len(width - 1))
		for kind := range tables {
			for length := range width {
				code, size := shortLength(length, lengthBits)
				switch kind {
				case unguessed:
					code, size = plainLength(length, width, lengthBits)
				case trended:
					code, size = code<<1, size+1
				}
				tables[kind][width-1][length] = lengthCode{uint16(code<<1 | 1), uint8(size + 1), uint8(size + 1 + length)}
			}
		}
	}
	return tables
}()

// endedTrend codes a field that was guessed to follow a trend but equals its baseline: two flags, and no difference.
var endedTrend = func() (table lengthTable) {
	for i := range table {
		table[i] = lengthCode{0b11, 2, 2}
	}
	return table
}()

func shortLength(length, lengthBits uint) (code, size uint) {
	if length < shortLengthMax {
		return length, shortLengthBits
	}
	return shortLengthMax | length<<shortLengthBits, shortLengthBits + lengthBits
}

// plainLength codes the length for a field with no guess, in truncated binary. Such a field is as likely to change by much
// as by little, so the shorter codes go to the longest lengths.
func plainLength(length, width, lengthBits uint) (code, size uint) {
	fromTop, spare := width-1-length, 1<<lengthBits-width
	if fromTop < spare {
		return fromTop, lengthBits - 1
	}
	long := fromTop + spare
	return long>>1 | long&1<<lengthBits>>1, lengthBits
}

// readLength undoes shortLength or plainLength.
func readLength(slot *state.Slot, code uint64, wasGuessed bool) (length, size uint) {
	size = uint(slot.LengthBits) & 7
	switch {
	case wasGuessed && code&shortLengthMax != shortLengthMax:
		return uint(code & shortLengthMax), shortLengthBits
	case wasGuessed:
		return uint(code>>shortLengthBits) & (1<<size - 1), shortLengthBits + size
	case size == 0:
		return 0, 0
	}
	fromTop, spare := uint(code)&(1<<(size-1)-1), 1<<size-uint(slot.Bits)
	if fromTop < spare {
		return uint(slot.Bits) - 1 - fromTop, size - 1
	}
	return uint(slot.Bits) - 1 - (2*fromTop + uint(code)>>(size-1)&1 - spare), size
}
