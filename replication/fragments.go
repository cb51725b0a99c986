package replication

import "errors"

var errFragment = errors.New("a bad fragment")

// partial is a packet of which some fragments have come.
type partial struct {
	sequence    int64
	count, have uint8
	parts       [maxFragments][]byte
}

// reassembly holds the last few fragmented packets.
type reassembly struct {
	partials [16]partial
	whole    []byte
}

// add takes a fragment, and returns its packet once all have come.
func (r *reassembly) add(sequence int64, datagram []byte) ([]byte, error) {
	if len(datagram) <= fragmentHeaderBytes {
		return nil, errFragment
	}
	index, count := datagram[3]&15, datagram[3]>>4
	if count < 2 || count > maxFragments || index >= count {
		return nil, errFragment
	}
	p := &r.partials[sequence%int64(len(r.partials))]
	if p.sequence != sequence || p.count != count {
		p.sequence, p.count, p.have = sequence, count, 0
	}
	p.parts[index] = append(p.parts[index][:0], datagram[fragmentHeaderBytes:]...)
	if p.have |= 1 << index; p.have != uint8(lowBits(int(count))) {
		return nil, nil
	}
	r.whole, p.have = r.whole[:0], 0
	for _, part := range p.parts[:count] {
		r.whole = append(r.whole, part...)
	}
	return r.whole, nil
}
