package send

import (
	"slices"
	"time"

	"github.com/archenet/archenet/internal/state"
	"github.com/archenet/archenet/replication/internal/codec"
)

// transfer takes a resource's new value to one client on the stream, a part with each snapshot.
type transfer struct {
	value          state.Value
	tick           int64
	againstPrivate bool
	// edits may be shared with other clients. It is nil if there is no transfer. sent is how much of it has gone.
	edits []byte
	sent  int
	// lastPart is the count of the peer's stream packets up to and including the last part, or zero until that has gone.
	lastPart uint64
}

func (t *transfer) isActive() bool { return t.edits != nil }

func (t *transfer) hasArrived(peer *Peer) bool {
	return t.lastPart != 0 && peer.streamAcked >= t.lastPart
}

// startTransfer codes the resource's present value against a tail that the client is sure to have. Where that is the
// one in its private sections, it waits until the client has acknowledged one of them.
func (s *Sender) startTransfer(peer *Peer, r *resource, pr *peerResource, hasBaseline bool) {
	t, against, shown := &pr.transfer, r.tailIn(pr.transferred), r.tailIn(pr.shown)
	t.againstPrivate = shown != nil && peer.privateBase.Serial != 0 && peer.privateBase.Tick >= pr.shownSince
	switch {
	case t.againstPrivate:
		against = shown
	case hasBaseline && !slices.Equal(against, shown):
		return
	}
	t.value.CopyFrom(r.now)
	t.tick, t.edits = s.captured.Tick, r.lendEditsFrom(against)
}

// finishTransfer has the private sections from this tick on show what has been transferred.
func (pr *peerResource) finishTransfer(tick int64) {
	pr.transferred, pr.transfers, pr.transferredAt = pr.transfer.value, pr.transfers+1, tick
	pr.shown.CopyFrom(pr.transferred)
	pr.shownAt = pr.transfer.tick
	pr.shownSince, pr.isHeldBack, pr.transfer = tick, false, transfer{}
}

// restartTransfers sends each transfer again from its start, on a new connection.
func (p *Peer) restartTransfers() {
	for i := range p.resources {
		t := &p.resources[i].transfer
		t.sent, t.lastPart = 0, 0
	}
}

// dropTransfers ends the transfers of a peer that leaves. Its congestion controller may serve the next level's.
func (p *Peer) dropTransfers(now time.Time) {
	p.resources, p.transferred = nil, nil
	p.Congestion.SpendTransfers(now, 0, false)
}

// sendTransfers sends the next part of each of the peer's transfers. They share what the snapshot has left of the budget,
// as far as the link has shown that it can carry that.
func (s *Sender) sendTransfers(peer *Peer) {
	unfinished := 0
	for i := range peer.resources {
		if t := &peer.resources[i].transfer; t.sent < len(t.edits) {
			unfinished++
		}
	}
	if unfinished == 0 {
		return
	}
	least := max(leastResourceBytes, int(resourceShare*peer.Congestion.Rate()*s.interval))
	room, spent, isWaiting := peer.Congestion.GrantTransfers(s.sentAt, peer.streamBacklog(), least), 0, false
	for i, r := range s.resources.transferable {
		pr := &peer.resources[i]
		if left := len(pr.transfer.edits) - pr.transfer.sent; left > 0 {
			size := min(left, (room-spent)/unfinished)
			if size > 0 {
				spent += s.sendPart(peer, r, pr, size)
			}
			unfinished, isWaiting = unfinished-1, isWaiting || size < left
		}
	}
	peer.Congestion.SpendTransfers(s.sentAt, spent, isWaiting)
	peer.Stats.SnapshotBytes += int64(spent)
}

// sendPart sends the next so many bytes of a transfer, and returns the size of their packet.
func (s *Sender) sendPart(peer *Peer, r *resource, pr *peerResource, size int) int {
	t, w := &pr.transfer, &s.partHeader
	w.Reset()
	w.Bits(uint64(peer.prefix), 8)
	w.Bits(codec.PartOfTransfer, codec.StreamKindBits)
	header := codec.PartHeader{
		Resource: r.sentIndex, IsFirst: t.sent == 0, IsLast: t.sent+size == len(t.edits),
		Previous: pr.transfers, AgainstPrivate: t.againstPrivate, Size: uint64(len(t.edits)),
	}
	header.Write(w)
	packet := slices.Concat(w.Bytes(), t.edits[t.sent:][:size])
	peer.outlet.SendStream(packet)

	sent := peer.newPacket(s.blocks.snapshot, s.captured.Tick)
	sent.bytes = len(packet)
	peer.putOnStream(sent)
	t.sent += size
	if header.IsLast {
		t.lastPart = peer.streamAcked + uint64(len(peer.streamed))
	}
	if s.Meter != nil {
		s.Meter[codec.TailMeterName(r.Component)] += int64(8 * size)
		s.Meter["(headers)"] += int64(w.BitLen())
	}
	return len(packet)
}

// streamBacklog returns how many bytes of the stream the client has yet to get. An outlet may know that sooner than the acks say.
func (p *Peer) streamBacklog() int {
	if outlet, knows := p.outlet.(interface{ StreamBacklog() int }); knows {
		return outlet.StreamBacklog()
	}
	return p.streamBytes
}
