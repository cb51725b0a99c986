package receive

import (
	"errors"

	"github.com/archenet/archenet/replication/internal/bitset"
	"github.com/archenet/archenet/replication/internal/codec"
)

var errFragment = errors.New("a bad fragment")

// partialPacket is a packet of which some fragments have come.
type partialPacket struct {
	sequence    int64
	count, have uint8
	parts       [codec.MaxFragments][]byte
}

// reassembly holds the last few fragmented packets.
type reassembly struct {
	partials [16]partialPacket
	whole    []byte
}

// add takes a fragment, and returns its packet once all have come.
func (r *reassembly) add(sequence int64, datagram []byte) ([]byte, error) {
	if len(datagram) <= codec.FragmentHeaderBytes {
		return nil, errFragment
	}
	index, count := datagram[3]&15, datagram[3]>>4
	if count < 2 || count > codec.MaxFragments || index >= count {
		return nil, errFragment
	}
	p := &r.partials[sequence%int64(len(r.partials))]
	if p.sequence != sequence || p.count != count {
		p.sequence, p.count, p.have = sequence, count, 0
	}
	p.parts[index] = append(p.parts[index][:0], datagram[codec.FragmentHeaderBytes:]...)
	p.have |= 1 << index
	if p.have != uint8(bitset.LowBits(int(count))) {
		return nil, nil
	}
	r.whole, p.have = r.whole[:0], 0
	for _, part := range p.parts[:count] {
		r.whole = append(r.whole, part...)
	}
	return r.whole, nil
}
