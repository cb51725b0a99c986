package replication

import (
	"math/bits"

	"github.com/archenet/archenet/internal/state"
	"github.com/archenet/archenet/wire"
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

// tabled is a nudge's code or its misses, with its length.
type tabled struct {
	value  uint16
	length uint8
	ok     bool
}

// nudges has nudgeOf and readings has missesOf, by a marker bit above the argument's 2n bits. Entry zero is not ok.
var nudges, readings = func() (nudges, readings [4 << (2 * maxTabled)]tabled) {
	for n := 0; n <= maxTabled; n++ {
		for i := range uint64(1) << (2 * n) {
			code, length, ok := nudgeOf(i, n)
			nudges[1<<(2*n)|i] = tabled{uint16(code), uint8(length), ok}
			misses, length := missesOf(i<<1, n)
			readings[1<<(2*n)|i] = tabled{uint16(misses), uint8(length), n > 0}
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

// changes writes those of a block's suspects that are not as guessed, and returns them.
// The ones that have not turned differ from the baseline in guessed fields at most.
func (e *rowWriter) changes(w *wire.Writer, l *layer, against *baselines, suspects, turned uint64) (changed uint64) {
	var misses [blockSize]uint16
	p, rest := l.page, suspects&^turned
	if e.meter != nil {
		rest = 0
	}
	if p.sharesRows(against.base.page) && l.byRate != nil {
		for i := range l.byRate.Guessed {
			missByRate(&misses, rest, &l.starts, p.words, against, &l.byRate.Guessed[i], i == 0)
		}
		rest = 0
	}
	for rest != 0 {
		rest = e.run.gather(p, against, rest)
		if guessed := e.run.shape.Guessed; len(guessed) <= maxTabled {
			for _, row := range e.run.rows {
				misses[uint(row.place)%blockSize] = 1
			}
			for i := range guessed {
				e.run.guess(&guessed[i], against)
				e.run.compare(&misses, p.words, guessed[i].At)
			}
		}
	}
	var b basis
	for suspects != 0 {
		code, length, nudged, rest := packNudges(&misses, suspects)
		if changed |= nudged; length > 0 {
			w.Bits(code, length)
		}
		if bit := rest & -rest; rest != 0 && length <= packedBits {
			if against.of(&b, bit); e.change(w, p.value(p.row(bit)), &b) {
				changed |= bit
			}
			rest &^= bit
		}
		suspects = rest
	}
	return changed
}

// packedBits is how full a word may be and still take another tabled nudge.
const packedBits = 56 - 1 - 2*maxTabled

// packNudges joins the nudges of the first rows, until one needs another code or there are over packedBits.
//
//go:noinline
func packNudges(misses *[blockSize]uint16, rows uint64) (code uint64, length int, nudged, rest uint64) {
	for ; rows != 0 && length <= packedBits; rows &= rows - 1 {
		nudge := nudges[int(misses[bits.TrailingZeros64(rows)%blockSize])%len(nudges)]
		if !nudge.ok {
			break
		}
		code, length = code|uint64(nudge.value)<<(length&63), length+int(nudge.length)
		nudged |= rows & -rows & uint64(-int64(nudge.length)>>63)
	}
	return code, length, nudged, rows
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
		marker := uint64(1) << (2 * n)
		reading := readings[(marker|code>>1&(marker-1))%uint64(len(readings))]
		misses, length = uint64(reading.value), uint(reading.length)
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
