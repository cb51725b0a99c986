package codec

import (
	"github.com/archenet/archenet/replication/internal/bitset"
)

// Most moving rows equal their guess or miss it by one step, at random. A branch on that would often be mispredicted, so
// nudges are coded with lookup tables.

const (
	// maxNudged is the most guessed fields that a nudge covers, so that it fits a word.
	maxNudged = 24
	// MaxTabled is the most guessed fields that the lookup tables cover.
	MaxTabled = 4
)

// A field's miss is one of these, in two bits. A row's misses are packed in a word, with the last guessed field lowest.
const (
	stepDown = iota
	asGuessed
	stepUp
	farOff
)

func missOf(word, guess uint64) uint64 { return min(word-guess+asGuessed, farOff) }

// nudgeOf returns the nudge for the misses of n fields. Its length is zero if all are as guessed. ok is false if one misses
// by more than a step.
func nudgeOf(misses uint64, n int) (code uint64, length uint, ok bool) {
	anyOff := false
	length = 1
	for i := n - 1; i >= 0; i-- {
		switch miss := misses >> (2 * i) & 3; {
		case miss == farOff:
			return 0, 0, false
		case miss == asGuessed:
			length++
		default:
			// If no earlier field is off, the last one must be, and needs only its sign.
			if anyOff || i > 0 {
				code, length = code|1<<length, length+1
			}
			code, length, anyOff = code|uint64(bitset.OneIf(miss == stepDown))<<length, length+1, true
		}
	}
	return code, length * uint(bitset.OneIf(anyOff)), true
}

// missesOf decodes the nudge of n fields in the low bits of code.
func missesOf(code uint64, n int) (misses uint64, length uint) {
	anyOff := false
	length = 1
	for i := n - 1; i >= 0; i-- {
		isOff := true
		if anyOff || i > 0 {
			isOff, length = code>>length&1 == 1, length+1
		}
		misses <<= 2
		if isOff {
			misses, length, anyOff = misses|(stepUp-2*(code>>length&1)), length+1, true
		} else {
			misses |= asGuessed
		}
	}
	return misses, length
}

// nudgeEntry is an entry of the lookup tables: a nudge's code or its misses, and its length in bits. It is zero if no nudge
// can code the misses.
type nudgeEntry int32

func newNudgeEntry(value uint64, length uint, ok bool) nudgeEntry {
	return nudgeEntry(bitset.OneIf(length > 0))<<31 | nudgeEntry(bitset.OneIf(ok))<<24 | nudgeEntry(value)<<8 | nudgeEntry(length)
}

func (t nudgeEntry) value() uint64 { return uint64(uint16(t >> 8)) }

func (t nudgeEntry) length() uint { return uint(uint8(t)) }

// mask returns all ones, or zero if the length is zero.
func (t nudgeEntry) mask() uint64 { return uint64(t >> 31) }

// nudgeCodes[n][misses] is the result of nudgeOf, and nudgeMisses[n][code>>1] that of missesOf. Bits of the index beyond n
// fields are ignored.
var nudgeCodes, nudgeMisses = func() (codes, decoded [8][256]nudgeEntry) {
	for n := 0; n <= MaxTabled; n++ {
		for i := range uint64(256) {
			misses, length := missesOf(i<<1, n)
			codes[n][i], decoded[n][i] = newNudgeEntry(nudgeOf(i, n)), newNudgeEntry(misses, length, true)
		}
	}
	return codes, decoded
}()

// nudgeCode codes words that differ from the baseline in guessed fields only.
func (b *RowBaseline) nudgeCode(words []uint64) (code uint64, length uint, ok bool) {
	guessed, misses := b.Shape.Guessed, uint64(0)
	if len(guessed) > maxNudged {
		return 0, 0, false
	}
	for i := range guessed {
		misses = misses<<2 | missOf(words[guessed[i].At], b.guess(&guessed[i]))
	}
	return nudgeOf(misses, len(guessed))
}
