package state

import (
	"iter"
	"slices"
	"unsafe"

	arche "github.com/mlange-42/arche/ecs"

	"github.com/archenet/archenet/ecs"
	"github.com/archenet/archenet/internal/layout"
)

// Table is a copy of networked entities that have the same components. It shares nothing that changes with the world, so any
// goroutine may read it.
type Table struct {
	Mask arche.Mask
	IDs  []ecs.NetID

	shape *Shape
	// columns has a copy of each part's memory, if the shape has only numbers. Otherwise words has the entities' words, each
	// up to its end, and kept their large collections.
	columns [][]byte
	words   []uint64
	ends    []int
	kept    layout.Kept
}

// CopyTables copies all exact state. Where it can it only copies memory, and leaves the rest of the work to [Table.Values].
func (w *World) CopyTables() []Table {
	networked := arche.All(w.IDs.Networked)
	query := w.Query(&networked)
	ids, tables := make([]ecs.NetID, 0, query.Count()), []Table(nil)
	for more := query.Next(); more; {
		t, first, from := Table{Mask: query.Mask()}, query.Entity(), len(ids)
		t.shape = w.Everything.ShapeOf(&t.Mask)
		// The entities of one mask are in one of arche's tables, unless a relation divides them.
		isPlain := t.shape.fixedOnly && !t.shape.HasRefs && !w.hasRelation(first)
		for ; more && query.Mask() == t.Mask; more = query.Next() {
			ids = append(ids, (*ecs.Networked)(query.Get(w.IDs.Networked)).ID)
			if !isPlain {
				t.load(w, query.Entity())
			}
		}
		t.IDs = ids[from:]
		for i := 0; isPlain && i < len(t.shape.Parts); i++ {
			part := &t.shape.Parts[i]
			t.columns = append(t.columns, slices.Clone(unsafe.Slice((*byte)(w.GetUnchecked(first, part.ID)), len(t.IDs)*int(part.Type.Type.Size()))))
		}
		tables = append(tables, t)
	}
	ropes := w.Context.Ropes.Clone()
	for i := range tables {
		shape := *tables[i].shape
		shape.Ropes, tables[i].shape = ropes, &shape
	}
	return tables
}

func (w *World) hasRelation(e arche.Entity) bool {
	return slices.ContainsFunc(w.Ids(e), func(id arche.ID) bool {
		info, _ := arche.ComponentInfo(w.World, id)
		return info.IsRelation
	})
}

func (t *Table) load(w *World, e arche.Entity) {
	from := len(t.words)
	t.words = w.Append(t.words, e, t.shape)
	t.ends = append(t.ends, len(t.words))
	Value{Shape: t.shape, Words: t.words[from:]}.KeepIn(&t.kept)
}

// Values walks the entities' exact values. They are valid for as long as the table is kept.
func (t Table) Values() iter.Seq2[ecs.NetID, Value] {
	return func(yield func(ecs.NetID, Value) bool) {
		words, ends, from := t.words, t.ends, 0
		if ends == nil {
			words, ends = t.loadColumns()
		}
		for i, id := range t.IDs {
			if !yield(id, NewValue(t.shape, words[from:ends[i]])) {
				return
			}
			from = ends[i]
		}
	}
}

func (t Table) loadColumns() (words []uint64, ends []int) {
	stride := len(t.shape.Slots)
	words = make([]uint64, stride*len(t.IDs))
	for row := range t.IDs {
		for i := range t.shape.Parts {
			if part := &t.shape.Parts[i]; part.From < part.To {
				value := unsafe.Pointer(&t.columns[i][row*int(part.Type.Type.Size())])
				part.Layout.Load(words[row*stride:][part.From:part.To], value, layout.Exact, nil)
			}
		}
		ends = append(ends, (row+1)*stride)
	}
	return words, ends
}
