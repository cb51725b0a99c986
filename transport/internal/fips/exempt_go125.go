//go:build !go1.26

package fips

// CanExempt reports whether [Exempt] lifts the mode. Go 1.25 cannot.
const CanExempt = false

// Exempt runs f.
func Exempt(f func()) { f() }
