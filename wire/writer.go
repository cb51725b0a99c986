package wire

import (
	"encoding/binary"
	"fmt"
	"math/bits"
	"slices"
)

// maxStep is the widest field that fits one 8-byte load or store at any bit offset, with a bit to spare.
const maxStep = 56

// spareBytes is enough for whole words to be stored past the last bit.
const spareBytes = 24

// Writer appends bits to a buffer that it grows. The zero value is ready. Do not copy one that is in use.
type Writer struct {
	buf          []byte // its length is its capacity; bits says how much has been written
	bits         uint
	partial      uint64 // the bits of the unfinished byte
	clamped      int
	firstClamped int
}

// lowBits holds the mask for each width up to maxStep. A load is cheaper than a shift by a variable.
var lowBits = func() (masks [maxStep + 1]uint64) {
	for n := range masks {
		masks[n] = 1<<n - 1
	}
	return masks
}()

// Bits writes the low n bits of v. It panics unless n is in 1..64.
func (w *Writer) Bits(v uint64, n int) {
	// Storing a whole word every time leaves no branch that depends on the data.
	// The shape of the test lets the compiler drop every bounds check.
	buf, bits := w.buf, w.bits
	if at := bits >> 3; n >= 1 && n <= maxStep && at+16 <= uint(cap(buf)) {
		word := w.partial | v&lowBits[n]<<(bits&7)
		binary.LittleEndian.PutUint64(buf[at:at+16:at+16], word)
		w.bits = bits + uint(n)
		w.partial = word >> ((bits&7 + uint(n)) & 56)
		return
	}
	w.bitsSlow(v, n)
}

func (w *Writer) bitsSlow(v uint64, n int) {
	checkWidth(n)
	if need := int(w.bits>>3) + 16; need > len(w.buf) {
		w.grow(need)
	}
	if n > maxStep {
		w.Bits(v, 32)
		v, n = v>>32, n-32
	}
	w.Bits(v, n)
}

// Grow makes room for n more bytes, so that writing them does not allocate.
func (w *Writer) Grow(n int) {
	if need := int(w.bits>>3) + n + spareBytes; need > len(w.buf) {
		w.grow(need)
	}
}

func (w *Writer) grow(need int) {
	w.buf = append(w.buf, make([]byte, max(need, 64))...)
	w.buf = w.buf[:cap(w.buf)]
}

func validWidth(n int) bool { return n >= 1 && n <= 64 }

func checkWidth(n int) {
	if !validWidth(n) {
		panic(fmt.Sprintf("wire: a width of %d bits is outside 1..64", n))
	}
}

// Bool writes one bit.
func (w *Writer) Bool(b bool) {
	var bit uint64
	if b {
		bit = 1
	}
	w.Bits(bit, 1)
}

// Align writes zeros up to the next byte boundary. [Reader.Align] skips them.
func (w *Writer) Align() {
	if spare := -w.bits & 7; spare > 0 {
		w.Bits(0, int(spare))
	}
}

// Append writes all of other's bits, with no padding, and adds its count of clamped values to this writer's.
func (w *Writer) Append(other *Writer) {
	if w.clamped == 0 {
		w.firstClamped = w.BitLen() + other.firstClamped
	}
	w.clamped += other.clamped
	w.AppendFrom(other, 0, other.BitLen())
}

// AppendFrom writes n of another writer's bits, from its bit at. It panics if other does not have them.
func (w *Writer) AppendFrom(other *Writer, at, n int) {
	if at < 0 || n < 0 || uint(at+n) > other.bits {
		panic("wire: AppendFrom reaches past what has been written")
	}
	if n == 0 {
		return
	}
	// Every write leaves 8 spare bytes in the buffer, so a whole word can be loaded at any byte that has been written.
	src, skip := other.buf[at>>3:], uint(at)&7
	first := binary.LittleEndian.Uint64(src) >> skip
	if n <= maxStep {
		w.Bits(first, n)
		return
	}
	if w == other {
		src = slices.Clone(src)
	}
	to, used := int(w.bits>>3), w.bits&7
	w.Grow(n >> 3)
	// The bits must move from offset skip to offset used within their bytes. If that is a shift right, the copy
	// starts one byte later and shifts left instead.
	by, carry := (used-skip)&7, uint64(0)
	if used < skip {
		src, carry = src[1:], uint64(src[0])>>(8-by)
	}
	w.bits += uint(n)
	last := int(w.bits>>3) - to
	dst := w.buf[to:][:last&^7+8]
	shiftLeft(dst, src[:len(dst)], by, carry)
	dst[0] = byte(w.partial | first<<used)
	dst[last] &= 1<<(w.bits&7) - 1
	w.partial = uint64(dst[last])
}

// shiftLeft copies src to dst in whole words, shifted left by under 8 bits, and fills the first word's low bits from
// carry. It multiplies by a power of two, which gives the shifted word and the bits shifted out in one instruction.
//
//go:noinline
func shiftLeft(dst, src []byte, by uint, carry uint64) {
	factor := uint64(1) << (by & 7)
	word := func(to, from []byte) {
		high, low := bits.Mul64(binary.LittleEndian.Uint64(from), factor)
		binary.LittleEndian.PutUint64(to, low|carry)
		carry = high
	}
	for ; len(dst) > 32 && len(src) > 32; dst, src = dst[32:], src[32:] {
		word(dst, src)
		word(dst[8:], src[8:])
		word(dst[16:], src[16:])
		word(dst[24:], src[24:])
	}
	for ; len(dst) >= 8 && len(src) >= 8; dst, src = dst[8:], src[8:] {
		word(dst, src)
	}
}

// Truncate takes back all but the first n bits. It does not change the count of clamped values.
// It panics if fewer than n bits have been written.
func (w *Writer) Truncate(n int) {
	if uint(n) > w.bits {
		panic("wire: Truncate reaches past what has been written")
	}
	if uint(n) < w.bits {
		w.buf[n>>3] &= 1<<(n&7) - 1
		w.bits, w.partial = uint(n), uint64(w.buf[n>>3])
	}
}

// BitLen returns how many bits have been written.
func (w *Writer) BitLen() int { return int(w.bits) }

// Bytes returns what has been written. Writing may go on, but the result is valid only until the next write.
func (w *Writer) Bytes() []byte {
	size := (w.bits + 7) >> 3
	return w.buf[:size:size]
}

// Reset empties the writer and its count of clamps, and keeps its memory.
func (w *Writer) Reset() { *w = Writer{buf: w.buf} }

// Clamped returns how many values were out of range or NaN.
func (w *Writer) Clamped() int { return w.clamped }

// FirstClamped returns the bit at which the first clamped value starts, if there is one.
func (w *Writer) FirstClamped() (bit int, ok bool) {
	if w.clamped == 0 {
		return 0, false
	}
	return w.firstClamped, true
}

// countClamp counts the value that is about to be written.
func (w *Writer) countClamp() {
	if w.clamped == 0 {
		w.firstClamped = w.BitLen()
	}
	w.clamped++
}
