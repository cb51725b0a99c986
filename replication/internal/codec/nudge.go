package codec

import (
	"github.com/archenet/archenet/replication/internal/bitset"
)

// Most rows that move are as guessed or one step off, and which is a coin toss. So tables decide, not branches.

const (
	// maxNudged is the most guessed fields that a nudge covers, so that it fits a word.
	maxNudged = 24
	// MaxTabled is the most that the tables cover.
	MaxTabled = 4
)

// A field's miss takes two bits. A row's misses have its last guessed field lowest.
const (
	stepDown = iota
	asGuessed
	stepUp
	farOff
)

func missOf(word, guess uint64) uint64 { return min(word-guess+asGuessed, farOff) }

// nudgeOf codes the misses of n fields. It has no bits if all are as guessed, and is not ok if one is far off.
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

// missesOf reads the nudge that starts code.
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

// nudgeEntry is a nudge's code or its misses, with its length. Zero is no nudge.
type nudgeEntry int32

func newNudgeEntry(value uint64, length uint, ok bool) nudgeEntry {
	return nudgeEntry(bitset.OneIf(length > 0))<<31 | nudgeEntry(bitset.OneIf(ok))<<24 | nudgeEntry(value)<<8 | nudgeEntry(length)
}

func (t nudgeEntry) value() uint64 { return uint64(uint16(t >> 8)) }

func (t nudgeEntry) length() uint { return uint(uint8(t)) }

// mask has every bit, unless the length is zero.
func (t nudgeEntry) mask() uint64 { return uint64(t >> 31) }

// nudgeCodes has nudgeOf and readings has missesOf, by n and then a byte of their other argument. What is beyond n fields does not matter.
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
