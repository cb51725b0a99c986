//go:build go1.26

package fips

import "crypto/fips140"

// CanExempt reports whether [Exempt] lifts the mode.
const CanExempt = true

// Exempt runs f without the mode's restrictions.
func Exempt(f func()) { fips140.WithoutEnforcement(f) }
