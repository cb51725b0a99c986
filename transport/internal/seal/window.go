package seal

// windowSize is how far behind the newest a packet may arrive: over a second at 2 MB/s.
const windowSize = 2048

// window remembers which of the latest counters have been seen.
type window struct {
	next uint64 // one more than the highest seen
	seen [windowSize / 64]uint64
}

func (w *window) bit(counter uint64) (word *uint64, mask uint64) {
	return &w.seen[counter%windowSize/64], 1 << (counter % 64)
}

func (w *window) fresh(counter uint64) bool {
	word, mask := w.bit(counter)
	return counter >= w.next || w.next-counter <= windowSize && *word&mask == 0
}

// mark records a fresh counter, and reports whether it is the highest so far.
func (w *window) mark(counter uint64) (newest bool) {
	if newest = counter >= w.next; newest {
		for skipped := range min(counter-w.next, windowSize) {
			word, mask := w.bit(w.next + skipped)
			*word &^= mask
		}
		w.next = counter + 1
	}
	word, mask := w.bit(counter)
	*word |= mask
	return newest
}
