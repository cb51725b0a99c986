package send

import (
	"encoding/binary"
	"math"
	"time"

	"github.com/archenet/archenet/internal/serial"
	"github.com/archenet/archenet/replication/internal/bitset"
	"github.com/archenet/archenet/replication/internal/codec"
	"github.com/archenet/archenet/replication/internal/store"
	"github.com/archenet/archenet/wire"
)

const (
	// maxLostFragmented is how many fragmented packets may be lost in a row before the next takes the stream.
	maxLostFragmented = 3
	// maxBlockHeaderBits is room for a block's number and ages.
	maxBlockHeaderBits = 128
	// endMarker ends the blocks: a clear flag, and a jump of zero.
	endMarker, endMarkerBits = 0b10, 2
)

// packer fills one peer's packets for one snapshot.
type packer struct {
	sender *Sender
	peer   *Peer
	now    time.Time
	// bytes is what the snapshot has taken so far.
	bytes int

	// current is the open packet, or nil. body has its bits, with a datagram's header.
	current    *sentPacket
	body, part wire.Writer
	reframed   []byte
	onStream   bool
	cursor     codec.BlockCursor
	// holdsOlder tells the client that a later packet may name an older baseline than this one does, so it must keep those.
	holdsOlder bool
}

func (p *packer) begin(sender *Sender, peer *Peer, now time.Time) {
	p.sender, p.peer, p.now, p.bytes = sender, peer, now, 0
}

func (p *packer) open(hasPrivate, onStream bool) {
	p.current, p.onStream, p.cursor, p.holdsOlder = p.peer.newPacket(), onStream, codec.BlockCursor{}, false
	p.body.Reset()
	p.body.Bits(uint64(p.peer.prefix), 8)
	p.body.Bool(false) // It is not a fragment.
	p.body.Bits(uint64(p.peer.sequence+1)&bitset.LowBits(codec.SequenceBits), codec.SequenceBits)
	p.body.Bits(uint64(p.sender.captured.Tick)&bitset.LowBits(serial.TickBits), serial.TickBits)
	p.body.Bool(false) // The place of holdsOlder, which flush sets.
	p.body.Bool(hasPrivate)
}

// addPrivate opens a packet, and returns where to write its private section.
func (p *packer) addPrivate(v store.Version) *wire.Writer {
	p.open(true, false)
	p.current.private.Replace(v)
	return &p.body
}

// addEvents opens a packet of events alone, and returns where to write them: after an empty list of blocks.
func (p *packer) addEvents() *wire.Writer {
	p.open(false, false)
	p.body.Bits(endMarker, endMarkerBits)
	return &p.body
}

// bitsLeft returns what the open packet can take without needing another datagram.
func (p *packer) bitsLeft() int {
	used, limit := p.body.BitLen()+endMarkerBits, 8*p.sender.maxDatagram
	if used <= limit {
		return limit - used
	}
	fragment := limit - 8*codec.FragmentHeaderBytes
	return fragment - 1 - (used-1)%fragment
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
		if p.current == nil || p.body.BitLen()+size > room {
			p.flush()
			p.open(false, onStream)
		}
		against := first.baselines()
		next := against.Cursor(first.peerBlock.number, s.captured.Tick)
		if next != p.cursor {
			p.cursor.WriteJump(&p.body, next)
		}
		n, size := countContiguous(plans, room-p.body.BitLen())
		p.body.AppendFrom(&s.bodies, first.body.at, size)
		p.cursor.Number += uint64(n)
		p.holdsOlder = p.current.addBlocks(plans[:n]) || p.holdsOlder
		for i := 0; s.Meter != nil && i < n; i++ {
			p.meter(&plans[i])
		}
		plans = plans[n:]
	}
	p.flush()
}

// countContiguous counts the first plan and those after it that need no header, fit the room, and have their bodies
// in one piece, as they do when they were all encoded for one client. It also returns their bits.
func countContiguous(plans []blockPlan, room int) (n, size int) {
	first := &plans[0]
	start, number, ticks := first.body.at, first.peerBlock.number, first.baselineTicks()
	for n, size = 1, first.body.bits; n < len(plans); n++ {
		plan := &plans[n]
		if plan.body.at != start+size || size+plan.body.bits > room || plan.peerBlock.number != number+uint64(n) ||
			plan.baselineTicks() != ticks {
			break
		}
		size += plan.body.bits
	}
	return n, size
}

func (plan *blockPlan) baselineTicks() [3]int64 {
	return [3]int64{tickOf(plan.base), tickOf(plan.past[0]), tickOf(plan.past[1])}
}

func tickOf(v *blockVersion) int64 {
	if v == nil {
		return -1
	}
	return v.Tick
}

// meter writes a block again with the meter on, and discards the bits. The first writing cannot be metered, because it may
// be shared between clients, or tried and not sent.
func (p *packer) meter(plan *blockPlan) {
	s := p.sender
	s.rows.Meter = s.Meter
	p.part.Reset()
	s.rows.Write(&p.part, s.blockOf(plan))
	s.rows.Meter = nil
}

// flush sends the open packet: as a datagram, as a few, or on the stream.
func (p *packer) flush() {
	sent, peer, limit := p.current, p.peer, p.sender.maxDatagram
	if sent == nil {
		return
	}
	p.current = nil
	p.body.Bits(endMarker, endMarkerBits)
	packet := p.body.Bytes()
	if p.holdsOlder {
		packet[codec.FrameBytes] |= 1
	}
	onStream := p.onStream || len(packet) > codec.MaxFragments*(limit-codec.FragmentHeaderBytes)
	sent.fragmented = len(packet) > limit && !p.sender.OnStream
	if sent.fragmented && peer.lostFragmented >= maxLostFragmented {
		onStream, peer.lostFragmented = true, 0
	}
	if onStream {
		// The set bit tells this header from one with a sequence.
		p.reframed = binary.LittleEndian.AppendUint64(append(p.reframed[:0], peer.prefix), uint64(p.sender.captured.Tick)<<1|1)
		p.reframed = append(p.reframed, packet[codec.FrameBytes:]...)
		packet = p.reframed
	}
	sent.bytes = len(packet)
	p.bytes += len(packet)

	if onStream {
		peer.streamed, peer.streamBytes = append(peer.streamed, sent), peer.streamBytes+sent.bytes
		peer.privateOnStream = peer.privateOnStream || sent.private.Serial != 0
		for i := range sent.blocks {
			b := &sent.blocks[i]
			b.peerBlock.onStream, b.streamed = true, true
		}
		peer.events.putOnStream(&sent.events)
		peer.outlet.SendStream(packet)
		return
	}
	peer.sequence++
	sent.mark, sent.isFirst = peer.Congestion.SentDatagram(p.now, sent.bytes), p.bytes == sent.bytes
	sent.sequence, peer.datagrams = peer.sequence, append(peer.datagrams, sent)
	switch {
	case p.sender.OnStream:
		// It keeps its sequence, so it is acknowledged and timed as a datagram is.
		peer.outlet.SendStream(packet)
	case sent.fragmented:
		p.sendFragments(packet, limit-codec.FragmentHeaderBytes)
	default:
		peer.outlet.SendDatagram(packet)
	}
}

// sendFragments cuts a packet into datagrams: the prefix, a set bit and the sequence, the index and count, then bytes.
func (p *packer) sendFragments(packet []byte, size int) {
	count := (len(packet) + size - 1) / size
	for i := range count {
		p.reframed = append(p.reframed[:0], packet[0], packet[1]|1, packet[2], byte(i|count<<4))
		p.reframed = append(p.reframed, packet[i*size:min(len(packet), (i+1)*size)]...)
		p.peer.outlet.SendDatagram(p.reframed)
		p.bytes += codec.FragmentHeaderBytes
	}
}
