package clock

import "math"

// gentleSlew is how much faster or slower than real time a clock runs to correct a small error.
const gentleSlew = 0.1

// offset is the difference between a client's own time and one of the times that it plays at.
type offset struct {
	value float64
	isSet bool
	// slew is how fast the present gap is being closed, as a share of real time.
	slew float64
}

// follow moves the offset towards target, after elapsed ticks. It jumps over a gap that is wider than maxGap.
// Otherwise it closes the gap gently, or within deadline ticks if that is sooner. Closing a gap may pause the played
// time but never reverses it. A jump can.
func (o *offset) follow(target, elapsed, deadline, maxGap float64) {
	gap := target - o.value
	o.slew = max(o.slew, gentleSlew, math.Abs(gap)/deadline)
	move := o.slew * elapsed
	if gap < 0 {
		move = min(move, elapsed)
	}
	if !o.isSet || math.Abs(gap) > maxGap || math.Abs(gap) <= move {
		*o = offset{value: target, isSet: true}
		return
	}
	o.value += math.Copysign(move, gap)
}
