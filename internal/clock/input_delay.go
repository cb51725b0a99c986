package clock

import "math"

// inputDelay is how many ticks the input is ahead of the present. Between two limits, it follows the link.
type inputDelay struct {
	least, most float64
	// goal is a whole number, which ticks moves to.
	ticks, goal float64
	isSet       bool
}

// follow moves the delay towards the lead that the present would have without it, by at most step. It returns how far it moved.
func (d *inputDelay) follow(lead, step float64) (moved float64) {
	// The goal is just under the lead, since more would only make input late. It has room, so that jitter does not move it to and fro.
	if !d.isSet || lead < d.goal || lead > d.goal+2 {
		d.goal = max(d.least, min(d.most, math.Floor(lead-0.5)))
	}
	before := d.ticks
	if d.isSet {
		d.ticks = max(before-step, min(before+step, d.goal))
	} else {
		d.ticks, d.isSet = d.goal, true
	}
	return d.ticks - before
}

// LetInputDelayGrow has the input delay follow the link, from the one that the clock was made with up to most ticks.
func (c *Clock) LetInputDelayGrow(most int) { c.delay.most = max(c.delay.least, float64(most)) }

// InputDelayVaries reports whether the input delay follows the link.
func (c *Clock) InputDelayVaries() bool { return c.delay.most > c.delay.least }

// InputDelay returns how many ticks after the one that is due now the input is for. While the delay changes, this flips
// between two neighbours, so that the input's ticks keep their even pace and only the present runs slower or faster.
func (c *Clock) InputDelay(now float64) int64 {
	present := c.Present(now)
	whole, part := math.Modf(c.delay.ticks)
	return int64(whole) + int64(present-math.Floor(present)+part)
}
