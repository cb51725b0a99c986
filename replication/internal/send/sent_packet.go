package send

import (
	"time"

	"github.com/archenet/archenet/internal/congestion"
	"github.com/archenet/archenet/replication/internal/store"
)

// sentPacket is a packet that awaits its ack. The versions in it may become baselines.
type sentPacket struct {
	// snapshot counts the peer's snapshots, and sharedSnapshot the sender's.
	sequence, snapshot, sharedSnapshot, tick int64
	// mark, lateness and isFirst are only for a packet with a sequence. lateness is how long after mark.At it may really
	// have left, and isFirst is true if it began its snapshot.
	mark                          congestion.Mark
	lateness                      time.Duration
	isFirst                       bool
	acked, fragmented, isStreamed bool
	// chance is how likely a packet with a sequence was thought to arrive.
	chance  float64
	bytes   int
	private store.Version
	// priority is the least that won a place in its snapshot, or zero if all did. It is zero too once it has been given back.
	priority float32
	// Its blocks are those from firstBlock to endBlock in the peer's log. A streamed packet has them in streamedBlocks.
	firstBlock, endBlock int64
	streamedBlocks       []sentBlock
	events               sentEvents
}

// sentBlock is a block's version in a packet.
type sentBlock struct {
	page                    *store.Page
	present, sent, returned uint64
	number                  uint64
	// at is the index that the block had in [Peer.blocks].
	at, serial int32
}

// blockLog has the blocks of a peer's unexpired datagrams, oldest first. Each has a position that counts all before it.
type blockLog struct {
	blocks []sentBlock
	// start is the position of blocks[0]. Those before the position expired are no longer needed.
	start, expired int64
}

func (l *blockLog) end() int64 { return l.start + int64(len(l.blocks)) }

// makeRoom makes room for n more blocks.
func (l *blockLog) makeRoom(n int) {
	if len(l.blocks)+n <= cap(l.blocks) {
		return
	}
	kept := l.blocks[l.expired-l.start:]
	if need := len(kept) + n; 3*need > 2*cap(l.blocks) {
		l.blocks = make([]sentBlock, 0, 3*need+64)
	}
	l.blocks, l.start = append(l.blocks[:0], kept...), l.expired
}

// refit gives back the memory of a log that has become far shorter.
func (l *blockLog) refit() {
	if kept := l.blocks[l.expired-l.start:]; cap(l.blocks) > 16*len(kept)+256 {
		l.blocks, l.start = append(make([]sentBlock, 0, 3*len(kept)+64), kept...), l.expired
	}
}

func (p *Peer) blocksOf(sent *sentPacket) []sentBlock {
	if sent.isStreamed {
		return sent.streamedBlocks
	}
	return p.log.blocks[sent.firstBlock-p.log.start : sent.endBlock-p.log.start]
}

// putOnStream notes that the newest packet has no sequence. Its blocks leave the log, as it does not expire with the datagrams.
func (p *Peer) putOnStream(sent *sentPacket) {
	sent.streamedBlocks = append(sent.streamedBlocks[:0], p.blocksOf(sent)...)
	sent.isStreamed, p.log.blocks = true, p.log.blocks[:sent.firstBlock-p.log.start]
	for _, b := range sent.streamedBlocks {
		p.blocks[b.at].onStream = true
	}
	p.streamed, p.streamBytes = append(p.streamed, sent), p.streamBytes+sent.bytes
	p.privateOnStream = p.privateOnStream || sent.private.Serial != 0
	p.events.putOnStream(&sent.events)
}

// takeOffStream lets the blocks of a streamed packet be sent again.
func (p *Peer) takeOffStream(sent *sentPacket) {
	for _, b := range sent.streamedBlocks {
		p.findBlock(b.number).onStream = false
	}
}

// acknowledge makes baselines of what the packet carried.
func (p *Peer) acknowledge(sent *sentPacket) {
	isShortLived := p.lastPrivate.Serial-sent.private.Serial >= store.LateVersions && !store.IsKeptLong(sent.private.Tick, 0)
	if sent.private.Serial > p.privateBase.Serial && !isShortLived {
		p.events.movedBase(&sent.events, sent.private.Tick-p.privateBase.Tick)
		p.privateBase.Replace(sent.private)
	}
	p.events.acknowledge(&sent.events)
	// Blocks may have come and gone since, which moves all the later ones by the same number of places.
	carried, moved := p.blocksOf(sent), 0
	for i := range carried {
		b := &carried[i]
		at := int(b.at) + moved
		if uint(at) >= uint(len(p.blocks)) || p.blocks[at].number != b.number {
			at = p.seek(0, b.number)
			moved = at - int(b.at)
			if at == len(p.blocks) || p.blocks[at].number != b.number {
				continue
			}
		}
		p.acknowledgeBlock(&p.blocks[at], b, sent)
	}
	sent.acked = true
	sent.private.Replace(store.Version{})
}

func (p *Peer) recycle(sent *sentPacket) {
	sent.private.Replace(store.Version{})
	clear(sent.streamedBlocks)
	p.packets.Put(sent)
}

func (p *Peer) newPacket(sharedSnapshot, tick int64) *sentPacket {
	sent := p.packets.Take()
	sent.snapshot, sent.sharedSnapshot, sent.tick, sent.firstBlock, sent.endBlock = p.snapshot, sharedSnapshot, tick, p.log.end(), p.log.end()
	sent.lateness, sent.acked, sent.isStreamed, sent.priority, sent.events.runCount = 0, false, false, 0, 0
	return sent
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
		p.loss.settle(sent)
		p.log.expired = sent.endBlock
		p.recycle(sent)
		n++
	}
	p.datagrams = p.datagrams[:copy(p.datagrams, p.datagrams[n:])]
}
