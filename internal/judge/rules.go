package judge

import (
	"maps"
	"math"
	"slices"

	"github.com/archenet/archenet/ecs"
	"github.com/archenet/archenet/internal/drawn"
)

// The kinds of glitch.
const (
	ghost    = "ghost"
	missing  = "missing"
	astray   = "astray"
	freeze   = "freeze"
	leap     = "leap"
	stepBack = "step back"
	offbeat  = "event out of step"
)

// slack keeps a float's last digit from deciding a case that lies on the limit. It is in ticks.
const slack = 1e-4

// trail is what the rules remember of one view.
type trail struct {
	// frame is the last in which it was drawn: at view, with claim. excused is whether it was eased or mispredicted then.
	frame   int64
	view    point
	claim   drawn.Claim
	excused bool
	// wrongTick is the last tick whose prediction was wrong.
	wrongTick int64
	// frozenFor is how long the view has stood still while the server's entity moved. frozenAt is the tick that it showed then.
	frozenAt, frozenFor float64
}

// frameCheck is the state of judging one frame.
type frameCheck struct {
	*Viewer
	*frame
	eased, mispredicted, glitched bool
	// counted indexes the glitches of the verdict that this frame has been added to.
	counted []int
}

// viewCheck is one view in the frame, beside what the server had.
type viewCheck struct {
	truth
	id    ecs.NetID
	claim drawn.Claim
	// view and actual are the client's view and component, or nil.
	view, actual point
	// trail is nil unless the view was drawn in the frame before.
	trail *trail
}

func (v *Viewer) judgeFrame(f *frame) {
	v.oldestJudged = f.earliest - f.allowance
	if f.viewTick-f.allowance < float64(v.judge.oldest) {
		return
	}
	v.judge.framesJudged++
	h := frameCheck{Viewer: v, frame: f}
	for i := range f.samples {
		h.judgeSample(&f.samples[i])
	}
	h.findMissing()
	for _, event := range f.events {
		h.judgeEvent(event)
	}
	// A game with no views would otherwise have a perfect record.
	if len(v.judge.components) > 0 || len(f.events) > 0 {
		v.verdict.countFrame(h.glitched, h.eased, h.mispredicted)
	}
	if len(v.trails) > 2*len(f.samples) {
		maps.DeleteFunc(v.trails, func(_ viewKey, t *trail) bool { return t.frame != f.number })
	}
}

// around returns the ticks within the allowance of a time.
func (f *frame) around(time float64) span {
	return spanOf(time-f.allowance-slack, time+f.allowance+slack)
}

func (f *frame) point(c *component, at int) point {
	if at < 0 {
		return nil
	}
	return f.points[at:][:len(c.Fields)]
}

func (h *frameCheck) judgeSample(s *sample) {
	e := h.judge.byID[s.id]
	if e == nil {
		e = h.judge.bySpawnKey[s.spawnKey]
	}
	x := viewCheck{truth: h.judge.truthOf(e, s.component), id: s.id, claim: s.claim}
	x.view, x.actual = h.point(x.component, s.view), h.point(x.component, s.actual)
	if e != nil {
		e.paths[s.component].sampledIn = h.judge.framesJudged
	}
	// Of a predicted entity, what is only replicated shows the newest snapshot, and claims no time.
	if x.claim.Predicted && !x.Reconciled || x.claim.Tick-h.allowance < float64(h.judge.oldest) {
		return
	}
	t := h.trails[s.viewKey]
	if t == nil {
		t = &trail{frame: -1, wrongTick: math.MinInt64}
		h.trails[s.viewKey] = t
	}
	if t.frame == h.number-1 {
		x.trail = t
	} else {
		t.frozenFor = 0
	}
	excused := h.judgeView(&x, t)
	if x.view != nil {
		t.frame, t.view, t.claim, t.excused = h.number, append(t.view[:0], x.view...), x.claim, excused
	}
}

// judgeView reports a view's glitch, if it has one. It returns whether the view is eased or mispredicted, which is no glitch.
func (h *frameCheck) judgeView(x *viewCheck, t *trail) (excused bool) {
	// A view mixes two ticks, so a wrong one shows until the tick after it has passed.
	if x.claim.Predicted && x.actual != nil && !(x.moment(h.tick).present && x.agree(x.on(h.tick), x.actual)) {
		t.wrongTick = h.tick
	}
	isWrong := x.claim.Predicted && h.tick-1 <= t.wrongTick
	h.eased, h.mispredicted = h.eased || x.claim.Ease != drawn.NotEased, h.mispredicted || isWrong
	switch {
	case isWrong || x.claim.Ease == drawn.Handover:
		excused = true
	case x.view == nil:
		h.report(missing, x, "is predicted but has no view")
	case !h.existed(x):
		h.report(ghost, x, "is drawn, but the server did not show it to this player then")
	case x.claim.Ease != drawn.NotEased:
		excused = true
	default:
		h.judgeMotion(x)
		return false
	}
	t.frozenFor = 0
	return excused
}

// existed reports whether the server had what is drawn. A client may go on predicting what it no longer sees.
func (h *frameCheck) existed(x *viewCheck) bool {
	return x.claim.Predicted && x.actual != nil || x.shownTo(h.index, h.around(x.claim.Tick)) > 0
}

// judgeMotion reports the first fault in where a view is, and how it got there.
func (h *frameCheck) judgeMotion(x *viewCheck) {
	if !h.findsFreeze(x) && !h.findsJump(x) {
		h.findAstray(x)
	}
}

// findsFreeze looks for a view that has stood still for longer than the allowance, while the server's entity moved.
func (h *frameCheck) findsFreeze(x *viewCheck) bool {
	t := x.trail
	if t == nil {
		return false
	}
	if t.frozenFor == 0 {
		t.frozenAt = t.claim.Tick
	}
	// The server's entity is followed at its own pace, whatever the client's clock did meanwhile.
	until := min(t.frozenAt+t.frozenFor+h.length, float64(h.judge.newest-1))
	passed := spanOf(t.frozenAt, until)
	if t.excused || x.distance(t.view, x.view) != 0 || x.moment(passed.from+1).distance == 0 || x.moment(passed.to+1).distance == 0 {
		t.frozenFor = 0
		return false
	}
	t.frozenFor += h.length
	if t.frozenFor <= h.allowance+slack {
		return false
	}
	h.scratch[0], h.scratch[1] = x.at(h.scratch[0], t.frozenAt), x.at(h.scratch[1], until)
	moved := x.distance(h.scratch[0], h.scratch[1])
	if moved <= 2*x.noise(x.view) {
		return false
	}
	h.report(freeze, x, "has stood still for %.3g ticks, in which the server moved it by %.3g", t.frozenFor, moved)
	return true
}

// findsJump looks for a step that is longer than the server's entity goes in the allowance, or against its way.
func (h *frameCheck) findsJump(x *viewCheck) bool {
	t := x.trail
	if t == nil || t.excused {
		return false
	}
	moved, noise := x.distance(t.view, x.view), 2*x.noise(x.view)
	if moved <= noise {
		return false
	}
	near := span{h.around(min(t.claim.Tick, x.claim.Tick)).from, h.around(max(t.claim.Tick, x.claim.Tick)).to}
	speed, isCut := x.topSpeed(near)
	if isCut {
		return false
	}
	forwards := math.Inf(-1)
	for tick := near.from; tick <= near.to+1 && forwards < -noise; tick++ {
		if step := x.moment(tick).distance; step > 0 {
			forwards = max(forwards, x.along(t.view, x.view, x.on(tick-1), x.on(tick))/step)
		}
	}
	switch {
	case speed > 0 && forwards < -noise:
		h.report(stepBack, x, "went %.3g against the server's path", -forwards)
	case moved > speed*(h.allowance+slack)+noise:
		h.report(leap, x, "moved by %.3g in a frame, and on the server by at most %.3g", moved, speed*h.length)
	default:
		return false
	}
	return true
}

// findAstray looks for a view that is further from the server's value than that value moves in the allowance.
func (h *frameCheck) findAstray(x *viewCheck) {
	near := h.around(x.claim.Tick)
	if field, found := x.strayDiscreteField(near); found {
		h.report(astray, x, "shows %v for %s, which the server did not have then", x.view[field], x.Fields[field].Name)
		return
	}
	// The view may be on either side of a teleport, but not between them.
	nearest := math.Inf(1)
	for tick := near.from; tick <= near.to; tick++ {
		if !x.moment(tick).present {
			continue
		}
		stretch := x.stretch(tick, span{tick, near.to + 1})
		distance, isNear := h.isNear(x, max(float64(stretch.from), min(x.claim.Tick, float64(stretch.to))))
		if isNear {
			return
		}
		nearest, tick = min(nearest, distance), stretch.to
	}
	h.report(astray, x, "is drawn %.3g from where the server had it", nearest)
}

// isNear returns how far the view is from the server's value at a time, and whether the server's own movement
// within the allowance could explain that distance.
func (h *frameCheck) isNear(x *viewCheck, time float64) (distance float64, isNear bool) {
	h.scratch[0] = x.at(h.scratch[0], time)
	there := h.scratch[0]
	distance = x.distance(there, x.view)
	unexplained := distance - 2*x.noise(there)
	if unexplained <= 0 {
		return distance, true
	}
	from, to := time-h.allowance-slack, time+h.allowance+slack
	stretch := x.stretch(int64(math.Floor(time)), spanOf(from, to+1))
	for tick := stretch.from; tick <= stretch.to; tick++ {
		h.scratch[1] = x.at(h.scratch[1], max(from, min(float64(tick), to)))
		if x.distance(there, h.scratch[1]) >= unexplained {
			return distance, true
		}
	}
	return distance, false
}

// strayDiscreteField returns an integer or a bool whose view is outside the range that it had in a span. A game's own
// interpolation may take one anywhere.
func (x *viewCheck) strayDiscreteField(s span) (field int, found bool) {
	at := slices.IndexFunc(x.discrete, func(i int) bool {
		low, high := math.Inf(1), math.Inf(-1)
		for tick := s.from; tick <= s.to; tick++ {
			if x.moment(tick).present {
				low, high = min(low, x.on(tick)[i]), max(high, x.on(tick)[i])
			}
		}
		return x.view[i] < low || x.view[i] > high
	})
	if at < 0 || x.Mix != nil {
		return 0, false
	}
	return x.discrete[at], true
}

// findMissing looks for what the server showed this player throughout the allowance, and is not drawn.
func (h *frameCheck) findMissing() {
	for _, e := range h.judge.entities {
		for i := range e.paths {
			if e.paths[i].sampledIn != h.judge.framesJudged && float64(e.last) >= h.earliest && float64(e.born) <= h.latest {
				h.judgeAbsence(&viewCheck{truth: h.judge.truthOf(e, i), id: e.id})
			}
		}
	}
}

func (h *frameCheck) judgeAbsence(x *viewCheck) {
	claim := h.claimOf(x.id)
	x.claim = claim
	// A client learns of what it is to predict from a snapshot, so it need not draw that until the view time has it too.
	near, untilPresent := h.around(min(claim.Tick, h.viewTick)), span{h.around(h.viewTick).from, h.tick}
	isPredicted := claim.Predicted || x.predictedBy(h.index, untilPresent) > 0
	if isPredicted {
		near.to = max(near.to, h.tick)
	}
	switch {
	case x.shownTo(h.index, near) <= near.to-near.from:
	case claim.Ease == drawn.Handover:
		h.eased = true
	case claim.Predicted:
		h.mispredicted = true
	default:
		h.report(missing, x, "is not drawn, but the server showed it to this player")
	}
}

// judgeEvent compares an event's tick with the time at which its source was drawn. The server's events about a
// predicted entity are delivered as they arrive, so they are not checked.
func (h *frameCheck) judgeEvent(event heardEvent) {
	claim := h.claimOf(event.source)
	name, late := h.client.World.Events[event.kind].Name, claim.Tick-float64(event.tick)
	switch {
	case claim.Predicted:
	case claim.Ease == drawn.Handover:
		h.eased = true
	case event.tick >= h.judge.oldest && !h.judge.emitted[emission{event.tick, event.kind}]:
		h.reportEvent(name, event, claim, "is heard for tick %d, on which the server did not emit it", event.tick)
	case math.Abs(late) > h.allowance+slack:
		h.reportEvent(name, event, claim, "is heard %+.3g ticks from when it happened", late)
	}
}
