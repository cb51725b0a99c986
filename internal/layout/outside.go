package layout

import "unsafe"

// HasPlainTail reports whether all of a value is in its own memory and that of its strings and slices: it has no map and no own codec.
func (l *Layout) HasPlainTail() bool {
	for i := range l.tail {
		if tf := &l.tail[i]; tf.kind == mapKind || tf.kind == codecKind || !tf.element.HasPlainTail() {
			return false
		}
	}
	return true
}

// AppendOutside appends the memory of the strings and slices of the value at p, whose tail is plain. It takes their sizes from
// room, and stops once that is negative.
func (l *Layout) AppendOutside(blocks [][]byte, p unsafe.Pointer, room *int) [][]byte {
	for i := range l.tail {
		tf := &l.tail[i]
		first, count := unsafe.Add(p, tf.offset), tf.limit
		switch tf.kind {
		case stringKind:
			s := *(*string)(first)
			blocks, *room = append(blocks, unsafe.Slice(unsafe.StringData(s), len(s))), *room-len(s)
			continue
		case sliceKind:
			header := (*sliceHeader)(first)
			first, count = header.data, header.len
			if size := count * int(tf.memory.size); size > 0 {
				blocks, *room = append(blocks, unsafe.Slice((*byte)(first), size)), *room-size
			}
		}
		for j := 0; j < count && tf.element.HasTail() && *room >= 0; j++ {
			blocks = tf.element.AppendOutside(blocks, tf.memory.element(first, j), room)
		}
	}
	return blocks
}
