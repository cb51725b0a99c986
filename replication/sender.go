package replication

import (
	"cmp"
	"slices"
	"sync"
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
	// forSpawnsOwner is forOwner with the guests' components, one of which says that a spawn is steered.
	forSpawnsOwner *state.Selection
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

	links    pool[blockLink]
	editions pool[edition]
	// sends counts the calls of Send.
	sends int64
	// A peer whose last ack is before silentSince may be gone.
	silentSince time.Time

	// The rest is scratch.
	blockWriter
	published          []*edition
	bodies             wire.Writer
	packer             packer
	plans, streamPlans []blockPlan
	offered            *edition
	unbased, anyClosed bool
	encodings          []encoding
	leads              []*lead
	crews              []*crew
	working            sync.WaitGroup
	leadRoom           [maxLeads]lead
	candidates         candidates
	portions           []portion
	foci               [][3]float32
}

// NewSender returns a sender of a snapshot every interval, in datagrams of at most maxDatagram bytes.
func NewSender(capture *Capture, interval time.Duration, maxDatagram int) *Sender {
	w := capture.world
	predictors := arche.ComponentID[Predictors](w.World)
	s := &Sender{
		world: w, capture: capture, interval: interval.Seconds(), maxDatagram: maxDatagram,
		forOwner:       w.Select(layout.Exact, func(c *state.Component) bool { return c.Audience != mark.Guests && c.Audience != mark.Nobody }),
		forSpawnsOwner: w.Select(layout.Exact, func(c *state.Component) bool { return c.Audience != mark.Nobody }),
		forGuest:       w.Select(layout.Exact, func(c *state.Component) bool { return c.Audience != mark.OwnerOnly && c.Audience != mark.Nobody }),
		ownerOnly:      w.Select(layout.Exact, func(c *state.Component) bool { return capture.secret.Has(c) && c.Audience != mark.Nobody }),
		predictors:     predictors, alwaysVisible: arche.ComponentID[AlwaysVisible](w.World),
		owned:    arche.All(w.IDs.Networked, w.IDs.Owner),
		granted:  arche.All(w.IDs.Networked, predictors),
		globals:  arche.All(w.IDs.Networked, w.IDs.Globals),
		links:    pool[blockLink]{prepare: prepareLinks},
		byPlayer: map[ecs.PlayerID]*Peer{},
	}
	s.prepare(len(w.Sent))
	s.packer.body.Grow(maxDatagram)
	return s
}

// Join starts a client from nothing. Each of its packets begins with prefix.
func (s *Sender) Join(player ecs.PlayerID, outlet Outlet, prefix byte, bytesPerSecond int, now time.Time) *Peer {
	s.Leave(player)
	peer := &Peer{player: player, outlet: outlet, prefix: prefix, lastAck: now}
	peer.parsed.runs = make([]int64, 0, maxAckRuns+1)
	peer.flights.prepare, peer.flights.batch = peer.prepareFlights, keptVersions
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
		s.links.put(l)
	}
	peer.datagrams, peer.streamed, peer.links = nil, nil, nil
	peer.privateBase.replace(version{})
	peer.lastPrivate.replace(version{})
}

// Send sends every peer the newest capture.
func (s *Sender) Send(now time.Time) {
	s.sends, s.silentSince = s.sends+1, now.Add(-2*time.Second)
	s.bodies.Reset()
	s.offered, s.encodings = nil, s.encodings[:0]
	s.listPrivate()
	if s.locate(); s.shares() {
		s.encodeLeads()
	}
	for _, peer := range s.peers {
		if !peer.Away {
			s.sendTo(peer, now)
		}
	}
	for _, b := range s.capture.blocks {
		b.whole = nil
	}
	for _, e := range s.published {
		e.release()
	}
	s.events, s.published = s.events[:0], s.published[:0]
	if s.sends%settleEvery == 0 {
		s.settle()
	}
}

func (s *Sender) settle() {
	s.links.settle()
	s.editions.settle()
	s.capture.pool.settle(false)
	for _, peer := range s.peers {
		peer.flights.settle()
	}
}

func (s *Sender) sendTo(peer *Peer, now time.Time) {
	tick, sequence := s.capture.tick, peer.sequence
	peer.snapshot++
	peer.expireFlights()
	if len(peer.private) > 1 {
		slices.SortFunc(peer.private, func(a, b privateEntity) int { return cmp.Compare(a.id, b.id) })
	}

	private := s.capturePrivate(peer)
	defer private.release()
	plans := s.planBlocks(peer, private)
	s.queueEvents(peer, private, tick)
	peer.queueHandovers(tick)

	budget := 8 * (peer.pace.grant(s.interval) - packetHeaderBytes)
	if peer.lastAck.Before(s.silentSince) {
		// Nobody may be listening: say little until we know.
		budget = min(budget, 8*s.maxDatagram)
	}
	s.packer.begin(s, peer, now)
	if !peer.privateOnStream {
		budget -= s.sendPrivate(peer, private)
	}
	plans, budget = s.streamFirstStates(peer, plans, budget)
	s.packer.addBlocks(s.fit(peer, plans, budget), false)
	s.packer.addBlocks(s.streamPlans, true)

	peer.lastDatagrams = int(peer.sequence - sequence)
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
	w := s.packer.addPrivate(now)
	start := w.BitLen()
	s.rows.meter = s.Meter
	s.writePrivate(w, peer, &now, &base)
	s.rows.meter = nil
	size := w.BitLen() - start
	if base.serial != 0 && float64(size/8+packetHeaderBytes) > peer.pace.limit*s.interval {
		peer.Stats.OverBudget++
	}
	return size
}
