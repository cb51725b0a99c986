package main

import (
	"bytes"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/archenet/archenet/wire"
)

// plainPacker is what the library is compared with: it moves a byte at a time.
type plainPacker struct {
	bytes []byte
	at    int
}

func (p *plainPacker) write(value uint64, width int) {
	for end := p.at + width; p.at < end; {
		if p.at%8 == 0 {
			p.bytes = append(p.bytes, 0)
		}
		n := min(end-p.at, 8-p.at&7)
		p.bytes[p.at>>3] |= byte(value&(1<<n-1)) << (p.at & 7)
		value, p.at = value>>n, p.at+n
	}
}

func (p *plainPacker) read(width int) (value uint64) {
	for start := p.at; p.at < start+width; {
		n := min(start+width-p.at, 8-p.at&7)
		value |= uint64(p.bytes[p.at>>3]>>(p.at&7)) & (1<<n - 1) << (p.at - start)
		p.at += n
	}
	return value
}

// runWire packs fields of random widths. There are too many for a branch predictor to learn them.
func runWire(o options) (report, error) {
	const count, rounds = 1 << 17, 41
	random := rand.New(rand.NewPCG(o.seed, 1))
	widths, values, got := make([]uint8, count), make([]uint32, count), make([]uint32, count)
	for i := range widths {
		widths[i] = uint8(1 + random.IntN(32))
		values[i] = random.Uint32() >> (32 - widths[i])
	}
	var w wire.Writer
	var plain plainPacker
	passes := [...]func(){
		func() {
			w.Reset()
			for i, width := range widths {
				w.Bits(uint64(values[i]), int(width))
			}
		},
		func() {
			plain = plainPacker{bytes: plain.bytes[:0]}
			for i, width := range widths {
				plain.write(uint64(values[i]), int(width))
			}
		},
		func() {
			r := wire.NewReader(w.Bytes())
			for i, width := range widths {
				got[i] = uint32(r.Bits(int(width)))
			}
		},
		func() {
			r := plainPacker{bytes: plain.bytes}
			for i, width := range widths {
				got[i] = uint32(r.read(int(width)))
			}
		},
	}
	const write, plainWrite, read, plainRead = 0, 1, 2, 3
	var times [len(passes)]timings
	for i, pass := range passes {
		pass()
		times[i] = make(timings, 0, rounds)
	}
	verified, allocs := true, uint64(0)
	err := o.profile(func() error {
		before := allocations()
		for range rounds {
			for i, pass := range passes {
				clear(got)
				start := time.Now()
				pass()
				times[i].since(start)
				verified = verified && bytes.Equal(w.Bytes(), plain.bytes) && (i < read || slices.Equal(got, values))
			}
		}
		allocs = allocations() - before
		return nil
	})
	ns := func(pass int) float64 { return 1000 * times[pass].medianMicroseconds() / count }
	return report{
		{"write_ns", ns(write)}, {"plain_write_ns", ns(plainWrite)}, {"write_speedup", ns(plainWrite) / ns(write)},
		{"read_ns", ns(read)}, {"plain_read_ns", ns(plainRead)}, {"read_speedup", ns(plainRead) / ns(read)},
		{"allocs", allocs}, {"verified", verified},
	}, err
}
