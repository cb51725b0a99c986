package wire

import (
	"encoding/binary"
	"fmt"
	"io"
)

// Reader reads what a [Writer] wrote. No input makes it panic: the first error sticks, and later reads give zero.
// The zero value is empty.
type Reader struct {
	buf  []byte // nil after an error, so that the fast paths need not check for one
	bits uint
	err  error
}

// NewReader returns a reader of b, which it does not copy.
func NewReader(b []byte) *Reader { return &Reader{buf: b} }

// Reset starts again on b, with no error.
func (r *Reader) Reset(b []byte) { *r = Reader{buf: b} }

// Bits reads n bits. A width outside 1..64 is an error.
func (r *Reader) Bits(n int) uint64 {
	bits := r.bits
	at := bits >> 3
	if uint(n-1) >= maxStep || at+8 > uint(len(r.buf)) {
		return r.bitsSlow(n)
	}
	r.bits = bits + uint(n)
	return binary.LittleEndian.Uint64(r.buf[at:at+8:at+8]) >> (bits & 7) & (1<<(uint(n)&63) - 1)
}

func (r *Reader) bitsSlow(n int) uint64 {
	switch {
	case r.err != nil:
		return 0
	case !validWidth(n):
		r.Fail(fmt.Errorf("wire: a width of %d bits is outside 1..64", n))
		return 0
	case n > r.BitsLeft():
		r.Fail(underrun{wanted: n, left: r.BitsLeft()})
		return 0
	case n > maxStep:
		low := r.Bits(32)
		return low | r.Bits(n-32)<<32
	}
	v := r.Peek() & (1<<n - 1)
	r.bits += uint(n)
	return v
}

// Skip passes over n bits. To pass the end is an error.
func (r *Reader) Skip(n int) {
	if uint(n) > 8*uint(len(r.buf))-r.bits {
		r.Fail(errNoBit)
		return
	}
	r.bits += uint(n)
}

// Peek returns at least the next 56 bits without reading them, with zeros past the end.
func (r *Reader) Peek() uint64 {
	rest := r.buf[r.bits>>3:]
	if len(rest) >= 8 {
		return binary.LittleEndian.Uint64(rest) >> (r.bits & 7)
	}
	return shortWord(rest) >> (r.bits & 7)
}

// shortWord loads fewer than 8 bytes.
func shortWord(b []byte) (word uint64) {
	for i, v := range b {
		word |= uint64(v) << (8 * i & 63)
	}
	return word
}

// Bool reads one bit.
func (r *Reader) Bool() bool {
	bits := r.bits
	if bits>>3 >= uint(len(r.buf)) {
		if r.err == nil {
			r.err, r.buf, r.bits = errNoBit, nil, 0
		}
		return false
	}
	r.bits++
	return r.buf[bits>>3]>>(bits&7)&1 != 0
}

// Align skips to the next byte boundary.
func (r *Reader) Align() { r.bits = (r.bits + 7) &^ 7 }

// Aligned reports whether the next read starts a byte.
func (r *Reader) Aligned() bool { return r.bits&7 == 0 }

// BitsLeft returns how many bits are unread, padding included. After an error there are none.
func (r *Reader) BitsLeft() int { return 8*len(r.buf) - int(r.bits) }

// Err returns the first error. A read past the end matches [io.ErrUnexpectedEOF].
func (r *Reader) Err() error { return r.err }

// Fail makes err the reader's error, unless err is nil or there is one already.
func (r *Reader) Fail(err error) {
	if r.err == nil && err != nil {
		*r = Reader{err: err}
	}
}

type underrun struct{ wanted, left int }

// errNoBit is made once, which keeps Bool small enough to inline.
var errNoBit error = underrun{wanted: 1}

func (u underrun) Error() string {
	return fmt.Sprintf("wire: underrun: wanted %d bits, %d left", u.wanted, u.left)
}

func (underrun) Unwrap() error { return io.ErrUnexpectedEOF }
