//go:build (amd64 || arm64) && !purego

package prefetch

import "unsafe"

// prefetchLines prefetches the cache line at p + i*LineBytes for each bit i of set.
//
//go:noescape
func prefetchLines(p unsafe.Pointer, set uint64)

// prefetchRange prefetches that many bytes from p on, two cache lines at a time.
//
//go:noescape
func prefetchRange(p unsafe.Pointer, bytes uintptr)
