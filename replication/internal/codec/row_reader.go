package codec

import (
	"errors"
	"fmt"
	"math"

	"github.com/archenet/archenet/internal/layout"
	"github.com/archenet/archenet/internal/state"
	"github.com/archenet/archenet/replication/internal/bitset"
	"github.com/archenet/archenet/replication/internal/store"
	"github.com/archenet/archenet/wire"
)

// ErrTooLarge says that the server sent more state than the receiver may keep.
var ErrTooLarge = errors.New("the replicated state is over the client's MaxStateBytes")

// RowReader decodes entities into a page. It reports errors by failing its Reader.
type RowReader struct {
	World    *state.World
	Reader   *wire.Reader
	MaxBytes int
	// TransferredTail returns the tail that one of a resource's transfers gave it, or nil if that is not held.
	TransferredTail func(resource *state.Component, number uint64) []uint64
	// UsualWords is the most fixed words that an entity has had, up to 64. New pages are sized by it.
	UsualWords int
	// InPrivate is true while a private section is read, where an entity that is not exact is packed.
	InPrivate bool
	edits     layout.EditReader
	group     group
	batch     batch
	misses    [store.BlockSize]uint64
}

// AddWhole adds a row that has no baseline, unless it fails.
func (rr *RowReader) AddWhole(p *store.Page, r store.Row) {
	rr.readReshaped(p, &r, state.Value{})
	if rr.Reader.Err() == nil {
		p.Rows = append(p.Rows, r)
	}
}

// readReshaped gives r a shape, and words at the end of the page.
func (rr *RowReader) readReshaped(p *store.Page, r *store.Row, base state.Value) {
	form, isExact := layout.Quantized, rr.Reader.Bool()
	if isExact || rr.InPrivate {
		form = layout.Exact
	}
	var set state.Set
	for i, n := 0, len(rr.World.Sent); i < n; i += 64 {
		set[i/64] = rr.Reader.Bits(min(64, n-i))
	}
	if rr.Reader.Err() != nil {
		return
	}
	shape, err := rr.World.SentShape(set, form)
	if err != nil {
		rr.Reader.Fail(err)
		return
	}
	if !isExact {
		shape = shape.Packed()
	}
	from := len(p.Words)
	rr.UsualWords = min(max(rr.UsualWords, len(shape.Slots)), 64)
	p.Words = append(p.Words, make([]uint64, len(shape.Slots))...)
	rr.readRaw(shape, p.Words[from:])
	rr.readTails(p, shape, base)
	rr.finish(p, r, shape, from)
}

// finish makes p.Words[from:] the words of r, unless they are bad or the state has grown too large.
func (rr *RowReader) finish(p *store.Page, r *store.Row, shape *state.Shape, from int) {
	if p.Pool.Bytes+p.Bytes() > rr.MaxBytes || len(p.Words) > math.MaxInt32 {
		rr.Reader.Fail(ErrTooLarge)
	}
	if rr.Reader.Err() != nil {
		return
	}
	r.Shape, r.From, r.To = shape, int32(from), int32(len(p.Words))
	p.Summarise(r)
}

// checked returns a word cut to its slot's width, and fails if it is out of the slot's range.
func (rr *RowReader) checked(slot *state.Slot, word uint64) uint64 {
	word &= bitset.LowBits(int(slot.Bits))
	if word > slot.Max {
		rr.outOfRange(slot)
	}
	return word
}

func (rr *RowReader) outOfRange(slot *state.Slot) {
	rr.Reader.Fail(fmt.Errorf("%s is out of range", slot.Field.Name))
}

func (rr *RowReader) readRaw(shape *state.Shape, words []uint64) {
	for i := range shape.Slots {
		if slot := &shape.Slots[i]; slot.Sparse {
			words[i] = rr.checked(slot, uint64(rr.Reader.Varint()))
		} else {
			words[i] = rr.checked(slot, rr.Reader.Bits(int(slot.Bits)))
		}
	}
}

// ReadEntity undoes [RowWriter.WriteEntity]. r is a row of p that starts as a copy of base.
func (rr *RowReader) ReadEntity(p *store.Page, r *store.Row, base state.Value, age int64) {
	rr.group.gatherEntity(p.WordsOf(r), base, age)
	rr.readGroup(p, func(uint64) (*store.Row, state.Value) { return r, base })
}

// ReadChanges updates all the rows of p, which start as copies of the baseline's.
func (rr *RowReader) ReadChanges(p *store.Page, tick int64, against *Baselines) {
	for g, rows := &rr.group, p.Mask; rows != 0 && rr.Reader.Err() == nil; rows &^= g.rows {
		g.gather(p, tick, against, rows)
		rr.readGroup(p, func(bit uint64) (*store.Row, state.Value) {
			p.UnshareRows()
			return p.Row(bit), valueOf(against.Base, bit)
		})
	}
}

// readGroup undoes [RowWriter.writeGroup]. rowOf returns a row of p that may be changed, and its value in the baseline.
func (rr *RowReader) readGroup(p *store.Page, rowOf func(bit uint64) (*store.Row, state.Value)) {
	g, r := &rr.group, rr.Reader
	exceptions := ReadSubset(r, g.rows)
	reshaped := ReadSubset(r, exceptions)
	g.findMoving(g.rows &^ exceptions)
	exceptions &^= reshaped
	for i := 0; exceptions != 0 && i < len(g.shape.Parts); i++ {
		if part := &g.shape.Parts[i]; part.From < part.To {
			g.changed[i] = ReadSubset(r, exceptions)
		}
	}
	g.eachColumn(exceptions, rr.readColumn)
	var newTails uint64
	if g.shape.HasTails {
		newTails = ReadSubset(r, exceptions)
	}
	// The length of these rows may change, so their words move to the end of the page.
	p.HasGaps = p.HasGaps || newTails|reshaped != 0
	for ; newTails != 0 && r.Err() == nil; newTails &= newTails - 1 {
		row, base := rowOf(newTails & -newTails)
		from := len(p.Words)
		p.Words = append(p.Words, p.WordsOf(row)[:len(g.shape.Slots)]...)
		rr.readTails(p, g.shape, base)
		rr.finish(p, row, g.shape, from)
	}
	for ; reshaped != 0 && r.Err() == nil; reshaped &= reshaped - 1 {
		row, base := rowOf(reshaped & -reshaped)
		rr.readReshaped(p, row, base)
	}
}

func (rr *RowReader) readColumn(c *column) {
	misses := rr.misses[:c.count]
	rr.group.readChoice(rr.Reader, c)
	c.code.read(rr.Reader, misses, c.slot.Bits)
	if rr.group.restore(misses, c) > c.slot.Max {
		rr.outOfRange(c.slot)
	}
}
