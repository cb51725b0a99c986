package rope

import "slices"

// A leaf has up to leafBytes, unless one element is larger, and a branch up to maxChildren. A node under half that is
// merged with its neighbour when an edit comes near it.
const (
	leafBytes, minLeafBytes  = 512, leafBytes / 2
	maxChildren, minChildren = 16, maxChildren / 2
)

// Namer finds the ropes that an element names.
type Namer interface {
	AppendNamed(ropes []*Rope, element []byte) []*Rope
}

// Builder makes ropes. Its zero value is ready.
type Builder struct {
	namer Namer
	// The list so far is the nodes of each level, from the highest down, and then the loose elements.
	levels [maxLevels][]*Rope
	loose  Run
}

// Build returns base after the edits, which take their new elements from added, in order. The result must not be empty.
// namer is nil if no element names a rope.
func (b *Builder) Build(base *Cursor, edits []Edit, added *Run, namer Namer) *Rope {
	b.namer = namer
	b.loose.Reset(added.Stride)
	i, j := 0, 0
	for _, e := range edits {
		b.keep(base, i, i+e.Keep)
		b.loose.appendFrom(added, j, j+e.Add)
		i, j = i+e.Keep+e.Remove, j+e.Add
	}
	b.keep(base, i, base.count)
	b.cutLeaves()
	for height := 0; ; height++ {
		isTop := !slices.ContainsFunc(b.levels[height+1:], func(level []*Rope) bool { return len(level) > 0 })
		if level := b.levels[height]; isTop && len(level) == 1 {
			root := level[0]
			level[0], b.levels[height] = nil, level[:0]
			return root
		}
		b.group(height)
	}
}

func (b *Builder) keep(base *Cursor, from, to int) {
	switch {
	case from == to:
	case base.root == nil:
		b.loose.appendFrom(&base.run, from, to)
	default:
		b.share(base.root, from, to)
	}
}

// share appends those of a node's elements that are in [from, to), as whole nodes wherever it can.
func (b *Builder) share(n *Rope, from, to int) {
	isFull := len(n.run.Data) >= minLeafBytes || n.height > 0 && len(n.children) >= minChildren
	if from <= 0 && to >= n.count && isFull {
		sealed := b.seal(n.height)
		if sealed {
			b.levels[n.height] = append(b.levels[n.height], n)
			return
		}
	}
	if n.height == 0 {
		b.loose.appendFrom(&n.run, max(from, 0), min(to, n.count))
		return
	}
	for _, child := range n.children {
		if from < child.count && to > 0 {
			b.share(child, from, to)
		}
		from, to = from-child.count, to-child.count
	}
}

// seal makes nodes of this height of all that is lower. It gives up, and returns false, rather than make one too small.
func (b *Builder) seal(height int) bool {
	if n := len(b.loose.Data); n > 0 && n < minLeafBytes {
		return false
	}
	b.cutLeaves()
	for lower := range height {
		if n := len(b.levels[lower]); n > 0 && n < minChildren {
			return false
		}
		b.group(lower)
	}
	return true
}

// cutLeaves makes leaves of about equal size of the loose elements.
func (b *Builder) cutLeaves() {
	loose := &b.loose
	for from, count := 0, loose.Len(); from < count; {
		start := loose.offset(from)
		left := len(loose.Data) - start
		to := max(from+1, loose.indexAt(start+left/((left+leafBytes-1)/leafBytes)))
		leaf := &Rope{run: Run{Stride: loose.Stride}, count: to - from, bytes: loose.offset(to) - start}
		if loose.Stride == 0 {
			leaf.run.ends = make([]int, 0, leaf.count)
		}
		leaf.run.appendFrom(loose, from, to)
		leaf.hash, leaf.power = hashRun(&leaf.run)
		for i := 0; b.namer != nil && i < leaf.count; i++ {
			leaf.children = b.namer.AppendNamed(leaf.children, leaf.run.At(i))
		}
		for _, named := range leaf.children {
			leaf.bytes += named.bytes
		}
		b.levels[0], from = append(b.levels[0], leaf), to
	}
	loose.Reset(loose.Stride)
}

// group puts the nodes of a level under branches of about equal size.
func (b *Builder) group(height int) {
	level := b.levels[height]
	for rest := level; len(rest) > 0; {
		n := len(rest) / ((len(rest) + maxChildren - 1) / maxChildren)
		branch := &Rope{height: height + 1, children: slices.Clone(rest[:n]), power: 1}
		for _, child := range branch.children {
			branch.count, branch.bytes = branch.count+child.count, branch.bytes+child.bytes
			branch.hash, branch.power = multiplyAdd(branch.hash, child.power, child.hash), multiplyAdd(branch.power, child.power, 0)
		}
		b.levels[height+1], rest = append(b.levels[height+1], branch), rest[n:]
	}
	clear(level)
	b.levels[height] = level[:0]
}
