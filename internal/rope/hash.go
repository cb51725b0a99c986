package rope

import (
	"encoding/binary"
	"math/bits"
	"sync"
)

// Recordings depend on the hash, so it must not change.
const (
	hashPrime = 1<<61 - 1
	hashBase  = 0x0b4f5a3c9d1e7263
)

// multiplyAdd returns a×b + c modulo hashPrime. a and b are below 2^61, and c below 2^62.
func multiplyAdd(a, b, c uint64) uint64 {
	high, low := bits.Mul64(a, b)
	sum := (high<<3 | low>>61) + low&hashPrime + c
	sum = sum&hashPrime + sum>>61
	if sum >= hashPrime {
		sum -= hashPrime
	}
	return sum
}

// Mix folds v into the hash h.
func Mix(h, v uint64) uint64 {
	h = (h*0x9e3779b97f4a7c15 ^ v) * 0xbf58476d1ce4e5b9
	h = (h ^ h>>32) * 0x94d049bb133111eb
	return h ^ h>>32
}

// hashElement returns a number below 2^61. An element of up to seven bytes is its own hash.
func hashElement(element []byte) (h uint64) {
	for ; len(element) >= 8; element = element[8:] {
		h = Mix(h+1, binary.LittleEndian.Uint64(element))
	}
	for i, b := range element {
		h ^= uint64(b) << (8 * i)
	}
	return h & hashPrime
}

func hashRun(r *Run) (hash, power uint64) {
	n := r.Len()
	if r.Stride == 1 {
		hash = hashBytes(r.Data)
	} else {
		for i := range n {
			hash = multiplyAdd(hash, hashBase, hashElement(r.At(i)))
		}
	}
	return hash, powerOfBase(n)
}

func powerOfBase(n int) uint64 {
	power := uint64(1)
	for square := uint64(hashBase); n > 0; n, square = n/2, multiplyAdd(square, square, 0) {
		if n%2 == 1 {
			power = multiplyAdd(power, square, 0)
		}
	}
	return power
}

// byteTerms has, for each of eight bytes in a row and each value of it, its term of their polynomial.
var byteTerms = sync.OnceValue(func() *[8][256]uint64 {
	var terms [8][256]uint64
	for i := range terms {
		for b := range terms[i] {
			terms[i][b] = multiplyAdd(uint64(b), powerOfBase(7-i), 0)
		}
	}
	return &terms
})

// hashBytes returns the hash of elements of one byte. It takes eight at a time.
func hashBytes(data []byte) (hash uint64) {
	t, eighthPower := byteTerms(), powerOfBase(8)
	for ; len(data) >= 8; data = data[8:] {
		sum := t[0][data[0]] + t[1][data[1]] + t[2][data[2]] + t[3][data[3]] + t[4][data[4]] + t[5][data[5]] + t[6][data[6]] + t[7][data[7]]
		hash = multiplyAdd(hash, eighthPower, sum&hashPrime+sum>>61)
	}
	for _, b := range data {
		hash = multiplyAdd(hash, hashBase, uint64(b))
	}
	return hash
}
