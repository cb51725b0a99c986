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
// Otherwise it closes the gap gently, or within deadline ticks if that is sooner. The time never runs backwards for it.
func (o *offset) follow(target, elapsed, deadline, maxGap float64) {
	gap := target - o.value
	o.slew = max(o.slew, gentleSlew, math.Abs(gap)/deadline)
	step := o.slew * elapsed
	if gap < 0 {
		step = min(step, elapsed)
	}
	if !o.isSet || math.Abs(gap) > maxGap || math.Abs(gap) <= step {
		*o = offset{value: target, isSet: true}
		return
	}
	o.value += math.Copysign(step, gap)
}
