package prediction

import (
	"slices"
	"unsafe"

	arche "github.com/mlange-42/arche/ecs"

	"github.com/archenet/archenet/internal/layout"
	"github.com/archenet/archenet/internal/state"
	"github.com/archenet/archenet/internal/timeline"
)

// historyBuffer is a ring of the recent ticks of every entity that is corrected by rollback.
type historyBuffer struct {
	timeline *timeline.Timeline
	frames   []historyFrame
	// rowCount is how many rows have been given to tracked entities.
	rowCount int32
	formats  map[*state.Shape]*rowFormat
	// rolledBack is whether the last reconcile rolled back. If so, beforeRollback is the frame of the present tick as it was
	// before, and resimulatedTo is the tick that the rollback ran to.
	rolledBack     bool
	beforeRollback historyFrame
	resimulatedTo  int64
	// lastRead is the memory of the value that stateAt returns.
	lastRead state.Value
	// filter is kept here so that a query does not allocate.
	filter arche.Mask
}

// historyFrame is one tick, with a row for each tracked entity.
type historyFrame struct {
	tick  int64
	rows  []historyRow
	words []uint64
	// kept has the large collections that words name.
	kept layout.Kept
}

// historyRow says where an entity's state is in its frame's words. If format is nil, the entity did not exist.
type historyRow struct {
	format   *rowFormat
	from, to int32
}

// rowFormat is how the entities of one shape are recorded.
type rowFormat struct {
	shape *state.Shape
	// raw is whether components are copied as they lie in memory, and turned into words only when read. That is faster,
	// because most ticks are never read. A shape that is not raw is recorded as words, and its columns are unused.
	raw     bool
	columns []column
	size    int
}

// column is one component's memory within a row.
type column struct {
	id     arche.ID
	offset int
	bytes  uintptr
	part   *state.Part
}

func (h *historyBuffer) formatOf(shape *state.Shape) *rowFormat {
	if known := h.formats[shape]; known != nil {
		return known
	}
	format := &rowFormat{shape: shape, raw: !shape.HasTails && !shape.HasRefs}
	for i := range shape.Parts {
		part := &shape.Parts[i]
		bytes := part.Type.Type.Size()
		// A component with large fields that are not sent is cheaper to record as words.
		format.raw = format.raw && !part.Resource && int(bytes) <= 8*len(part.Fields)+64
		if len(part.Fields) > 0 {
			format.columns = append(format.columns, column{id: part.ID, offset: format.size, bytes: bytes, part: part})
			format.size += int(bytes+7) / 8
		}
	}
	if h.formats == nil {
		h.formats = map[*state.Shape]*rowFormat{}
	}
	h.formats[shape] = format
	return format
}

// frameOf returns the place of a tick in the ring. It may still hold an older tick.
func (h *historyBuffer) frameOf(tick int64) *historyFrame {
	return &h.frames[tick%int64(len(h.frames))]
}

// deepen makes room for depth ticks before the present.
func (h *historyBuffer) deepen(depth int64) {
	old := h.frames
	h.frames = make([]historyFrame, depth+1)
	for _, f := range old {
		if slot := h.frameOf(f.tick); f.tick >= slot.tick {
			*slot = f
		}
	}
}

// begin empties the frame of a tick.
func (h *historyBuffer) begin(tick, depth int64) *historyFrame {
	if h.frames == nil {
		h.frames = make([]historyFrame, depth+1)
	}
	f := h.frameOf(tick)
	f.tick = tick
	f.words = f.words[:0]
	f.kept.Reset()
	f.rows = slices.Grow(f.rows[:0], int(h.rowCount))[:h.rowCount]
	clear(f.rows)
	return f
}

// clearRow empties a row in every tick.
func (h *historyBuffer) clearRow(index int32) {
	for i := range h.frames {
		if rows := h.frames[i].rows; int(index) < len(rows) {
			rows[index].format = nil
		}
	}
}

// saveBeforeRollback moves the frame of a tick, which is about to be resimulated, into beforeRollback.
func (h *historyBuffer) saveBeforeRollback(tick int64) {
	h.beforeRollback.rows = h.beforeRollback.rows[:0]
	if h.frames != nil && h.frameOf(tick).tick == tick {
		h.beforeRollback, *h.frameOf(tick) = *h.frameOf(tick), h.beforeRollback
	}
}

// read decodes a row of a tick into v, reusing v's memory. v.Shape is nil if the entity did not exist then, or the tick
// is not held.
func (h *historyBuffer) read(v *state.Value, index int32, tick int64) {
	v.Shape = nil
	if h.frames != nil && tick >= 0 && h.frameOf(tick).tick == tick {
		h.frameOf(tick).read(v, index)
	}
}

func (f *historyFrame) read(v *state.Value, index int32) {
	v.Shape = nil
	if int(index) >= len(f.rows) || f.rows[index].format == nil {
		return
	}
	r := f.rows[index]
	r.format.decode(v, f.words[r.from:r.to])
}

// decode sets v to a row that was recorded in this format, reusing v's memory.
func (f *rowFormat) decode(v *state.Value, words []uint64) {
	if !f.raw {
		v.CopyFrom(state.Value{Shape: f.shape, Words: words})
		return
	}
	v.Shape, v.Words = f.shape, slices.Grow(v.Words[:0], len(f.shape.Slots))[:len(f.shape.Slots)]
	for _, c := range f.columns {
		c.part.Layout.Load(v.Words[c.part.From:c.part.To], unsafe.Pointer(&words[c.offset]), layout.Exact, nil)
	}
}

// record notes every predicted entity's state at the present tick.
func (p *Predictor) record() {
	recorded := p.recordFrame()
	if recorded < len(p.tracked) {
		p.checkUnrecorded()
	}
	// Views show the last two ticks only.
	if p.viewed.Empty() || p.tick.Resimulating && p.now() < p.history.resimulatedTo-1 {
		return
	}
	for _, t := range p.tracked {
		if !p.world.Directory.Alive(t.entity) {
			t.view.clear()
		} else if t.blend == nil || !p.tick.Resimulating {
			t.view.recordTick(p, t.entity)
		}
	}
}

// recordFrame records the entities that have a history, and returns how many there are.
func (p *Predictor) recordFrame() (count int) {
	w, f := p.world, p.history.begin(p.now(), p.depth)
	words, rows := f.words, f.rows
	var mask arche.Mask
	var current *rowFormat
	p.history.filter = arche.All(p.historyID)
	for query := w.Query(&p.history.filter); query.Next(); {
		if now := query.Mask(); now != mask {
			mask, current = now, nil
			if !mask.Get(w.IDs.Removed) {
				current = p.history.formatOf(p.reconciled.ShapeOf(&mask))
			}
		}
		count++
		if current == nil {
			continue
		}
		from := len(words)
		if current.raw {
			words = slices.Grow(words, current.size)[:from+current.size]
			for i := range current.columns {
				c := &current.columns[i]
				copyBytes(unsafe.Pointer(&words[from+c.offset]), query.Get(c.id), c.bytes)
			}
		} else {
			words = w.Append(words, query.Entity(), current.shape)
			state.Value{Shape: current.shape, Words: words[from:]}.KeepIn(&f.kept)
		}
		rows[(*History)(query.Get(p.historyID)).row] = historyRow{current, int32(from), int32(len(words))}
	}
	f.words = words
	return count
}

// copyBytes copies n bytes, without a call to memmove for the commonest sizes.
func copyBytes(to, from unsafe.Pointer, n uintptr) {
	switch n {
	case 8:
		*(*[8]byte)(to) = *(*[8]byte)(from)
	case 4:
		*(*[4]byte)(to) = *(*[4]byte)(from)
	case 1:
		*(*byte)(to) = *(*byte)(from)
	default:
		copy(unsafe.Slice((*byte)(to), n), unsafe.Slice((*byte)(from), n))
	}
}

// checkUnrecorded counts the entities that the game has removed directly, and notes when a command has changed the
// structure of a blended one.
func (p *Predictor) checkUnrecorded() {
	for _, t := range p.tracked {
		if !p.world.Alive(t.entity) {
			p.countDirectRemoval(t)
		} else if t.blend != nil && !p.tick.Resimulating {
			changed := p.noteStructure(t)
			if changed && t.structureChangedAt == 0 {
				t.structureChangedAt = p.now()
			}
		}
	}
}

func (p *Predictor) countDirectRemoval(t *trackedEntity) {
	if !t.removedDirectly {
		t.removedDirectly = true
		p.Stats.DirectRemovals++
	}
}
