package codec

import (
	"github.com/klauspost/reedsolomon"
)

// A packet that is too long for a datagram is cut into fragments of one size. More may follow with Reed-Solomon parity, and then
// any of them will do that are as many as the packet was cut into.

const (
	// FragmentHeaderBytes is for the prefix, a set bit and the sequence, and then the index, the count and the padding.
	FragmentHeaderBytes = 6
	// MaxFragments bounds the pieces that a packet is cut into, and also those of its parity.
	MaxFragments = 64
)

// Coders keeps the Reed-Solomon coders that have been needed, by the counts of fragments and of parity.
type Coders map[[2]int]reedsolomon.Encoder

// For returns a coder. Each count must be from 1 to [MaxFragments]. A parity fragment is the same however many follow it.
func (c *Coders) For(count, parity int) reedsolomon.Encoder {
	const mostKept = 128
	key := [2]int{count, parity}
	if coder := (*c)[key]; coder != nil {
		return coder
	}
	if *c == nil || len(*c) == mostKept {
		*c = Coders{}
	}
	// The cache of inverses would grow with each pattern of loss.
	coder, err := reedsolomon.New(count, parity, reedsolomon.WithCauchyMatrix(), reedsolomon.WithMaxGoroutines(1), reedsolomon.WithInversionCache(false))
	if err != nil {
		panic(err)
	}
	(*c)[key] = coder
	return coder
}
