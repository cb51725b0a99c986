// Package prefetch asks the processor to load memory into its cache before the program reads it. The snapshot encoder
// needs that for clients with interest, whose entities lie far apart in its baselines. It saves about a tenth of a
// tick in "bench crowd -entities 20000 -clients 50", and nothing in a world that fits the cache.
//
// A prefetch is only a hint. It changes nothing and cannot fault, whatever the address. It is written in assembly for
// amd64 and arm64. On other processors, or with the purego build tag, it does nothing.
package prefetch

import "unsafe"

// Start prefetches the first 64 bytes of s.
func Start[T any](s []T) { hint(unsafe.Pointer(unsafe.SliceData(s))) }
