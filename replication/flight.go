package replication

import (
	"slices"
	"time"
)

// flight is a packet that awaits its ack. It holds the pages that may become baselines.
type flight struct {
	sequence, snapshot int64
	sent               time.Time
	bytes              int
	acked, fragmented  bool
	private            version
	blocks             []blockFlight
	// The first runCount of runs stand for more blocks. A packet that has any fits a datagram.
	runCount int
	runs     [3]runFlight
}

type blockFlight struct {
	link  *blockLink
	issue issue
}

// runFlight is the whole editions of consecutive blocks, whose links gave them one serial.
type runFlight struct {
	number uint64
	first  issue
	count  int
}

// carryRun notes the blocks of a run as sent.
func (f *flight) carryRun(links []*blockLink) {
	for len(links) > 0 {
		first, n := links[0], 0
		sent := issue{first.base.edition.next, first.serial + 1}
		longest := links
		if f.runCount == len(f.runs) {
			longest = links[:1]
		}
		for ; n < len(longest) && longest[n].serial+1 == sent.serial; n++ {
			l := longest[n]
			l.serial++
			l.base.edition.next.holders++
		}
		if links = links[n:]; n == 1 {
			f.blocks = append(f.blocks, blockFlight{first, sent})
		} else {
			f.runs[f.runCount] = runFlight{first.number, sent, n}
			f.runCount++
		}
	}
}

// carry notes the blocks as sent, and reports whether any has older baselines.
func (f *flight) carry(plans []blockPlan) bool {
	had, older := len(f.blocks), false
	f.blocks = slices.Grow(f.blocks, len(plans))[:had+len(plans)]
	blocks := f.blocks[had:][:len(plans)]
	for i := range plans {
		l, now := plans[i].link, plans[i].now
		l.serial++
		now.holders++
		blocks[i], older = blockFlight{l, issue{now, l.serial}}, older || l.hasOlder
	}
	return older
}

// land makes baselines of what the packet carried.
func (p *Peer) land(f *flight) {
	if f.private.serial > p.privateBase.serial {
		p.privateBase.replace(f.private)
	}
	for _, b := range f.blocks {
		b.link.acknowledge(b.issue)
	}
	for _, run := range f.runs[:f.runCount] {
		p.landRun(run)
	}
	f.acked, f.blocks, f.runCount = true, f.blocks[:0], 0
	f.release()
}

// landRun looks the links up, as some may have been closed since.
func (p *Peer) landRun(run runFlight) {
	at, _ := p.search(run.number)
	links, i := p.links[at:], run.first
	for number := run.number; number < run.number+uint64(run.count); number++ {
		next := i.edition.neighbour
		if len(links) > 0 && links[0].number == number {
			links[0].acknowledge(i)
			links = links[1:]
		} else {
			i.edition.release()
		}
		i.edition = next
	}
}

func (f *flight) release() {
	f.private.replace(version{})
	for _, b := range f.blocks {
		b.issue.edition.release()
	}
	for _, run := range f.runs[:f.runCount] {
		for e := run.first.edition; run.count > 0; e, run.count = e.neighbour, run.count-1 {
			e.release()
		}
	}
	f.blocks, f.runCount = f.blocks[:0], 0
}

func (p *Peer) recycle(f *flight) {
	if !f.acked {
		f.release()
	}
	p.flights.put(f)
}

func (p *Peer) newFlight(now time.Time) *flight {
	f := p.flights.take()
	f.snapshot, f.sent, f.acked = p.snapshot, now, false
	return f
}

// prepareFlights gives each room for the blocks that a datagram is likely to have.
func (p *Peer) prepareFlights(fresh []flight) {
	room := min(4+len(p.links)*3/2/max(1, p.lastDatagrams/2), 256)
	slab := make([]blockFlight, room*len(fresh))
	for i := range fresh {
		fresh[i].blocks = slab[i*room:][:0:room]
	}
	p.datagrams = slices.Grow(p.datagrams, p.flights.made+len(fresh)-len(p.datagrams))
}

// expireFlights gives up on the datagrams that can no longer be a baseline, or that later acks have long passed.
func (p *Peer) expireFlights() {
	const overtaken = 12
	n := 0
	for _, f := range p.datagrams {
		if !f.acked && p.snapshot-f.snapshot < 4*keptVersions && p.ackedSnapshot-f.snapshot < overtaken {
			break
		}
		if f.fragmented && f.acked {
			p.brokenPackets = 0
		} else if f.fragmented {
			p.brokenPackets++
		}
		p.recycle(f)
		n++
	}
	p.datagrams = p.datagrams[:copy(p.datagrams, p.datagrams[n:])]
}
