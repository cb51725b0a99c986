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
	// runs[:runCount] has further blocks, as runs. A packet with a run always fits one datagram.
	runCount int
	runs     [3]sentRun
}

type sentBlock struct {
	peerBlock *peerBlock
	sentVersion
}

// sentRun is the whole versions of count consecutive blocks, from number on, that were all sent with the same serial.
type sentRun struct {
	number uint64
	first  sentVersion
	count  int
}

// addRun notes the blocks of a run as sent.
func (sent *sentPacket) addRun(peerBlocks []*peerBlock) {
	for len(peerBlocks) > 0 {
		first, n := peerBlocks[0], 0
		sv := sentVersion{version: first.base.version.next, serial: first.serial + 1}
		longest := peerBlocks
		if sent.runCount == len(sent.runs) {
			longest = peerBlocks[:1]
		}
		for ; n < len(longest) && longest[n].serial+1 == sv.serial; n++ {
			pb := longest[n]
			pb.serial++
			pb.base.version.next.refs++
		}
		peerBlocks = peerBlocks[n:]
		if n == 1 {
			sent.blocks = append(sent.blocks, sentBlock{first, sv})
		} else {
			sent.runs[sent.runCount] = sentRun{first.number, sv, n}
			sent.runCount++
		}
	}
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
	for _, run := range sent.runs[:sent.runCount] {
		p.acknowledgeRun(run)
	}
	sent.acked, sent.blocks, sent.runCount = true, sent.blocks[:0], 0
	sent.release()
}

// acknowledgeRun makes baselines of a run. It finds the peer's blocks by number, since some may have been closed after it
// was sent.
func (p *Peer) acknowledgeRun(run sentRun) {
	at, _ := p.search(run.number)
	peerBlocks, sv := p.peerBlocks[at:], run.first
	for number := run.number; number < run.number+uint64(run.count); number++ {
		next := sv.version.neighbour
		if len(peerBlocks) > 0 && peerBlocks[0].number == number {
			peerBlocks[0].acknowledge(sv)
			peerBlocks = peerBlocks[1:]
		} else {
			sv.version.release()
		}
		sv.version = next
	}
}

func (sent *sentPacket) release() {
	sent.private.Replace(store.Version{})
	for _, b := range sent.blocks {
		b.version.release()
	}
	for _, run := range sent.runs[:sent.runCount] {
		for v := run.first.version; run.count > 0; v, run.count = v.neighbour, run.count-1 {
			v.release()
		}
	}
	sent.blocks, sent.runCount = sent.blocks[:0], 0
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
