package layout

import (
	"github.com/archenet/archenet/internal/rope"
)

// A world's state is copied on every tick, into captures, baselines and history. So there a large slice, array or map is
// a rope, which the copies share, and takes only two words: its count with ropeFlag set, and the rope's name. Whether it is
// large depends on its count alone, so equal values still give equal words. Messages and events never hold a rope.

const (
	ropeFlag = 1 << 63
	// mostInlineWords is about the most words that a collection takes without being large. Recordings depend on it.
	mostInlineWords = 256
	// usualTailWords stands for the size of a string, a slice, a map or an own codec within an element.
	usualTailWords = 8
)

func isRope(words []uint64) bool { return words[0]&ropeFlag != 0 }

// sizeUp sets the fields that say when a slice, an array or a map is large.
func (tf *tailField) sizeUp() {
	words := len(tf.element.fields)
	tf.ropeKind = uint64(words)
	for i := range tf.element.tail {
		inner := &tf.element.tail[i]
		words += inner.usualWords()
		tf.ropeKind = rope.Mix(rope.Mix(tf.ropeKind, inner.ropeKind), uint64(inner.bitsPerCount()))
	}
	tf.mostInline = mostInlineWords / words
	if tf.bytes {
		tf.mostInline = 8 * mostInlineWords
	}
	tf.plain = !tf.memory.pointers && !tf.element.hasRefs
}

// usualWords estimates the words that the field takes.
func (tf *tailField) usualWords() int {
	if tf.kind == arrayKind && !tf.isLarge(tf.limit) {
		return max(usualTailWords, tf.limit*mostInlineWords/tf.mostInline)
	}
	return usualTailWords
}

// isLarge reports whether the field is a rope in a world's state when it has so many elements.
func (tf *tailField) isLarge(count int) bool {
	return tf.kind != stringKind && tf.kind != codecKind && count > tf.mostInline
}

// HasLarge reports whether the type's tail can hold a rope.
func (l *Layout) HasLarge() bool { return l.hasLarge }

// Kept keeps ropes alive. The garbage collector cannot see that words name a rope, so whoever keeps such words must keep
// a Kept with them.
type Kept []*rope.Rope

// Reset lets go of the ropes.
func (k *Kept) Reset() {
	clear(*k)
	*k = (*k)[:0]
}

// Bytes returns the size of the ropes, as if they shared nothing.
func (k Kept) Bytes() (sum int) {
	for _, r := range k {
		sum += r.Bytes()
	}
	return sum
}

// Keep adds the ropes that a tail names to kept.
func (l *Layout) Keep(kept *Kept, tail []uint64, ropes *rope.Table) {
	if l.hasLarge {
		l.keep(kept, tail, ropes)
	}
}

func (l *Layout) keep(kept *Kept, words []uint64, ropes *rope.Table) (rest []uint64) {
	for i := range l.tail {
		tf := &l.tail[i]
		count, packed, rest := tf.split(words)
		switch {
		case isRope(words):
			*kept = append(*kept, ropes.Find(packed[0]))
		case tf.element != nil && tf.element.hasLarge:
			for range count {
				rest = tf.element.keep(kept, rest[len(tf.element.fields):], ropes)
			}
		default:
			rest = tf.skip(words, nil)
		}
		words = rest
	}
	return words
}

// Flatten appends a tail with the elements of each rope in place of its name, as a message would hold them.
func (l *Layout) Flatten(dst, tail []uint64, form Form, ropes *rope.Table) []uint64 {
	if !l.hasLarge {
		return append(dst, tail...)
	}
	s := borrowScratch()
	defer s.release()
	for i := range l.tail {
		tf := &l.tail[i]
		own, rest := tf.front(tail)
		tail = rest
		if tf.kind == codecKind {
			dst = append(dst, own...)
			continue
		}
		tf.open(&s.now, own, form, ropes)
		if !tf.element.hasLarge {
			dst = tf.appendInline(dst, &s.now.Cursor, form)
			continue
		}
		dst = append(dst, uint64(s.now.Len()))
		for j := range s.now.Len() {
			words, fixed := tf.wordsAt(&s.now, j, form), len(tf.element.fields)
			dst = tf.element.Flatten(append(dst, words[:fixed]...), words[fixed:], form, ropes)
		}
	}
	return dst
}

// elementNamer finds the ropes that a field's elements name.
type elementNamer struct {
	field *tailField
	ropes *rope.Table
	words []uint64
	found Kept
}

// AppendNamed implements [rope.Namer].
func (n *elementNamer) AppendNamed(named []*rope.Rope, element []byte) []*rope.Rope {
	n.words = PackBytes(n.words[:0], element)
	n.field.element.keep(&n.found, n.words[len(n.field.element.fields):], n.ropes)
	named = append(named, n.found...)
	n.found.Reset()
	return named
}

// buildRope returns the rope that s.edits and s.added make of s.before, and its name.
func (tf *tailField) buildRope(s *scratch, ropes *rope.Table) (*rope.Rope, uint64) {
	var namer rope.Namer
	if tf.element.hasLarge {
		namer = &elementNamer{field: tf, ropes: ropes}
	}
	built := s.builder.Build(&s.before.Cursor, s.edits, &s.added, namer)
	return ropes.Intern(built, rope.Mix(tf.ropeKind, uint64(s.added.Stride)))
}
