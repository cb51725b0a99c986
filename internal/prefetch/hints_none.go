//go:build !(amd64 || arm64) || purego

package prefetch

import "unsafe"

func prefetchLines(unsafe.Pointer, uint64) {}

func prefetchRange(unsafe.Pointer, uintptr) {}
