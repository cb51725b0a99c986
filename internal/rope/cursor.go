package rope

import (
	"bytes"
	"encoding/binary"
	"iter"
	"math/bits"
)

// maxLevels is more than any rope needs, since every branch but the last of its level has at least minChildren.
const maxLevels = 14

// Cursor reads a rope or a run by index. It is fastest when each index is near the last. Its zero value is an empty list.
type Cursor struct {
	root  *Rope
	count int
	// run has the elements [start, end).
	run        Run
	start, end int
	// path has, by height, the nodes from the root down to run.
	path [maxLevels]placedNode
}

// placedNode is a node, with the index of its first element in the whole rope.
type placedNode struct {
	*Rope
	start int
}

// OpenRope makes c read a rope.
func (c *Cursor) OpenRope(r *Rope) {
	*c = Cursor{root: r, count: r.count}
	c.path[r.height].Rope = r
}

// OpenRun makes c read a run, which must not change meanwhile.
func (c *Cursor) OpenRun(r Run) { *c = Cursor{run: r, count: r.Len(), end: r.Len()} }

// Len returns the number of elements.
func (c *Cursor) Len() int { return c.count }

// At returns element i. The caller must not change it.
func (c *Cursor) At(i int) []byte {
	c.seek(i)
	return c.run.At(i - c.start)
}

// Span returns the bytes of as many elements from i on as lie side by side. That is at least one.
func (c *Cursor) Span(i int) []byte {
	c.seek(i)
	return c.run.Data[c.run.offset(i-c.start):]
}

func (c *Cursor) seek(i int) {
	if i < c.start || i >= c.end {
		c.descend(i)
	}
}

// descend finds the leaf that has element i, starting from the lowest node of the path that has it.
func (c *Cursor) descend(i int) {
	height := 0
	for n := &c.path[0]; n.Rope == nil || i < n.start || i >= n.start+n.count; n = &c.path[height] {
		height++
	}
	for ; height > 0; height-- {
		start := c.path[height].start
		for _, child := range c.path[height].children {
			if i < start+child.count {
				c.path[height-1] = placedNode{child, start}
				break
			}
			start += child.count
		}
	}
	leaf := c.path[0]
	c.run, c.start, c.end = leaf.run, leaf.start, leaf.start+leaf.count
}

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

// Mismatches walks the ranges [from, to) of b's indexes at which a has another element, or none.
func Mismatches(a, b *Cursor) iter.Seq2[int, int] {
	return func(yield func(from, to int) bool) {
		for from, to := mismatch(a, b, 0); from < to; from, to = mismatch(a, b, to) {
			if !yield(from, to) {
				return
			}
		}
	}
}

func mismatch(a, b *Cursor, i int) (from, to int) {
	from = i + Match(a, i, b, i, b.count)
	for to = from; to < b.count; to++ {
		if to >= a.count {
			return from, b.count
		}
		if bytes.Equal(a.At(to), b.At(to)) {
			break
		}
	}
	return from, to
}

// NextRepeat returns the first range within [from, to) in which one element comes at least so many times in a row. The range
// is empty, at to, if there is none.
func (c *Cursor) NextRepeat(from, to, least int) (start, end int) {
	start = from
	for end = from; end < to; start = end {
		end = c.repeatEnd(start, to)
		if end-start >= least {
			return start, end
		}
		if c.run.Stride == 1 && end < to {
			// Bytes that differ from the next cannot start a repeat.
			span, n := c.Span(end), 0
			for n+1 < len(span) && span[n] != span[n+1] {
				n++
			}
			end += n
		}
	}
	return to, to
}

// repeatEnd returns the index of the first element after i that differs from it, or to.
func (c *Cursor) repeatEnd(i, to int) int {
	element := c.At(i)
	for i++; i < to; {
		span := c.Span(i)
		if !bytes.HasPrefix(span, element) {
			break
		}
		i += 1 + commonPrefix(span, span[len(element):])/len(element)
	}
	return min(i, to)
}
