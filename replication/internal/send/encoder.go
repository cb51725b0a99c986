package send

import (
	"github.com/archenet/archenet/replication/internal/codec"
	"github.com/archenet/archenet/replication/internal/interest"
)

// encoder writes clients' snapshots on one goroutine. It only reads the sender, the capture and the pages, never touches
// the world, and calls none of the game's functions. It writes only to itself and to the peer that it is working on.
type encoder struct {
	*Sender
	// draft is the snapshot that it is working on.
	*draft
	rows      codec.BlockWriter
	outbox    outbox
	encodings encodings
	// work measures what it has done for this snapshot, in about the time that it takes to code one entity.
	work int

	// The rest is scratch.
	description
	ownDraft           draft
	lookout            interest.Lookout
	sight              []sighting
	marked             []uint64
	anyWithoutBaseline bool
	candidates         candidates
	grants             []grant
	stillRanges        []codec.BlockRange
	claim              codec.Claim
	claimBytes         []byte
	fragmenter         fragmenter
}

// These are the work for each client, and for each block that is coded.
const peerWork, blockWork = 16, 4

// draft is one client's snapshot while it is being written.
type draft struct {
	packer             packer
	plans, streamPlans []blockPlan
	// busy has the index of each of the peer's blocks that is not still, in order.
	busy []int
	// granted is the bits that the snapshot may take, and budget what is left of them for blocks.
	granted, budget int
	// awaitsWeights is true if the snapshot is over its budget, and cannot go on until the game has given weights.
	awaitsWeights bool
}

func newEncoder(s *Sender) *encoder {
	// The scratch starts with room for most games, so that a rare large snapshot does not allocate.
	e := &encoder{Sender: s, candidates: make(candidates, 0, 2048)}
	e.encodings.bodies.Grow(16 * s.maxDatagram)
	e.encodings.shared = make([]encoding, 0, 256)
	e.rows.Components = len(s.world.Sent)
	return e
}

// begin readies the encoder for a new snapshot.
func (s *encoder) begin() {
	s.work = 0
	s.outbox.reset()
	s.encodings.reset(len(s.blocks.all))
}

// writeSnapshot writes the peer's packets to the outbox, unless it has to wait for the game's weights.
func (s *encoder) writeSnapshot(peer *Peer) {
	s.draft = &s.ownDraft
	if s.Interest.Priority != nil {
		s.draft = peer.draft
	}
	s.planBlocks(peer)
	s.work += peerWork + len(s.busy)/2 + len(peer.foci)*len(peer.blocks)/2
	s.queueEvents(peer, peer.newPrivate.Page)
	peer.queueHandovers(s.captured.Tick)
	if s.OnStream && peer.isStreamBehind(s.sentAt) {
		// Events and handovers stay queued, and the next snapshot has all that changed meanwhile.
		return
	}
	s.beginPackets(peer)
	s.streamFirstStates(peer)
	if s.fitsBudget(peer) {
		s.endPackets(peer)
		return
	}
	s.findWaiting(peer)
	s.awaitsWeights = s.Interest.Priority != nil
	if !s.awaitsWeights {
		s.gainPriority(peer, s.plans)
		s.cutToBudget(peer)
		s.endPackets(peer)
	}
}

// resumeSnapshot ends a snapshot that has waited for the game's weights.
func (s *encoder) resumeSnapshot(peer *Peer) {
	s.draft = peer.draft
	s.awaitsWeights, s.packer.encoder = false, s
	// What was encoded may be another encoder's.
	for _, plans := range [...][]blockPlan{s.plans, s.streamPlans} {
		for i := range plans {
			plans[i].body = span{}
		}
	}
	s.cutToBudget(peer)
	s.endPackets(peer)
}

// beginPackets takes the snapshot's budget, and spends it first on the private section and the events.
func (s *encoder) beginPackets(peer *Peer) {
	budget := 8 * (peer.Congestion.Grant(s.sentAt, s.interval) - codec.PacketHeaderBytes)
	if peer.isSilent(s.sentAt) {
		// The client may be gone, so send at most one datagram until it acknowledges again.
		budget = min(budget, 8*s.maxDatagram)
	}
	s.packer.begin(s, peer)
	s.granted = budget
	if peer.privateOnStream || peer.awaitsTransfer {
		s.chooseEvents(peer, budget)
	} else {
		budget -= s.sendPrivate(peer, budget)
	}
	s.budget = budget - peer.events.chosenBits(s.captured.Tick)
}

// endPackets sends the planned blocks and the rest of the events.
func (s *encoder) endPackets(peer *Peer) {
	peer.outbox, peer.firstPacket = &s.outbox, len(s.outbox.packets)
	s.packer.addBlocks(s.plans, false)
	s.packer.addBlocks(s.streamPlans, true)
	s.sendEventPackets(peer, s.granted)
	peer.endPacket = len(s.outbox.packets)
	s.encodings.bodies.Truncate(s.encodings.sharedBits)

	peer.Congestion.Spend(s.packer.bytes, s.interval)
	peer.Stats.SnapshotsSent++
	peer.Stats.SnapshotBytes += int64(s.packer.bytes)
	if s.Meter != nil {
		s.Meter["(headers)"] += int64(8*s.packer.bytes - s.rows.Metered)
		s.rows.Metered = 0
	}
}

// sendPrivate starts the snapshot with the private section, whatever the budget, and returns its bits.
func (s *encoder) sendPrivate(peer *Peer, budget int) int {
	now, base := peer.newPrivate, peer.usablePrivateBase()
	peer.sentPrivate = true
	w := s.packer.addPrivate(now)
	start := w.BitLen()
	s.rows.Meter, s.rows.Transferred = s.Meter, peer.transferred
	s.writePrivate(w, peer, &now, &base)
	size := w.BitLen() - start
	s.writePrivateEvents(w, peer, base.Serial != 0, budget)
	s.rows.Meter = nil
	if base.Serial != 0 && float64(size/8+codec.PacketHeaderBytes) > peer.Congestion.Limit()*s.interval {
		peer.Stats.OverBudget++
	}
	return w.BitLen() - start
}
