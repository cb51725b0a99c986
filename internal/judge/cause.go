package judge

import (
	"fmt"
	"math"
	"slices"

	"github.com/archenet/archenet/ecs"
	"github.com/archenet/archenet/internal/drawn"
	"github.com/archenet/archenet/internal/layout"
)

// The causes of a glitch.
const (
	causeServerStall = "the server stalled"
	causeStarved     = "snapshots ran out"
	causeClock       = "the client's clock changed pace"
	causeBudget      = "the entity waited for the budget"
	causeLoss        = "lost or late snapshots"
	causeHandover    = "a change of predictor"
	causeClamped     = "a field is clamped to its range"
	causeRaw         = "not interpolated"
	causeUnknown     = "unknown"
)

func (h *frameCheck) report(kind string, x *viewCheck, format string, args ...any) {
	cause := h.causeInView(x)
	if cause == causeUnknown {
		cause = h.causeInTiming(x.claim, x.claim.Tick)
	}
	if cause == causeUnknown && x.view != nil && x.actual != nil && !x.claim.Predicted && kind != ghost && slices.Equal(x.view, x.actual) {
		cause = causeRaw
	}
	h.count(Glitch{Kind: kind, Cause: cause, Type: x.Name}, x.id, x.claim, format, args)
}

func (h *frameCheck) reportEvent(name string, event heardEvent, claim drawn.Claim, format string, args ...any) {
	h.count(Glitch{Kind: offbeat, Cause: h.causeInTiming(claim, float64(event.tick)), Type: name}, event.source, claim, format, args)
}

// count adds this frame to a sort of glitch, and describes it if it is the first of its sort.
func (h *frameCheck) count(sort Glitch, id ecs.NetID, claim drawn.Claim, format string, args []any) {
	h.glitched = true
	at := slices.IndexFunc(h.verdict.Glitches, sort.isLike)
	if at < 0 {
		sort.Player, sort.Entity, sort.Frame = h.player, id, h.number
		sort.Example = fmt.Sprintf("frame %d of player %d, at tick %.1f: %s of entity %d ", h.number, h.player, claim.Tick, sort.Type, id) +
			fmt.Sprintf(format, args...)
		at, h.verdict.Glitches = len(h.verdict.Glitches), append(h.verdict.Glitches, sort)
	}
	if !slices.Contains(h.counted, at) {
		h.counted = append(h.counted, at)
		h.verdict.Glitches[at].Frames++
	}
}

// causeInView looks for a cause in the entity and its component.
func (h *frameCheck) causeInView(x *viewCheck) string {
	switch {
	case x.trail != nil && x.trail.claim.Predicted != x.claim.Predicted:
		return causeHandover
	case x.view == nil:
	case !x.Interpolate:
		return causeRaw
	case !x.claim.Predicted && x.isOutOfRange(int64(math.Floor(x.claim.Tick))):
		return causeClamped
	}
	return causeUnknown
}

// isOutOfRange reports whether the server's value on a tick does not fit the range that it is sent in.
func (t truth) isOutOfRange(tick int64) bool {
	for i := 0; i < len(t.Fields) && t.moment(tick).present; i++ {
		f, value := &t.Fields[i], t.on(tick)[i]
		if (f.Step > 0 || f.Ranged) && f.Angle == 0 && f.Quaternion == 0 &&
			(value < f.Float(0, layout.Quantized)-f.Step || value > f.Float(f.Max[layout.Quantized], layout.Quantized)+f.Step) {
			return true
		}
	}
	return false
}

// causeInTiming looks for a cause in the clocks and the link, for a glitch about what happened at a time.
func (h *frameCheck) causeInTiming(claim drawn.Claim, time float64) string {
	near := h.around(time)
	switch {
	case h.viewTick > float64(h.serverTick):
		return causeServerStall
	case !claim.Predicted && h.viewTick > float64(h.snapshotTick):
		return causeStarved
	case math.Abs(h.advance-h.length) > h.length/2:
		return causeClock
	case slices.ContainsFunc(h.gaps, func(gap span) bool { return gap.from <= near.to && gap.to >= near.from }):
		return causeLoss
	case !claim.Predicted && (claim.Tick < h.viewTick || claim.Tick > float64(claim.Newest)):
		return causeBudget
	}
	return causeUnknown
}
