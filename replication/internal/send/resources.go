package send

import (
	"slices"

	arche "github.com/mlange-42/arche/ecs"

	"github.com/archenet/archenet/ecs"
	"github.com/archenet/archenet/internal/layout"
	"github.com/archenet/archenet/internal/state"
	"github.com/archenet/archenet/replication/internal/codec"
	"github.com/archenet/archenet/replication/internal/store"
	"github.com/archenet/archenet/wire"
)

// The resources are one row of every private section, which goes whatever the budget. So a replicated resource whose tail
// has changed by too much is held back: the row keeps its old value, while the change goes in a transfer (transfers.go).

const (
	// resourceShare is the share of a client's rate that the changes of resources may take in the private section. Their
	// transfers are sure of as much again.
	resourceShare = 0.25
	// They may always take leastResourceBytes of a snapshot. Over mostResourceDatagrams, a section would be lost too often.
	leastResourceBytes, mostResourceDatagrams = 16, fewFragments / 2
)

// resources is the marked resources at this snapshot. They are loaded once, for all clients.
type resources struct {
	// id is that of the entity that carries them, or zero if there is none. row is its value.
	id  ecs.NetID
	row state.Value
	// transferable has those that may be held back.
	transferable []*resource
}

// resource is a replicated resource with a tail.
type resource struct {
	*state.Component
	// sentIndex is its index in [state.World.Sent].
	sentIndex int
	// only selects it alone, and now is its value in that shape.
	only *state.Selection
	now  state.Value
	// edits turn editsBase into the tail of now, if hasEdits. Most clients have one baseline, and so share them.
	edits     wire.Writer
	editsBase []uint64
	hasEdits  bool
	// isLent is true if a transfer has the memory of edits.
	isLent bool
}

// peerResource is what one client has of a [resource].
type peerResource struct {
	// shown is the value in its private sections. All of them from the tick shownSince on have the same tail.
	shown      state.Value
	shownSince int64
	// shownAt is the newest tick at which the server had that value.
	shownAt int64
	// isHeldBack is true from when a change proves too large, until its transfer has arrived.
	isHeldBack bool
	transfer   transfer
	// transferred is the result of the last transfer that the client has acknowledged, and transfers is its number. Private
	// sections from before the tick transferredAt have an older value.
	transferred   state.Value
	transfers     uint64
	transferredAt int64
}

func newResources(w *state.World, sent *state.Selection) (r resources) {
	for i, c := range w.Sent {
		if codec.IsTransferable(c) && sent.Has(c) {
			only := w.Select(layout.Exact, func(other *state.Component) bool { return other == c })
			r.transferable = append(r.transferable, &resource{Component: c, sentIndex: i, only: only})
		}
	}
	return r
}

// loadResources reads the resources from the entity that carries them.
func (s *Sender) loadResources(id ecs.NetID, e arche.Entity) {
	s.resources.id = id
	s.forGuest.Load(&s.resources.row, e)
	for _, r := range s.resources.transferable {
		r.only.Take(&r.now, s.resources.row)
		r.hasEdits = false
	}
}

// tailIn returns the resource's tail in a value, or nil if that lacks it.
func (r *resource) tailIn(v state.Value) []uint64 {
	piece, _ := v.Piece(r.Component)
	return piece.Tail
}

// editsFrom returns the edits from a tail, which may be nil, to the present one. They are valid until the next call.
func (r *resource) editsFrom(base []uint64) []byte {
	if !r.hasEdits || !slices.Equal(base, r.editsBase) {
		if r.isLent {
			r.edits, r.isLent = wire.Writer{}, false
		}
		r.edits.Reset()
		r.Layout.WriteEdits(&r.edits, r.tailIn(r.now), base, layout.Exact, r.now.Shape.Ropes)
		r.editsBase, r.hasEdits = append(r.editsBase[:0], base...), true
	}
	return r.edits.Bytes()
}

// lendEditsFrom is editsFrom for a transfer, which keeps the bytes.
func (r *resource) lendEditsFrom(base []uint64) []byte {
	edits := r.editsFrom(base)
	r.isLent = true
	return edits
}

// rowIn returns the resources' row in a private section, which has no shape if there is none.
func (r *resources) rowIn(section *store.Version) state.Value {
	if row := section.Page.Find(r.id); row != nil {
		return section.Page.Value(row)
	}
	return state.Value{}
}

// planResources decides which value of each resource the peer's private section has, and starts the transfers that it needs.
func (s *Sender) planResources(peer *Peer) {
	peer.awaitsTransfer, peer.transferred = false, peer.transferred[:0]
	if len(s.resources.transferable) == 0 {
		return
	}
	base, tick := peer.usablePrivateBase(), s.captured.Tick
	room := min(int(resourceShare*peer.Congestion.Rate()*s.interval), mostResourceDatagrams*s.maxDatagram)
	room = max(room, leastResourceBytes)
	if base.Serial == 0 {
		// Small resources are not worth the round trip by which a transfer would delay the join.
		room = max(room, s.maxDatagram)
	}
	for i, r := range s.resources.transferable {
		pr := &peer.resources[i]
		if s.resources.id == 0 {
			// The game has removed their entity, which the next tick replaces. A transfer may need the newest section to have it.
			pr.shownSince, peer.awaitsTransfer = tick+1, peer.awaitsTransfer || pr.transfer.isActive()
			continue
		}
		if pr.transfer.hasArrived(peer) {
			pr.finishTransfer(tick)
		}
		baseTail, transferredTail := r.tailIn(s.resources.rowIn(&base)), r.tailIn(pr.transferred)
		against := baseTail
		if transferredTail != nil && (baseTail == nil || base.Tick < pr.transferredAt) {
			against = transferredTail
			peer.transferred = append(peer.transferred, codec.Transferred{Resource: r.Component, Number: pr.transfers, Tail: against})
		}
		if !pr.isHeldBack {
			room -= pr.showOrHoldBack(r, against, room, tick)
		}
		if !pr.isHeldBack {
			continue
		}
		peer.Stats.HeldBack++
		// Without a baseline, the old value would be as large as the new.
		isShownCheap := baseTail != nil || transferredTail != nil && slices.Equal(transferredTail, r.tailIn(pr.shown))
		peer.awaitsTransfer = peer.awaitsTransfer || !isShownCheap
		if !pr.transfer.isActive() {
			s.startTransfer(peer, r, pr, baseTail != nil)
		}
	}
}

// showOrHoldBack shows the resource's present value if its edits take at most room bytes, and returns how many they do take.
func (pr *peerResource) showOrHoldBack(r *resource, against []uint64, room int, tick int64) (size int) {
	tail := r.tailIn(r.now)
	if !slices.Equal(tail, against) {
		size = len(r.editsFrom(against))
	}
	if size > room {
		pr.isHeldBack = true
		return 0
	}
	if !slices.Equal(tail, r.tailIn(pr.shown)) {
		pr.shownSince = tick
	}
	pr.shown.CopyFrom(r.now)
	pr.shownAt = tick
	return size
}

// appendResources appends the words of the resources' row, as the peer is to see it.
func (s *Sender) appendResources(dst []uint64, peer *Peer) []uint64 {
	row, start, next := s.resources.row, len(dst), 0
	dst = append(dst, row.Words[:len(row.Shape.Slots)]...)
	for piece := range row.Pieces() {
		if codec.IsTransferable(piece.Component) {
			// A resource that has yet to be shown keeps the whole section from being sent.
			if shown, found := peer.resources[next].shown.Piece(piece.Component); found {
				piece = shown
			}
			next++
		}
		start += copy(dst[start:], piece.Fixed)
		if piece.Tail != nil {
			dst = append(append(dst, uint64(len(piece.Tail))), piece.Tail...)
		}
	}
	return dst
}
