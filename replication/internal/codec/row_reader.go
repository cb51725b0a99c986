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

var (
	errNudge = errors.New("a nudge that leaves a field's range, or of an entity with no guessed field or too many")
	// ErrTooLarge says that the server sent more state than the receiver may keep.
	ErrTooLarge = errors.New("the replicated state is over the client's MaxStateBytes")
)

// RowReader decodes entities into a page. It reports errors by failing its Reader.
type RowReader struct {
	World    *state.World
	Reader   *wire.Reader
	MaxBytes int
	// UsualWords is the most fixed words that an entity has had, up to 64. New pages are sized by it.
	UsualWords int
	batch      RowBatch
}

// AddWhole adds a row that has no baseline, unless it fails.
func (rr *RowReader) AddWhole(p *store.Page, r store.Row) {
	rr.readWhole(p, &r)
	if rr.Reader.Err() == nil {
		p.Rows = append(p.Rows, r)
	}
}

// readWhole gives r a shape, and words at the end of the page.
func (rr *RowReader) readWhole(p *store.Page, r *store.Row) {
	form := layout.Quantized
	if rr.Reader.Bool() {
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
	from := len(p.Words)
	rr.UsualWords = min(max(rr.UsualWords, len(shape.Slots)), 64)
	p.Words = append(p.Words, make([]uint64, len(shape.Slots))...)
	rr.readRaw(shape, p.Words[from:])
	rr.readTails(p, shape, nil)
	r.Shape = shape
	rr.finish(p, r, from)
}

// ReadChange reads a change, and applies it to r, whose words must hold their guesses.
func (rr *RowReader) ReadChange(p *store.Page, r *store.Row, b *RowBaseline) {
	code, words := rr.Reader.Peek(), p.WordsOf(r)
	switch {
	case code&1 == 0:
		rr.readNudge(b.Shape, words, code)
		return
	case code&3 == deltaCode:
		rr.Reader.Skip(deltaBits)
		rr.readDelta(b, words)
	case code&7 == rawCode:
		rr.Reader.Skip(3)
		rr.readRaw(b.Shape, words)
	default:
		rr.Reader.Skip(3)
		p.HasGaps = true
		rr.readWhole(p, r)
		return
	}
	if !b.Shape.HasTails {
		p.Summarise(r)
		return
	}
	// The row's length may change, so its words move to the end of the page.
	from := len(p.Words)
	p.Words, p.HasGaps = append(p.Words, words[:len(b.Shape.Slots)]...), true
	rr.readTails(p, b.Shape, b.Base)
	rr.finish(p, r, from)
}

// finish makes p.Words[from:] the words of r, unless the state has grown too large.
func (rr *RowReader) finish(p *store.Page, r *store.Row, from int) {
	if p.Pool.Bytes+p.Bytes() > rr.MaxBytes || len(p.Words) > math.MaxInt32 {
		rr.Reader.Fail(ErrTooLarge)
		return
	}
	r.From, r.To = int32(from), int32(len(p.Words))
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

func (rr *RowReader) readDelta(b *RowBaseline, words []uint64) {
	r := rr.Reader
	for i := range b.Shape.Slots {
		if !r.Bool() {
			continue
		}
		slot := &b.Shape.Slots[i]
		trended := slot.Guess == state.ByTrend && words[i] != b.Base[i]
		if trended && r.Bool() {
			words[i] = b.Base[i]
			continue
		}
		length, size := readLength(slot, r.Peek(), trended || slot.Guess == state.ByRate)
		r.Skip(int(size))
		zigzag := uint64(1) << (length & 63)
		if length > 0 {
			zigzag |= r.Bits(int(length))
		}
		words[i] = rr.checked(slot, words[i]+uint64(wire.Unzigzag(zigzag)))
	}
}

// ReadChanges updates rows of p, which start as copies of the baseline's. It sets all of rows to their guesses, and then
// reads a change for each of changed.
func (rr *RowReader) ReadChanges(p *store.Page, against *Baselines, rows, changed uint64) {
	for rows != 0 {
		rows = rr.batch.Gather(p, against, rows)
		for i := range rr.batch.Shape.Guessed {
			rr.batch.fill(p.Words, &rr.batch.Shape.Guessed[i], against)
		}
	}
	var b RowBaseline
	for ; changed != 0; changed &= changed - 1 {
		bit := changed & -changed
		r, code := p.Row(bit), rr.Reader.Peek()
		if code&1 == 0 {
			rr.readNudge(r.Shape, p.WordsOf(r), code)
			continue
		}
		if code&7 == wholeCode || r.Shape.HasTails {
			p.UnshareRows()
		}
		against.RowBaseline(&b, bit)
		rr.ReadChange(p, p.Row(bit), &b)
		if rr.Reader.Err() != nil {
			return
		}
	}
}

// readNudge applies the nudge in the low bits of code to words, which must hold their guesses.
func (rr *RowReader) readNudge(shape *state.Shape, words []uint64, code uint64) {
	guessed, misses, length := shape.Guessed, uint64(0), uint(0)
	if n := uint(len(guessed)); n-1 < MaxTabled {
		entry := nudgeMisses[n][uint8(code>>1)]
		misses, length = entry.value(), entry.length()
	} else if n-1 < maxNudged {
		misses, length = missesOf(code, len(guessed))
	}
	beyond := int64(length) - 1
	for i := len(guessed) - 1; i >= 0; i, misses = i-1, misses>>2 {
		g := &guessed[i]
		word := words[g.At] + misses&3 - asGuessed
		words[g.At], beyond = word, beyond|int64(word)|(g.Max-int64(word))
	}
	rr.Reader.Skip(int(length))
	if beyond < 0 {
		rr.Reader.Fail(errNudge)
	}
}
