package replication

import (
	"errors"
	"fmt"
	"math"

	"github.com/archenet/archenet/internal/layout"
	"github.com/archenet/archenet/internal/state"
	"github.com/archenet/archenet/wire"
)

var (
	errNudge = errors.New("a nudge that leaves a field's range, or of an entity with no guessed field or too many")
	// ErrTooLarge says that the server sent more state than the receiver may keep.
	ErrTooLarge = errors.New("the replicated state is over the client's MaxStateBytes")
)

// rowReader decodes entities into a page. Mistakes stick to the reader.
type rowReader struct {
	world    *state.World
	r        *wire.Reader
	maxBytes int
	// usualWords is the most fixed words that an entity has had, within reason.
	usualWords int
	run        run
}

// addWhole adds a row that has no baseline, unless it fails.
func (d *rowReader) addWhole(p *page, r row) {
	if d.whole(p, &r); d.r.Err() == nil {
		p.rows = append(p.rows, r)
	}
}

// whole gives r a shape, and words at the end of the page.
func (d *rowReader) whole(p *page, r *row) {
	form := layout.Quantized
	if d.r.Bool() {
		form = layout.Exact
	}
	var set state.Set
	for i, n := 0, len(d.world.Sent); i < n; i += 64 {
		set[i/64] = d.r.Bits(min(64, n-i))
	}
	if d.r.Err() != nil {
		return
	}
	shape, err := d.world.SentShape(set, form)
	if err != nil {
		d.r.Fail(err)
		return
	}
	from := len(p.words)
	d.usualWords = min(max(d.usualWords, len(shape.Slots)), 64)
	p.words = append(p.words, make([]uint64, len(shape.Slots))...)
	d.raw(shape, p.words[from:])
	d.tails(p, shape, nil)
	r.shape = shape
	d.finish(p, r, from)
}

// change turns r, which is as guessed, into what the packet says.
func (d *rowReader) change(p *page, r *row, b *basis) {
	code, words := d.r.Peek(), p.wordsOf(r)
	switch {
	case code&1 == 0:
		d.nudge(b.shape, words, code)
		return
	case code&3 == deltaCode:
		d.r.Skip(deltaBits)
		d.delta(b, words)
	case code&7 == rawCode:
		d.r.Skip(3)
		d.raw(b.shape, words)
	default:
		d.r.Skip(3)
		p.loose = true
		d.whole(p, r)
		return
	}
	if !b.shape.HasTails {
		p.summarise(r)
		return
	}
	// Its length may change, so it moves to the end.
	from := len(p.words)
	p.words, p.loose = append(p.words, words[:len(b.shape.Slots)]...), true
	d.tails(p, b.shape, b.base)
	d.finish(p, r, from)
}

func (d *rowReader) finish(p *page, r *row, from int) {
	if p.pool.bytes+p.bytes() > d.maxBytes || len(p.words) > math.MaxInt32 {
		d.r.Fail(ErrTooLarge)
		return
	}
	r.from, r.to = int32(from), int32(len(p.words))
	p.summarise(r)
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

func (d *rowReader) delta(b *basis, words []uint64) {
	r := d.r
	for i := range b.shape.Slots {
		if !r.Bool() {
			continue
		}
		slot := &b.shape.Slots[i]
		trended := slot.Guess == state.ByTrend && words[i] != b.base[i]
		if trended && r.Bool() {
			words[i] = b.base[i]
			continue
		}
		length, size := readLength(slot, r.Peek(), trended || slot.Guess == state.ByRate)
		r.Skip(int(size))
		zigzag := uint64(1) << (length & 63)
		if length > 0 {
			zigzag |= r.Bits(int(length))
		}
		words[i] = d.checked(slot, words[i]+uint64(wire.Unzigzag(zigzag)))
	}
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
