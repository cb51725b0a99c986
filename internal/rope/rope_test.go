package rope

import (
	"math/rand/v2"
	"runtime"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	_ "github.com/archenet/archenet/internal/seeded"
)

func runOf(elements []string, stride int) Run {
	run := Run{Stride: stride}
	for _, element := range elements {
		run.Repeat([]byte(element), 1)
	}
	return run
}

func elementsOf(r *Rope) (elements []string) {
	var c Cursor
	c.OpenRope(r)
	for i := range c.Len() {
		elements = append(elements, string(c.At(i)))
	}
	return elements
}

// next returns the rope of a run, made from the version before, which may be nil. It also returns the edits.
func next(before *Rope, now Run) (*Rope, []Edit) {
	var a, b Cursor
	if before != nil {
		a.OpenRope(before)
	}
	b.OpenRun(now)
	edits, added := Diff(nil, &a, &b, 0), Run{Stride: now.Stride}
	added.AppendAdded(&b, edits)
	return new(Builder).Build(&a, edits, &added, nil), edits
}

func nodesOf(r *Rope, nodes map[*Rope]bool) map[*Rope]bool {
	nodes[r] = true
	for _, child := range r.children {
		nodesOf(child, nodes)
	}
	return nodes
}

func TestAnyEditsLeaveAShallowRopeWithTheSameElementsAndName(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		random := rand.New(rand.NewPCG(rapid.Uint64().Draw(t, "seed"), 1))
		stride, kinds := rapid.SampledFrom([]int{0, 1, 24, 300}).Draw(t, "stride"), rapid.SampledFrom([]int{1, 2, 200}).Draw(t, "kinds")
		some := func(n int) (elements []string) {
			for range n {
				kind := random.IntN(kinds)
				element := make([]byte, stride)
				if stride == 0 {
					element = make([]byte, 1+kind)
				}
				element[0] = byte(kind)
				elements = append(elements, string(element))
			}
			return elements
		}
		var table Table
		list := some(1 + random.IntN(1000))
		rope, _ := next(nil, runOf(list, stride))
		for range 5 {
			for range random.IntN(4) {
				from := random.IntN(len(list))
				to := from + random.IntN(len(list)-from)>>random.IntN(10)
				list = slices.Replace(list, from, to, some(random.IntN(300)>>random.IntN(9))...)
			}
			rope, _ = next(rope, runOf(list, stride))
			require.True(t, slices.Equal(list, elementsOf(rope)))
			require.LessOrEqual(t, rope.height, 4)
		}
		fresh, _ := next(nil, runOf(list, stride))
		known, name := table.Intern(rope, 0)
		again, sameName := table.Intern(fresh, 0)
		require.Same(t, known, again)
		require.Equal(t, name, sameName)
	})
}

func TestOneEditIsFoundAndCopiesOnlyThePathToIt(t *testing.T) {
	cells := make([]byte, 1<<20)
	_, _ = rand.NewChaCha8([32]byte{}).Read(cells)
	before, _ := next(nil, Run{Data: cells, Stride: 1})
	for _, edit := range []Edit{{500_000, 1, 1}, {500_000, 0, 1}, {500_000, 1, 0}, {0, 0, 1}, {0, 3000, 0}, {1 << 20, 0, 1}} {
		edited := slices.Replace(slices.Clone(cells), edit.Keep, edit.Keep+edit.Remove, make([]byte, edit.Add)...)
		now, edits := next(before, Run{Data: edited, Stride: 1})
		assert.Equal(t, []Edit{edit}, edits)
		nodes := nodesOf(before, map[*Rope]bool{})
		old := len(nodes)
		assert.LessOrEqual(t, len(nodesOf(now, nodes))-old, 12, "%+v", edit)
	}
}

func TestListsWhoseHashesCollideGetDifferentNames(t *testing.T) {
	a, _ := next(nil, runOf([]string{"a"}, 1))
	b, _ := next(nil, runOf([]string{"b"}, 1))
	b.hash = a.hash
	var table Table
	_, nameOfA := table.Intern(a, 0)
	_, nameOfB := table.Intern(b, 0)
	assert.Same(t, a, table.Find(nameOfA))
	assert.Same(t, b, table.Find(nameOfB))
}

func TestATableForgetsTheRopesThatNobodyKeeps(t *testing.T) {
	var table Table
	for i := range 1000 {
		rope, _ := next(nil, Run{Data: []byte{byte(i), byte(i >> 8)}, Stride: 1})
		table.Intern(rope, 0)
		if i%100 == 0 {
			runtime.GC()
		}
	}
	assert.Less(t, len(table.entries), 400)
}
