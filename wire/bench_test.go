package wire_test

import (
	"math/rand/v2"
	"testing"

	"github.com/archenet/archenet/wire"
)

// bytePacker is the plain way to pack bits: the model for tests, and the yardstick for benchmarks.
type bytePacker struct {
	buf  []byte
	bits int
}

func (p *bytePacker) write(v uint64, n int) {
	for n > 0 {
		used := p.bits & 7
		if used == 0 {
			p.buf = append(p.buf, 0)
		}
		take := min(n, 8-used)
		p.buf[len(p.buf)-1] |= byte(v&(1<<take-1)) << used
		v, n, p.bits = v>>take, n-take, p.bits+take
	}
}

func (p *bytePacker) read(n int) (v uint64) {
	for got := 0; got < n; {
		used := p.bits & 7
		take := min(n-got, 8-used)
		v |= uint64(p.buf[p.bits>>3]>>used) & (1<<take - 1) << got
		got, p.bits = got+take, p.bits+take
	}
	return v
}

var sink uint64

func BenchmarkStream(b *testing.B) {
	random := rand.New(rand.NewPCG(1, 2))
	fields := make([]field, 1<<14)
	var w, packed, gammas, varints wire.Writer
	for i := range fields {
		fields[i] = field{random.Uint64(), 1 + random.IntN(32)}
		packed.Bits(fields[i].value, fields[i].width)
		gammas.Gamma(fields[i].value & 255)
		varints.Uvarint(fields[i].value & 255)
	}
	run := func(name string, pass func() uint64) {
		b.Run(name, func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				w.Reset()
				sink += pass()
			}
			b.ReportMetric(float64(b.Elapsed())/float64(b.N*len(fields)), "ns/field")
		})
	}
	var plain bytePacker
	run("Write", func() uint64 {
		for _, f := range fields {
			w.Bits(f.value, f.width)
		}
		return uint64(w.BitLen())
	})
	run("WriteByteAtATime", func() uint64 {
		plain = bytePacker{buf: plain.buf[:0]}
		for _, f := range fields {
			plain.write(f.value, f.width)
		}
		return uint64(plain.bits)
	})
	run("Read", func() (sum uint64) {
		r := wire.NewReader(packed.Bytes())
		for _, f := range fields {
			sum += r.Bits(f.width)
		}
		return sum
	})
	run("ReadByteAtATime", func() (sum uint64) {
		r := bytePacker{buf: packed.Bytes()}
		for _, f := range fields {
			sum += r.read(f.width)
		}
		return sum
	})
	run("WriteGamma", func() uint64 {
		for _, f := range fields {
			w.Gamma(f.value & 255)
		}
		return uint64(w.BitLen())
	})
	run("ReadGamma", func() (sum uint64) {
		r := wire.NewReader(gammas.Bytes())
		for range fields {
			sum += r.Gamma()
		}
		return sum
	})
	run("ReadUvarint", func() (sum uint64) {
		r := wire.NewReader(varints.Bytes())
		for range fields {
			sum += r.Uvarint()
		}
		return sum
	})
	run("Append", func() uint64 {
		w.Bool(true)
		w.Append(&packed)
		return uint64(w.BitLen())
	})
}
