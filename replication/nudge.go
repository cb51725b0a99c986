package replication

import (
	"github.com/archenet/archenet/internal/state"
)

// Most rows that move are as guessed or one step off, and which is a coin toss. So tables decide, not branches.

const (
	// maxNudged is the most guessed fields that a nudge covers, so that it fits a word.
	maxNudged = 24
	// maxTabled is the most that the tables cover.
	maxTabled = 4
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
			code, length, anyOff = code|uint64(oneIf(miss == stepDown))<<length, length+1, true
		}
	}
	return code, length * uint(oneIf(anyOff)), true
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
		if misses <<= 2; isOff {
			misses, length, anyOff = misses|(stepUp-2*(code>>length&1)), length+1, true
		} else {
			misses |= asGuessed
		}
	}
	return misses, length
}

// tabled is a nudge's code or its misses, with its length. Zero is no nudge.
type tabled int32

func newTabled(value uint64, length uint, ok bool) tabled {
	return tabled(oneIf(length > 0))<<31 | tabled(oneIf(ok))<<24 | tabled(value)<<8 | tabled(length)
}

func (t tabled) value() uint64 { return uint64(uint16(t >> 8)) }
func (t tabled) length() uint  { return uint(uint8(t)) }

// mask has every bit, unless the length is zero.
func (t tabled) mask() uint64 { return uint64(t >> 31) }

// nudges has nudgeOf and readings has missesOf, by n and then a byte of their other argument. What is beyond n fields does not matter.
var nudges, readings = func() (nudges, readings [8][256]tabled) {
	for n := 0; n <= maxTabled; n++ {
		for i := range uint64(256) {
			misses, length := missesOf(i<<1, n)
			nudges[n][i], readings[n][i] = newTabled(nudgeOf(i, n)), newTabled(misses, length, true)
		}
	}
	return nudges, readings
}()

// nudge codes words that differ from the baseline in guessed fields only.
func (b *basis) nudge(words []uint64) (code uint64, length uint, ok bool) {
	guessed, misses := b.shape.Guessed, uint64(0)
	if len(guessed) > maxNudged {
		return 0, 0, false
	}
	for i := range guessed {
		misses = misses<<2 | missOf(words[guessed[i].At], b.guess(&guessed[i]))
	}
	return nudgeOf(misses, len(guessed))
}

// changes brings rows of p, which are copies of the baseline's, up to date: by their guess, and the changed ones from the packet.
func (d *rowReader) changes(p *page, against *baselines, rows, changed uint64) {
	for rows != 0 {
		rows = d.run.gather(p, against, rows)
		for i := range d.run.shape.Guessed {
			d.run.fill(p.words, &d.run.shape.Guessed[i], against)
		}
	}
	var b basis
	for ; changed != 0; changed &= changed - 1 {
		bit := changed & -changed
		r, code := p.row(bit), d.r.Peek()
		if code&1 == 0 {
			d.nudge(r.shape, p.wordsOf(r), code)
			continue
		}
		if code&7 == wholeCode || r.shape.HasTails {
			p.unshareRows()
		}
		against.of(&b, bit)
		if d.change(p, p.row(bit), &b); d.r.Err() != nil {
			return
		}
	}
}

// nudge moves words that are as guessed by the nudge that starts code.
func (d *rowReader) nudge(shape *state.Shape, words []uint64, code uint64) {
	guessed, misses, length := shape.Guessed, uint64(0), uint(0)
	if n := uint(len(guessed)); n-1 < maxTabled {
		reading := readings[n][uint8(code>>1)]
		misses, length = reading.value(), reading.length()
	} else if n-1 < maxNudged {
		misses, length = missesOf(code, len(guessed))
	}
	beyond := int64(length) - 1
	for i := len(guessed) - 1; i >= 0; i, misses = i-1, misses>>2 {
		g := &guessed[i]
		word := words[g.At] + misses&3 - asGuessed
		words[g.At], beyond = word, beyond|int64(word)|(g.Max-int64(word))
	}
	if d.r.Skip(int(length)); beyond < 0 {
		d.r.Fail(errNudge)
	}
}
