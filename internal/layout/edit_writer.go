package layout

import (
	"bytes"
	"math/bits"
	"slices"

	"github.com/archenet/archenet/internal/rope"
)

const (
	// minRunsLength is the fewest elements in a row that are searched for repeats.
	minRunsLength = 4
	// runBits and editBits are about what it costs to start a run, and to start an edit.
	runBits, editBits = 24, 16
)

// WriteEdits writes a tail of a world's state: whole if base is nil, and otherwise as what differs from base.
// docs/snapshot-protocol.md has the format, and recordings depend on it. Any number of goroutines may call it at once.
func (l *Layout) WriteEdits(w BitWriter, tail, base []uint64, form Form, ropes *rope.Table) {
	editWriter{w, form, ropes}.tail(l, tail, base)
}

type editWriter struct {
	BitWriter
	form  Form
	ropes *rope.Table
}

// value writes an element, whole if base is nil.
func (w editWriter) value(l *Layout, words, base []uint64) {
	for i := range l.fields {
		if base != nil {
			w.Bool(words[i] != base[i])
		}
		if base == nil || words[i] != base[i] {
			l.fields[i].write(w.BitWriter, words[i], w.form)
		}
	}
	if base != nil {
		base = base[len(l.fields):]
	}
	w.tail(l, words[len(l.fields):], base)
}

func (w editWriter) tail(l *Layout, words, base []uint64) {
	for i := range l.tail {
		tf := &l.tail[i]
		var now, before []uint64
		now, words = tf.front(words)
		before, base = tf.front(base)
		changed := !slices.Equal(now, before)
		if before != nil {
			w.Bool(changed)
		}
		switch {
		case !changed:
		case tf.kind == codecKind:
			tf.write(w.BitWriter, now, w.form)
		default:
			w.collection(tf, now, before)
		}
	}
}

func (w editWriter) collection(tf *tailField, now, before []uint64) {
	s := borrowScratch()
	defer s.release()
	tf.open(&s.now, now, w.form, w.ropes)
	if before == nil {
		if tf.kind != arrayKind {
			w.Uvarint(uint64(s.now.Len()))
		}
		w.elements(tf, &s.now, 0, s.now.Len())
		return
	}
	tf.open(&s.before, before, w.form, w.ropes)
	s.edits = rope.Diff(s.edits[:0], &s.before.Cursor, &s.now.Cursor, editBits/tf.element.leastBits(w.form))
	i, j := 0, 0
	for _, e := range s.edits {
		changed := min(e.Remove, e.Add)
		w.Bool(true)
		w.Gamma(uint64(e.Keep))
		w.Gamma(uint64(changed))
		w.Gamma(uint64(e.Remove - changed))
		w.Gamma(uint64(e.Add - changed))
		i, j = i+e.Keep, j+e.Keep
		if changed > 0 {
			w.changes(tf, s, i, j, changed)
		}
		w.elements(tf, &s.now, j+changed, j+e.Add)
		i, j = i+e.Remove, j+e.Add
	}
	w.Bool(false)
}

// changes writes n elements from j on, which take the place of the baseline's from i on. Elements of one word are written
// whole, and those with a tail field by field. For the rest a flag says which, and the shorter is chosen.
func (w editWriter) changes(tf *tailField, s *scratch, i, j, n int) {
	whole := func() { w.elements(tf, &s.now, j, j+n) }
	byField := func() {
		for k := range n {
			w.value(tf.element, tf.wordsAt(&s.now, j+k, w.form), tf.wordsAt(&s.before, i+k, w.form))
		}
	}
	switch {
	case tf.element.HasTail():
		byField()
	case len(tf.element.fields) == 1:
		whole()
	default:
		start := w.BitLen()
		whole()
		wholeBits := w.BitLen() - start
		w.Truncate(start)
		w.Bool(true)
		byField()
		if w.BitLen()-start > 1+wholeBits {
			w.Truncate(start)
			w.Bool(false)
			whole()
		}
	}
}

// elements writes the elements [from, to) whole. Where one repeats, it is written once, with the length of its run.
func (w editWriter) elements(tf *tailField, e *elements, from, to int) {
	least := max(2, 1+runBits/tf.element.leastBits(w.form))
	start, end := to, to
	if to-from >= minRunsLength {
		start, end = e.NextRepeat(from, to, least)
		w.Bool(start < to)
	}
	if start == to {
		w.literals(tf, e, from, to)
		return
	}
	var fill []byte
	for previous := 0; from < to; start, end = e.NextRepeat(from, to, least) {
		w.Gamma(uint64(start - from))
		w.literals(tf, e, from, start)
		if start == to {
			return
		}
		isNew := !bytes.Equal(fill, e.At(start))
		w.Bool(isNew)
		if isNew {
			fill = e.At(start)
			w.literals(tf, e, start, start+1)
		}
		length, low := end-start, runLowBits(previous)
		w.Gamma(uint64(length-1) >> low)
		if low > 0 {
			w.Bits(uint64(length-1)&lowBits(low), low)
		}
		from, previous = end, length
	}
}

// runLowBits returns how many low bits of a run's length are written as they are, given the length of the run before.
func runLowBits(previous int) int { return max(0, bits.Len(uint(previous))-2) }

func (w editWriter) literals(tf *tailField, e *elements, from, to int) {
	for tf.bytes && from < to {
		span := e.Span(from)
		span = span[:min(len(span), to-from)]
		from += len(span)
		for ; len(span) > 0; span = span[min(8, len(span)):] {
			w.Bits(firstWord(span), 8*min(8, len(span)))
		}
	}
	for i := from; i < to; i++ {
		w.value(tf.element, tf.wordsAt(e, i, w.form), nil)
	}
}

// leastBits returns about the fewest bits that a value takes whole.
func (l *Layout) leastBits(form Form) int {
	const shortVarint = 5
	sum := shortVarint * len(l.tail)
	for i := range l.fields {
		if f := &l.fields[i]; f.isVarint(form) {
			sum += shortVarint
		} else {
			sum += f.Bits[form]
		}
	}
	return sum
}
