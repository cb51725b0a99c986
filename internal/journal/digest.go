package journal

import (
	"slices"

	"github.com/archenet/archenet/internal/state"
)

// fieldBits is how much of each field's hash is kept. A few bits are enough: Digest.Whole finds the tick that differs,
// and these only suggest the field.
const fieldBits = 4

// Digest is a short hash of one tick's state. Comparing digests finds the first tick, and the fields, at which a
// resimulation differs from its recording.
type Digest struct {
	Whole  uint16
	Fields []uint8
}

// Digester works out the digests of one world.
type Digester struct {
	// Names names each of Digest.Fields. Before its fields, each component has one more hash, which covers which entities
	// have it, and its strings and slices.
	Names []string
	// starts has the index in Names of each component's first hash.
	starts []int
	sums   []uint64
}

// NewDigester returns the digester of a world.
func NewDigester(w *state.World) *Digester {
	d := &Digester{Names: []string{"(entities)"}}
	for _, c := range w.Components {
		d.starts = append(d.starts, len(d.Names))
		d.Names = append(d.Names, c.Name)
		for _, f := range c.Fields {
			d.Names = append(d.Names, f.Name)
		}
	}
	d.sums = make([]uint64, len(d.Names))
	return d
}

// mixHash folds v into the hash h. Recordings depend on it, so it must not change.
func mixHash(h, v uint64) uint64 {
	h = (h*0x9e3779b97f4a7c15 ^ v) * 0xbf58476d1ce4e5b9
	h = (h ^ h>>32) * 0x94d049bb133111eb
	return h ^ h>>32
}

// Digest overwrites out with the digest of exact state.
func (d *Digester) Digest(out *Digest, exact List) {
	clear(d.sums)
	for _, e := range exact {
		id := uint64(e.ID)
		d.sums[0] += mixHash(id, 0)
		for piece := range e.Pieces() {
			sums, presence := d.sums[d.starts[piece.Index]:], mixHash(id, 0)
			for _, word := range piece.Tail {
				presence = mixHash(presence, word)
			}
			sums[0] += presence
			for i, word := range piece.Fixed {
				sums[1+i] += mixHash(id, word)
			}
		}
	}
	all := uint64(0)
	out.Fields = out.Fields[:0]
	for _, sum := range d.sums {
		all = mixHash(all, sum)
		out.Fields = append(out.Fields, uint8(sum>>(64-fieldBits)))
	}
	out.Whole = uint16(all)
}

// Differing names the fields whose hashes differ.
func (d *Digester) Differing(a, b Digest) (names []string) {
	for i, name := range d.Names {
		if a.Fields[i] != b.Fields[i] {
			names = append(names, name)
		}
	}
	return names
}

// blockDigests codes a block's digests together, field by field: most fields change on every tick or on hardly any.
type blockDigests struct {
	wholes []uint16
	// fields has each tick's hashes, one tick after another.
	fields []uint8
}

func (ds *blockDigests) add(d Digest) {
	ds.wholes = append(ds.wholes, d.Whole)
	ds.fields = append(ds.fields, d.Fields...)
}

func (ds *blockDigests) at(tick int) Digest {
	n := len(ds.fields) / len(ds.wholes)
	return Digest{ds.wholes[tick], ds.fields[tick*n:][:n]}
}

// write encodes the digests and empties the list. For each field it writes the first tick's hash. Then, if most ticks
// change it, it writes every other tick's. Otherwise it writes each change, after the number of unchanged ticks.
func (ds *blockDigests) write(w *Writer, fields int) {
	for _, all := range ds.wholes {
		w.Bits(uint64(all), 16)
	}
	ticks := len(ds.wholes)
	for f := 0; f < fields && ticks > 0; f++ {
		hash := func(tick int) uint64 { return uint64(ds.fields[tick*fields+f]) }
		changes := 0
		for tick := 1; tick < ticks; tick++ {
			if hash(tick) != hash(tick-1) {
				changes++
			}
		}
		dense := 2*changes > ticks
		w.Bits(hash(0), fieldBits)
		w.Bool(dense)
		if !dense {
			w.Gamma(uint64(changes))
		}
		for tick, last := 1, 0; tick < ticks; tick++ {
			if !dense && hash(tick) == hash(last) {
				continue
			}
			if !dense {
				w.Gamma(uint64(tick - last - 1))
			}
			w.Bits(hash(tick), fieldBits)
			last = tick
		}
	}
	w.Align()
	ds.wholes, ds.fields = ds.wholes[:0], ds.fields[:0]
}

func (ds *blockDigests) read(r *Reader, ticks, fields int) {
	ds.wholes = ds.wholes[:0]
	for range ticks {
		ds.wholes = append(ds.wholes, uint16(r.Bits(16)))
	}
	ds.fields = slices.Grow(ds.fields[:0], ticks*fields)[:ticks*fields]
	for f := 0; f < fields && ticks > 0; f++ {
		hash := r.Bits(fieldBits)
		dense := r.Bool()
		changes := uint64(ticks - 1)
		if !dense {
			changes = r.Gamma()
		}
		for tick := 0; tick < ticks; changes-- {
			run := uint64(ticks)
			if dense {
				run = 1
			} else if changes > 0 {
				run = min(r.Gamma(), run) + 1
			}
			for end := min(ticks, tick+int(run)); tick < end; tick++ {
				ds.fields[tick*fields+f] = uint8(hash)
			}
			if changes > 0 {
				hash = r.Bits(fieldBits)
			}
		}
	}
	r.Align()
}
