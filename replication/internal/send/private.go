package send

import (
	"cmp"
	"slices"

	arche "github.com/mlange-42/arche/ecs"

	"github.com/archenet/archenet/ecs"
	"github.com/archenet/archenet/replication/internal/bitset"
	"github.com/archenet/archenet/replication/internal/codec"
	"github.com/archenet/archenet/replication/internal/store"
	"github.com/archenet/archenet/wire"
)

// Predictors is the server's component that says who predicts an entity. Without it, the owner does.
type Predictors struct {
	// OwnerWatches stops the owner from predicting.
	OwnerWatches bool
	// Guests predict it without owning it.
	Guests []ecs.PlayerID
}

// privateEntity is an entity in one client's private section. If it is neither owned nor predicted, it is only kept in sight.
type privateEntity struct {
	id               ecs.NetID
	entity           arche.Entity
	owned, predicted bool
}

// listPrivate finds what each peer owns or predicts.
func (s *Sender) listPrivate() {
	w := s.world
	for _, peer := range s.peers {
		peer.private = peer.private[:0]
	}
	for query := w.Query(&s.owned); query.Next(); {
		if peer := s.peerOf((*ecs.Owner)(query.Get(w.IDs.Owner)).Player); peer != nil {
			predictors := (*Predictors)(query.Get(s.predictors))
			id := (*ecs.Networked)(query.Get(w.IDs.Networked)).ID
			peer.private = append(peer.private, privateEntity{id, query.Entity(), true, predictors == nil || !predictors.OwnerWatches})
		}
	}
	for query := w.Query(&s.withPredictors); query.Next(); {
		id, owner := (*ecs.Networked)(query.Get(w.IDs.Networked)).ID, w.OwnerOf(query.Entity())
		for _, guest := range (*Predictors)(query.Get(s.predictors)).Guests {
			if peer := s.peerOf(guest); peer != nil && guest != owner {
				peer.private = append(peer.private, privateEntity{id, query.Entity(), false, true})
			}
		}
	}
	s.resources.id = 0
	for query := w.Query(&s.globals); query.Next(); {
		id := (*ecs.Networked)(query.Get(w.IDs.Networked)).ID
		s.loadResources(id, query.Entity())
		for _, peer := range s.peers {
			peer.private = append(peer.private, privateEntity{id, query.Entity(), false, true})
		}
	}
}

// sortPrivate adds the ancestors of the peer's entities, and leaves one entry for each entity, in order of ID.
func (s *Sender) sortPrivate(peer *Peer) {
	w := s.world
	for i, n := 0, len(peer.private); len(s.roots) > 0 && i < n; i++ {
		for _, ancestor := range w.Family.Ancestors(peer.private[i].entity) {
			if id := w.Directory.ID(ancestor); id != 0 {
				peer.private = append(peer.private, privateEntity{id: id, entity: ancestor})
			}
		}
	}
	if len(peer.private) < 2 {
		return
	}
	slices.SortFunc(peer.private, func(a, b privateEntity) int { return cmp.Compare(a.id, b.id) })
	merged := peer.private[:1]
	for _, entry := range peer.private[1:] {
		if last := &merged[len(merged)-1]; last.id == entry.id {
			last.owned, last.predicted = last.owned || entry.owned, last.predicted || entry.predicted
		} else {
			merged = append(merged, entry)
		}
	}
	peer.private = merged
}

// capturePrivate records the peer's entities exactly. One that is neither predicted nor has owner-only state stays public.
func (s *Sender) capturePrivate(peer *Peer) *store.Page {
	rows, words := peer.lastPrivate.Page.Size()
	if peer.lastPrivate.Page != nil && rows+len(peer.private) == 0 {
		return peer.lastPrivate.Page.Retain()
	}
	p := s.captured.Pages.Take(len(peer.private), words)
	for _, entry := range peer.private {
		mask, selection := s.world.Mask(entry.entity), s.forGuest
		switch {
		case entry.id == s.resources.id && !entry.owned:
			from := len(p.Words)
			p.Words = s.appendResources(p.Words, peer)
			p.EndRow(entry.id, s.resources.row.Shape, from).Predicted = true
			continue
		case entry.owned && entry.predicted && mask.Get(s.world.IDs.Origin):
			selection = s.forSpawnsOwner
		case entry.owned:
			selection = s.forOwner
		}
		if !entry.predicted && (!entry.owned || len(s.ownerOnly.ShapeOf(&mask).Parts) == 0) {
			continue
		}
		shape, from := selection.ShapeOf(&mask), len(p.Words)
		p.Words = s.world.Append(p.Words, entry.entity, shape)
		p.EndRow(entry.id, shape, from).Predicted = entry.predicted
	}
	for i := range p.Rows {
		value := p.Value(&p.Rows[i])
		value.Pack()
		p.Rows[i].Shape = value.Shape
	}
	p.SortRows()
	return p
}

// usablePrivateBase returns the acknowledged private section, or none if the client may have dropped it by the next.
func (p *Peer) usablePrivateBase() store.Version {
	if p.lastPrivate.Serial+1-p.privateBase.Serial >= store.UsableVersions && !store.IsKeptLong(p.privateBase.Tick, p.longKeptSince) {
		return store.Version{}
	}
	return p.privateBase
}

// writePrivate writes the note, each entity of the baseline, the new entities, and the handovers.
func (s *encoder) writePrivate(w *wire.Writer, peer *Peer, now, base *store.Version) {
	w.Gamma(uint64(now.Tick-base.Tick) * uint64(bitset.OneIf(base.Serial != 0)))
	codec.WriteNoteLength(w, len(peer.Note))
	for _, b := range peer.Note {
		w.Bits(uint64(b), 8)
	}
	if len(peer.resources) > 0 {
		w.Gamma(uint64(now.Tick - peer.resourcesTick()))
	}
	if rows, _ := base.Page.Size(); rows > 0 {
		claim := s.confirmedClaim(peer, now, base)
		w.Bool(claim != nil)
		s.rows.WriteBatches(w, now, base, claim)
		if claim != nil && s.Meter != nil {
			s.listChangedFields(now.Page, base.Page)
		}
	}
	previous := ecs.NetID(0)
	for i := range now.Page.Rows {
		if r := &now.Page.Rows[i]; codec.KeptRow(base.Page, r) == nil {
			w.Bool(true)
			w.Uvarint(uint64(r.ID - previous))
			w.Bool(r.Predicted)
			s.rows.WriteWhole(w, now.Page.Value(r))
			previous = r.ID
		}
	}
	for _, h := range peer.handovers {
		codec.WriteHandover(w, h.Handover)
	}
	w.Bool(false)
}
