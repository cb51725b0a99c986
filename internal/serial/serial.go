// Package serial works with sequence numbers and ticks.
//
//   - To rebuild one that the wire has shortened, see [Nearest].
//   - To remember which packets have arrived, see [Window].
package serial

// TickBits is how much of a tick the wire carries.
const TickBits = 16

// Nearest returns the number closest to known whose low bits are low.
func Nearest(low uint64, bits int, known int64) int64 {
	shift := 64 - bits
	return known + int64((low-uint64(known))<<shift)>>shift
}
