package send

import (
	"github.com/archenet/archenet/replication/internal/codec"
	"github.com/archenet/archenet/replication/internal/store"
)

const (
	// A packet of more than fewFragments is mostly a rare one. The stream takes it once, where datagrams would repeat it until its ack.
	fewFragments = 8
	// maxLostFragmented is how many fragmented packets may be lost in a row before the next takes the stream.
	maxLostFragmented = 3
)

// fragmenter is an encoder's scratch for cutting packets.
type fragmenter struct {
	coders codec.Coders
	bytes  []byte
	parts  [][]byte
}

// cut returns a packet's fragments, without their headers, and then those of its parity.
func (f *fragmenter) cut(packet []byte, count, parity int) [][]byte {
	size := (len(packet) + count - 1) / count
	f.bytes = store.Zeroed(f.bytes, (count+parity)*size)
	copy(f.bytes, packet)
	f.parts = f.parts[:0]
	for i := range count + parity {
		f.parts = append(f.parts, f.bytes[i*size:(i+1)*size])
	}
	if parity > 0 {
		// It fails only for parts of unequal size, or another number of them.
		_ = f.coders.For(count, parity).Encode(f.parts)
	}
	return f.parts
}

// fragmentsOf returns how many datagrams a packet of so many bytes takes, without parity.
func (s *Sender) fragmentsOf(bytes int) int {
	if bytes <= s.maxDatagram {
		return 1
	}
	room := s.maxDatagram - codec.FragmentHeaderBytes
	return (bytes + room - 1) / room
}

// spareBytes is what is left of the peer's rate for this snapshot, after a packet.
func (p *packer) spareBytes(packet []byte) int {
	return int(p.peer.Congestion.Rate()*p.encoder.interval) - p.bytes - len(packet)
}

// weighLength notes how long a packet is, and reports whether it should take the stream for that. A private section does not if the last was long too
// and the rate allows it, since the stream would carry only one in each round trip.
func (p *packer) weighLength(sent *sentPacket, packet []byte) (needsStream bool) {
	count := p.encoder.fragmentsOf(len(packet))
	isLong, isUsual := count > fewFragments, false
	if sent.private.Serial != 0 {
		isUsual, p.peer.privateWasLong = p.peer.privateWasLong, isLong
	}
	return count > codec.MaxFragments || isLong && (!isUsual || p.spareBytes(packet) < 0)
}

// sendFragments sends a packet in several datagrams, with the parity that the loss asks for and the rate allows. It returns their bytes.
func (p *packer) sendFragments(sent *sentPacket, packet []byte) (bytes int) {
	count := p.encoder.fragmentsOf(len(packet))
	parity, chance := p.peer.loss.parityFor(count, min(codec.MaxFragments, p.spareBytes(packet)*count/len(packet)))
	sent.chance = chance
	for i, part := range p.encoder.fragmenter.cut(packet, count, parity) {
		header := [codec.FragmentHeaderBytes]byte{packet[0], packet[1] | 1, packet[2], byte(i), byte(count), byte(count*len(part) - len(packet))}
		bytes += p.encoder.outbox.add(header[:], part, false)
	}
	return bytes
}
