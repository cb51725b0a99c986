package layout

import (
	"encoding/binary"
	"fmt"

	"github.com/archenet/archenet/internal/rope"
)

// EditReader reads what [Layout.WriteEdits] wrote. A few bits can stand for a million elements, so it counts the memory
// of each element against its room before it makes it. Call Reset first.
type EditReader struct {
	room     int
	tooLarge error
	r        BitReader
	form     Form
	ropes    *rope.Table
	// made keeps the ropes that have been read, until the caller has had a chance to.
	made Kept
}

// Reset lets go of the ropes that have been read, and allows the next reads to expand to so many bytes in all.
// Beyond that they fail with tooLarge.
func (er *EditReader) Reset(room int, tooLarge error) {
	er.room, er.tooLarge = max(room, 0), tooLarge
	er.made.Reset()
}

// Read appends a tail to dst, given the base that it was written against. Words that it returns are safe to store. It
// reports an error by failing r, and then appends nothing.
func (er *EditReader) Read(l *Layout, r BitReader, dst, base []uint64, form Form, ropes *rope.Table) []uint64 {
	er.r, er.form, er.ropes = r, form, ropes
	start := len(dst)
	dst = er.tail(l, dst, base)
	if er.failed() {
		return dst[:start]
	}
	return dst
}

func (er *EditReader) failed() bool { return er.r.Err() != nil }

// value appends the words of an element, which is whole if base is nil.
func (er *EditReader) value(l *Layout, dst, base []uint64) []uint64 {
	for i := range l.fields {
		isWritten := base == nil || er.r.Bool()
		if !isWritten {
			dst = append(dst, base[i])
			continue
		}
		word, err := l.fields[i].read(er.r, er.form)
		if err != nil {
			er.r.Fail(err)
		}
		dst = append(dst, word)
	}
	if base != nil {
		base = base[len(l.fields):]
	}
	return er.tail(l, dst, base)
}

func (er *EditReader) tail(l *Layout, dst, base []uint64) []uint64 {
	for i := 0; i < len(l.tail) && !er.failed(); i++ {
		tf := &l.tail[i]
		var before []uint64
		before, base = tf.front(base)
		isWritten := before == nil || er.r.Bool()
		switch {
		case !isWritten:
			dst = append(dst, before...)
		case tf.kind == codecKind:
			dst = er.codec(tf, dst)
		default:
			dst = er.collection(tf, dst, before)
		}
	}
	return dst
}

func (er *EditReader) codec(tf *tailField, dst []uint64) []uint64 {
	start := len(dst)
	dst, err := tf.read(er.r, dst, er.form)
	if err != nil {
		er.r.Fail(err)
	}
	er.take(len(dst)-start, 8)
	return dst
}

// take takes count × size bytes off the room. It fails, and returns false, if there are not so many.
func (er *EditReader) take(count, size int) bool {
	if count > er.room/size {
		er.r.Fail(er.tooLarge)
	}
	if er.failed() {
		return false
	}
	er.room -= count * size
	return true
}

// within returns a number that has been read. If that is over most, it fails and returns 0.
func (er *EditReader) within(n uint64, most int, tf *tailField, problem string) int {
	if n > uint64(most) {
		er.r.Fail(fmt.Errorf("%s %s: %d, where the most is %d", tf.name, problem, n, most))
		return 0
	}
	return int(n)
}

const (
	overMaxlen  = "has more elements than its maxlen or its length allows"
	pastBase    = "has an edit past the end of its baseline"
	runsTooLong = "has a run past the end of its elements"
)

func (er *EditReader) collection(tf *tailField, dst, before []uint64) []uint64 {
	s := borrowScratch()
	defer s.release()
	tf.open(&s.before, before, er.form, er.ropes)
	s.added.Reset(tf.stride(er.form))
	s.edits = s.edits[:0]
	count := tf.limit
	if before != nil {
		count = er.edits(tf, s)
	} else {
		if tf.kind != arrayKind {
			count = er.within(er.r.Uvarint(), tf.limit, tf, overMaxlen)
		}
		s.edits = append(s.edits, rope.Edit{Add: count})
		er.elements(tf, s, count)
	}
	if tf.kind == arrayKind && count != tf.limit {
		er.r.Fail(fmt.Errorf("%s is left with %d elements, but its length is %d", tf.name, count, tf.limit))
	}
	if er.failed() {
		return dst
	}
	if tf.isLarge(count) {
		built, name := tf.buildRope(s, er.ropes)
		er.made = append(er.made, built)
		s.now.OpenRope(built)
		dst = append(dst, uint64(count)|ropeFlag, name)
	} else {
		s.now.packed.Reset(s.added.Stride)
		s.now.packed.AppendEdited(&s.before.Cursor, s.edits, &s.added)
		s.now.OpenRun(s.now.packed)
		dst = tf.appendInline(dst, &s.now.Cursor, er.form)
	}
	for i, j := 0, 0; tf.kind == mapKind && i < len(s.edits); i++ {
		j += s.edits[i].Keep
		if err := tf.checkOrder(&s.now.Cursor, j, j+s.edits[i].Add+1); err != nil {
			er.r.Fail(err)
		}
		j += s.edits[i].Add
	}
	return dst
}

// edits reads the edits to s.before into s.edits and s.added, and returns how many elements they leave.
func (er *EditReader) edits(tf *tailField, s *scratch) (count int) {
	left := s.before.Len()
	for er.r.Bool() {
		keep := er.within(er.r.Gamma(), left, tf, pastBase)
		changed := er.within(er.r.Gamma(), left-keep, tf, pastBase)
		removed := er.within(er.r.Gamma(), left-keep-changed, tf, pastBase)
		count = er.within(uint64(count+keep+changed), tf.limit, tf, overMaxlen)
		inserted := er.within(er.r.Gamma(), tf.limit-count, tf, overMaxlen)
		if changed+removed+inserted == 0 {
			er.r.Fail(fmt.Errorf("%s has an edit that does nothing", tf.name))
		}
		if changed > 0 {
			er.changes(tf, s, s.before.Len()-left+keep, changed)
		}
		er.elements(tf, s, inserted)
		s.edits = append(s.edits, rope.Edit{Keep: keep, Remove: changed + removed, Add: changed + inserted})
		count, left = count+inserted, left-keep-changed-removed
	}
	return er.within(uint64(count+left), tf.limit, tf, overMaxlen)
}

// changes reads n elements that take the place of the baseline's from i on.
func (er *EditReader) changes(tf *tailField, s *scratch, i, n int) {
	isByField := tf.element.HasTail() || len(tf.element.fields) > 1 && er.r.Bool()
	if !isByField {
		er.elements(tf, s, n)
		return
	}
	for k := 0; k < n && !er.failed(); k++ {
		er.element(tf, s, tf.wordsAt(&s.before, i+k, er.form))
	}
}

// element reads one element into s.added.
func (er *EditReader) element(tf *tailField, s *scratch, base []uint64) {
	er.take(1, max(int(tf.memory.size), 8*tf.element.leafCount()))
	s.words = er.value(tf.element, s.words[:0], base)
	if !er.failed() {
		tf.pack(&s.added, s.words, er.form)
	}
}

// elements reads n whole elements into s.added.
func (er *EditReader) elements(tf *tailField, s *scratch, n int) {
	hasRuns := n >= minRunsLength && er.r.Bool()
	if !hasRuns {
		er.literals(tf, s, n)
		return
	}
	// fillSize is the room that the element of the last run took, with all that is inside it.
	for fillSize, previous := 0, 0; n > 0 && !er.failed(); n -= previous {
		literals := er.within(er.r.Gamma(), n, tf, runsTooLong)
		er.literals(tf, s, literals)
		n -= literals
		if n == 0 {
			return
		}
		isNew, made := er.r.Bool(), 0
		if isNew {
			room, start := er.room, len(s.added.Data)
			er.literals(tf, s, 1)
			s.fill, fillSize, made = append(s.fill[:0], s.added.Data[start:]...), room-er.room, 1
		}
		if fillSize == 0 {
			er.r.Fail(fmt.Errorf("%s has a run of no element", tf.name))
			return
		}
		low := runLowBits(previous)
		length := uint64(er.within(er.r.Gamma(), n, tf, runsTooLong)) << low
		if low > 0 {
			length |= er.r.Bits(low)
		}
		previous = er.within(length+1, n, tf, runsTooLong)
		fits := er.take(previous-made, fillSize)
		if fits {
			s.added.Repeat(s.fill, previous-made)
		}
	}
}

func (er *EditReader) literals(tf *tailField, s *scratch, n int) {
	if !tf.bytes {
		for ; n > 0 && !er.failed(); n-- {
			er.element(tf, s, nil)
		}
		return
	}
	er.take(n, 1)
	for ; n > 0 && !er.failed(); n -= 8 {
		size := min(n, 8)
		s.added.Data = binary.LittleEndian.AppendUint64(s.added.Data, er.r.Bits(8*size))[:len(s.added.Data)+size]
	}
}
