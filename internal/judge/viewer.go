package judge

import (
	"maps"
	"math"
	"slices"
	"time"

	arche "github.com/mlange-42/arche/ecs"

	"github.com/archenet/archenet/ecs"
	"github.com/archenet/archenet/internal/drawn"
	"github.com/archenet/archenet/internal/simulation"
	"github.com/archenet/archenet/internal/state"
)

// Client is what a judge reads of a client.
type Client struct {
	World  *state.World
	Tick   *ecs.Tick
	Frame  *ecs.Frame
	Player func() ecs.PlayerID
	// SnapshotTick is that of the newest snapshot that has come.
	SnapshotTick func() int64
	// ViewTick is the view time. Like every time here, it is in network ticks.
	ViewTick func() float64
}

// Viewer records one client's frames, and judges them when they are due.
type Viewer struct {
	judge  *Judge
	client Client
	index  int
	ledger drawn.Ledger
	// For each of the judge's components, views finds the entities that draw it, and undrawn the predicted ones that only have it.
	views   []arche.Mask
	undrawn []arche.MaskFilter
	// removed finds the entities whose removal is predicted.
	// removedAt has the last tick at which each was found.
	removed   arche.Mask
	removedAt map[ecs.NetID]int64

	// since is the server's tick when this client began to play its level. Frames that show less are not judged.
	since float64
	// last is the newest frame, without its lists.
	last frame
	// heard has the events of the frame that is under way.
	heard []heardEvent
	// gaps are the recent runs of ticks whose snapshots did not come in their turn.
	gaps []span
	// waiting frames are oldest first. spare ones have been judged, and are kept for their memory.
	waiting, spare []*frame

	// trails has what the rules remember of each view. oldestJudged is the oldest claim of the last frame that they saw.
	trails       map[viewKey]*trail
	oldestJudged float64
	verdict      Verdict
	scratch      [2]point
}

// frame is what a client drew and heard in one Update. Its times are in ticks.
type frame struct {
	number int64
	player ecs.PlayerID
	now    time.Time
	// length is the time since the frame before, and allowance is that plus a snapshot interval.
	length, allowance float64
	// viewTick moved by advance since the frame before. Every claim lies between earliest and latest.
	viewTick, advance, earliest, latest float64
	// The client had simulated tick and received snapshotTick. The server had run serverTick.
	tick, snapshotTick, serverTick int64

	samples []sample
	points  []float64
	events  []heardEvent
	// claims has the ledger's entries, drawn or not.
	claims map[ecs.NetID]drawn.Claim
}

// claimOf returns what the frame claims to show of an entity: the view time, unless the ledger had another.
func (f *frame) claimOf(id ecs.NetID) drawn.Claim {
	if claim, found := f.claims[id]; found {
		return claim
	}
	return drawn.Claim{Tick: f.viewTick, Newest: f.snapshotTick}
}

// viewKey names one view in a client's world.
type viewKey struct {
	entity    arche.Entity
	component int
}

// sample is one view in one frame.
type sample struct {
	viewKey
	id       ecs.NetID
	spawnKey uint32
	claim    drawn.Claim
	// view and actual are where the view and the component itself are in the frame's points. Either is absent if it is -1.
	view, actual int
}

type heardEvent struct {
	kind   int
	tick   int64
	source ecs.NetID
}

// Watch starts on a client, and adds a ledger to its world. Its frames count from the first [Viewer.BeginLevel].
func (j *Judge) Watch(client Client) *Viewer {
	v := &Viewer{
		judge: j, client: client, index: len(j.viewers), ledger: drawn.Ledger{},
		since: math.Inf(1), oldestJudged: math.Inf(1), trails: map[viewKey]*trail{}, removedAt: map[ecs.NetID]int64{},
	}
	simulation.PutResource(client.World.World, &v.ledger)
	ids := &client.World.IDs
	v.removed = arche.All(ids.Networked, ids.Removed)
	for _, c := range j.components {
		bound := v.bound(c)
		v.views = append(v.views, arche.All(ids.Networked, bound.ViewID))
		v.undrawn = append(v.undrawn, arche.All(ids.Networked, ids.Simulated, bound.ID).Without(bound.ViewID))
	}
	j.viewers = append(j.viewers, v)
	return v
}

// bound returns the client's own binding of a component.
func (v *Viewer) bound(c *component) *state.Component { return v.client.World.Sent[c.sent] }

// BeginLevel says that the client has just begun to play a level. It cannot draw what came before.
func (v *Viewer) BeginLevel() { v.since = float64(ecs.NetTick(v.judge.server.Tick) + 1) }

// EndLevel says that the client has no level to draw.
func (v *Viewer) EndLevel() { v.since = math.Inf(1) }

// Restart forgets the frames so far.
func (v *Viewer) Restart() { v.verdict, v.waiting = Verdict{}, nil }

// BeginFrame is called before the views are updated.
func (v *Viewer) BeginFrame() { clear(v.ledger) }

// Hear notes an event that the client did not predict.
func (v *Viewer) Hear(kind int, tick int64, source arche.Entity) {
	v.heard = append(v.heard, heardEvent{kind, tick, v.client.World.Directory.ID(source)})
}

// EndFrame records the views as the game finds them after an Update.
func (v *Viewer) EndFrame() {
	v.noteTimes()
	heard := v.heard
	v.heard = v.heard[:0]
	if v.last.viewTick-v.last.allowance < v.since {
		return
	}
	f := &frame{claims: map[ecs.NetID]drawn.Claim{}}
	if n := len(v.spare); n > 0 {
		f, v.spare = v.spare[n-1], v.spare[:n-1]
	}
	used := *f
	*f = v.last
	f.samples, f.points, f.events, f.claims = used.samples[:0], used.points[:0], append(used.events[:0], heard...), used.claims
	clear(f.claims)
	v.recordViews(f)
	v.waiting = append(v.waiting, f)
}

// noteTimes moves last on to the frame that is ending.
func (v *Viewer) noteTimes() {
	c, before, interval := v.client, v.last, float64(v.judge.server.Interval)
	viewTick := c.ViewTick()
	f := frame{
		number: before.number + 1, player: c.Player(), now: c.Frame.Now, length: before.length,
		viewTick: viewTick, advance: viewTick - before.viewTick, earliest: viewTick, latest: viewTick,
		tick: ecs.NetTick(c.Tick), snapshotTick: c.SnapshotTick(), serverTick: ecs.NetTick(v.judge.server.Tick),
	}
	if before.number > 0 && f.now.After(before.now) {
		f.length = float64(f.now.Sub(before.now)) / float64(c.Tick.Length) * c.World.Timeline.Current().Rate()
	}
	f.allowance = interval + f.length
	if float64(f.snapshotTick-before.snapshotTick) > interval*math.Ceil(f.length/interval) {
		v.gaps = slices.DeleteFunc(v.gaps, func(gap span) bool { return gap.to < v.judge.oldest })
		v.gaps = append(v.gaps, span{before.snapshotTick, f.snapshotTick})
	}
	v.last = f
}

func (v *Viewer) recordViews(f *frame) {
	w := v.client.World
	f.latest = max(f.latest, float64(f.tick))
	// A predicted removal goes on being one after the server has agreed, until the view time has reached it too.
	maps.DeleteFunc(v.removedAt, func(id ecs.NetID, tick int64) bool {
		return float64(tick) < f.viewTick-f.allowance || !w.Directory.Entity(id).IsZero()
	})
	for query := w.Query(&v.removed); query.Next(); {
		v.removedAt[w.Directory.ID(query.Entity())] = f.tick
	}
	for id := range v.removedAt {
		f.claims[id] = drawn.Claim{Predicted: true, Tick: float64(f.tick)}
	}
	for e, claim := range v.ledger {
		if id := w.Directory.ID(e); id != 0 {
			f.claims[id] = claim
		}
		f.earliest, f.latest = min(f.earliest, claim.Tick), max(f.latest, claim.Tick)
	}
	for i, c := range v.judge.components {
		bound := v.bound(c)
		for query := w.Query(&v.views[i]); query.Next(); {
			e := query.Entity()
			s := sample{viewKey: viewKey{e, i}, id: (*ecs.Networked)(query.Get(w.IDs.Networked)).ID, view: len(f.points), actual: -1}
			s.claim, f.points = f.claimOf(s.id), c.appendPoint(f.points, query.Get(bound.ViewID))
			if query.Has(bound.ID) {
				s.actual = len(f.points)
				f.points = c.appendPoint(f.points, query.Get(bound.ID))
			}
			if s.id >= ecs.FirstProvisional && query.Has(w.IDs.Origin) {
				s.spawnKey = (*ecs.Origin)(query.Get(w.IDs.Origin)).Cause
			}
			f.samples = append(f.samples, s)
		}
		v.recordPredictedWithoutView(f, i)
	}
}

// recordPredictedWithoutView adds a sample for each predicted entity that has a component but does not draw it.
func (v *Viewer) recordPredictedWithoutView(f *frame, component int) {
	w, c := v.client.World, v.judge.components[component]
	bound := v.bound(c)
	for _, e := range w.Matches(&v.undrawn[component]) {
		if claim := v.ledger[e]; claim.Predicted {
			f.samples = append(f.samples, sample{viewKey: viewKey{e, component}, id: w.Directory.ID(e), claim: claim, view: -1, actual: len(f.points)})
			f.points = c.appendPoint(f.points, w.GetUnchecked(e, bound.ID))
		}
	}
}

// judgeDueFrames judges the frames whose every claim the server has passed by the allowance.
func (v *Viewer) judgeDueFrames() {
	due := 0
	for _, f := range v.waiting {
		if f.latest+f.allowance+1 > float64(v.judge.newest) {
			break
		}
		v.judgeFrame(f)
		due++
	}
	v.spare = append(v.spare, v.waiting[:due]...)
	v.waiting = slices.Delete(v.waiting, 0, due)
}

// oldestClaim is the earliest time that the rules may yet be asked about.
func (v *Viewer) oldestClaim() float64 {
	oldest := v.oldestJudged
	if v.last.viewTick >= v.since {
		oldest = min(oldest, v.last.viewTick)
	}
	for _, f := range v.waiting {
		oldest = min(oldest, f.earliest-f.allowance)
	}
	return oldest
}
