package replication

import (
	"math/bits"

	"github.com/archenet/archenet/internal/state"
	"github.com/archenet/archenet/wire"
)

// changes writes those of a block's suspects that are not as guessed, and returns them.
func (e *rowWriter) changes(w *wire.Writer, source *block, against *baselines, suspects uint64, since *changes) (changed uint64) {
	l := &source.public
	now, then, tabled := e.measure(source, against, suspects&^since.turned, since.offCourse)
	rows := rowFinder{layer: l, against: against}
	if against.earlier.serial == 0 && !l.page.tailed && l.page.sharesRows(against.base.page) {
		rows.groups = l.groups
	}
	b := basis{age: against.age}
	for suspects != 0 {
		others := suspects &^ tabled
		if leading := suspects & (others&-others - 1); leading != 0 {
			code, length, nudged, rest := packNudges(now, then, &l.guessed, leading)
			if changed |= nudged; length > 0 {
				w.Bits(code, length)
			}
			if suspects &^= leading ^ rest; suspects == 0 || length > packedBits {
				continue
			}
		}
		bit := suspects & -suspects
		if e.change(w, rows.find(&b, bit), &b) {
			changed |= bit
		}
		suspects &^= bit
	}
	return changed
}

// rowFinder finds rows, in order, in a layer and in its baselines.
type rowFinder struct {
	*layer
	against *baselines
	// groups is the layer's that are still to come, if its baseline is laid out alike. Then no row need be read.
	groups []group
}

func (f *rowFinder) find(b *basis, bit uint64) state.Value {
	if f.groups == nil {
		f.against.of(b, bit)
		return f.page.value(f.page.row(bit))
	}
	for f.groups[0].rows&bit == 0 {
		f.groups = f.groups[1:]
	}
	shape, from := f.groups[0].Shape, int(f.starts[bits.TrailingZeros64(bit)%blockSize])
	to := from + len(shape.Slots)
	b.shape, b.base = shape, f.against.base.page.words[from:to]
	return state.Value{Shape: shape, Words: f.page.words[from:to]}
}

// measure takes rows that differ from the baseline in guessed fields at most, and returns those that the tables cover.
// They are off their guesses by now less then.
func (e *rowWriter) measure(source *block, against *baselines, rows, offCourse uint64) (now, then *lanes, tabled uint64) {
	if e.meter != nil {
		return nil, nil, 0
	}
	if against.age < courseDepth && rows&^offCourse != 0 {
		now, then, tabled = source.courses.at(against.base.tick+against.age), source.courses.at(against.base.tick), rows&^offCourse
	}
	if rows &^= tabled; rows == 0 {
		return now, then, tabled
	}
	for rest := tabled; rest != 0; rest &= rest - 1 {
		place := bits.TrailingZeros64(rest)
		e.misses[place] = now[place] - then[place]
	}
	for p := source.public.page; rows != 0; {
		rest := e.run.gather(p, against, rows)
		if guessed := e.run.shape.Guessed; len(guessed) <= maxTabled {
			for _, row := range e.run.rows {
				e.misses[uint(row.place)%blockSize] = 0
			}
			for i := range guessed {
				e.run.guess(&guessed[i], against)
				e.run.compare(&e.misses, p.words, guessed[i].At)
			}
			tabled |= rows ^ rest
		}
		rows = rest
	}
	return &e.misses, &noLanes, tabled
}
