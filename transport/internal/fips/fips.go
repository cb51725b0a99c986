// Package fips copes with GODEBUG=fips140=only, under which Go's crypto packages refuse what FIPS 140-3 does not approve.
package fips

import (
	"crypto/aes"
	"crypto/cipher"
)

// Enforced reports whether that mode applies to this goroutine. Go 1.25 has no call that says so, so it asks
// for a cipher that the mode refuses.
func Enforced() bool {
	block, _ := aes.NewCipher(make([]byte, 16)) // the key's size is valid
	_, err := cipher.NewGCM(block)
	return err != nil
}
