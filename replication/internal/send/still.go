package send

import (
	"github.com/archenet/archenet/replication/internal/codec"
)

// stillRangesPerPacket bounds what a packet spends on saying which blocks are still. If there are more, they take turns.
const stillRangesPerPacket = 4

// writeStill ends a packet by telling the client which of the blocks that it does not carry are still. The packet speaks for
// the peer's blocks from where the last one stopped, up to the index end.
func (p *packer) writeStill(end int) {
	s, blocks, carried := p.encoder, p.peer.blocks, p.peer.blocksOf(p.current)
	from := p.spokenFor
	p.spokenFor = end
	if len(carried) == len(s.busy) {
		codec.WriteAllStill(&p.body)
		return
	}
	ranges, stillCount := s.stillRanges[:0], 0
	// A range ends at each busy block that the packet does not carry.
	endRange := func(at int) {
		if stillCount > 0 {
			ranges = append(ranges, codec.BlockRange{First: blocks[from].number, Last: blocks[at-1].number})
		}
		from, stillCount = at+1, 0
	}
	next := from
	for ; p.busyDone < len(s.busy) && s.busy[p.busyDone] < end; p.busyDone++ {
		at := s.busy[p.busyDone]
		stillCount, next = stillCount+at-next, at+1
		if len(carried) > 0 && int(carried[0].at) == at {
			carried = carried[1:]
		} else {
			endRange(at)
		}
	}
	stillCount += end - next
	endRange(end)
	s.stillRanges = ranges
	if len(ranges) > stillRangesPerPacket {
		ranges = ranges[p.peer.snapshot*stillRangesPerPacket%int64(len(ranges)):]
	}
	codec.WriteStill(&p.body, ranges[:min(len(ranges), stillRangesPerPacket)], p.bitsLeft())
}
