package rope

import "bytes"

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

// find returns the first index in [from, to) that has an element, or to.
func (c *Cursor) find(element []byte, from, to int) int {
	for from < to {
		c.seek(from)
		if c.run.Stride == 1 {
			span := c.Span(from)
			span = span[:min(len(span), to-from)]
			if at := bytes.IndexByte(span, element[0]); at >= 0 {
				return from + at
			}
			from += len(span)
			continue
		}
		for end := min(to, c.end); from < end; from++ {
			if sameElement(c.run.At(from-c.start), element) {
				return from
			}
		}
	}
	return to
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
