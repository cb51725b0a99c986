package replication

import (
	"encoding/binary"
	"math"
	"time"

	"github.com/archenet/archenet/internal/serial"
	"github.com/archenet/archenet/wire"
)

const (
	// frameBytes is a datagram's prefix, sequence and tick. With its flags and its end, a packet takes one more.
	frameBytes          = 5
	packetHeaderBytes   = frameBytes + 1
	fragmentHeaderBytes = 4
	// maxFragments bounds the datagrams of one packet. A larger one would seldom arrive whole, so it takes the stream.
	maxFragments = 8
	// maxBrokenPackets is how many fragmented packets may be lost in a row before the next takes the stream.
	maxBrokenPackets = 3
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

	// flight is the open packet, if there is one, and body its bits, as for a datagram.
	flight     *flight
	body, part wire.Writer
	reframed   []byte
	onStream   bool
	cursor     blockCursor
	holdsOlder bool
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
	header := uint64(p.peer.prefix) | uint64(p.peer.sequence+1)&lowBits(sequenceBits)<<9 | uint64(p.sender.capture.tick)&lowBits(serial.TickBits)<<24
	if hasPrivate {
		header |= 2 << (8 * frameBytes)
	}
	p.body.Bits(header, 8*frameBytes+2)
}

// addPrivate opens a packet, and returns where to write its private section.
func (p *packer) addPrivate(v version) *wire.Writer {
	p.open(true, false)
	p.flight.private.replace(v)
	return &p.body
}

// addBlocks adds to the open packet, starts a new one whenever a block would not fit, and sends them all.
func (p *packer) addBlocks(plans []blockPlan, onStream bool) {
	s, room := p.sender, 8*p.sender.maxDatagram-maxBlockHeaderBits
	if onStream {
		room = math.MaxInt
	}
	for len(plans) > 0 {
		first := &plans[0]
		size := first.body.bits
		if first.run > 0 {
			size = first.base.first.body.bits
		}
		if p.flight == nil || p.body.BitLen()+size > room {
			p.flush()
			p.open(false, onStream)
		}
		next := blockCursor{number: first.link.number}
		if first.base != nil {
			if next.age = uint64(s.capture.tick - first.base.tick); first.earlier != nil {
				next.gap = uint64(first.base.tick - first.earlier.tick)
			}
		}
		if next != p.cursor {
			p.cursor.jump(&p.body, next)
		}
		if first.run > 0 {
			links, body := p.peer.cutRun(first, room-p.body.BitLen())
			p.body.AppendFrom(&s.bodies, body.at, body.bits)
			p.cursor.number += uint64(len(links))
			if p.flight.carryRun(links); first.run == 0 {
				plans = plans[1:]
			}
			continue
		}
		n, size := followers(plans, room-p.body.BitLen())
		p.body.AppendFrom(&s.bodies, first.body.at, size)
		p.cursor.number += uint64(n)
		p.holdsOlder = p.flight.carry(plans[:n]) || p.holdsOlder
		for i := 0; s.Meter != nil && i < n; i++ {
			p.meter(&plans[i])
		}
		plans = plans[n:]
	}
	p.flush()
}

// followers counts the first plan and those after it that need no header, fit the room, and have their bodies
// in one piece, as they do when they were all encoded for one client. It also returns their bits.
func followers(plans []blockPlan, room int) (n, size int) {
	first := &plans[0]
	start, number, baseTick, earlierTick := first.body.at, first.link.number, tickOf(first.base), tickOf(first.earlier)
	for n, size = 1, first.body.bits; n < len(plans); n++ {
		plan := &plans[n]
		if plan.run > 0 || plan.body.at != start+size || size+plan.body.bits > room || plan.link.number != number+uint64(n) ||
			tickOf(plan.base) != baseTick || tickOf(plan.earlier) != earlierTick {
			break
		}
		size += plan.body.bits
	}
	return n, size
}

func tickOf(e *edition) int64 {
	if e == nil {
		return -1
	}
	return e.tick
}

// meter watches a body being written once more, as it may be shared, or one of several tried.
func (p *packer) meter(plan *blockPlan) {
	s := p.sender
	s.rows.meter = s.Meter
	p.part.Reset()
	s.writeBlock(&p.part, plan)
	s.rows.meter = nil
}

// jump writes the header of a block that does not follow the one before, or has other baselines.
func (c *blockCursor) jump(w *wire.Writer, next blockCursor) {
	w.Bool(false)
	w.Gamma(next.number - c.number + 1)
	sameAges := next.age == c.age && next.gap == c.gap
	if w.Bool(sameAges); !sameAges {
		w.Gamma(next.age)
		w.Gamma(next.gap)
	}
	*c = next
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
		if !r.Bool() || next.age == 0 && next.gap != 0 {
			r.Fail(errBlockHeader)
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
	// No block follows, and the jump is zero.
	p.body.Bits(0b10, 2)
	packet := p.body.Bytes()
	if p.holdsOlder {
		packet[frameBytes] |= 1
	}
	onStream := p.onStream || len(packet) > maxFragments*(limit-fragmentHeaderBytes)
	if f.fragmented = len(packet) > limit; f.fragmented && peer.brokenPackets >= maxBrokenPackets {
		onStream, peer.brokenPackets = true, 0
	}
	if onStream {
		p.reframed = binary.LittleEndian.AppendUint64(append(p.reframed[:0], peer.prefix), uint64(p.sender.capture.tick))
		p.reframed = append(p.reframed, packet[frameBytes:]...)
		packet = p.reframed
	}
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
	peer.sequence++
	f.sequence, peer.datagrams = peer.sequence, append(peer.datagrams, f)
	if !f.fragmented {
		peer.outlet.SendDatagram(packet)
		return
	}
	p.sendFragments(packet, limit-fragmentHeaderBytes)
}

// sendFragments cuts a packet into datagrams: the prefix, a set bit and the sequence, the index and count, then bytes.
func (p *packer) sendFragments(packet []byte, size int) {
	count := (len(packet) + size - 1) / size
	for i := range count {
		p.reframed = append(p.reframed[:0], packet[0], packet[1]|1, packet[2], byte(i|count<<4))
		p.reframed = append(p.reframed, packet[i*size:min(len(packet), (i+1)*size)]...)
		p.peer.outlet.SendDatagram(p.reframed)
		p.bytes += fragmentHeaderBytes
	}
}
