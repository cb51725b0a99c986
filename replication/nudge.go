package replication

import (
	"math/bits"

	"github.com/archenet/archenet/wire"
)

// Most rows that move are as guessed, or one step off, and which is a coin toss. So the loops here do not branch on it.

// maxNudged is the most guessed fields that a nudge covers, so that it fits a word.
const maxNudged = 24

// nudge codes words that differ from the baseline in guessed fields only. It has no bits if they are as guessed,
// and is not ok if one is over a step off.
func (b *basis) nudge(words []uint64) (code uint64, length uint, ok bool) {
	// For a step down, none and a step up: two bits of code each, and two of length.
	const codes, lengths = 0b01_00_11, 0b10_01_10
	guessed, last, worst := b.shape.Guessed, uint64(0), uint64(0)
	length = 1
	for i := range guessed {
		g := &guessed[i]
		off := words[g.At] - b.guess(g) + 1
		worst, last = max(worst, off), code
		code |= codes >> (2 * off & 63) & 3 << (length & 63)
		length += lengths >> (2 * off & 63) & 3
	}
	// If no earlier field is off, the last one must be, and needs only its sign.
	sole := isZero(last)
	code, length = code>>sole&^(sole<<(uint(len(guessed)-1)&63)), (length-uint(sole))&uint(isZero(code)-1)
	return code, length, worst <= 2 && len(guessed) <= maxNudged
}

// isZero is one for zero, and zero for any other number under 2^63.
func isZero(n uint64) uint64 { return (n - 1) >> 63 }

// changes writes those of the suspects that are not as guessed, and returns them.
// The ones that have not turned differ from the baseline in guessed fields at most.
func (e *rowWriter) changes(w *wire.Writer, p *page, against *baselines, suspects, turned uint64) (changed uint64) {
	if e.meter != nil {
		turned = everyRow
	}
	base, b := against.base.page, basis{age: against.age, trend: against.trend}
	trending := against.earlier.sent & base.trending
	var pending uint64
	var held uint
	for ; suspects != 0; suspects &= suspects - 1 {
		bit := suspects & -suspects
		r, before := p.row(bit), base.row(bit)
		if b.shape, b.base, b.earlier = before.shape, base.wordsOf(before), nil; trending&bit != 0 {
			b.earlier = against.earlierWords(before, bit)
		}
		if turned&bit == 0 {
			if code, length, ok := b.nudge(p.wordsOf(r)); ok {
				if held+length > 56 {
					w.Bits(pending, int(held))
					pending, held = 0, 0
				}
				pending, held = pending|code<<(held&63), held+length
				changed |= bit & (isZero(code|uint64(length)) - 1)
				continue
			}
		}
		if held > 0 {
			w.Bits(pending, int(held))
			pending, held = 0, 0
		}
		if e.change(w, p.value(r), &b) {
			changed |= bit
		}
	}
	if held > 0 {
		w.Bits(pending, int(held))
	}
	return changed
}

// applyNudge sets the guessed words from a nudge that starts code, or to the guess if present is zero and not one.
// It returns how many bits it took, and is not ok if a word leaves its range.
func (b *basis) applyNudge(words []uint64, code, present uint64) (length uint64, ok bool) {
	guessed, sole, beyond := b.shape.Guessed, present, uint64(0)
	code, length = code>>1&-present, 1
	for i := range guessed {
		if i == len(guessed)-1 {
			code, length = code<<(sole&1)|sole, length-sole
		}
		g, isOff := &guessed[i], code&1
		word := b.guess(g) + isOff - code&(isOff<<1)
		words[g.At], beyond = word, beyond|word|(uint64(g.Max)-word)
		code, length, sole = code>>(1+isOff), length+1+isOff, sole&^isOff
	}
	return length & -present, int64(beyond) >= 0
}

// changes brings rows of p, which are copies of the baseline's, up to date: by their guess, and the changed ones from the packet.
func (d *rowReader) changes(p *page, against *baselines, rows, changed uint64) {
	base, b := against.base.page, basis{age: against.age, trend: against.trend}
	trending := against.earlier.sent & base.trending
	for ; rows != 0; rows &= rows - 1 {
		bit := rows & -rows
		r, before := p.row(bit), base.row(bit)
		if b.shape, b.base, b.earlier = before.shape, base.wordsOf(before), nil; trending&bit != 0 {
			b.earlier = against.earlierWords(before, bit)
		}
		code, present := d.r.Peek(), changed>>(bits.TrailingZeros64(rows)&63)&1
		if code&present == 0 && uint(len(b.shape.Guessed)-1) < maxNudged {
			length, ok := b.applyNudge(p.wordsOf(r), code, present)
			if d.r.Skip(int(length)); !ok {
				d.r.Fail(errNudge)
			}
		} else if present == 0 {
			b.guessAll(p.wordsOf(r))
		} else {
			if code&7 == wholeCode || b.shape.HasTails {
				p.unshareRows()
			}
			if d.change(p, p.row(bit), &b); d.r.Err() != nil {
				return
			}
		}
	}
}
