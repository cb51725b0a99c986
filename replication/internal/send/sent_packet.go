package send

import (
	"slices"
	"time"

	"github.com/archenet/archenet/internal/congestion"
	"github.com/archenet/archenet/replication/internal/store"
)

// sentPacket is a packet that awaits its ack. It keeps references to the versions in it, which may become baselines.
type sentPacket struct {
	sequence, snapshot int64
	// mark, lateness and isFirst are only for a packet with a sequence. lateness is how long after mark.At it may really
	// have left, and isFirst is true if it began its snapshot.
	mark              congestion.Mark
	lateness          time.Duration
	isFirst           bool
	bytes             int
	acked, fragmented bool
	private           store.Version
	blocks            []sentBlock
	events            sentEvents
}

type sentBlock struct {
	peerBlock *peerBlock
	sentVersion
}

// addBlocks notes the blocks as sent, and reports whether any has older baselines.
func (sent *sentPacket) addBlocks(plans []blockPlan) bool {
	had, older := len(sent.blocks), false
	sent.blocks = slices.Grow(sent.blocks, len(plans))[:had+len(plans)]
	blocks := sent.blocks[had:][:len(plans)]
	for i := range plans {
		pb, now := plans[i].peerBlock, plans[i].now
		pb.serial++
		now.refs++
		blocks[i], older = sentBlock{pb, sentVersion{version: now, serial: pb.serial}}, older || pb.hasOlder
	}
	return older
}

// acknowledge makes baselines of what the packet carried.
func (p *Peer) acknowledge(sent *sentPacket) {
	isShortLived := p.lastPrivate.Serial-sent.private.Serial >= store.LateVersions && !store.IsKeptLong(sent.private.Tick, 0)
	if sent.private.Serial > p.privateBase.Serial && !isShortLived {
		p.events.movedBase(&sent.events, sent.private.Tick-p.privateBase.Tick)
		p.privateBase.Replace(sent.private)
	}
	p.events.acknowledge(&sent.events)
	for _, b := range sent.blocks {
		b.peerBlock.acknowledge(b.sentVersion)
	}
	sent.acked, sent.blocks = true, sent.blocks[:0]
	sent.release()
}

func (sent *sentPacket) release() {
	sent.private.Replace(store.Version{})
	for _, b := range sent.blocks {
		b.version.release()
	}
	sent.blocks = sent.blocks[:0]
}

func (p *Peer) recycle(sent *sentPacket) {
	if !sent.acked {
		sent.release()
	}
	p.packets.Put(sent)
}

func (p *Peer) newPacket() *sentPacket {
	sent := p.packets.Take()
	sent.snapshot, sent.lateness, sent.acked, sent.events.runCount = p.snapshot, 0, false, 0
	return sent
}

// preparePackets gives each new packet room for the blocks that a datagram is likely to have.
func (p *Peer) preparePackets(fresh []sentPacket) {
	room := min(4+len(p.peerBlocks)*3/2/max(1, p.lastDatagrams/2), 256)
	slab := make([]sentBlock, room*len(fresh))
	for i := range fresh {
		fresh[i].blocks = slab[i*room:][:0:room]
	}
	p.datagrams = slices.Grow(p.datagrams, p.packets.Made+len(fresh)-len(p.datagrams))
}

// expirePackets recycles the oldest datagrams: those acknowledged, those older than any round trip, and those that later acks
// have long passed.
func (p *Peer) expirePackets(now time.Time) {
	const overtaken = 12
	n := 0
	for _, sent := range p.datagrams {
		if !sent.acked && p.ackedSnapshot-sent.snapshot < overtaken && now.Sub(sent.mark.At) < maxRoundTrip+silence {
			break
		}
		p.Congestion.Settle(sent.mark, sent.isFirst, sent.acked)
		if sent.fragmented && sent.acked {
			p.lostFragmented = 0
		} else if sent.fragmented {
			p.lostFragmented++
		}
		p.recycle(sent)
		n++
	}
	p.datagrams = p.datagrams[:copy(p.datagrams, p.datagrams[n:])]
}
