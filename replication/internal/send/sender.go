// Package send turns each capture into every client's packets, and takes their acks.
//
// [Sender.Send] first does all that reads the world, on the caller's goroutine. Then workers.go shares the clients out among
// encoders, one for each core in use, which write to nothing that they share. For each client, encoder.go takes these steps:
//
//   - sight.go finds the blocks to consider, and what the client sees in them.
//   - plan.go chooses those to send and their baselines, from the client's record of each in peer_block.go.
//   - private.go writes the private section, with handovers.go. claims.go leaves out what the client has predicted.
//   - events.go queues the events, and event_packets.go puts them in that section or in packets of their own.
//   - encode_block.go codes each block or reuses another client's bits, and budget.go holds back what does not fit.
//   - packer.go fills packets, fragments.go cuts long ones with parity.go, and still.go ends each by saying which blocks are still.
//
// Last, the caller's goroutine delivers the packets, and the parts of any large change to a resource (resources.go,
// transfers.go). sent_packet.go remembers each until ack.go hears of it.
package send

import (
	"slices"
	"time"

	arche "github.com/mlange-42/arche/ecs"

	"github.com/archenet/archenet/ecs"
	"github.com/archenet/archenet/internal/congestion"
	"github.com/archenet/archenet/internal/layout"
	"github.com/archenet/archenet/internal/mark"
	"github.com/archenet/archenet/internal/state"
	"github.com/archenet/archenet/replication/internal/capture"
	"github.com/archenet/archenet/replication/internal/codec"
	"github.com/archenet/archenet/replication/internal/interest"
	"github.com/archenet/archenet/replication/internal/store"
	"github.com/archenet/archenet/wire"
)

// Sender turns each capture into every client's packets.
type Sender struct {
	Interest interest.Interest
	// Meter, if not nil, gets the bits sent for each field.
	Meter map[string]int64
	// OnStream sends every packet on the stream, and skips a client's snapshots while its stream is behind.
	OnStream bool

	world              *state.World
	captured           *capture.State
	forOwner, forGuest *state.Selection
	// forSpawnsOwner is forOwner plus the guests' components, one of which says that a spawn takes input.
	forSpawnsOwner *state.Selection
	// ownerOnly selects the components that put an entity in its owner's private section even if the owner does not predict
	// it.
	ownerOnly   *state.Selection
	maxDatagram int
	// interval is the seconds between snapshots.
	interval float64

	predictors                     arche.ID
	owned, withPredictors, globals arche.Mask

	peers []*Peer
	// byPlayer has each peer's first player, and byLocal the others.
	byPlayer, byLocal map[ecs.PlayerID]*Peer
	// roots has the furthest ancestor of each child.
	roots    map[ecs.NetID]ecs.NetID
	children []arche.Entity
	tracker  interest.Tracker
	// events wait for the next snapshot.
	events    eventList
	blocks    sharedBlocks
	workers   workers
	resources resources
	// mostEntities is the most that the world has been seen to have since the scratch was made.
	mostEntities int

	// sentAt is the time of the snapshot that is being sent, and sending the peers that get it.
	sentAt  time.Time
	sending []*Peer
	// gaps[age] is how far apart the earlier baselines should be, for a baseline of that age. Both count snapshots.
	gaps  [maxRecent]uint
	trial baselineTrial

	// These are scratch.
	awaitingWeights []*Peer
	eventRows       codec.RowWriter
	eventBits       wire.Writer
	partHeader      wire.Writer
}

// NewSender returns a sender of a snapshot every interval, in datagrams of at most maxDatagram bytes.
func NewSender(source *capture.Capture, interval time.Duration, maxDatagram int) *Sender {
	captured := capture.StateOf(source)
	w := captured.World
	predictors := arche.ComponentID[Predictors](w.World)
	s := &Sender{
		world: w, captured: captured, interval: interval.Seconds(), maxDatagram: maxDatagram,
		forOwner:       w.Select(layout.Exact, func(c *state.Component) bool { return c.Audience != mark.Guests && c.Audience != mark.Nobody }),
		forSpawnsOwner: w.Select(layout.Exact, func(c *state.Component) bool { return c.Audience != mark.Nobody }),
		forGuest:       w.Select(layout.Exact, func(c *state.Component) bool { return c.Audience != mark.OwnerOnly && c.Audience != mark.Nobody }),
		ownerOnly:      w.Select(layout.Exact, func(c *state.Component) bool { return captured.OwnerOnly.Has(c) && c.Audience != mark.Nobody }),
		predictors:     predictors,
		owned:          arche.All(w.IDs.Networked, w.IDs.Owner),
		withPredictors: arche.All(w.IDs.Networked, predictors),
		globals:        arche.All(w.IDs.Networked, w.IDs.Globals),
		byPlayer:       map[ecs.PlayerID]*Peer{},
		byLocal:        map[ecs.PlayerID]*Peer{},
		roots:          map[ecs.NetID]ecs.NetID{},
	}
	s.tracker = interest.NewTracker(&s.Interest, captured)
	s.resources = newResources(w, s.forGuest)
	s.eventRows.Components, s.trial.rows.Components = len(w.Sent), len(w.Sent)
	// The earliest baseline is about two and a half round trips old.
	const recentSeconds = 0.8
	s.blocks.window = int64(min(maxRecent, max(maxRecent/2, recentSeconds/s.interval)))
	return s
}

// SetInterval changes the time between snapshots.
//
// Internal: games do not need this.
func (s *Sender) SetInterval(interval time.Duration) {
	if interval.Seconds() == s.interval {
		return
	}
	s.interval = interval.Seconds()
	for _, peer := range s.peers {
		peer.interval = interval
	}
}

// Join starts a client from nothing. Each of its packets begins with prefix.
func (s *Sender) Join(player ecs.PlayerID, outlet Outlet, prefix byte, bytesPerSecond int, now time.Time) *Peer {
	s.Leave(player)
	peer := &Peer{player: player, outlet: outlet, prefix: prefix, lastAck: now, lastSend: now, listedAwakeAt: -1}
	peer.Congestion, peer.interval = new(congestion.Controller), time.Duration(s.interval*float64(time.Second))
	peer.events.longestStep = max(1, int64(s.world.TickRate/4))
	peer.parsed.runs = make([]int64, 0, codec.MaxAckRuns+1)
	peer.packets.Batch = store.KeptVersions
	peer.resources = make([]peerResource, len(s.resources.transferable))
	peer.events.beforeJoin = len(s.events)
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
	s.queueEvents(peer, nil)
	peer.Stats.DroppedEvents += int64(len(peer.events.waiting))
	delete(s.byPlayer, player)
	s.peers = slices.DeleteFunc(s.peers, func(p *Peer) bool { return p == peer })
	for _, sent := range slices.Concat(peer.datagrams, peer.streamed) {
		peer.recycle(sent)
	}
	peer.datagrams, peer.streamed, peer.blocks, peer.awake, peer.sight, peer.draft = nil, nil, nil, nil, nil, nil
	peer.log, peer.past = blockLog{}, pastVersions{}
	peer.privateBase.Replace(store.Version{})
	peer.lastPrivate.Replace(store.Version{})
	peer.dropTransfers(s.sentAt)
}

// Send sends every peer the newest capture.
func (s *Sender) Send(now time.Time) {
	s.sentAt = now
	s.blocks.update(s.captured)
	s.findGaps()
	s.tryBaselines()
	s.indexLocals()
	s.findRoots()
	s.listPrivate()
	s.tracker.Update()
	s.sending = s.sending[:0]
	for _, peer := range s.peers {
		if peer.Away {
			s.queueEvents(peer, nil)
		} else {
			s.beginSnapshot(peer)
			s.sending = append(s.sending, peer)
		}
	}
	s.encodeSnapshots()
	for _, peer := range s.peers {
		peer.endSnapshot()
	}
	for _, peer := range s.sending {
		s.sendTransfers(peer)
	}
	clear(s.sending)
	s.events = s.events[:0]
	s.blocks.repin(s.peers)
	if s.blocks.snapshot%store.ReplenishEvery == 0 {
		s.replenishPools()
	}
}

// beginSnapshot does the part of a peer's snapshot that reads the world, or uses the pool of pages.
func (s *Sender) beginSnapshot(peer *Peer) {
	tick := s.captured.Tick
	peer.snapshot++
	peer.Congestion.OnStream = s.OnStream
	peer.noteLateness(s.sentAt)
	peer.expirePackets(s.sentAt)
	s.sortPrivate(peer)
	peer.longKeptSince = max(peer.longKeptSince, store.LongKeptSince(tick, peer.privateBase.Tick))
	s.planResources(peer)
	peer.newPrivate = store.Version{Tick: tick, Serial: peer.lastPrivate.Serial + 1, Page: s.capturePrivate(peer)}
	s.findFoci(peer)
	if s.Interest.Priority != nil && peer.draft == nil {
		peer.draft = new(draft)
	}
}

// encodeSnapshots has the workers write every peer's packets. The game's functions are called between their rounds.
func (s *Sender) encodeSnapshots() {
	s.chooseWorkers()
	if s.Interest.Rule != nil {
		s.workers.each(s.sending, (*encoder).lookBeforeRule)
		for _, peer := range s.sending {
			s.applyRule(peer)
		}
	}
	s.sortByLag()
	s.workers.each(s.sending, (*encoder).writeSnapshot)
	if s.Interest.Priority == nil {
		return
	}
	awaiting := s.awaitingWeights[:0]
	for _, peer := range s.peers {
		if !peer.Away && peer.draft.awaitsWeights {
			s.gainPriority(peer, peer.draft.plans)
			awaiting = append(awaiting, peer)
		}
	}
	if len(awaiting) > 0 {
		s.workers.each(awaiting, (*encoder).resumeSnapshot)
	}
	clear(awaiting)
	s.awaitingWeights = awaiting
}

// sortByLag puts the peers whose baselines are of the same age together, so that one encoder gets them. They then
// share bits, or at least the baselines that are in its cache.
func (s *Sender) sortByLag() {
	var starts [maxRecent + 2]int
	lagOf := func(p *Peer) int64 { return min(p.snapshot-p.ackedSnapshot, maxRecent) }
	for _, peer := range s.sending {
		starts[lagOf(peer)+1]++
	}
	for lag := range maxRecent {
		starts[lag+1] += starts[lag]
	}
	for _, peer := range s.peers {
		if !peer.Away {
			s.sending[starts[lagOf(peer)]] = peer
			starts[lagOf(peer)]++
		}
	}
}

// endSnapshot delivers the peer's packets, if it has any.
func (p *Peer) endSnapshot() {
	if p.sentPrivate {
		p.lastPrivate.Replace(p.newPrivate)
	}
	p.newPrivate.Page.Release()
	p.newPrivate.Page, p.sentPrivate = nil, false
	p.deliver()
}

// replenishPools fits the sender's memory to what it has needed lately.
func (s *Sender) replenishPools() {
	s.blocks.rings.Replenish()
	for _, peer := range s.peers {
		peer.packets.Replenish()
		peer.priorities.Replenish()
		peer.datagrams = store.Refit(peer.datagrams, peer.packets.Size())
		peer.blocks, peer.past.all = store.Refit(peer.blocks, 0), store.Refit(peer.past.all, 0)
		peer.log.refit()
	}
	// All other memory is scratch whose size follows the world's. It is made anew when most of the world has gone.
	const fewEntities = 1024
	entities := s.blocks.countEntities()
	s.mostEntities = max(s.mostEntities, entities)
	if s.mostEntities > 4*entities+fewEntities {
		s.mostEntities, s.tracker = entities, interest.NewTracker(&s.Interest, s.captured)
		s.workers.all, s.workers.active = nil, nil
		for _, peer := range s.peers {
			peer.sight, peer.sights, peer.draft = nil, nil, nil
		}
	}
}
