package replication

import (
	"cmp"
	"math"
	"slices"
	"time"

	arche "github.com/mlange-42/arche/ecs"

	"github.com/archenet/archenet/ecs"
	"github.com/archenet/archenet/internal/layout"
	"github.com/archenet/archenet/internal/mark"
	"github.com/archenet/archenet/internal/state"
	"github.com/archenet/archenet/wire"
)

// Sender turns each capture into every client's packets.
type Sender struct {
	Interest Interest
	// Meter, if not nil, gets the bits sent for each field.
	Meter map[string]int64

	world              *state.World
	capture            *Capture
	forOwner, forGuest *state.Selection
	// ownerOnly is what makes an entity private to an owner who does not predict it.
	ownerOnly   *state.Selection
	maxDatagram int
	// interval is the seconds between snapshots.
	interval float64

	predictors, alwaysVisible arche.ID
	owned, granted, globals   arche.Mask

	peers    []*Peer
	byPlayer map[ecs.PlayerID]*Peer
	events   Events
	grid     grid

	// The rest is scratch.
	rows                     rowWriter
	sharedBodies, ownBodies  writerPool
	changes, oneRow, private wire.Writer
	packer                   packer
	plans, streamPlans       []blockPlan
	links                    []*blockLink
	candidates               []candidate
	overheads                []int
	foci                     [][3]float32
}

// NewSender returns a sender of a snapshot every interval, in datagrams of at most maxDatagram bytes.
func NewSender(capture *Capture, interval time.Duration, maxDatagram int) *Sender {
	w := capture.world
	predictors := arche.ComponentID[Predictors](w.World)
	return &Sender{
		world: w, capture: capture, interval: interval.Seconds(), maxDatagram: maxDatagram,
		forOwner:   w.Select(layout.Exact, func(c *state.Component) bool { return c.Audience != mark.Guests && c.Audience != mark.Nobody }),
		forGuest:   w.Select(layout.Exact, func(c *state.Component) bool { return c.Audience != mark.OwnerOnly && c.Audience != mark.Nobody }),
		ownerOnly:  w.Select(layout.Exact, func(c *state.Component) bool { return capture.secret.Has(c) && c.Audience != mark.Nobody }),
		predictors: predictors, alwaysVisible: arche.ComponentID[AlwaysVisible](w.World),
		owned:    arche.All(w.IDs.Networked, w.IDs.Owner),
		granted:  arche.All(w.IDs.Networked, predictors),
		globals:  arche.All(w.IDs.Networked, w.IDs.Globals),
		byPlayer: map[ecs.PlayerID]*Peer{},
		rows:     rowWriter{components: len(w.Components)},
	}
}

// Join starts a client from nothing. Each of its packets begins with prefix.
func (s *Sender) Join(player ecs.PlayerID, outlet Outlet, prefix byte, bytesPerSecond int, now time.Time) *Peer {
	s.Leave(player)
	peer := &Peer{player: player, outlet: outlet, prefix: prefix, lastAck: now}
	peer.SetBudget(bytesPerSecond)
	s.peers, s.byPlayer[player] = append(s.peers, peer), peer
	return peer
}

// Leave stops sending to a player, if they have joined.
func (s *Sender) Leave(player ecs.PlayerID) {
	peer := s.byPlayer[player]
	if peer == nil {
		return
	}
	delete(s.byPlayer, player)
	s.peers = slices.DeleteFunc(s.peers, func(p *Peer) bool { return p == peer })
	for _, f := range slices.Concat(peer.datagrams, peer.streamed) {
		f.release()
	}
	for _, l := range peer.links {
		l.close()
	}
	peer.privateBase.replace(version{})
	peer.lastPrivate.replace(version{})
}

// Send sends every peer the newest capture.
func (s *Sender) Send(now time.Time) {
	s.sharedBodies.used = 0
	for _, b := range s.capture.blocks {
		b.encodings = b.encodings[:0]
	}
	s.listPrivate()
	s.locate()
	for _, peer := range s.peers {
		if !peer.Away {
			s.sendTo(peer, now)
		}
	}
	s.events = s.events[:0]
}

func (s *Sender) sendTo(peer *Peer, now time.Time) {
	tick := s.capture.tick
	peer.snapshot++
	peer.expireFlights()
	s.ownBodies.used = 0
	slices.SortFunc(peer.private, func(a, b privateEntity) int { return cmp.Compare(a.id, b.id) })

	private := s.capturePrivate(peer)
	defer private.release()
	s.lookAround(peer)
	plans := s.planBlocks(peer, private)
	s.queueEvents(peer, private, tick)

	budget := 8 * (peer.pace.grant(s.interval) - packetHeaderBytes)
	if now.Sub(peer.lastAck) > 2*time.Second {
		// Nobody may be listening: say little until we know.
		budget = min(budget, 8*s.maxDatagram)
	}
	s.packer.begin(s, peer, now)
	if !peer.privateOnStream {
		budget -= s.sendPrivate(peer, private)
	}
	plans, budget = s.streamFirstStates(peer, plans, budget)
	for _, plan := range s.fit(peer, plans, budget) {
		s.packer.addBlock(&plan, false)
	}
	s.packer.flush()
	for _, plan := range s.streamPlans {
		s.packer.addBlock(&plan, true)
	}
	s.packer.flush()

	peer.pace.spend(s.packer.bytes, s.interval)
	peer.Stats.SnapshotsSent++
	peer.Stats.SnapshotBytes += int64(s.packer.bytes)
	if s.Meter != nil {
		s.Meter["(headers)"] += int64(8*s.packer.bytes - s.rows.metered)
		s.rows.metered = 0
	}
}

// sendPrivate starts the snapshot with the private section, whatever the budget, and returns its bits.
func (s *Sender) sendPrivate(peer *Peer, private *page) int {
	now, base := version{tick: s.capture.tick, serial: peer.lastPrivate.serial + 1, page: private}, peer.privateBase
	if now.serial-base.serial >= usableVersions {
		base = version{}
	}
	peer.lastPrivate.replace(now)
	s.private.Reset()
	s.rows.meter = s.Meter
	s.writePrivate(&s.private, peer, now, base)
	s.rows.meter = nil
	if base.serial != 0 && float64(s.private.BitLen()/8+packetHeaderBytes) > peer.pace.limit*s.interval {
		peer.Stats.OverBudget++
	}
	s.packer.addPrivate(now, &s.private)
	return s.private.BitLen()
}

// planBlocks merges the capture's blocks with those that the peer has, both in order, into what it should be sent.
func (s *Sender) planBlocks(peer *Peer, private *page) []blockPlan {
	blocks, links, own, hidden := s.capture.blocks, peer.links, peer.private, private.rows
	s.plans, s.links = s.plans[:0], s.links[:0]
	for at := 0; at < len(blocks) || len(links) > 0; {
		number := uint64(math.MaxUint64)
		if at < len(blocks) {
			number = blocks[at].number
		}
		var l *blockLink
		var saw, visible, inPrivate uint64
		if len(links) > 0 && links[0].number <= number {
			l, links = links[0], links[1:]
			number, saw = l.number, l.visible
		}
		var source *block
		if at < len(blocks) && blocks[at].number == number {
			source, visible = blocks[at], s.visibleIn(peer, at, saw)
			at++
		}
		for ; len(own) > 0 && blockOf(own[0].id) == number; own = own[1:] {
			visible |= bitOf(own[0].id)
		}
		for ; len(hidden) > 0 && blockOf(hidden[0].id) == number; hidden = hidden[1:] {
			inPrivate |= bitOf(hidden[0].id)
		}
		if l == nil && visible != 0 {
			l = &blockLink{number: number}
		}
		if l != nil {
			s.planBlock(l, source, visible, inPrivate)
		}
	}
	peer.links = append(peer.links[:0], s.links...)
	return s.plans
}

func (s *Sender) planBlock(l *blockLink, source *block, visible, inPrivate uint64) {
	tick := s.capture.tick
	l.wasVisible, l.visible = l.visible, visible
	l.left |= l.base.present &^ visible
	if visible != 0 {
		l.occupied = tick
	} else if l.base.tick > l.occupied && !l.onStream {
		l.close()
		return
	}
	s.links = append(s.links, l)
	if l.onStream {
		return
	}
	s.plans = append(s.plans, blockPlan{link: l, source: source, now: version{tick: tick}})
	if visible != 0 {
		plan := &s.plans[len(s.plans)-1]
		plan.now = version{tick: tick, page: source.page, present: visible, sent: visible &^ inPrivate, returned: l.left & visible}
		plan.baselines = l.baselines(tick)
	}
}

// streamFirstStates moves blocks with no baseline to the stream, beyond the first datagram's worth. There they go once,
// instead of in every snapshot until the ack. A tight budget leaves them to take their turn by priority.
func (s *Sender) streamFirstStates(peer *Peer, plans []blockPlan, budget int) ([]blockPlan, int) {
	const maxInFlight = 256 << 10
	s.streamPlans = s.streamPlans[:0]
	if budget < 8*4*s.maxDatagram {
		return plans, budget
	}
	kept, inline, streamed := plans[:0], 0, 0
	for i := range plans {
		plan := &plans[i]
		if plan.base.serial != 0 || plan.now.sent == 0 {
			kept = append(kept, *plan)
			continue
		}
		if streamed > budget/2 || peer.streamBytes > maxInFlight {
			continue
		}
		s.encode(plan)
		if size := plan.body.BitLen(); inline+size <= 8*s.maxDatagram {
			kept, inline = append(kept, *plan), inline+size
		} else {
			s.streamPlans, streamed = append(s.streamPlans, *plan), streamed+size
		}
	}
	return kept, budget - min(streamed, budget/2)
}

// fit encodes the plans, whole if the budget allows.
func (s *Sender) fit(peer *Peer, plans []blockPlan, budget int) []blockPlan {
	total := 0
	for i := range plans {
		if plans[i].body == nil {
			s.encode(&plans[i])
		}
		if total += plans[i].body.BitLen() + 2; total > budget {
			return s.ration(peer, plans, budget)
		}
	}
	return plans
}
