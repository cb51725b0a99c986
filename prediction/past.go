package prediction

import (
	"slices"
	"unsafe"

	arche "github.com/mlange-42/arche/ecs"

	"github.com/archenet/archenet/internal/layout"
	"github.com/archenet/archenet/internal/state"
)

// past is the recent ticks of every entity that is corrected by rollback. Its zero value is ready.
type past struct {
	frames []frame
	// width is how many rows the timelines have taken.
	width int32
	plans map[*state.Shape]*plan
	// rolledBack is whether the last reconcile did. seen is the present as it was before, and until the tick that it ran to.
	rolledBack bool
	seen       frame
	until      int64
	// recalled is the state last read.
	recalled state.Value
	// arrivals are the server's newest spawns.
	arrivals []arrival
	// entities are those that the snapshot being reconciled would restore, to values.
	entities []arche.Entity
	values   []state.Value
	// filter is kept here so that a query does not allocate.
	filter arche.Mask
}

// frame is one tick, with a row for each timeline.
type frame struct {
	tick  int64
	rows  []row
	words []uint64
}

// row says where an entity's state is in its frame's words. Without a plan, the entity did not exist.
type row struct {
	plan     *plan
	from, to int32
}

// plan is how the entities of one shape are recorded.
type plan struct {
	shape *state.Shape
	// Most ticks are recorded and never read, so plain components are copied as they lie in memory, and only turned
	// into words on demand. Other shapes have no columns, and are recorded as words.
	raw     bool
	columns []column
	size    int
}

// column is one component's memory within a row.
type column struct {
	id    arche.ID
	at    int
	bytes uintptr
	part  *state.Part
}

func (h *past) planOf(shape *state.Shape) *plan {
	if known := h.plans[shape]; known != nil {
		return known
	}
	p := &plan{shape: shape, raw: !shape.HasTails && !shape.HasRefs}
	for i := range shape.Parts {
		part := &shape.Parts[i]
		bytes := part.Type.Type.Size()
		// Fields that are not sent may be of any size.
		if p.raw = p.raw && !part.Resource && int(bytes) <= 8*len(part.Fields)+64; len(part.Fields) > 0 {
			p.columns = append(p.columns, column{id: part.ID, at: p.size, bytes: bytes, part: part})
			p.size += int(bytes+7) / 8
		}
	}
	if h.plans == nil {
		h.plans = map[*state.Shape]*plan{}
	}
	h.plans[shape] = p
	return p
}

// frameOf returns the frame that has, or will have, a tick.
func (h *past) frameOf(tick int64) *frame { return &h.frames[tick%int64(len(h.frames))] }

// begin empties the frame of a tick.
func (h *past) begin(tick, depth int64) *frame {
	if h.frames == nil {
		h.frames = make([]frame, depth+1)
	}
	f := h.frameOf(tick)
	f.tick, f.words, f.rows = tick, f.words[:0], slices.Grow(f.rows[:0], int(h.width))[:h.width]
	clear(f.rows)
	return f
}

// forget empties a row in every tick.
func (h *past) forget(index int32) {
	for i := range h.frames {
		if rows := h.frames[i].rows; int(index) < len(rows) {
			rows[index].plan = nil
		}
	}
}

// setAside keeps the frame of a tick, which is about to be simulated again, as the one that was seen.
func (h *past) setAside(tick int64) {
	if h.seen.rows = h.seen.rows[:0]; h.frames != nil && h.frameOf(tick).tick == tick {
		h.seen, *h.frameOf(tick) = *h.frameOf(tick), h.seen
	}
}

// read sets v, in its own memory, to a row of a tick. It has no shape if the entity did not exist, or the tick is not held.
func (h *past) read(v *state.Value, index int32, tick int64) {
	if v.Shape = nil; h.frames != nil && tick >= 0 && h.frameOf(tick).tick == tick {
		h.frameOf(tick).read(v, index)
	}
}

func (f *frame) read(v *state.Value, index int32) {
	if v.Shape = nil; int(index) >= len(f.rows) || f.rows[index].plan == nil {
		return
	}
	r := f.rows[index]
	r.plan.decode(v, f.words[r.from:r.to])
}

// decode sets v, in its own memory, to a row that was recorded by this plan.
func (p *plan) decode(v *state.Value, words []uint64) {
	if !p.raw {
		v.CopyFrom(state.Value{Shape: p.shape, Words: words})
		return
	}
	v.Shape, v.Words = p.shape, slices.Grow(v.Words[:0], len(p.shape.Slots))[:len(p.shape.Slots)]
	for _, c := range p.columns {
		c.part.Layout.Load(v.Words[c.part.From:c.part.To], unsafe.Pointer(&words[c.at]), layout.Exact, nil)
	}
}

// record notes every predicted entity's state at the present tick.
func (p *Predictor) record() {
	if recorded := p.recordFrame(); recorded < len(p.timelines) {
		p.recordTheRest()
	}
	// Views show the last two ticks only.
	if p.viewed.Empty() || p.tick.Resimulating && p.tick.Number < p.past.until-1 {
		return
	}
	for _, t := range p.timelines {
		if !p.world.Directory.Alive(t.entity) {
			t.view.clear()
		} else if t.blend == nil || !p.tick.Resimulating {
			t.view.advance(p, t.entity)
		}
	}
}

// recordFrame records the entities that have a history, and returns how many there are.
func (p *Predictor) recordFrame() (count int) {
	w, f := p.world, p.past.begin(p.tick.Number, p.depth)
	words, rows := f.words, f.rows
	var mask arche.Mask
	var current *plan
	p.past.filter = arche.All(p.history)
	for query := w.Query(&p.past.filter); query.Next(); {
		if now := query.Mask(); now != mask {
			if mask, current = now, nil; !mask.Get(w.IDs.Removed) {
				current = p.past.planOf(p.reconciled.ShapeOf(&mask))
			}
		}
		if count++; current == nil {
			continue
		}
		from := len(words)
		if current.raw {
			words = slices.Grow(words, current.size)[:from+current.size]
			for i := range current.columns {
				c := &current.columns[i]
				copyBytes(unsafe.Pointer(&words[from+c.at]), query.Get(c.id), c.bytes)
			}
		} else {
			words = w.Append(words, query.Entity(), current.shape)
		}
		rows[(*History)(query.Get(p.history)).row] = row{current, int32(from), int32(len(words))}
	}
	f.words = words
	return count
}

// copyBytes spares the commonest sizes a call.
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

// recordTheRest sees to the entities that are blended, or that the game has removed directly.
func (p *Predictor) recordTheRest() {
	for _, t := range p.timelines {
		if !p.world.Alive(t.entity) {
			p.countDirectRemoval(t)
		} else if t.blend != nil && !p.tick.Resimulating && p.noteStructure(t) && t.restructured == 0 {
			t.restructured = p.tick.Number
		}
	}
}

func (p *Predictor) countDirectRemoval(t *timeline) {
	if !t.lost {
		t.lost = true
		p.Stats.DirectRemovals++
	}
}
