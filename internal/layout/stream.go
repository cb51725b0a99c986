package layout

import "fmt"

// BitWriter is the part of wire.Writer that a layout needs.
type BitWriter interface {
	Bits(v uint64, n int)
	Uvarint(v uint64)
}

// BitReader is the part of wire.Reader that a layout needs.
type BitReader interface {
	Bits(n int) uint64
	Uvarint() uint64
	BitsLeft() int
	Err() error
}

// Zigzag maps 0, -1, 1, -2 to 0, 1, 2, 3, so that numbers near zero make short varints.
func Zigzag(v int64) uint64 { return uint64(v<<1) ^ uint64(v>>63) }

// Unzigzag undoes [Zigzag].
func Unzigzag(v uint64) int64 { return int64(v>>1) ^ -int64(v&1) }

// varint reports whether the field travels as a varint: wide integers usually hold small numbers.
func (f *Field) varint(form Form) bool {
	return f.Kind == Ref || (f.Kind == Int || f.Kind == Uint) && f.Bits[Exact] > 16 && !f.packed(form)
}

// Write writes a whole value: words are its fixed words and then its tail.
func (l *Layout) Write(w BitWriter, words []uint64, form Form) { l.writeValue(w, words, form) }

// WriteTail writes a value's tail.
func (l *Layout) WriteTail(w BitWriter, tail []uint64, form Form) { l.writeParts(w, tail, form) }

func (l *Layout) writeValue(w BitWriter, words []uint64, form Form) (rest []uint64) {
	for i := range l.fields {
		switch f := &l.fields[i]; {
		case !f.varint(form):
			w.Bits(words[i], f.Bits[form])
		case f.Kind == Int:
			w.Uvarint(Zigzag(f.integer(words[i], form)))
		default:
			w.Uvarint(words[i])
		}
	}
	return l.writeParts(w, words[len(l.fields):], form)
}

func (l *Layout) writeParts(w BitWriter, words []uint64, form Form) (rest []uint64) {
	for i := range l.tail {
		p := &l.tail[i]
		count, packed, rest := p.split(words)
		if p.shape != array {
			w.Uvarint(uint64(count))
		}
		for j, word := range packed {
			w.Bits(word, min(64, count*p.unit()-64*j))
		}
		if words = rest; p.unit() == 0 {
			for range count {
				words = p.element.writeValue(w, words, form)
			}
		}
	}
	return words
}

// Read appends the words that Write wrote. Words that it returns are safe to store. On error it appends nothing.
func (l *Layout) Read(r BitReader, dst []uint64, form Form) ([]uint64, error) {
	start := len(dst)
	for i := range l.fields {
		f := &l.fields[i]
		var word uint64
		if f.varint(form) {
			word = r.Uvarint()
		} else {
			word = r.Bits(f.Bits[form])
		}
		// An integer that fits its width has a zigzag that does too.
		if word > f.Max[form] {
			return dst[:start], fmt.Errorf("%s has the code %d, above its largest, %d", f.Name, word, f.Max[form])
		}
		if f.Kind == Int && f.varint(form) {
			word = uint64(Unzigzag(word)) & f.Max[form]
		}
		dst = append(dst, word)
	}
	dst, err := l.ReadTail(r, dst, form)
	if err != nil {
		return dst[:start], err
	}
	return dst, nil
}

// ReadTail appends the words that WriteTail wrote. Words that it returns are safe to store. On error it appends nothing.
func (l *Layout) ReadTail(r BitReader, dst []uint64, form Form) ([]uint64, error) {
	start := len(dst)
	for i := range l.tail {
		var err error
		if dst, err = l.tail[i].read(r, dst, form); err != nil {
			return dst[:start], err
		}
	}
	if err := r.Err(); err != nil {
		return dst[:start], fmt.Errorf("reading %s: %w", l.name, err)
	}
	return dst, nil
}

func (p *part) read(r BitReader, dst []uint64, form Form) ([]uint64, error) {
	claimed := uint64(p.limit)
	if p.shape != array {
		claimed = r.Uvarint()
	}
	if err := r.Err(); err != nil {
		return dst, fmt.Errorf("reading %s: %w", p.name, err)
	}
	if p.shape != opaque && claimed > uint64(p.limit) {
		return dst, fmt.Errorf("%s has length %d, above its maxlen of %d", p.name, claimed, p.limit)
	}
	leastBits := p.unit()
	if leastBits == 0 {
		leastBits = p.element.leaves()
	}
	if left := r.BitsLeft(); claimed > uint64(left/leastBits) {
		return dst, fmt.Errorf("%s has length %d, more than the %d bits left can hold", p.name, claimed, left)
	}
	count := int(claimed)
	dst = append(dst, claimed)
	start := len(dst)
	for bits := count * p.unit(); bits > 0; bits -= 64 {
		dst = append(dst, r.Bits(min(64, bits)))
	}
	if p.shape == opaque {
		trial := p.memory.borrow()
		defer p.memory.release(trial)
		if err := p.codec.Decode(trial, dst[start:], count); err != nil {
			return dst, fmt.Errorf("reading %s: %w", p.name, err)
		}
	}
	var err error
	for i := 0; p.unit() == 0 && i < count && err == nil; i++ {
		dst, err = p.element.Read(r, dst, form)
	}
	return dst, err
}
