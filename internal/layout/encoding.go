package layout

import "fmt"

// BitWriter is the part of wire.Writer that a layout needs.
type BitWriter interface {
	Bits(v uint64, n int)
	Bool(b bool)
	Uvarint(v uint64)
	Gamma(v uint64)
	BitLen() int
	Truncate(n int)
}

// BitReader is the part of wire.Reader that a layout needs.
type BitReader interface {
	Bits(n int) uint64
	Bool() bool
	Uvarint() uint64
	Gamma() uint64
	BitsLeft() int
	Err() error
	Fail(err error)
}

// Zigzag maps 0, -1, 1, -2 to 0, 1, 2, 3, so that numbers near zero make short varints.
func Zigzag(v int64) uint64 { return uint64(v<<1) ^ uint64(v>>63) }

// Unzigzag undoes [Zigzag].
func Unzigzag(v uint64) int64 { return int64(v>>1) ^ -int64(v&1) }

// isVarint reports whether the field is written as a varint. References and wide integers are, as they are usually small.
func (f *Field) isVarint(form Form) bool {
	return f.Kind == Ref || (f.Kind == Int || f.Kind == Uint) && f.Bits[Exact] > 16 && !f.isOffset(form)
}

// Write writes a whole value: words are its fixed words and then its tail.
func (l *Layout) Write(w BitWriter, words []uint64, form Form) { l.writeValue(w, words, form) }

// writeValue writes the value at the front of words, and returns the words after it.
func (l *Layout) writeValue(w BitWriter, words []uint64, form Form) (rest []uint64) {
	for i := range l.fields {
		l.fields[i].write(w, words[i], form)
	}
	words = words[len(l.fields):]
	for i := range l.tail {
		words = l.tail[i].write(w, words, form)
	}
	return words
}

func (f *Field) write(w BitWriter, word uint64, form Form) {
	switch {
	case !f.isVarint(form):
		w.Bits(word, f.Bits[form])
	case f.Kind == Int:
		w.Uvarint(Zigzag(f.integer(word, form)))
	default:
		w.Uvarint(word)
	}
}

// write writes the tail field at the front of words, which is not a rope, and returns the words after it.
func (tf *tailField) write(w BitWriter, words []uint64, form Form) (rest []uint64) {
	count, packed, rest := tf.split(words)
	if tf.kind != arrayKind {
		w.Uvarint(uint64(count))
	}
	for j, word := range packed {
		w.Bits(word, min(64, count*tf.bitsPerCount()-64*j))
	}
	if tf.bitsPerCount() == 0 {
		for range count {
			rest = tf.element.writeValue(w, rest, form)
		}
	}
	return rest
}

func (f *Field) read(r BitReader, form Form) (word uint64, err error) {
	if f.isVarint(form) {
		word = r.Uvarint()
	} else {
		word = r.Bits(f.Bits[form])
	}
	// This check also suits a signed varint: an integer fits its width exactly when its zigzag does.
	if word > f.Max[form] {
		return 0, fmt.Errorf("%s has the code %d, above its largest, %d", f.Name, word, f.Max[form])
	}
	if f.Kind == Int && f.isVarint(form) {
		word = uint64(Unzigzag(word)) & f.Max[form]
	}
	return word, nil
}

// Read appends the words that Write wrote. Words that it returns are safe to store. On error it appends nothing.
func (l *Layout) Read(r BitReader, dst []uint64, form Form) ([]uint64, error) {
	start := len(dst)
	for i := range l.fields {
		word, err := l.fields[i].read(r, form)
		if err != nil {
			return dst[:start], err
		}
		dst = append(dst, word)
	}
	dst, err := l.ReadTail(r, dst, form)
	if err != nil {
		return dst[:start], err
	}
	return dst, nil
}

// ReadTail appends the tail that Write wrote. Words that it returns are safe to store. On error it appends nothing.
func (l *Layout) ReadTail(r BitReader, dst []uint64, form Form) ([]uint64, error) {
	start := len(dst)
	for i := range l.tail {
		var err error
		dst, err = l.tail[i].read(r, dst, form)
		if err != nil {
			return dst[:start], err
		}
	}
	if err := r.Err(); err != nil {
		return dst[:start], fmt.Errorf("reading %s: %w", l.name, err)
	}
	return dst, nil
}

// read appends one tail field's words. It checks the count against the bits that are left before it appends anything,
// so that a short packet cannot make it allocate much.
func (tf *tailField) read(r BitReader, dst []uint64, form Form) ([]uint64, error) {
	claimed := uint64(tf.limit)
	if tf.kind != arrayKind {
		claimed = r.Uvarint()
	}
	if err := r.Err(); err != nil {
		return dst, fmt.Errorf("reading %s: %w", tf.name, err)
	}
	if tf.kind != codecKind && claimed > uint64(tf.limit) {
		return dst, fmt.Errorf("%s has length %d, above its maxlen of %d", tf.name, claimed, tf.limit)
	}
	leastBits := tf.bitsPerCount()
	if leastBits == 0 {
		leastBits = tf.element.leafCount()
	}
	if left := r.BitsLeft(); claimed > uint64(left/leastBits) {
		return dst, fmt.Errorf("%s has length %d, more than the %d bits left can hold", tf.name, claimed, left)
	}
	count := int(claimed)
	dst = append(dst, claimed)
	start := len(dst)
	for bits := count * tf.bitsPerCount(); bits > 0; bits -= 64 {
		dst = append(dst, r.Bits(min(64, bits)))
	}
	if tf.kind == codecKind {
		if err := tf.checkCodec(dst[start:], count); err != nil {
			return dst, err
		}
	}
	var err error
	for i := 0; tf.bitsPerCount() == 0 && i < count && err == nil; i++ {
		dst, err = tf.element.Read(r, dst, form)
	}
	if tf.kind == mapKind && err == nil {
		s := borrowScratch()
		defer s.release()
		tf.open(&s.now, dst[start-1:], form, nil)
		err = tf.checkOrder(&s.now.Cursor, 0, count)
	}
	return dst, err
}

// checkCodec returns the error with which an own codec refuses so many bits.
func (tf *tailField) checkCodec(packed []uint64, bits int) error {
	scratch := tf.memory.borrow()
	defer tf.memory.release(scratch)
	if err := tf.codec.Decode(scratch, packed, bits); err != nil {
		return fmt.Errorf("reading %s: %w", tf.name, err)
	}
	return nil
}
