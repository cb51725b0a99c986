package send

// Delivery follows what changed in one snapshot, until a client has all of it. The budget may hold parts back, and packets may be lost.
type Delivery struct {
	// Tick is that of the snapshot whose private section the client needs too.
	Tick int64

	startedAt      int64
	owed           []blockSet
	awaitsResource bool
}

// IsDone reports whether the client has all but the private section.
func (d *Delivery) IsDone() bool { return len(d.owed) == 0 && !d.awaitsResource }

// StartDelivery returns the delivery of the snapshot that has just been sent.
//
// Internal: games do not need this.
func (p *Peer) StartDelivery() Delivery {
	d := Delivery{Tick: p.newPrivate.Tick, startedAt: p.newPrivate.Tick, awaitsResource: true}
	for i := range p.blocks {
		if pb := &p.blocks[i]; pb.changedAt >= p.plannedAt {
			d.owed = append(d.owed, blockSet{pb.number, pb.public})
		}
	}
	return d
}

// FollowDelivery counts off what the client has acknowledged. Call it after each snapshot.
//
// Internal: games do not need this.
func (p *Peer) FollowDelivery(d *Delivery) {
	if d.awaitsResource && p.resourcesTick() >= d.startedAt {
		d.Tick, d.awaitsResource = p.newPrivate.Tick, false
	}
	kept := d.owed[:0]
	for _, b := range d.owed {
		pb := p.findBlock(b.number)
		if pb == nil || pb.isStill {
			continue
		}
		isKnown := pb.base.tick >= d.startedAt
		if isKnown {
			b.set &= pb.public &^ pb.base.sent
		}
		if !isKnown || b.set != 0 {
			kept = append(kept, b)
		}
	}
	d.owed = kept
}

// resourcesTick returns the oldest tick that a resource in the newest private section is from.
func (p *Peer) resourcesTick() int64 {
	tick := p.newPrivate.Tick
	for i := range p.resources {
		tick = min(tick, p.resources[i].shownAt)
	}
	return tick
}
