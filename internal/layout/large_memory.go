package layout

import (
	"slices"
	"unsafe"

	"github.com/archenet/archenet/internal/rope"
)

// inPlaceBytes is the size from which a map in a world is changed in place, instead of getting new memory. So is a slice,
// if [Context.InPlace] is set.
const inPlaceBytes = 16 << 10

// Memo remembers the large collections of one value in a world, as they were last loaded and last stored, so that the next
// load or store need only handle the elements that differ.
type Memo map[memoKey]*memoEntry

type memoKey struct {
	field *tailField
	// path is a hash of the indexes of the elements that the collection is in.
	path     uint64
	form     Form
	isStored bool
}

type memoEntry struct {
	rope *rope.Rope
	name uint64
	// shadow is a copy of the memory of plain elements that the rope was loaded from, or stored to.
	shadow []byte
	// owned is the memory that a store gave the collection. No other value in the world has it, so it may be written to.
	owned sliceHeader
}

// hasMemo reports whether the value is in a world, where large collections are ropes.
func (c *Context) hasMemo() bool { return c != nil && c.Memo != nil }

func (c *Context) memoEntry(tf *tailField, form Form, isStored bool) *memoEntry {
	memo, key := c.Memo(), memoKey{tf, c.path, form, isStored}
	if memo[key] == nil {
		memo[key] = new(memoEntry)
	}
	return memo[key]
}

// open makes e read the entry's rope, if it has one.
func (m *memoEntry) open(e *elements) {
	e.Cursor = rope.Cursor{}
	if m.rope != nil {
		e.OpenRope(m.rope)
	}
}

// loadElement appends the words of element i of those at first.
func (tf *tailField) loadElement(dst []uint64, first unsafe.Pointer, i int, form Form, c *Context) []uint64 {
	if tf.element.hasLarge && c.hasMemo() {
		defer c.leave(c.enter(i))
	}
	return tf.element.Append(dst, tf.memory.element(first, i), form, c)
}

// storeElement stores the element at the front of words, whose index is i, at p. It returns the words after it.
func (tf *tailField) storeElement(p unsafe.Pointer, i int, words []uint64, form Form, c *Context) (rest []uint64) {
	if tf.element.hasLarge && c.hasMemo() {
		defer c.leave(c.enter(i))
	}
	return tf.element.storeValue(p, words, form, c)
}

func (c *Context) enter(i int) (outer uint64) {
	outer, c.path = c.path, rope.Mix(c.path+1, uint64(i))
	return outer
}

func (c *Context) leave(outer uint64) { c.path = outer }

// bridge returns how many unchanged elements are quicker to load or store than to go round.
func (tf *tailField) bridge() int {
	if tf.bytes {
		return 15
	}
	return 1
}

// memoryOf returns the memory of count plain elements.
func (tf *tailField) memoryOf(first unsafe.Pointer, count int) rope.Run {
	size := int(tf.memory.size)
	return rope.Run{Data: unsafe.Slice((*byte)(first), count*size), Stride: size}
}

// loadLarge appends the two words of a large collection. Its rope is made from the last one that was loaded here.
func (tf *tailField) loadLarge(dst []uint64, first unsafe.Pointer, count int, form Form, c *Context) []uint64 {
	s, memo := borrowScratch(), c.memoEntry(tf, form, false)
	defer s.release()
	s.added.Reset(tf.stride(form))
	if tf.plain {
		tf.findWrites(s, memo, first, count, form, c)
	} else {
		tf.findEdits(s, memo, first, count, form, c)
	}
	if len(s.edits) > 0 {
		memo.open(&s.before)
		memo.rope, memo.name = tf.buildRope(s, c.Ropes)
	}
	return append(dst, uint64(count)|ropeFlag, memo.name)
}

// findWrites sets s.edits and s.added by comparing plain elements with their shadow, and brings that up to date. Only the
// elements that differ are loaded.
func (tf *tailField) findWrites(s *scratch, memo *memoEntry, first unsafe.Pointer, count int, form Form, c *Context) {
	memory := tf.memoryOf(first, count)
	size := memory.Stride
	s.before.OpenRun(rope.Run{Data: memo.shadow, Stride: size})
	s.now.OpenRun(memory)
	s.edits = rope.Diff(s.edits[:0], &s.before.Cursor, &s.now.Cursor, tf.bridge())
	j := 0
	for _, e := range s.edits {
		j += e.Keep
		tf.packFrom(s, &s.added, first, j, j+e.Add, form, c)
		j += e.Add
	}
	memo.shadow = resized(memo.shadow, len(memory.Data))
	j = 0
	for _, e := range s.edits {
		j += e.Keep
		if e.Add != e.Remove {
			// All that follows has moved.
			copy(memo.shadow[j*size:], memory.Data[j*size:])
			return
		}
		copy(memo.shadow[j*size:], memory.Data[j*size:][:e.Add*size])
		j += e.Add
	}
}

// findEdits sets s.edits and s.added by loading every element. Those with a pointer or a reference can change while their
// own memory does not.
func (tf *tailField) findEdits(s *scratch, memo *memoEntry, first unsafe.Pointer, count int, form Form, c *Context) {
	all := &s.now.packed
	all.Reset(s.added.Stride)
	tf.packFrom(s, all, first, 0, count, form, c)
	memo.open(&s.before)
	s.now.OpenRun(*all)
	s.edits = rope.Diff(s.edits[:0], &s.before.Cursor, &s.now.Cursor, tf.bridge())
	s.added.AppendAdded(&s.now.Cursor, s.edits)
}

// packFrom loads the elements [from, to) of those at first, and appends them to run.
func (tf *tailField) packFrom(s *scratch, run *rope.Run, first unsafe.Pointer, from, to int, form Form, c *Context) {
	if tf.bytes {
		run.Data = append(run.Data, unsafe.Slice((*byte)(first), to)[from:]...)
		return
	}
	for i := from; i < to; i++ {
		s.words = tf.loadElement(s.words[:0], first, i, form, c)
		tf.pack(run, s.words, form)
	}
}

// resized returns b with the length n, and with its contents.
func resized(b []byte, n int) []byte { return slices.Grow(b, max(0, n-len(b)))[:n] }

// storeLarge sets the slice or the array at p from the rope that words name.
func (tf *tailField) storeLarge(p unsafe.Pointer, words []uint64, form Form, c *Context) {
	s := borrowScratch()
	defer s.release()
	tf.open(&s.now, words, form, c.Ropes)
	count := s.now.Len()
	if !c.hasMemo() || tf.kind == sliceKind && count*int(tf.memory.size) < inPlaceBytes {
		s.words = tf.appendInline(s.words[:0], &s.now.Cursor, form)
		tf.store(p, s.words, form, c)
		return
	}
	memo, next := c.memoEntry(tf, form, true), c.Ropes.Find(words[1])
	if tf.kind == sliceKind {
		if !c.InPlace && next != memo.rope {
			memo.owned = sliceHeader{}
		}
		p = tf.resizeOwned((*sliceHeader)(p), &memo.owned, count)
	}
	if !tf.plain {
		memo.rope = next
		tf.storeRange(p, &s.now, 0, count, form, c)
		return
	}
	memory := tf.memoryOf(p, count)
	memo.shadow = resized(memo.shadow, len(memory.Data))
	restore := func(from, to int) {
		tf.storeRange(p, &s.now, from, to, form, c)
		copy(memo.shadow[from*memory.Stride:], memory.Data[from*memory.Stride:to*memory.Stride])
	}
	// First come the elements that differ from those last stored, and then those that the game has written to since.
	memo.open(&s.before)
	for from, to := range rope.Mismatches(&s.before.Cursor, &s.now.Cursor, tf.bridge()) {
		restore(from, to)
	}
	memo.rope = next
	s.before.OpenRun(rope.Run{Data: memo.shadow, Stride: memory.Stride})
	s.memory.OpenRun(memory)
	for from, to := range rope.Mismatches(&s.before.Cursor, &s.memory, tf.bridge()) {
		restore(from, to)
	}
}

// storeRange stores the elements [from, to) of e among those at first.
func (tf *tailField) storeRange(first unsafe.Pointer, e *elements, from, to int, form Form, c *Context) {
	for tf.bytes && from < to {
		from += copy(unsafe.Slice((*byte)(first), to)[from:], e.Span(from))
	}
	for i := from; i < to; i++ {
		tf.storeElement(tf.memory.element(first, i), i, tf.wordsAt(e, i, form), form, c)
	}
}

// resizeOwned gives a slice count elements in owned memory, which it replaces if need be, and returns the first.
func (tf *tailField) resizeOwned(s, owned *sliceHeader, count int) unsafe.Pointer {
	isOwned := uintptr(s.data)-uintptr(owned.data) < uintptr(owned.cap)*tf.memory.size
	if !isOwned || count > s.cap {
		// The spare room lets a predicted append stay in this memory.
		old := *s
		tf.reallocate(s, count, count+count/8)
		if tf.bytes {
			copy(unsafe.Slice((*byte)(s.data), count), unsafe.Slice((*byte)(old.data), old.len))
		}
		*owned = *s
	}
	for i := s.len; i < count; i++ {
		tf.memory.clear(tf.memory.element(s.data, i))
	}
	s.len = count
	return s.data
}
