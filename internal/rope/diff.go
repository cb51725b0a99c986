package rope

import "math"

// Edit keeps the next Keep elements of a list, drops the Remove after them, and puts Add new ones in their place. What
// follows the last edit is kept.
type Edit struct{ Keep, Remove, Add int }

const (
	// settled is how many elements must match for two lists to count as back in step.
	settled = 16
	// shortChange is the most elements that are taken for a change in place without looking for a shift.
	shortChange = 2
	// A search first looks firstReach elements ahead for the place at which they are, and never more than longestReach.
	firstReach, longestReach = 128, 8192
)

// Diff appends edits that turn a into b. It joins two changes that are at most bridge elements apart. The edits depend on
// the elements alone, and not on what the ropes share.
//
// It takes linear time, so it does not always find the fewest. Where the lists differ it searches for a removal, an insertion
// or a change that puts them back in step. While searches fail they become rarer and reach further.
func Diff(edits []Edit, a, b *Cursor, bridge int) []Edit {
	first, keep, misses, nextSearch := len(edits), 0, 0, 0
	for i, j := 0, 0; i < a.count || j < b.count; {
		if i < a.count && j < b.count && sameElement(a.At(i), b.At(j)) {
			keep = Match(a, i, b, j, math.MaxInt)
			i, j = i+keep, j+keep
			if keep >= settled {
				misses, nextSearch = 0, 0
			}
			continue
		}
		var remove, add int
		switch {
		case i == a.count || j == b.count:
			remove, add = a.count-i, b.count-j
		case misses >= nextSearch:
			remove, add = search(a, i, b, j, min(firstReach+2*misses, longestReach))
			misses, nextSearch = misses+1, 1+3*misses
		default:
			remove = mismatch(a, i, b, j, nextSearch-misses, bridge)
			add, misses = remove, misses+remove
		}
		if n := len(edits); n > first && keep <= bridge && edits[n-1].Remove == edits[n-1].Add {
			edits[n-1].Remove += keep + remove
			edits[n-1].Add += keep + add
		} else {
			edits = append(edits, Edit{keep, remove, add})
		}
		i, j, keep = i+remove, j+add, 0
	}
	return edits
}

// search returns how many elements to remove from a at i, and to add from b at j, where the two differ.
func search(a *Cursor, i int, b *Cursor, j, window int) (remove, add int) {
	surplus := (a.count - i) - (b.count - j)
	changed := mismatch(a, i, b, j, window, 0)
	isSettled := Match(a, i+changed, b, j+changed, settled) == min(settled, a.count-i-changed)
	if surplus == 0 && isSettled && changed <= shortChange {
		return changed, changed
	}
	// A candidate scores the elements that then match, less those that it leaves to be added at the end. Ties go to the
	// first, so that a change in a list of mostly one value is not taken for a shift.
	remove, add = 1, 1
	best := Match(a, i+1, b, j+1, math.MaxInt) - max(0, -surplus)
	consider := func(r, n int) {
		matched := Match(a, i+r, b, j+n, math.MaxInt)
		isChance := r != n && matched*len(a.At(i)) < 4 && (i+r+matched < a.count || j+n+matched < b.count)
		if score := matched - max(0, r-n-surplus); score > best && matched > 0 && !isChance {
			remove, add, best = r, n, score
		}
	}
	if isSettled {
		consider(changed, changed)
	}
	if surplus != 0 {
		consider(max(0, surplus), max(0, -surplus))
	}
	consider(shift(a, i, b, j, window), 0)
	consider(0, shift(b, j, a, i, window))
	return remove, add
}

// shift returns the least d in 1..window at which a from i + d and b from j match best, counting up to settled elements.
func shift(a *Cursor, i int, b *Cursor, j, window int) int {
	best, longest, first, end := 1, 0, b.At(j), min(a.count, i+1+window)
	for at := a.find(first, i+1, end); at < end; at = a.find(first, at+1, end) {
		if matched := Match(a, at, b, j, settled); matched > longest {
			best, longest = at-i, matched
		}
		if longest == settled {
			break
		}
	}
	return best
}
