package audit

import (
	"reflect"
	"unsafe"

	arche "github.com/mlange-42/arche/ecs"

	"github.com/archenet/archenet/ecs"
	"github.com/archenet/archenet/internal/pin"
)

const (
	// smallBlock is the cost, in bytes, up to which a block is simply copied before every run.
	smallBlock = 1 << 10
	// localBytesPerTick is how much of a Local block is compared per tick, on average.
	localBytesPerTick = 16 << 10
)

// block is the unit of copying: a resource, or one column of a table.
//
// A shadow never shares a block with the live world, but it keeps its copy of a large one from run to run.
// On the ticks when the block is due, the base run compares that copy with the live block. A difference before the
// systems run means that the live block has changed. One afterwards means that a shared system writes it.
type block struct {
	*typeInfo
	// table is nil for a resource.
	table *table
	// live is the address of the first value in the live world. It is nil for a resource that is not there.
	live unsafe.Pointer
	// cost is about how many bytes the last copy took, with all that the values point to.
	cost int
	// written is true if the last base run changed the block. It is then copied before every run.
	written bool
	// checkedAt is the last tick on which the block was due.
	checkedAt int64
	copies    [rowOrders]blockCopy
}

// blockCopy is the state of a block in one shadow.
type blockCopy struct {
	// reusable is true if the next run may use the copy as it is.
	reusable bool
	// saved is a shallow copy of a large column with pointers. It puts the column back after its entities have moved.
	saved unsafe.Pointer
}

func (b *block) rows() int {
	if b.table == nil {
		return 1
	}
	return len(b.table.entities)
}

// row returns the address of one value in a copy of the block that starts at first.
func (b *block) row(first unsafe.Pointer, row int) unsafe.Pointer {
	return unsafe.Add(first, uintptr(row)*b.reflected.Size())
}

func (b *block) valuesAt(first unsafe.Pointer) reflect.Value {
	return reflect.SliceAt(b.reflected, first, b.rows())
}

func (b *block) isSmall() bool { return b.cost <= smallBlock }

func (b *block) discardCopies() { b.copies = [rowOrders]blockCopy{} }

func (b *block) markWritten() {
	b.written = true
	b.discardCopies()
}

// isDue reports whether this tick's base run compares the block with the live one. Only a Local block is ever left out.
func (a *Auditor) isDue(b *block) bool {
	return !b.local || b.written || a.fullCopies || b.checkedAt == a.ticks || a.ticks-b.checkedAt >= int64(b.cost/localBytesPerTick)
}

// addressOf returns the address of the block's first value in the shadow. A column's table must be in place.
func (s *shadow) addressOf(b *block) unsafe.Pointer {
	if b.table == nil {
		return b.unbox(s.resources[b.reflected])
	}
	return s.world.GetUnchecked(s.placementOf(b.table).entities[0], s.ids[b.index])
}

// equalsLive reports whether the shadow's copy of a block equals the live one. The shadow must have the live order.
func (s *shadow) equalsLive(b *block) bool {
	s.auditor.bytesVisited += int64(b.cost)
	copied := s.addressOf(b)
	if b.flat && copied != nil {
		return sameBytes(b.live, copied, b.rows()*int(b.reflected.Size()))
	}
	equal := true
	for row := 0; equal && row < b.rows(); row++ {
		b.differences(b.row(b.live, row), b.row(copied, row), func(subject) { equal = false })
	}
	return equal
}

// copyColumns brings the values of the shadow's entities up to date. It follows [shadow.placeEntities].
func (s *shadow) copyColumns(isBase bool) {
	for _, t := range s.auditor.tables.all {
		moved := s.isMoved(t)
		for _, b := range t.columns {
			if moved {
				s.restoreSaved(b)
			}
			s.refresh(b, isBase)
		}
	}
}

// restoreSaved puts a column's values back after its entities have moved, or else leaves the column to be copied.
func (s *shadow) restoreSaved(b *block) {
	c := &b.copies[s.order]
	if c.reusable && c.saved != nil {
		reflect.Copy(b.valuesAt(s.addressOf(b)), b.valuesAt(c.saved))
	} else {
		c.reusable = false
	}
}

// copyResources brings the wanted resources up to date. It creates those that the shadow lacks.
func (s *shadow) copyResources(isBase bool, wanted func(*typeInfo) bool) {
	for _, b := range s.auditor.resourceBlocks {
		// These two belong to one world, and the shadow has its own.
		ownsIt := b.reflected == reflect.TypeFor[pin.Pins]() || b.reflected == reflect.TypeFor[ecs.Commands]()
		if b.live == nil || ownsIt || !wanted(b.typeInfo) {
			continue
		}
		if s.resources[b.reflected] == nil {
			s.resources[b.reflected] = reflect.New(b.reflected).Interface()
		}
		s.refresh(b, isBase)
	}
}

// refresh copies a block into the shadow, unless the copy that is there will do.
func (s *shadow) refresh(b *block, isBase bool) {
	a, c := s.auditor, &b.copies[s.order]
	if isBase && a.isDue(b) {
		b.checkedAt, b.written = a.ticks, false
		if !c.reusable || !s.equalsLive(b) {
			b.discardCopies()
		}
	}
	if c.reusable && !a.fullCopies {
		a.reusedCopies = true
		return
	}
	first := s.addressOf(b)
	b.copyTo(first, s.order)
	a.bytesVisited += int64(b.cost)
	// Writes to a built-in type are not looked for, so its copy cannot be trusted after a run.
	*c = blockCopy{reusable: !b.isSmall() && !b.written && !b.builtin}
	if c.reusable && !b.flat && b.table != nil {
		saved := reflect.MakeSlice(reflect.SliceOf(b.reflected), b.rows(), b.rows())
		reflect.Copy(saved, b.valuesAt(first))
		c.saved = saved.UnsafePointer()
	}
}

// copyTo makes a deep copy of the live block at first, and measures its cost.
func (b *block) copyTo(first unsafe.Pointer, order rowOrder) {
	rows, size := b.rows(), int(b.reflected.Size())
	b.cost = rows * size
	if b.flat && order == liveOrder {
		copy(bytesAt(first, b.cost), bytesAt(b.live, b.cost))
		return
	}
	for row := range rows {
		from, to := b.row(b.live, row), b.row(first, row)
		if order == reverseOrder {
			to = b.row(first, rows-1-row)
		}
		if b.flat {
			copy(bytesAt(to, size), bytesAt(from, size))
			continue
		}
		b.valueAt(to).Set(b.valueAt(from))
		// What archenet's unmarked types point to, such as the input log and the history, is large and only read.
		if !b.builtin || b.marked != nil {
			w := newWalker(b.reflected)
			w.unshare(b.valueAt(to), 0)
			b.cost += w.cost
		}
	}
}

// valueToChange returns the shadow's resource t, or e's component t, and has the next run copy it again.
func (s *shadow) valueToChange(e arche.Entity, t *typeInfo) reflect.Value {
	a := s.auditor
	if t.isResource {
		b := a.resourceBlocks[t.index]
		b.copies[s.order] = blockCopy{}
		return t.valueAt(s.addressOf(b))
	}
	for _, table := range a.tables.all {
		for _, b := range table.columns {
			if b.typeInfo == t {
				b.copies[s.order] = blockCopy{}
			}
		}
	}
	return t.valueAt(s.world.Get(e, s.ids[t.index]))
}
