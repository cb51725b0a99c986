package audit

import (
	"cmp"
	"math"
	"slices"

	"github.com/archenet/archenet/internal/layout"
	"github.com/archenet/archenet/internal/state"
)

// creep is a rounded field of one entity that the systems move by too little in a tick to reach its next step.
type creep struct {
	entity uint64
	field  *layout.Field
}

// stuckValue is where such a field stands, and since which of the auditor's ticks.
type stuckValue struct {
	word  uint64
	since int64
}

// checkRounding reports a field that rounding has held in place for a second. A shadow does not round, so two ticks there show
// whether the systems go on moving a field, or only set it to a value between two steps.
func (a *Auditor) checkRounding() {
	const interval = 8
	if a.ticks%interval != 0 || !slices.ContainsFunc(a.live.Components, func(c *state.Component) bool { return c.Rounded }) {
		return
	}
	s := a.shadow(liveOrder)
	var before []entityState
	r := s.run(runOptions{extraTicks: 1, afterSystem: func(system int) {
		if system == afterRebuild {
			before = s.captureState()
		}
	}})
	stuck := a.stuck
	a.stuck = map[creep]stuckValue{}
	if r.panicked != nil || len(r.steps) == 0 {
		return
	}
	for _, start := range before {
		first, second := r.valueAfter(len(s.schedules)-1, start.key), r.valueAfter(len(r.steps)-1, start.key)
		if first.Shape != start.value.Shape || second.Shape != start.value.Shape {
			continue
		}
		for at, slot := range start.value.Shape.Slots {
			word := start.value.Words[at]
			if !start.value.Shape.Parts[slot.Part].Rounded || !creeps(slot.Field, word, first.Words[at], second.Words[at]) {
				continue
			}
			key := creep{start.key, slot.Field}
			seen, wasStuck := stuck[key]
			if !wasStuck || seen.word != word {
				seen = stuckValue{word, a.ticks}
			}
			a.stuck[key] = seen
			if a.ticks-seen.since >= int64(a.live.TickRate) {
				a.reportStuck(slot.Field, r.firstToWrite(start, at))
			}
		}
	}
}

// creeps reports whether a field with these exact words, now and after one and two ticks, moves on at under half a step a tick.
// Far less than that is a value that has all but settled.
func creeps(f *layout.Field, now, next, afterNext uint64) bool {
	const leastSteps = 1.0 / 256
	if f.Step == 0 {
		return false
	}
	start := f.Float(now, layout.Exact)
	first, both := f.Float(next, layout.Exact)-start, f.Float(afterNext, layout.Exact)-start
	steps := math.Abs(first / f.Step)
	return steps >= leastSteps && steps <= 0.5 && both/first > 1.5
}

// valueAfter returns an entity's state after a step, or no value.
func (r result) valueAfter(step int, key uint64) state.Value {
	at, found := slices.BinarySearchFunc(r.steps[step], key, func(e entityState, key uint64) int { return cmp.Compare(e.key, key) })
	if !found {
		return state.Value{}
	}
	return r.steps[step][at].value
}

// firstToWrite returns the first system after which an entity's word at an index is not as it started.
func (r result) firstToWrite(start entityState, at int) string {
	for step := range r.steps {
		if now := r.valueAfter(step, start.key); now.Shape != start.value.Shape || now.Words[at] != start.value.Words[at] {
			return r.systemAt(step)
		}
	}
	return ""
}
