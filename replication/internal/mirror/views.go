package mirror

import (
	arche "github.com/mlange-42/arche/ecs"

	"github.com/archenet/archenet/internal/state"
	"github.com/archenet/archenet/replication/internal/receive"
	"github.com/archenet/archenet/replication/internal/store"
	"github.com/archenet/archenet/replication/internal/view"
)

// A watched entity is drawn from its own track at first, and from its block's whenever that says the same. If it then
// stands still, it rests: its views are not written again until it changes, or the view guard finds them touched.

// newViewGuard returns the guard of the views that rest. A view's strings, slices and references follow the world, so
// such a view never rests.
func newViewGuard(w *state.World) *guard {
	g := newGuard(w, func(r *replica) *guardedRow { return &r.viewRow }, (*replica).wake)
	for _, c := range w.Viewed {
		g.cover(c.ViewID, !c.Layout.HasTail() && !c.Layout.HasRefs())
	}
	return g
}

// hasViews reports whether the game has any viewed component.
func (m *Mirror) hasViews() bool { return len(m.world.Viewed) > 0 }

// Interpolate gives watched entities the views that they had at a tick with a fraction. Past an entity's newest value it
// extrapolates for at most ahead ticks, then holds.
func (m *Mirror) Interpolate(at, ahead float64) {
	if !m.hasViews() {
		return
	}
	if m.departed.hidden {
		// A scheduler is between two stages, and the last of them will draw.
		return
	}
	m.viewGuard.check()
	m.views.BeginFrame(at, ahead)
	for b := range m.allBlocks {
		m.views.Advance(&b.track)
		if b.resting != b.watched() {
			span := b.track.Span()
			m.showSharing(b, &span)
			m.showOthers(b, &span)
		}
		if m.views.IsJudged() {
			m.claimSharing(b)
		}
	}
	for r := range m.departed.all {
		m.views.Show(&r.track, r.entity)
	}
	m.holdBackChildren()
	m.updateStandIns()
}

// showSharing draws the entities that share a block's track and do not rest. Those that it cannot draw get their own again.
func (m *Mirror) showSharing(b *replicaBlock, span *view.Span) {
	awake := b.sharing &^ b.resting
	entities := make([]arche.Entity, 0, store.BlockSize)
	for r := range b.each(awake & span.Drawable) {
		entities = append(entities, r.entity)
	}
	leaving := m.views.ShowShared(span, awake&span.Drawable, entities) | awake&^span.Drawable
	m.unshare(b, leaving)
	for r := range b.each(awake & span.Still &^ leaving) {
		if !m.views.HasViews(r.value().Shape) || m.viewGuard.add(r) {
			b.resting |= r.bit()
		}
	}
}

// showOthers draws a block's watched entities that have their own tracks, and has those share the block's that now can.
func (m *Mirror) showOthers(b *replicaBlock, span *view.Span) {
	for r := range b.each(b.watched() &^ b.sharing) {
		m.views.Show(&r.track, r.entity)
		if b.current&span.Drawable&r.bit() != 0 && m.views.Join(&b.track, span, &r.track, r.entity) {
			b.sharing |= r.bit()
		}
	}
}

func (m *Mirror) claimSharing(b *replicaBlock) {
	for r := range b.each(b.sharing) {
		if m.views.HasViews(r.value().Shape) {
			m.views.RecordShared(&b.track, r.entity)
		}
	}
}

// wake has the replica's views written again.
func (r *replica) wake() {
	r.viewRow.release()
	r.block.resting &^= r.bit()
}

// unshare gives a set of a block's entities their own tracks, unless they have them.
func (m *Mirror) unshare(b *replicaBlock, set uint64) {
	for r := range b.each(b.sharing & set) {
		r.wake()
		m.views.Leave(&b.track, r.bit(), &r.track)
	}
	b.sharing &^= set
}

// delay is how many ticks behind the view time the replica is drawn.
func (r *replica) delay() float64 {
	if r.block != nil && r.block.sharing&r.bit() != 0 {
		return r.block.track.Delay()
	}
	return r.track.Delay()
}

// sampleNewest gives the tracks a block's newest version, in which a set of entities was sent.
func (m *Mirror) sampleNewest(b *replicaBlock, sample view.SharedSample, sent, returned uint64) {
	m.unshare(b, b.track.MustLeave(sample, b.resting))
	for r := range b.each(b.resting & sample.Changed) {
		r.wake()
	}
	m.views.AddShared(&b.track, sample, b.resting == b.watched())
	for r := range b.each(b.mirrored & sent &^ b.sharing) {
		m.views.Add(&r.track, sample.Tick, sample.Page.ValueOf(r.bit()), returned&r.bit() != 0)
	}
}

// sampleOvertaken gives a version that came late to the entities' own tracks. One that rests has no use for the value
// that it already shows.
func (m *Mirror) sampleOvertaken(b *replicaBlock, v store.Version, returned uint64) {
	differing, _ := m.compareRows(b.page, v.Page, b.resting&v.Sent)
	sampled := b.mirrored&v.Sent&^b.resting | differing
	m.unshare(b, sampled)
	for r := range b.each(sampled) {
		m.views.Add(&r.track, v.Tick, v.Page.ValueOf(r.bit()), returned&r.bit() != 0)
	}
}

// sampleDeparted gives the departed entities of a block what a version that was overtaken says of them.
func (m *Mirror) sampleDeparted(block *receive.Block, v store.Version) {
	for r := range m.departed.all {
		at, found := m.received.Search(store.BlockOf(r.id))
		switch {
		case !found || m.received.Blocks[at] != block:
		case v.Present&r.bit() == 0:
			m.views.AddAbsence(&r.track, v.Tick)
		case v.Sent&r.bit() != 0:
			m.views.Add(&r.track, v.Tick, v.Page.ValueOf(r.bit()), false)
		}
	}
}

// noteUnsent tells the views of the entities that a version lacks, and of any that it holds back.
func (m *Mirror) noteUnsent(b *replicaBlock, v store.Version) {
	m.unshare(b, ^v.Present)
	for r := range b.each(b.mirrored &^ v.Present) {
		m.views.AddAbsence(&r.track, v.Tick)
	}
	for r := range b.each(b.mirrored & v.Present &^ v.Sent) {
		// The private section has the others that are present but not sent.
		if !r.private && r.sentAt() < v.Tick {
			m.views.NoteHeldBack()
			return
		}
	}
}
