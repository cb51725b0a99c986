// Package send turns each capture into every client's packets, and takes their acks.
//
// [Sender.Send] goes through these steps for each client:
//
//   - private.go writes the private section, with handovers.go.
//   - events.go queues the events, and event_packets.go puts them in that section or in packets of their own.
//   - plan.go chooses the blocks to send and their baselines, from the client's record of each in peer_block.go.
//   - encode_block.go codes each block, and budget.go holds back what does not fit.
//   - packer.go fills packets and sends them. sent_packet.go remembers each until ack.go hears of it.
package send

import (
	"cmp"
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

	peers    []*Peer
	byPlayer map[ecs.PlayerID]*Peer
	tracker  interest.Tracker
	// events wait for the next snapshot.
	events eventList

	peerBlocks store.Pool[peerBlock]
	versions   store.Pool[blockVersion]
	// sends counts the calls of Send.
	sends int64
	// longKeptSince is the current peer's.
	longKeptSince int64

	// The rest is scratch.
	rows  codec.BlockWriter
	block codec.Block
	older [store.BlockSize]*store.Version
	alone store.Version
	// wholes has, by a block's index, the version with all of its entities, once this snapshot has needed it.
	wholes []*blockVersion
	// noBaselines has, by a block's index, a stand-in for a missing baseline, so that first states share encodings too.
	noBaselines        []blockVersion
	newVersions        []*blockVersion
	bodies, changes    wire.Writer
	packer             packer
	plans, streamPlans []blockPlan
	// These say whether any of the current peer's blocks has no baseline, and whether any has been closed.
	anyWithoutBaseline, anyClosed bool
	encodings                     []encoding
	candidates                    candidates
	grants                        []grant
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
		peerBlocks:     store.Pool[peerBlock]{Prepare: preparePeerBlocks},
		byPlayer:       map[ecs.PlayerID]*Peer{},
	}
	s.tracker = interest.NewTracker(&s.Interest, captured)
	s.rows.Components = len(w.Sent)
	s.packer.body.Grow(maxDatagram)
	s.changes.Grow(256)
	return s
}

// Join starts a client from nothing. Each of its packets begins with prefix.
func (s *Sender) Join(player ecs.PlayerID, outlet Outlet, prefix byte, bytesPerSecond int, now time.Time) *Peer {
	s.Leave(player)
	peer := &Peer{player: player, outlet: outlet, prefix: prefix, lastAck: now, lastSend: now}
	peer.Congestion, peer.interval = new(congestion.Controller), time.Duration(s.interval*float64(time.Second))
	peer.events.longestStep = max(1, int64(s.world.TickRate/4))
	peer.parsed.runs = make([]int64, 0, codec.MaxAckRuns+1)
	peer.packets.Prepare, peer.packets.Batch = peer.preparePackets, store.KeptVersions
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
		sent.release()
	}
	for _, pb := range peer.peerBlocks {
		pb.close()
		s.peerBlocks.Put(pb)
	}
	peer.datagrams, peer.streamed, peer.peerBlocks = nil, nil, nil
	peer.privateBase.Replace(store.Version{})
	peer.lastPrivate.Replace(store.Version{})
}

// Send sends every peer the newest capture.
func (s *Sender) Send(now time.Time) {
	s.sends++
	s.bodies.Reset()
	s.encodings = s.encodings[:0]
	s.resetBlockTables()
	s.listPrivate()
	s.tracker.Update()
	for _, peer := range s.peers {
		if peer.Away {
			s.queueEvents(peer, nil)
		} else {
			s.sendTo(peer, now)
		}
	}
	for _, v := range s.newVersions {
		v.release()
	}
	s.events, s.newVersions = s.events[:0], s.newVersions[:0]
	if s.sends%store.ReplenishEvery == 0 {
		s.replenishPools()
	}
}

// resetBlockTables gives the tables that go by a block's index an entry for each captured block.
func (s *Sender) resetBlockTables() {
	blocks := s.captured.Blocks
	// They take the capacity of the capture's own list, so that they grow only when it does.
	if len(s.wholes) < len(blocks) {
		s.wholes, s.noBaselines = make([]*blockVersion, cap(blocks)), make([]blockVersion, cap(blocks))
	}
	clear(s.wholes)
}

func (s *Sender) replenishPools() {
	s.peerBlocks.Replenish()
	s.versions.Replenish()
	s.captured.Pages.Replenish(false)
	for _, peer := range s.peers {
		peer.packets.Replenish()
	}
}

func (s *Sender) sendTo(peer *Peer, now time.Time) {
	tick, sequence := s.captured.Tick, peer.sequence
	peer.snapshot++
	peer.Congestion.OnStream = s.OnStream
	peer.noteLateness(now)
	peer.expirePackets(now)
	if len(peer.private) > 1 {
		slices.SortFunc(peer.private, func(a, b privateEntity) int { return cmp.Compare(a.id, b.id) })
	}

	peer.longKeptSince = max(peer.longKeptSince, store.LongKeptSince(tick, peer.privateBase.Tick))
	s.longKeptSince = peer.longKeptSince
	private := s.capturePrivate(peer)
	defer private.Release()
	plans := s.planBlocks(peer, private)
	s.queueEvents(peer, private)
	peer.queueHandovers(tick)
	if s.OnStream && peer.isStreamBehind(now) {
		// Events and handovers stay queued, and the next snapshot has all that changed meanwhile.
		return
	}

	budget := 8 * (peer.Congestion.Grant(now, s.interval) - codec.PacketHeaderBytes)
	if peer.isSilent(now) {
		// The client may be gone, so send at most one datagram until it acknowledges again.
		budget = min(budget, 8*s.maxDatagram)
	}
	s.packer.begin(s, peer, now)
	granted := budget
	if peer.privateOnStream {
		s.chooseEvents(peer, budget)
	} else {
		budget -= s.sendPrivate(peer, private, budget)
	}
	budget -= peer.events.chosenBits(tick)
	plans, budget = s.streamFirstStates(peer, plans, budget)
	s.packer.addBlocks(s.encodeWithin(peer, plans, budget), false)
	s.packer.addBlocks(s.streamPlans, true)
	s.sendEventPackets(peer, granted)

	peer.lastDatagrams = int(peer.sequence - sequence)
	peer.Congestion.Spend(s.packer.bytes, s.interval)
	peer.Stats.SnapshotsSent++
	peer.Stats.SnapshotBytes += int64(s.packer.bytes)
	if s.Meter != nil {
		s.Meter["(headers)"] += int64(8*s.packer.bytes - s.rows.Metered)
		s.rows.Metered = 0
	}
}

// sendPrivate starts the snapshot with the private section, whatever the budget, and returns its bits.
func (s *Sender) sendPrivate(peer *Peer, private *store.Page, budget int) int {
	now, base := store.Version{Tick: s.captured.Tick, Serial: peer.lastPrivate.Serial + 1, Page: private}, peer.privateBase
	if now.Serial-base.Serial >= store.UsableVersions && !store.IsKeptLong(base.Tick, s.longKeptSince) {
		base = store.Version{}
	}
	peer.lastPrivate.Replace(now)
	w := s.packer.addPrivate(now)
	start := w.BitLen()
	s.rows.Meter = s.Meter
	s.writePrivate(w, peer, &now, &base)
	size := w.BitLen() - start
	s.writePrivateEvents(w, peer, base.Serial != 0, budget)
	s.rows.Meter = nil
	if base.Serial != 0 && float64(size/8+codec.PacketHeaderBytes) > peer.Congestion.Limit()*s.interval {
		peer.Stats.OverBudget++
	}
	return w.BitLen() - start
}
