package serial

// WindowSize is how many sequence numbers a [Window] remembers: the newest and the 2,047 before it.
const WindowSize = 2048

// Window remembers which of the latest sequence numbers have been seen. The zero value has seen none.
type Window struct {
	newest int64
	seen   [WindowSize / 64]uint64 // a ring with one bit for each number
}

// Newest returns the highest number that has been added, or 0 if none was higher.
func (w *Window) Newest() int64 { return w.newest }

// Has reports whether number has been added and is still in the window.
func (w *Window) Has(number int64) bool {
	word, mask := w.bit(number)
	return number <= w.newest && !w.tooOld(number) && *word&mask != 0
}

// IsNew reports whether number is known not to have been added. A number that is behind the window is not new.
func (w *Window) IsNew(number int64) bool { return !w.tooOld(number) && !w.Has(number) }

// Add records number, and moves the window forward if it is the highest so far. It ignores one that is behind the window.
func (w *Window) Add(number int64) {
	if w.tooOld(number) {
		return
	}
	// The numbers that were skipped reuse the bits of those that now leave the window.
	for skipped := max(w.newest, number-WindowSize) + 1; skipped < number; skipped++ {
		word, mask := w.bit(skipped)
		*word &^= mask
	}
	w.newest = max(w.newest, number)
	word, mask := w.bit(number)
	*word |= mask
}

func (w *Window) tooOld(number int64) bool { return number <= w.newest-WindowSize }

func (w *Window) bit(number int64) (word *uint64, mask uint64) {
	place := uint64(number) % WindowSize
	return &w.seen[place/64], 1 << (place % 64)
}
