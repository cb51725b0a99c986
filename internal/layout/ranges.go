package layout

import (
	"iter"
	"slices"
	"strconv"
	"strings"

	"github.com/archenet/archenet/internal/rope"
)

// Words is a value's two runs of words.
type Words struct{ Fixed, Tail []uint64 }

// ChangedRanges walks the ranges [from, to) of the indexes of a slice or an array at which now has another element than
// before, or one that before lacks. Both are exact, and a nil before lacks every element. It reports false if no slice or
// array has this path.
func (l *Layout) ChangedRanges(path string, before *Words, now Words, ropes *rope.Table) (iter.Seq2[int, int], bool) {
	var old Words
	if before != nil {
		old = *before
	}
	// differs has the elements of a short array, which are spread over the fixed words and the tail.
	var differs []bool
	compare := func(leaf string, isSame bool) {
		if i, isWithin := indexWithin(path, leaf); isWithin {
			differs = append(differs, make([]bool, max(0, i+1-len(differs)))...)
			differs[i] = differs[i] || !isSame
		}
	}
	for i := range l.fields {
		compare(l.fields[i].Path, before != nil && old.Fixed[i] == now.Fixed[i])
	}
	for i := range l.tail {
		tf := &l.tail[i]
		var a, b []uint64
		a, old.Tail = tf.front(old.Tail)
		b, now.Tail = tf.front(now.Tail)
		if tf.path == path && (tf.kind == sliceKind || tf.kind == arrayKind) {
			return tf.changedRanges(a, b, ropes), true
		}
		compare(tf.path, slices.Equal(a, b))
	}
	return rangesOf(differs), differs != nil
}

// indexWithin returns the index of the element of an array in which a leaf is, given the paths of both.
func indexWithin(array, leaf string) (int, bool) {
	rest, isWithin := strings.CutPrefix(leaf, array+"[")
	if !isWithin {
		return 0, false
	}
	digits, _, _ := strings.Cut(rest, "]")
	i, err := strconv.Atoi(digits)
	return i, err == nil
}

func (tf *tailField) changedRanges(before, now []uint64, ropes *rope.Table) iter.Seq2[int, int] {
	return func(yield func(from, to int) bool) {
		s := borrowScratch()
		defer s.release()
		tf.open(&s.before, before, Exact, ropes)
		tf.open(&s.now, now, Exact, ropes)
		rope.Mismatches(&s.before.Cursor, &s.now.Cursor, 0)(yield)
	}
}

// rangesOf walks the ranges of indexes that are in a set.
func rangesOf(set []bool) iter.Seq2[int, int] {
	return func(yield func(from, to int) bool) {
		for from, to := 0, 0; from < len(set); from = to + 1 {
			to = from
			for to < len(set) && set[to] {
				to++
			}
			if from < to && !yield(from, to) {
				return
			}
		}
	}
}
