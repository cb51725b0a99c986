package send

import (
	"encoding/binary"
	"math"

	"github.com/archenet/archenet/internal/serial"
	"github.com/archenet/archenet/replication/internal/bitset"
	"github.com/archenet/archenet/replication/internal/codec"
	"github.com/archenet/archenet/replication/internal/store"
	"github.com/archenet/archenet/wire"
)

const (
	// maxBlockHeaderBits is room for a block's number and ages, and for the end of the packet.
	maxBlockHeaderBits = 184
	// endMarker ends the blocks: a clear flag, and a jump of zero.
	endMarker, endMarkerBits = 0b10, 2
)

// packer fills one peer's packets for one snapshot.
type packer struct {
	encoder *encoder
	peer    *Peer
	// bytes is what the snapshot has taken so far.
	bytes int
	// priority is the least that the budget has granted, or zero if it has held nothing back.
	priority float32
	// The packets so far have covered the peer's first spokenFor blocks in their still ranges. busyDone of those are busy.
	spokenFor, busyDone int

	// current is the open packet, or nil. body has its bits, with a datagram's header.
	current    *sentPacket
	body, part wire.Writer
	onStream   bool
	cursor     codec.BlockCursor
	// olderAge is the age of the oldest version that a later packet may name for an entity of this one's blocks that has been
	// held back, or zero if there is none.
	olderAge int64
}

func (p *packer) begin(encoder *encoder, peer *Peer) {
	p.encoder, p.peer, p.bytes, p.spokenFor, p.busyDone, p.priority = encoder, peer, 0, 0, 0, 0
}

func (p *packer) open(hasPrivate, onStream bool) {
	p.current = p.peer.newPacket(p.encoder.blocks.snapshot, p.encoder.captured.Tick)
	p.onStream, p.cursor, p.olderAge = onStream, codec.BlockCursor{}, 0
	p.body.Reset()
	p.body.Grow(p.encoder.maxDatagram)
	p.body.Bits(uint64(p.peer.prefix), 8)
	p.body.Bool(false) // It is not a fragment.
	p.body.Bits(uint64(p.peer.sequence+1)&bitset.LowBits(codec.SequenceBits), codec.SequenceBits)
	p.body.Bits(uint64(p.encoder.captured.Tick)&bitset.LowBits(serial.TickBits), serial.TickBits)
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
	used, limit := p.body.BitLen()+endMarkerBits+codec.NoneStillBits, 8*p.encoder.maxDatagram
	if used <= limit {
		return limit - used
	}
	fragment := limit - 8*codec.FragmentHeaderBytes
	return fragment - 1 - (used-1)%fragment
}

// addBlocks adds to the open packet, starts a new one whenever a block would not fit, and sends them all.
func (p *packer) addBlocks(plans []blockPlan, onStream bool) {
	s, peer, room := p.encoder, p.peer, 8*p.encoder.maxDatagram-maxBlockHeaderBits
	if onStream {
		room = math.MaxInt
	}
	peer.log.makeRoom(len(plans))
	// Bodies that lie end to end, with no header between them, are copied in one piece.
	var pending span
	copyPending := func() {
		p.body.AppendFrom(&s.encodings.bodies, pending.at, pending.bits)
		pending = span{}
	}
	for i := range plans {
		plan := &plans[i]
		pb := &peer.blocks[plan.at]
		if plan.body.bits == 0 {
			s.encode(peer, plan)
		}
		if p.current == nil || p.body.BitLen()+pending.bits+plan.body.bits > room {
			copyPending()
			p.flushBefore(plan.at)
			p.open(false, onStream)
		}
		header := s.headerOf(pb, plan)
		if pending.bits > 0 && (header != p.cursor || pending.end() != plan.body.at) {
			copyPending()
		}
		if header != p.cursor {
			p.cursor.WriteJump(&p.body, header)
		}
		pending = span{plan.body.at - pending.bits, pending.bits + plan.body.bits}
		p.cursor.Number++
		pb.serial++
		peer.log.blocks = append(peer.log.blocks, sentBlock{})
		b := &peer.log.blocks[len(peer.log.blocks)-1]
		b.page, b.present, b.sent, b.returned = pb.source.page, plan.present, plan.sent, plan.returned
		b.number, b.at, b.serial = pb.number, int32(plan.at), pb.serial
		p.current.endBlock++
		if pb.olderRows != 0 {
			p.olderAge = max(p.olderAge, peer.past.oldestAge(pb, s.captured.Tick))
		}
		if s.Meter != nil {
			p.meter(plan)
		}
	}
	copyPending()
	p.flush()
}

// headerOf returns a planned block's number and the ages of its baselines.
func (s *Sender) headerOf(pb *peerBlock, plan *blockPlan) codec.BlockCursor {
	header := codec.BlockCursor{Number: pb.number}
	if plan.basePresent != 0 {
		header.Age = uint64(s.captured.Tick - pb.base.tick)
	}
	if plan.earlier != 0 {
		earlier := s.blocks.tickOf(pb.base.snapshot - int64(plan.earlier))
		header.Gap = uint64(pb.base.tick - earlier)
		if plan.earliest != 0 {
			header.EarlierGap = uint64(earlier - s.blocks.tickOf(pb.base.snapshot-int64(plan.earliest)))
		}
	}
	return header
}

// meter writes a block again with the meter on, and discards the bits. The first writing cannot be metered, because it may
// be shared between clients, or tried and not sent.
func (p *packer) meter(plan *blockPlan) {
	s := p.encoder
	s.rows.Meter = s.Meter
	p.part.Reset()
	s.rows.Write(&p.part, s.describe(p.peer, plan))
	s.rows.Meter = nil
}

// flush sends the open packet, which no block will follow in its lane.
func (p *packer) flush() { p.flushBefore(len(p.peer.blocks)) }

// flushBefore sends the open packet: as a datagram, as a few, or on the stream. The next packet will start with the peer's
// block at an index.
func (p *packer) flushBefore(next int) {
	sent, peer, limit, outbox := p.current, p.peer, p.encoder.maxDatagram, &p.encoder.outbox
	if sent == nil {
		return
	}
	p.body.Bits(endMarker, endMarkerBits)
	if p.olderAge != 0 {
		codec.WriteOlderAge(&p.body, p.olderAge)
	}
	p.writeStill(max(next, p.spokenFor))
	p.current, sent.priority = nil, p.priority
	packet := p.body.Bytes()
	if p.olderAge != 0 {
		packet[codec.FrameBytes] |= 1
	}
	onStream := p.onStream || p.weighLength(sent, packet)
	sent.fragmented = len(packet) > limit && !p.encoder.OnStream
	if sent.fragmented && peer.loss.inARow >= maxLostFragmented {
		onStream, peer.loss.inARow = true, 0
	}
	if onStream {
		header := [9]byte{peer.prefix}
		binary.LittleEndian.PutUint64(header[1:], uint64(sent.tick)<<codec.StreamKindBits|codec.SnapshotOnStream)
		sent.bytes = outbox.add(header[:], packet[codec.FrameBytes:], true)
		p.bytes += sent.bytes
		peer.putOnStream(sent)
		return
	}
	if sent.fragmented {
		sent.bytes = p.sendFragments(sent, packet)
	} else {
		// On the stream it keeps its sequence, so it is acknowledged and timed as a datagram is.
		sent.bytes, sent.chance = outbox.add(nil, packet, p.encoder.OnStream), 1-peer.loss.share
	}
	p.bytes += sent.bytes
	peer.sequence++
	sent.mark, sent.isFirst = peer.Congestion.SentDatagram(p.encoder.sentAt, sent.bytes), p.bytes == sent.bytes
	sent.sequence, peer.datagrams = peer.sequence, append(peer.datagrams, sent)
}
