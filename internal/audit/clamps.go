package audit

import (
	"maps"
	"slices"
	"strings"
)

// clampedField is a field whose value has been outside the range in its tag.
type clampedField struct {
	// count is the live world's count of clamps when it was last read, and ticks is on how many ticks that rose.
	count, ticks int64
	// writer is the last shared system that was seen to write the field.
	writer string
}

// countClamps reports the fields that have now been clamped on too many ticks to be an accident.
func (a *Auditor) countClamps() {
	const tooManyTicks = 10
	if len(a.live.Clamped) == 0 {
		return
	}
	for _, name := range slices.Sorted(maps.Keys(a.live.Clamped)) {
		if a.clamps[name] == nil {
			a.clamps[name] = &clampedField{}
		}
		field, count := a.clamps[name], a.live.Clamped[name]
		if count <= field.count {
			continue
		}
		field.count = count
		field.ticks++
		if field.ticks == tooManyTicks {
			a.reportClamped(parseSubject(name), field.writer)
		}
	}
}

// noteClampWriter records the system as the writer of the clamped fields within about.
func (a *Auditor) noteClampWriter(about subject, system string) {
	for name, field := range a.clamps {
		if strings.HasPrefix(name, about.String()) {
			field.writer = system
		}
	}
}
