package receive

import (
	"errors"
	"fmt"
	"slices"

	"github.com/archenet/archenet/replication/internal/codec"
)

// maxFragmentBytes is above the size of any transport's datagram.
const maxFragmentBytes = 4 << 10

var errFragment = errors.New("a bad fragment")

// partialPacket is a packet of which some fragments have come.
type partialPacket struct {
	cut
	// parts is by index, and is empty where one has not come. have counts the others.
	parts [][]byte
	have  int
}

// cut is what all the fragments of a packet have in common.
type cut struct {
	sequence             int64
	count, size, padding int
}

// reassembly holds the last few fragmented packets.
type reassembly struct {
	partials [16]partialPacket
	coders   codec.Coders
	whole    []byte
}

// add takes a fragment, and returns its packet once enough have come.
func (r *reassembly) add(sequence int64, datagram []byte) ([]byte, error) {
	if len(datagram) <= codec.FragmentHeaderBytes || len(datagram) > maxFragmentBytes {
		return nil, errFragment
	}
	index, bytes := int(datagram[3]), datagram[codec.FragmentHeaderBytes:]
	c := cut{sequence: sequence, count: int(datagram[4]), size: len(bytes), padding: int(datagram[5])}
	if c.count < 2 || c.count > codec.MaxFragments || index >= c.count+codec.MaxFragments || c.padding >= c.count {
		return nil, errFragment
	}
	p := &r.partials[sequence%int64(len(r.partials))]
	if p.cut != c {
		p.restart(c)
	}
	if len(p.parts[index]) == 0 {
		p.parts[index], p.have = append(p.parts[index], bytes...), p.have+1
	}
	if p.have < c.count {
		return nil, nil
	}
	p.cut = cut{}
	return r.join(p.parts, c)
}

func (p *partialPacket) restart(c cut) {
	p.cut, p.have = c, 0
	p.parts = slices.Grow(p.parts[:0], c.count+codec.MaxFragments)[:c.count+codec.MaxFragments]
	for i := range p.parts {
		p.parts[i] = p.parts[i][:0]
	}
}

// join returns the packet of enough parts, and works out those that are missing.
func (r *reassembly) join(parts [][]byte, c cut) ([]byte, error) {
	if slices.ContainsFunc(parts[:c.count], func(part []byte) bool { return len(part) == 0 }) {
		if err := r.coders.For(c.count, codec.MaxFragments).ReconstructData(parts); err != nil {
			return nil, fmt.Errorf("%w: %w", errFragment, err)
		}
	}
	r.whole = r.whole[:0]
	for _, part := range parts[:c.count] {
		r.whole = append(r.whole, part...)
	}
	return r.whole[:len(r.whole)-c.padding], nil
}
