package window

import "time"

// trigger repeats a press for as long as its button is held.
type trigger struct {
	pressed bool
	last    time.Time
}

// pull reports whether to press on this frame. It waits a little longer than the reload, which is counted in
// ticks, and lets go for a frame in between, because a pulse that stays true is one press.
func (t *trigger) pull(held bool, now time.Time, reloadSeconds float64) bool {
	t.pressed = held && !t.pressed && now.Sub(t.last).Seconds() >= reloadSeconds+0.04
	if t.pressed {
		t.last = now
	}
	return t.pressed
}
