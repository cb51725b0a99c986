package rope

import (
	"bytes"
	"encoding/binary"
	"iter"
	"math/bits"
)

// Match returns how many elements of a from i on equal those of b from j on, up to limit. It does not read what two ropes
// share. Elements that vary in size must say their own length, so that none begins with another.
func Match(a *Cursor, i int, b *Cursor, j, limit int) int {
	limit = min(limit, a.count-i, b.count-j)
	for n := 0; n < limit; {
		a.seek(i + n)
		b.seek(j + n)
		if end := sharedEnd(a, b, i-j); end > 0 {
			n = end - i
			continue
		}
		inA, inB, most := i+n-a.start, j+n-b.start, min(limit-n, a.end-i-n, b.end-j-n)
		from := a.run.offset(inA)
		ofA := a.run.Data[from:a.run.offset(inA+most)]
		if same := commonPrefix(ofA, b.run.Data[b.run.offset(inB):]); same < len(ofA) {
			return n + a.run.indexAt(from+same) - inA
		}
		n += most
	}
	return max(limit, 0)
}

// sharedEnd returns the index in a at which the highest node ends that both cursors are in, shift elements apart. It
// returns 0 if there is none.
func sharedEnd(a, b *Cursor, shift int) (end int) {
	for height := range a.path {
		n := a.path[height]
		if n.Rope == nil || b.path[height] != (placedNode{n.Rope, n.start - shift}) {
			break
		}
		end = n.start + n.count
	}
	return end
}

// commonPrefix returns how many bytes two slices begin with in common.
func commonPrefix(a, b []byte) int {
	const block = 512
	n, most := 0, min(len(a), len(b))
	for n+block <= most && bytes.Equal(a[n:n+block], b[n:n+block]) {
		n += block
	}
	for ; n+8 <= most; n += 8 {
		if x := binary.LittleEndian.Uint64(a[n:]) ^ binary.LittleEndian.Uint64(b[n:]); x != 0 {
			return n + bits.TrailingZeros64(x)/8
		}
	}
	for n < most && a[n] == b[n] {
		n++
	}
	return n
}

// sameElement is bytes.Equal, without a call for most elements that differ.
func sameElement(a, b []byte) bool { return a[0] == b[0] && bytes.Equal(a, b) }

// mismatch returns how many elements of a from i on differ from those of b from j on, up to limit. It takes in equal ones
// where at most bridge of them come between two that differ.
func mismatch(a *Cursor, i int, b *Cursor, j, limit, bridge int) (differing int) {
	limit = min(limit, a.count-i, b.count-j)
	for n := 0; n < limit && n-differing <= bridge; {
		a.seek(i + n)
		b.seek(j + n)
		inA, inB, end := i-a.start, j-b.start, min(limit, a.end-i, b.end-j)
		if a.run.Stride == 1 {
			for ofA, ofB := a.run.Data, b.run.Data; n < end && n-differing <= bridge; n++ {
				if ofA[inA+n] != ofB[inB+n] {
					differing = n + 1
				}
			}
			continue
		}
		for ; n < end && n-differing <= bridge; n++ {
			if !sameElement(a.run.At(inA+n), b.run.At(inB+n)) {
				differing = n + 1
			}
		}
	}
	return differing
}

// Mismatches walks the ranges [from, to) of b's indexes at which a has another element, or none. It joins two that are at
// most bridge elements apart.
func Mismatches(a, b *Cursor, bridge int) iter.Seq2[int, int] {
	return func(yield func(from, to int) bool) {
		for from, to := 0, 0; to < b.count; {
			from = to + Match(a, to, b, to, b.count)
			to = from + mismatch(a, from, b, from, b.count, bridge)
			if to >= a.count {
				to = b.count
			}
			if from < to && !yield(from, to) {
				return
			}
		}
	}
}
