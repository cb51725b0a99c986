package layout

import (
	"encoding/binary"
	"fmt"
	"reflect"
	"unsafe"
)

// OwnCodec turns the values of one type into opaque strings of bits, and back. Bits fill each word from its low end.
type OwnCodec interface {
	// Encode appends the bits of the value at p, padded with zeros, and counts them.
	Encode(dst []uint64, p unsafe.Pointer) (words []uint64, bits int, clamped bool)
	// Decode sets the zero value at p. It must not panic, whatever the bits are.
	Decode(p unsafe.Pointer, words []uint64, bits int) error
}

type shape uint8

const (
	text shape = iota
	slice
	array
	opaque
)

// A part is one member of the tail. Its words are a count, then either packed bits or each element's words.
// The count is of elements, of bytes for text, and of bits for an opaque part.
type part struct {
	name    string
	offset  uintptr
	shape   shape
	limit   int          // the largest count, and an array's only one; opaque parts have none
	typ     reflect.Type // of a slice or an array
	element *Layout
	bytes   bool    // the elements are plain bytes
	memory  *memory // for an element, or for the opaque value
	codec   OwnCodec
}

// unit returns the bits per count of a packed part, or 0 if its elements have words of their own.
func (p *part) unit() int {
	switch {
	case p.shape == opaque:
		return 1
	case p.shape == text || p.bytes:
		return 8
	}
	return 0
}

// split takes a packed part off the front of words.
func (p *part) split(words []uint64) (count int, packed, rest []uint64) {
	count = int(words[0])
	end := 1 + (count*p.unit()+63)/64
	return count, words[1:end], words[end:]
}

// walk passes over the part and returns the words after it.
func (p *part) walk(words []uint64, visitRef func(word *uint64)) []uint64 {
	count, _, words := p.split(words)
	if p.unit() == 0 {
		for range count {
			words = p.element.walk(words, visitRef)
		}
	}
	return words
}

func (p *part) describe() []string {
	switch p.shape {
	case text:
		return []string{fmt.Sprintf("%s string maxlen=%d", p.name, p.limit)}
	case slice:
		return append([]string{fmt.Sprintf("%s slice maxlen=%d", p.name, p.limit)}, p.element.Describe()...)
	case array:
		return append([]string{fmt.Sprintf("%s array len=%d", p.name, p.limit)}, p.element.Describe()...)
	}
	return []string{fmt.Sprintf("%s codec %s", p.name, p.memory.typ.Name())}
}

// PackBytes appends b to dst, eight bytes to a word, low byte first.
func PackBytes(dst []uint64, b []byte) []uint64 {
	for ; len(b) > 0; b = b[min(8, len(b)):] {
		dst = append(dst, firstWord(b))
	}
	return dst
}

// UnpackBytes fills dst from words that [PackBytes] made.
func UnpackBytes(dst []byte, words []uint64) {
	for ; len(dst) >= 8; dst, words = dst[8:], words[1:] {
		binary.LittleEndian.PutUint64(dst, words[0])
	}
	for i := range dst {
		dst[i] = byte(words[0] >> (8 * i))
	}
}

func firstWord(b []byte) (word uint64) {
	if len(b) >= 8 {
		return binary.LittleEndian.Uint64(b)
	}
	for i, v := range b {
		word |= uint64(v) << (8 * i)
	}
	return word
}

// sameBytes reports whether b packs to words, given that it has the right length.
func sameBytes(b []byte, words []uint64) bool {
	for i, word := range words {
		if firstWord(b[8*i:]) != word {
			return false
		}
	}
	return true
}
