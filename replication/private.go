package replication

import (
	"errors"

	arche "github.com/mlange-42/arche/ecs"

	"github.com/archenet/archenet/ecs"
	"github.com/archenet/archenet/internal/layout"
	"github.com/archenet/archenet/wire"
)

var errPrivateID = errors.New("the private section has a bad, repeated or quantised entity")

// Predictors is the server's component that says who predicts an entity. Without it, the owner does.
type Predictors struct {
	// OwnerWatches stops the owner from predicting.
	OwnerWatches bool
	// Guests predict it without owning it.
	Guests []ecs.PlayerID
}

// privateEntity is an entity in one client's private section.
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
		if peer := s.byPlayer[(*ecs.Owner)(query.Get(w.IDs.Owner)).Player]; peer != nil {
			predictors := (*Predictors)(query.Get(s.predictors))
			id := (*ecs.Networked)(query.Get(w.IDs.Networked)).ID
			peer.private = append(peer.private, privateEntity{id, query.Entity(), true, predictors == nil || !predictors.OwnerWatches})
		}
	}
	for query := w.Query(&s.granted); query.Next(); {
		id, owner := (*ecs.Networked)(query.Get(w.IDs.Networked)).ID, w.OwnerOf(query.Entity())
		for _, guest := range (*Predictors)(query.Get(s.predictors)).Guests {
			if peer := s.byPlayer[guest]; peer != nil && guest != owner {
				peer.private = append(peer.private, privateEntity{id, query.Entity(), false, true})
			}
		}
	}
	for query := w.Query(&s.globals); query.Next(); {
		for _, peer := range s.peers {
			id := (*ecs.Networked)(query.Get(w.IDs.Networked)).ID
			peer.private = append(peer.private, privateEntity{id, query.Entity(), false, true})
		}
	}
}

// capturePrivate records the peer's entities exactly. One that is neither predicted nor has owner-only state stays public.
func (s *Sender) capturePrivate(peer *Peer) *page {
	rows, words := peer.lastPrivate.page.size()
	if peer.lastPrivate.page != nil && rows+len(peer.private) == 0 {
		return peer.lastPrivate.page.hold()
	}
	p := s.capture.pool.take(len(peer.private), words)
	for _, entry := range peer.private {
		mask, selection := s.world.Mask(entry.entity), s.forGuest
		switch {
		case entry.owned && entry.predicted && mask.Get(s.world.IDs.Origin):
			selection = s.forSpawnsOwner
		case entry.owned:
			selection = s.forOwner
		}
		if !entry.predicted && len(s.ownerOnly.ShapeOf(&mask).Parts) == 0 {
			continue
		}
		shape, from := selection.ShapeOf(&mask), len(p.words)
		p.words = s.world.Append(p.words, entry.entity, shape)
		p.closeRow(entry.id, shape, from).predicted = entry.predicted
	}
	p.sortRows()
	return p
}

// writePrivate writes the note, each entity of the baseline, the new entities, and the events.
func (s *Sender) writePrivate(w *wire.Writer, peer *Peer, now, base *version) {
	w.Gamma(uint64(now.tick-base.tick) * uint64(oneIf(base.serial != 0)))
	w.Bits(uint64(len(peer.Note)), 4)
	for _, b := range peer.Note {
		w.Bits(uint64(b), 8)
	}
	// Switching who predicts an entity drops its row and adds it again, whole.
	kept := func(a, b *row) bool { return a != nil && b != nil && a.predicted == b.predicted }
	if base.page != nil {
		for i := range base.page.rows {
			before := &base.page.rows[i]
			r := now.page.find(before.id)
			if w.Bool(kept(r, before)); kept(r, before) {
				s.writeMaybeChanged(w, now.page.value(r), &basis{shape: before.shape, base: base.page.value(before).Words})
			}
		}
	}
	previous := ecs.NetID(0)
	for i := range now.page.rows {
		if r := &now.page.rows[i]; !kept(r, base.page.find(r.id)) {
			w.Bool(true)
			w.Uvarint(uint64(r.id - previous))
			w.Bool(r.predicted)
			s.rows.whole(w, now.page.value(r))
			previous = r.id
		}
	}
	writeHandovers(w, peer.handovers)
	w.Bool(false)
	s.writeEvents(w, peer, now.tick)
}

// readPrivate decodes the private section. The caller holds the version's page.
func (c *Receiver) readPrivate(tick int64) (now version, baseTick int64) {
	r := &c.reader
	base := c.baselinesAt(c.private, tick, r.Gamma(), 0).base
	rows, _ := c.private.newest().page.size()
	p := c.takePage(base.page, rows)
	c.parsedNote = c.parsedNote[:0]
	for range r.Bits(4) {
		c.parsedNote = append(c.parsedNote, byte(r.Bits(8)))
	}
	for i := 0; base.page != nil && i < len(base.page.rows) && r.Err() == nil; i++ {
		if before := &base.page.rows[i]; r.Bool() {
			kept := p.copyRow(base.page, before)
			kept.predicted = before.predicted
			c.readMaybeChanged(p, kept, &basis{shape: before.shape, base: base.page.wordsOf(before)})
		}
	}
	c.parsedHandovers = c.parsedHandovers[:0]
	for id := ecs.NetID(0); r.Bool(); {
		step := r.Uvarint()
		if step == 0 {
			c.parsedHandovers = append(c.parsedHandovers, readHandover(r))
			continue
		}
		predicted := r.Bool()
		id += ecs.NetID(step)
		if step >= uint64(ecs.FirstProvisional) || id >= ecs.FirstProvisional {
			r.Fail(errPrivateID)
		}
		c.rows.addWhole(p, row{id: id, predicted: predicted})
	}
	p.sortRows()
	for i := range p.rows {
		if i > 0 && p.rows[i].id == p.rows[i-1].id || p.rows[i].shape.Form != layout.Exact {
			r.Fail(errPrivateID)
		}
	}
	c.finishPage(p)
	c.readEvents(tick)
	return version{tick: tick, serial: 1, page: p}, base.tick
}
