package replication

import (
	"errors"
	"fmt"

	"github.com/archenet/archenet/ecs"
	"github.com/archenet/archenet/internal/layout"
	"github.com/archenet/archenet/internal/state"
	"github.com/archenet/archenet/wire"
)

var (
	errNoGuess = errors.New("a nudge of an entity with no guessed field")
	// ErrTooLarge says that the server sent more state than the receiver may keep.
	ErrTooLarge = errors.New("the replicated state is over the client's MaxStateBytes")
)

// rowReader decodes entities onto the end of a page. Mistakes stick to the reader.
type rowReader struct {
	world    *state.World
	r        *wire.Reader
	maxBytes int
}

func (d *rowReader) whole(p *page, id ecs.NetID) {
	form := layout.Quantized
	if d.r.Bool() {
		form = layout.Exact
	}
	var set state.Set
	for i, n := 0, len(d.world.Components); i < n; i += 64 {
		set[i/64] = d.r.Bits(min(64, n-i))
	}
	if d.r.Err() != nil {
		return
	}
	shape, err := d.world.CheckedShape(set, form)
	if err != nil {
		d.r.Fail(err)
		return
	}
	from := len(p.words)
	p.words = append(p.words, make([]uint64, len(shape.Slots))...)
	d.raw(shape, p.words[from:])
	d.tails(p, shape, nil)
	d.finish(p, id, shape, from)
}

// asGuessed adds the row that the server did not need to mention.
func (d *rowReader) asGuessed(p *page, id ecs.NetID, b *basis) {
	from := len(p.words)
	p.words = append(p.words, b.base...)
	b.guess(p.words[from:])
	p.closeRow(id, b.shape, from)
}

func (d *rowReader) change(p *page, id ecs.NetID, b *basis) {
	shape, from := b.shape, len(p.words)
	if !d.r.Bool() {
		p.words = append(p.words, b.base...)
		b.guess(p.words[from:])
		d.nudge(shape, p.words[from:])
		p.closeRow(id, shape, from)
		return
	}
	isDelta := !d.r.Bool()
	if !isDelta && d.r.Bool() {
		d.whole(p, id)
		return
	}
	p.words = append(p.words, b.base[:len(shape.Slots)]...)
	if isDelta {
		b.guess(p.words[from:])
		d.delta(b, p.words[from:])
	} else {
		d.raw(shape, p.words[from:])
	}
	d.tails(p, shape, b.base)
	d.finish(p, id, shape, from)
}

func (d *rowReader) finish(p *page, id ecs.NetID, shape *state.Shape, from int) {
	if p.closeRow(id, shape, from); p.pool.bytes+p.size() > d.maxBytes {
		d.r.Fail(ErrTooLarge)
	}
}

// checked returns a word cut to its slot's width, and fails if it is out of the slot's range.
func (d *rowReader) checked(slot *state.Slot, word uint64) uint64 {
	if word &= lowBits(int(slot.Bits)); word > slot.Max {
		d.outOfRange(slot)
	}
	return word
}

func (d *rowReader) outOfRange(slot *state.Slot) {
	d.r.Fail(fmt.Errorf("%s is out of range", slot.Field.Name))
}

func (d *rowReader) raw(shape *state.Shape, words []uint64) {
	for i := range shape.Slots {
		if slot := &shape.Slots[i]; slot.Sparse {
			words[i] = d.checked(slot, uint64(d.r.Varint()))
		} else {
			words[i] = d.checked(slot, d.r.Bits(int(slot.Bits)))
		}
	}
}

func (d *rowReader) nudge(shape *state.Shape, words []uint64) {
	if len(shape.Guessed) == 0 {
		d.r.Fail(errNoGuess)
	}
	anyOff := false
	for n, i := range shape.Guessed {
		if !anyOff && n == len(shape.Guessed)-1 || d.r.Bool() {
			words[i], anyOff = d.checked(&shape.Slots[i], words[i]+1-2*d.r.Bits(1)), true
		}
	}
}

func (d *rowReader) delta(b *basis, words []uint64) {
	for i := range b.shape.Slots {
		if !d.r.Bool() {
			continue
		}
		slot := &b.shape.Slots[i]
		if slot.Guess == state.ByTrend && words[i] != b.base[i] && d.r.Bool() {
			words[i] = b.base[i]
			continue
		}
		words[i] = d.checked(slot, words[i]+uint64(readDifference(d.r, slot)))
	}
}

func readDifference(r *wire.Reader, slot *state.Slot) int64 {
	length := uint64(0)
	isShort := slot.Guess != state.Steady && slot.LengthBits > shortLengthBits
	if isShort {
		length = r.Bits(shortLengthBits)
	}
	if slot.LengthBits > 0 && (!isShort || length == shortLengthMax) {
		length = r.Bits(int(slot.LengthBits))
	}
	zigzag := uint64(1) << length
	if length > 0 {
		zigzag |= r.Bits(int(length))
	}
	return wire.Unzigzag(zigzag)
}

func (d *rowReader) tails(p *page, shape *state.Shape, base []uint64) {
	if !shape.HasTails {
		return
	}
	at := len(shape.Slots)
	for i := range shape.Parts {
		part := &shape.Parts[i]
		if !part.HasTail {
			continue
		}
		if base != nil {
			kept := base[at : at+1+int(base[at])]
			if at += len(kept); !d.r.Bool() {
				p.words = append(p.words, kept...)
				continue
			}
		}
		start := len(p.words)
		words, err := part.Layout.ReadTail(d.r, append(p.words, 0), shape.Form)
		if err != nil {
			d.r.Fail(err)
			return
		}
		p.words = words
		p.words[start] = uint64(len(words) - start - 1)
	}
}
