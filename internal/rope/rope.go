// Package rope holds long lists so that the versions of one list share the memory of all that they have in common.
//
// An element is a string of bytes. A [Run] has elements side by side, and a [Rope] is an immutable tree whose leaves are
// runs. A [Cursor] reads either. [Diff] finds the edits between two lists, a [Builder] makes the next version from such
// edits, and a [Table] gives each distinct rope a name that fits a word.
package rope

import "slices"

// Run is elements side by side.
type Run struct {
	Data []byte
	// Stride is the size of every element, or 0 if they vary. Then ends has the offset at which each one ends.
	Stride int
	ends   []int
}

// Reset empties the run, and keeps its memory.
func (r *Run) Reset(stride int) { r.Data, r.Stride, r.ends = r.Data[:0], stride, r.ends[:0] }

// Len returns the number of elements.
func (r *Run) Len() int {
	if r.Stride == 0 {
		return len(r.ends)
	}
	return len(r.Data) / r.Stride
}

// End makes an element of the bytes that have been appended to Data since the last one.
func (r *Run) End() {
	if r.Stride == 0 {
		r.ends = append(r.ends, len(r.Data))
	}
}

// Repeat appends an element n times.
func (r *Run) Repeat(element []byte, n int) {
	r.Data = slices.Grow(r.Data, n*len(element))
	for range n {
		r.Data = append(r.Data, element...)
		r.End()
	}
}

// At returns element i.
func (r *Run) At(i int) []byte { return r.Data[r.offset(i):r.offset(i+1)] }

func (r *Run) offset(i int) int {
	if r.Stride != 0 || i == 0 {
		return i * r.Stride
	}
	return r.ends[i-1]
}

// indexAt returns how many elements end at or before an offset.
func (r *Run) indexAt(offset int) int {
	if r.Stride != 0 {
		return offset / r.Stride
	}
	n, _ := slices.BinarySearch(r.ends, offset+1)
	return n
}

// appendFrom appends the elements [from, to) of another run.
func (r *Run) appendFrom(other *Run, from, to int) {
	shift := len(r.Data) - other.offset(from)
	r.Data = append(r.Data, other.Data[other.offset(from):other.offset(to)]...)
	if r.Stride == 0 {
		for _, end := range other.ends[from:to] {
			r.ends = append(r.ends, end+shift)
		}
	}
}

// appendRange appends the elements [from, to) of a list.
func (r *Run) appendRange(c *Cursor, from, to int) {
	for ; from < to; from = c.end {
		c.seek(from)
		r.appendFrom(&c.run, from-c.start, min(to, c.end)-c.start)
	}
}

// AppendAdded appends the elements that some edits add, given the list that they make.
func (r *Run) AppendAdded(edited *Cursor, edits []Edit) {
	at := 0
	for _, e := range edits {
		at += e.Keep
		r.appendRange(edited, at, at+e.Add)
		at += e.Add
	}
}

// AppendEdited appends base after the edits, which take their new elements from added, in order.
func (r *Run) AppendEdited(base *Cursor, edits []Edit, added *Run) {
	i, j := 0, 0
	for _, e := range edits {
		r.appendRange(base, i, i+e.Keep)
		r.appendFrom(added, j, j+e.Add)
		i, j = i+e.Keep+e.Remove, j+e.Add
	}
	r.appendRange(base, i, base.count)
}

// Rope is a list of at least one element. It never changes, so any goroutine may read it.
type Rope struct {
	// A leaf has height 0 and a run. Any other node has children, which are one lower than it.
	height int
	run    Run
	// children of a leaf are the ropes that its elements name. It has them only to keep them alive.
	children     []*Rope
	count, bytes int
	// hash is a polynomial in hashBase whose coefficients are the elements' hashes, and power is hashBase to the count. So
	// equal lists have equal hashes, however their trees are cut.
	hash, power uint64
}

// Bytes returns the size of the elements and of the ropes that they name, as if nothing were shared.
func (r *Rope) Bytes() int { return r.bytes }
