package replication

import (
	"time"

	"github.com/archenet/archenet/internal/serial"
	"github.com/archenet/archenet/wire"
)

const (
	packetHeaderBytes   = 6
	fragmentHeaderBytes = 4
	// maxFragments bounds the datagrams of one packet. A larger one would seldom arrive whole, so it takes the stream.
	maxFragments = 8
	// maxBlockHeaderBits is room for a block's number and ages.
	maxBlockHeaderBits = 128
)

// packer fills one peer's packets for one snapshot.
type packer struct {
	sender *Sender
	peer   *Peer
	now    time.Time
	// bytes is what the snapshot has taken so far.
	bytes int

	// flight is the open packet, if there is one, and body its content.
	flight          *flight
	body, out, part wire.Writer
	fragment        []byte
	onStream        bool
	cursor          blockCursor
	holdsOlder      bool
}

// blockCursor is what the next block's header is coded against.
type blockCursor struct {
	number   uint64
	age, gap uint64
}

func (p *packer) begin(sender *Sender, peer *Peer, now time.Time) {
	p.sender, p.peer, p.now, p.bytes = sender, peer, now, 0
}

func (p *packer) open(hasPrivate, onStream bool) {
	p.flight, p.onStream, p.cursor, p.holdsOlder = p.peer.newFlight(p.now), onStream, blockCursor{}, false
	p.body.Reset()
	p.body.Bool(hasPrivate)
}

func (p *packer) addPrivate(v version, section *wire.Writer) {
	p.open(true, false)
	p.flight.private.replace(v)
	p.body.Append(section)
}

// addBlock adds a block to the open packet, or to a new one if it would not fit.
func (p *packer) addBlock(plan *blockPlan, onStream bool) {
	room := 8*(p.sender.maxDatagram-packetHeaderBytes) - maxBlockHeaderBits
	if p.flight != nil && !onStream && p.body.BitLen()+plan.body.BitLen() > room {
		p.flush()
	}
	if p.flight == nil {
		p.open(false, onStream)
	}
	l := plan.link
	next := blockCursor{number: l.number}
	if plan.base.serial != 0 {
		next.age = uint64(plan.age)
		if plan.earlier.serial != 0 {
			next.gap = uint64(plan.base.tick - plan.earlier.tick)
		}
	}
	p.cursor.write(&p.body, next)
	p.body.Append(plan.body)
	p.holdsOlder = p.holdsOlder || l.olderMask != 0

	l.serial++
	plan.now.serial = l.serial
	plan.now.page.hold()
	p.flight.blocks = append(p.flight.blocks, blockFlight{l, plan.now})
	if s := p.sender; s.Meter != nil {
		// The body may be shared, or one of several tried, so the meter watches it being written once more.
		s.rows.meter = s.Meter
		p.part.Reset()
		s.writeBlock(&p.part, plan)
		s.rows.meter = nil
	}
}

// write codes next in one bit if it is the following block with the same baselines.
func (c *blockCursor) write(w *wire.Writer, next blockCursor) {
	if w.Bool(next == *c); next != *c {
		w.Gamma(next.number - c.number + 1)
		sameAges := next.age == c.age && next.gap == c.gap
		if w.Bool(sameAges); !sameAges {
			w.Gamma(next.age)
			w.Gamma(next.gap)
		}
	}
	*c = next
	c.number++
}

// read returns the next block's header, or false after the last.
func (c *blockCursor) read(r *wire.Reader) (blockCursor, bool) {
	next := *c
	if !r.Bool() {
		step := r.Gamma()
		if step == 0 {
			return next, false
		}
		next.number += min(step-1, maxBlock)
		if !r.Bool() {
			next.age, next.gap = r.Gamma(), r.Gamma()
		}
	}
	*c = next
	c.number++
	return next, r.Err() == nil
}

// flush sends the open packet: as a datagram, as a few, or on the stream.
func (p *packer) flush() {
	f, peer, limit := p.flight, p.peer, p.sender.maxDatagram
	if f == nil {
		return
	}
	p.flight = nil
	p.body.Bool(false)
	p.body.Gamma(0)
	onStream := p.onStream || p.body.BitLen()/8+packetHeaderBytes > maxFragments*(limit-fragmentHeaderBytes)

	p.out.Reset()
	p.out.Bits(uint64(peer.prefix), 8)
	if onStream {
		p.out.Bits(uint64(p.sender.capture.tick), 64)
	} else {
		peer.sequence++
		p.out.Bool(false)
		p.out.Bits(uint64(peer.sequence), sequenceBits)
		p.out.Bits(uint64(p.sender.capture.tick), serial.TickBits)
	}
	p.out.Bool(p.holdsOlder)
	p.out.Append(&p.body)
	packet := p.out.Bytes()
	f.bytes = len(packet)
	p.bytes += len(packet)

	if onStream {
		peer.streamed, peer.streamBytes = append(peer.streamed, f), peer.streamBytes+f.bytes
		peer.privateOnStream = peer.privateOnStream || f.private.serial != 0
		for _, b := range f.blocks {
			b.link.onStream = true
		}
		peer.outlet.SendStream(packet)
		return
	}
	f.sequence, peer.datagrams = peer.sequence, append(peer.datagrams, f)
	if len(packet) <= limit {
		peer.outlet.SendDatagram(packet)
		return
	}
	p.sendFragments(packet, limit-fragmentHeaderBytes)
}

// sendFragments cuts a packet into datagrams: the prefix, a set bit and the sequence, the index and count, then bytes.
func (p *packer) sendFragments(packet []byte, size int) {
	count := (len(packet) + size - 1) / size
	for i := range count {
		p.fragment = append(p.fragment[:0], packet[0], packet[1]|1, packet[2], byte(i|count<<4))
		p.fragment = append(p.fragment, packet[i*size:min(len(packet), (i+1)*size)]...)
		p.peer.outlet.SendDatagram(p.fragment)
		p.bytes += fragmentHeaderBytes
	}
}
