//go:build !unix

package main

import "time"

// processCPU is only known on Unix.
func processCPU() time.Duration { return 0 }
