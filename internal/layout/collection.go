package layout

import (
	"encoding/binary"
	"slices"
	"sync"

	"github.com/archenet/archenet/internal/rope"
)

// A collection is a string, a slice, a long array or a map. To be compared, edited or put in a rope, its elements are packed
// into bytes, low byte first. An element with no tail takes the fewest whole bytes for each word, and any other takes eight.

// elements reads the packed elements of one collection.
type elements struct {
	rope.Cursor
	// packed has them if the collection is not a rope, and words has the last one that was unpacked.
	packed rope.Run
	words  []uint64
}

// scratch is the memory for work on one collection. Work on those inside its elements borrows another.
type scratch struct {
	before, now elements
	memory      rope.Cursor
	edits       []rope.Edit
	added       rope.Run
	words       []uint64
	fill        []byte
	builder     rope.Builder
}

var scratchPool = sync.Pool{New: func() any { return new(scratch) }}

func borrowScratch() *scratch { return scratchPool.Get().(*scratch) }

func (s *scratch) release() {
	s.before.Cursor, s.now.Cursor, s.memory = rope.Cursor{}, rope.Cursor{}, rope.Cursor{}
	scratchPool.Put(s)
}

// stride returns the size of a packed element, or 0 if that varies.
func (tf *tailField) stride(form Form) (size int) {
	if tf.element.HasTail() {
		return 0
	}
	for i := range tf.element.fields {
		size += (tf.element.fields[i].Bits[form] + 7) / 8
	}
	return size
}

// pack appends an element to run, given its words.
func (tf *tailField) pack(run *rope.Run, words []uint64, form Form) {
	for i, word := range words {
		size := 8
		if run.Stride != 0 {
			size = (tf.element.fields[i].Bits[form] + 7) / 8
		}
		run.Data = binary.LittleEndian.AppendUint64(run.Data, word)[:len(run.Data)+size]
	}
	run.End()
}

// unpack appends the words of a packed element.
func (tf *tailField) unpack(dst []uint64, element []byte, form Form) []uint64 {
	if tf.element.HasTail() {
		return PackBytes(dst, element)
	}
	for i := range tf.element.fields {
		size := (tf.element.fields[i].Bits[form] + 7) / 8
		dst, element = append(dst, firstWord(element[:size])), element[size:]
	}
	return dst
}

// wordsAt returns the words of element i, which are valid until the next call with e.
func (tf *tailField) wordsAt(e *elements, i int, form Form) []uint64 {
	e.words = tf.unpack(e.words[:0], e.At(i), form)
	return e.words
}

// open makes e read the collection at the front of words. If words is nil, the collection is empty.
func (tf *tailField) open(e *elements, words []uint64, form Form, ropes *rope.Table) {
	e.packed.Reset(tf.stride(form))
	if words == nil {
		e.OpenRun(e.packed)
		return
	}
	count, packed, rest := tf.split(words)
	switch {
	case isRope(words):
		e.OpenRope(ropes.Find(packed[0]))
		return
	case tf.bytes:
		e.packed.Data = slices.Grow(e.packed.Data, count)[:count]
		UnpackBytes(e.packed.Data, packed)
	default:
		for range count {
			next := tf.element.skip(rest, nil)
			tf.pack(&e.packed, rest[:len(rest)-len(next)], form)
			rest = next
		}
	}
	e.OpenRun(e.packed)
}

// appendInline appends the words of a collection whose elements are all in the words: its count, and then each of them.
func (tf *tailField) appendInline(dst []uint64, e *rope.Cursor, form Form) []uint64 {
	dst = append(dst, uint64(e.Len()))
	if !tf.bytes {
		for i := range e.Len() {
			dst = tf.unpack(dst, e.At(i), form)
		}
		return dst
	}
	dst = slices.Grow(dst, (e.Len()+7)/8)
	for i := 0; i < e.Len(); {
		if span := e.Span(i); i%8 == 0 && len(span) >= 8 {
			whole := len(span) &^ 7
			dst, i = PackBytes(dst, span[:whole]), i+whole
			continue
		}
		if i%8 == 0 {
			dst = append(dst, 0)
		}
		dst[len(dst)-1] |= uint64(e.At(i)[0]) << (8 * (i % 8))
		i++
	}
	return dst
}

// front returns the words of the tail field at the front of words, and those after it. nil gives nil.
func (tf *tailField) front(words []uint64) (own, rest []uint64) {
	if words == nil {
		return nil, nil
	}
	rest = tf.skip(words, nil)
	return words[:len(words)-len(rest)], rest
}
