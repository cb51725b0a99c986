package layout

import (
	"bytes"
	"reflect"
	"slices"
	"unicode/utf8"
	"unsafe"
)

// Append appends the fixed words of the value at p, and then its tail.
func (l *Layout) Append(dst []uint64, p unsafe.Pointer, form Form, c *Context) []uint64 {
	start := len(dst)
	dst = slices.Grow(dst, len(l.fields))[:start+len(l.fields)]
	l.Load(dst[start:], p, form, c)
	return l.AppendTail(dst, p, form, c)
}

// AppendTail appends the tail of the value at p.
func (l *Layout) AppendTail(dst []uint64, p unsafe.Pointer, form Form, c *Context) []uint64 {
	for i := range l.tail {
		dst = l.tail[i].load(dst, unsafe.Add(p, l.tail[i].offset), form, c)
	}
	return dst
}

// StoreAll sets the value at p from its fixed words and its tail.
func (l *Layout) StoreAll(p unsafe.Pointer, words []uint64, form Form, c *Context) {
	l.storeValue(p, words, form, c)
}

// StoreTail sets the fields of the value at p that are in the tail. A string, a slice or a map that changes gets new
// memory, since copies of the value may share the old. In a world, one of [inPlaceBytes] or more gets new memory once, and is
// then changed in place. An empty slice or map and a nil one are the same.
func (l *Layout) StoreTail(p unsafe.Pointer, tail []uint64, form Form, c *Context) {
	l.storeTailFields(p, tail, form, c)
}

// storeValue stores the value at the front of words, and returns the words after it.
func (l *Layout) storeValue(p unsafe.Pointer, words []uint64, form Form, c *Context) (rest []uint64) {
	l.Store(p, words, form, c)
	return l.storeTailFields(p, words[len(l.fields):], form, c)
}

func (l *Layout) storeTailFields(p unsafe.Pointer, words []uint64, form Form, c *Context) (rest []uint64) {
	for i := range l.tail {
		words = l.tail[i].store(unsafe.Add(p, l.tail[i].offset), words, form, c)
	}
	return words
}

// load appends the words of the field whose address is at.
func (tf *tailField) load(dst []uint64, at unsafe.Pointer, form Form, c *Context) []uint64 {
	count := tf.limit
	switch tf.kind {
	case codecKind:
		words, bits, clamped := tf.codec.Encode(append(dst, 0), at)
		words[len(dst)] = uint64(bits)
		if clamped && form == Quantized {
			c.clamped(tf.name)
		}
		return words
	case mapKind:
		return tf.loadMap(dst, at, form, c)
	case stringKind:
		s := *(*string)(at)
		if len(s) > tf.limit {
			s = cutAtRune(s, tf.limit)
			c.clamped(tf.name)
		}
		at, count = unsafe.Pointer(unsafe.StringData(s)), len(s)
	case sliceKind:
		header := (*sliceHeader)(at)
		if header.len > tf.limit {
			c.clamped(tf.name)
		}
		at, count = header.data, min(header.len, tf.limit)
	}
	return tf.loadElements(dst, at, count, form, c)
}

// loadElements appends the words of a collection, given the address of its first element.
func (tf *tailField) loadElements(dst []uint64, first unsafe.Pointer, count int, form Form, c *Context) []uint64 {
	if tf.isLarge(count) && c.hasMemo() {
		return tf.loadLarge(dst, first, count, form, c)
	}
	dst = append(dst, uint64(count))
	if tf.bytes {
		return PackBytes(dst, unsafe.Slice((*byte)(first), count))
	}
	for i := range count {
		dst = tf.loadElement(dst, first, i, form, c)
	}
	return dst
}

// cutAtRune shortens s to at most limit bytes, without splitting a character. s must be longer than that.
func cutAtRune(s string, limit int) string {
	for end := limit; end >= 0 && end > limit-utf8.UTFMax; end-- {
		if utf8.RuneStart(s[end]) {
			return s[:end]
		}
	}
	return s[:limit]
}

// store sets the field whose address is at from the front of words, and returns the words after it.
func (tf *tailField) store(at unsafe.Pointer, words []uint64, form Form, c *Context) (rest []uint64) {
	if tf.kind == mapKind {
		tf.storeMap(at, words, form, c)
		return tf.skip(words, nil)
	}
	count, packed, rest := tf.split(words)
	if isRope(words) {
		tf.storeLarge(at, words, form, c)
		return rest
	}
	switch tf.kind {
	case codecKind:
		// The value is cleared first, so that the codec cannot write to memory that a copy of it shares.
		// The error is ignored, since these bits came from Encode, or ReadTail has decoded them once already.
		tf.memory.clear(at)
		_ = tf.codec.Decode(at, packed, count)
		return rest
	case stringKind:
		if s := (*string)(at); len(*s) != count || !sameBytes(unsafe.Slice(unsafe.StringData(*s), count), packed) {
			b := make([]byte, count)
			UnpackBytes(b, packed)
			*s = unsafe.String(unsafe.SliceData(b), count)
		}
		return rest
	case sliceKind:
		header := (*sliceHeader)(at)
		if after, ok := tf.startsWith(*header, words, form, c); ok {
			header.truncate(count)
			return after
		}
		tf.reallocate(header, count, count)
		at = header.data
	}
	if tf.bytes {
		UnpackBytes(unsafe.Slice((*byte)(at), count), packed)
		return rest
	}
	for i := range count {
		rest = tf.storeElement(tf.memory.element(at, i), i, rest, form, c)
	}
	return rest
}

// startsWith reports whether the slice already starts with the elements in words. It stores each into a scratch copy and
// compares the memory, because two different values can have the same Quantized words.
func (tf *tailField) startsWith(s sliceHeader, words []uint64, form Form, c *Context) (rest []uint64, same bool) {
	count, packed, rest := tf.split(words)
	switch {
	case count == 0 || count > s.len:
		return rest, count == 0
	case tf.bytes:
		return rest, sameBytes(unsafe.Slice((*byte)(s.data), count), packed)
	}
	m := tf.memory
	scratch := m.borrow()
	defer m.release(scratch)
	for i := range count {
		m.copy(scratch, m.element(s.data, i))
		rest = tf.storeElement(scratch, i, rest, form, c)
		if !bytes.Equal(m.bytes(scratch), m.bytes(m.element(s.data, i))) {
			return nil, false
		}
	}
	return rest, true
}

// truncate shortens the slice. It cuts the capacity too, so that an append cannot overwrite what a longer copy still holds.
func (s *sliceHeader) truncate(count int) {
	switch count {
	case s.len:
	case 0:
		*s = sliceHeader{}
	default:
		s.len, s.cap = count, count
	}
}

// reallocate gives the slice new memory for count elements, with room for more. It copies the old ones, to keep their
// fields tagged net:"-".
func (tf *tailField) reallocate(s *sliceHeader, count, room int) {
	old := *s
	*s = sliceHeader{}
	reflect.NewAt(tf.typ, unsafe.Pointer(s)).Elem().Grow(room)
	s.len = count
	if !tf.bytes {
		for i := range min(old.len, count) {
			tf.memory.copy(tf.memory.element(s.data, i), tf.memory.element(old.data, i))
		}
	}
}
