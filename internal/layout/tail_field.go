package layout

import (
	"encoding/binary"
	"fmt"
	"reflect"
	"sync"
	"unsafe"
)

// OwnCodec turns the values of one type into bits that only it can read, and back. Bits fill each word from its low end.
type OwnCodec interface {
	// Encode appends the bits of the value at p, padded with zeros to whole words, and returns how many there are.
	Encode(dst []uint64, p unsafe.Pointer) (words []uint64, bits int, clamped bool)

	// Decode sets the value at p, which is zero, from the bits. It must not panic, whatever they are.
	Decode(p unsafe.Pointer, words []uint64, bits int) error
}

// tailKind is the sort of value that a tail field holds.
type tailKind uint8

const (
	stringKind tailKind = iota
	sliceKind
	arrayKind
	mapKind
	// codecKind is a type with an [OwnCodec].
	codecKind
)

// tailField is one member of the tail. Its first word is a count: of elements, of a string's bytes, or of a codec's bits.
// Bytes and bits follow packed into words. Other elements follow one by one, each with the words of its own layout.
// A large collection in a world's state is different: see large.go.
type tailField struct {
	name, path string
	offset     uintptr
	kind       tailKind
	// limit is the maxlen of a string, a slice or a map, or the length of an array. A codec's bits have no limit.
	limit int
	// typ is the type of a slice, an array or a map, and element the layout of its elements. A string's are bytes.
	typ     reflect.Type
	element *Layout
	// bytes is true if the elements are bytes with no range, which are packed.
	bytes bool
	// memory handles one element, or the value that has the codec.
	memory *typedMemory
	codec  OwnCodec
	// mostInline is the highest count at which the collection is not large. ropeKind tells apart elements whose ropes are
	// in different places among their words.
	mostInline int
	ropeKind   uint64
	// plain is true if an element's words depend on nothing but its own memory.
	plain bool
	// hasStringKeys is for a map.
	hasStringKeys bool
	// gathered holds the *mapEntries of a map.
	gathered *sync.Pool
}

// bitsPerCount returns how many packed bits each unit of the count stands for. It is 0 if the field is not packed.
func (tf *tailField) bitsPerCount() int {
	switch {
	case tf.kind == codecKind:
		return 1
	case tf.bytes:
		return 8
	}
	return 0
}

// split takes the field's count off the front of words, and its packed words if it has any. Those of a rope are its name.
func (tf *tailField) split(words []uint64) (count int, packed, rest []uint64) {
	if isRope(words) {
		return int(words[0] &^ ropeFlag), words[1:2], words[2:]
	}
	count = int(words[0])
	end := 1 + (count*tf.bitsPerCount()+63)/64
	return count, words[1:end], words[end:]
}

// skip is [Layout.skip] for one tail field.
func (tf *tailField) skip(words []uint64, visitRef func(word *uint64)) []uint64 {
	count, packed, words := tf.split(words)
	switch {
	case len(packed) > 0 || count == 0:
	case !tf.element.HasTail() && visitRef == nil:
		return words[count*len(tf.element.fields):]
	default:
		for range count {
			words = tf.element.skip(words, visitRef)
		}
	}
	return words
}

// describe returns the field's lines of [Layout.Describe].
func (tf *tailField) describe() []string {
	switch tf.kind {
	case stringKind:
		return []string{fmt.Sprintf("%s string maxlen=%d", tf.name, tf.limit)}
	case sliceKind:
		return append([]string{fmt.Sprintf("%s slice maxlen=%d", tf.name, tf.limit)}, tf.element.Describe()...)
	case mapKind:
		return append([]string{fmt.Sprintf("%s map maxlen=%d", tf.name, tf.limit)}, tf.element.Describe()...)
	case arrayKind:
		return append([]string{fmt.Sprintf("%s array len=%d", tf.name, tf.limit)}, tf.element.Describe()...)
	}
	return []string{fmt.Sprintf("%s codec %s", tf.name, tf.memory.typ.Name())}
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

// firstWord packs the first eight bytes of b, or all of them if there are fewer.
func firstWord(b []byte) (word uint64) {
	if len(b) >= 8 {
		return binary.LittleEndian.Uint64(b)
	}
	for i, v := range b {
		word |= uint64(v) << (8 * i)
	}
	return word
}

// sameBytes reports whether [PackBytes] would turn b into words. The caller has checked the length.
func sameBytes(b []byte, words []uint64) bool {
	for i, word := range words {
		if firstWord(b[8*i:]) != word {
			return false
		}
	}
	return true
}
