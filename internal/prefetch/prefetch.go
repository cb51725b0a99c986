// Package prefetch asks the processor for memory before it is needed. A large world's baselines outgrow the cache,
// and are visited in an order that the processor cannot foresee.
//
// A hint reads nothing and cannot fault. On other processors than amd64 and arm64 it does nothing.
package prefetch

import "unsafe"

// LineBytes is the unit of a hint.
const LineBytes = 64

// Lines fetches, for each bit i of set, the memory i lines after the start of s.
func Lines[T any](s []T, set uint64) { lines(unsafe.Pointer(unsafe.SliceData(s)), set) }

// Value fetches *p.
func Value[T any](p *T) { span(unsafe.Pointer(p), unsafe.Sizeof(*p)) }

// Slice fetches the elements of s, up to maxSpan bytes of them.
func Slice[T any](s []T) {
	p := unsafe.SliceData(s)
	span(unsafe.Pointer(p), min(maxSpan, uintptr(len(s))*unsafe.Sizeof(*p)))
}

// maxSpan is enough for the processor to see a stream, and go on by itself.
const maxSpan = 4096
