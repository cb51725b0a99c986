// Package prefetch asks the processor to load memory into its cache before the program reads it. The snapshot encoder
// needs that in a large world: its baselines do not fit in the cache, and it visits them in an order that the
// processor cannot predict.
//
// A prefetch is only a hint. It changes nothing and cannot fault, whatever the address. It is written in assembly for
// amd64 and arm64. On other processors, or with the purego build tag, it does nothing.
package prefetch

import "unsafe"

// LineBytes is the size of a cache line, which is what one hint loads.
const LineBytes = 64

// Lines prefetches some cache lines of s. Bit i of set stands for the line that is i*LineBytes after its start.
func Lines[T any](s []T, set uint64) { prefetchLines(unsafe.Pointer(unsafe.SliceData(s)), set) }

// Value prefetches *p.
func Value[T any](p *T) { prefetchRange(unsafe.Pointer(p), unsafe.Sizeof(*p)) }

// Slice prefetches the elements of s, up to maxSliceBytes of them.
func Slice[T any](s []T) {
	p := unsafe.SliceData(s)
	prefetchRange(unsafe.Pointer(p), min(maxSliceBytes, uintptr(len(s))*unsafe.Sizeof(*p)))
}

// maxSliceBytes is enough for the processor to notice a sequential read, and prefetch the rest by itself.
const maxSliceBytes = 4096
