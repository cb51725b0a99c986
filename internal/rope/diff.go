package rope

import "math"

// Edit keeps the next Keep elements of a list, drops the Remove after them, and puts Add new ones in their place. What
// follows the last edit is kept.
type Edit struct{ Keep, Remove, Add int }

const (
	// settled is how many elements must match for two lists to count as back in step. So many bytes make searches frequent again.
	settled = 16
	// shortChange is the most elements that are taken for a change in place without looking for a shift.
	shortChange = 2
	// leastShiftBytes is how much must match after a shift, for that to be more than chance.
	leastShiftBytes = 4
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
			if keep*len(a.At(i)) >= settled {
				misses, nextSearch = 0, 0
			}
			i, j = i+keep, j+keep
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
	// A candidate scores the elements that then match, less those that it leaves to be added at the end.
	score := func(remove, add int) int {
		matched := Match(a, i+remove, b, j+add, math.MaxInt)
		isAtEnd := i+remove+matched == a.count && j+add+matched == b.count
		if remove != add && (matched == 0 || matched*len(a.At(i)) < leastShiftBytes && !isAtEnd) {
			return math.MinInt
		}
		return matched - max(0, remove-add-surplus)
	}
	remove, add = 1, 1
	best := score(1, 1)
	for _, c := range [...]Edit{
		{Remove: max(0, surplus), Add: max(0, -surplus)},
		{Remove: shift(a, i, b, j, window)},
		{Add: shift(b, j, a, i, window)},
	} {
		if scored := score(c.Remove, c.Add); c.Remove != c.Add && scored > best {
			remove, add, best = c.Remove, c.Add, scored
		}
	}
	// A change in place wins a tie, so that one in a list of mostly one value is not taken for a shift. But all that lies
	// between an insertion and a removal looks changed too, and then a short shift explains most of it.
	isExplained := remove != add && 2*(remove+add) < changed
	if isSettled && !isExplained && score(changed, changed) >= best {
		// Only its first element is taken, since the next search may yet find a shift.
		return 1, 1
	}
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
