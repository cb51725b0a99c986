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

// StoreTail sets what the tail holds of the value at p. A string or a slice that changes gets new memory,
// since copies of the value may share the old. An empty slice and a nil one are the same.
func (l *Layout) StoreTail(p unsafe.Pointer, tail []uint64, form Form, c *Context) {
	l.storeParts(p, tail, form, c)
}

func (l *Layout) storeValue(p unsafe.Pointer, words []uint64, form Form, c *Context) (rest []uint64) {
	l.Store(p, words, form, c)
	return l.storeParts(p, words[len(l.fields):], form, c)
}

func (l *Layout) storeParts(p unsafe.Pointer, words []uint64, form Form, c *Context) (rest []uint64) {
	for i := range l.tail {
		words = l.tail[i].store(unsafe.Add(p, l.tail[i].offset), words, form, c)
	}
	return words
}

func (p *part) load(dst []uint64, at unsafe.Pointer, form Form, c *Context) []uint64 {
	count := p.limit
	switch p.shape {
	case opaque:
		words, bits, clamped := p.codec.Encode(append(dst, 0), at)
		words[len(dst)] = uint64(bits)
		if clamped && form == Quantized {
			c.clamped(p.name)
		}
		return words
	case text:
		s := *(*string)(at)
		if len(s) > p.limit {
			s = cutAtRune(s, p.limit)
			c.clamped(p.name)
		}
		at, count = unsafe.Pointer(unsafe.StringData(s)), len(s)
	case slice:
		header := (*sliceHeader)(at)
		if header.len > p.limit {
			c.clamped(p.name)
		}
		at, count = header.data, min(header.len, p.limit)
	}
	dst = append(dst, uint64(count))
	if p.unit() > 0 {
		return PackBytes(dst, unsafe.Slice((*byte)(at), count))
	}
	for i := range count {
		dst = p.element.Append(dst, p.memory.index(at, i), form, c)
	}
	return dst
}

// cutAtRune shortens s, which is longer than limit.
func cutAtRune(s string, limit int) string {
	for end := limit; end >= 0 && end > limit-utf8.UTFMax; end-- {
		if utf8.RuneStart(s[end]) {
			return s[:end]
		}
	}
	return s[:limit]
}

func (p *part) store(at unsafe.Pointer, words []uint64, form Form, c *Context) (rest []uint64) {
	count, packed, rest := p.split(words)
	switch p.shape {
	case opaque:
		// Starting from zero, the codec cannot write through shared memory, and does just what it did for ReadTail.
		p.memory.clear(at)
		_ = p.codec.Decode(at, packed, count)
		return rest
	case text:
		if s := (*string)(at); len(*s) != count || !sameBytes(unsafe.Slice(unsafe.StringData(*s), count), packed) {
			b := make([]byte, count)
			UnpackBytes(b, packed)
			*s = unsafe.String(unsafe.SliceData(b), count)
		}
		return rest
	case slice:
		header := (*sliceHeader)(at)
		if after, ok := p.startsWith(*header, words, form, c); ok {
			header.truncate(count)
			return after
		}
		p.reallocate(header, count)
		at = header.data
	}
	if p.bytes {
		UnpackBytes(unsafe.Slice((*byte)(at), count), packed)
		return rest
	}
	for i := range count {
		rest = p.element.storeValue(p.memory.index(at, i), rest, form, c)
	}
	return rest
}

// startsWith reports whether storing words would leave the slice's first elements as they are. It stores into a
// copy of each and compares memory: comparing words would miss a value that only quantises to the same word.
func (p *part) startsWith(s sliceHeader, words []uint64, form Form, c *Context) (rest []uint64, same bool) {
	count, packed, rest := p.split(words)
	switch {
	case count == 0 || count > s.len:
		return rest, count == 0
	case p.bytes:
		return rest, sameBytes(unsafe.Slice((*byte)(s.data), count), packed)
	}
	m := p.memory
	trial := m.borrow()
	defer m.release(trial)
	for i := range count {
		m.copy(trial, m.index(s.data, i))
		rest = p.element.storeValue(trial, rest, form, c)
		if !bytes.Equal(m.bytes(trial), m.bytes(m.index(s.data, i))) {
			return nil, false
		}
	}
	return rest, true
}

// truncate also cuts the capacity, so that a later append cannot overwrite what a longer copy still holds.
func (s *sliceHeader) truncate(count int) {
	switch count {
	case s.len:
	case 0:
		*s = sliceHeader{}
	default:
		s.len, s.cap = count, count
	}
}

// reallocate gives the slice new memory. It keeps the old elements for the sake of their skipped fields.
func (p *part) reallocate(s *sliceHeader, count int) {
	old := *s
	*s = sliceHeader{}
	reflect.NewAt(p.typ, unsafe.Pointer(s)).Elem().Grow(count)
	s.len = count
	if !p.bytes {
		for i := range min(old.len, count) {
			p.memory.copy(p.memory.index(s.data, i), p.memory.index(old.data, i))
		}
	}
}
