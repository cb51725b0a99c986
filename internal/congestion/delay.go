package congestion

import (
	"slices"
	"time"
)

const (
	// queueDelay is how much queueing starts a drain, on a link without jitter. probingDelay is the same for a sender that is
	// looking for the link's limit.
	queueDelay, probingDelay = 90 * time.Millisecond, 40 * time.Millisecond
	// stepDelay is the least rise in one interval that may be a longer path. It is more than a frame at 60 a second.
	stepDelay = 20 * time.Millisecond
	// keptIntervals is how many intervals without a change show that the delay is steady.
	keptIntervals = 4
)

// delayTracker tells a queue from the path. It works on the least round trip of each interval, since jitter raises only
// some of an interval's samples and a queue raises all.
type delayTracker struct {
	hasSample       bool
	mean, deviation time.Duration
	// last is the newest sample. Its packet left at lastSent.
	last     time.Duration
	lastSent time.Time

	// least is the shortest round trip of the open interval. firstSent is when its first packet left, or zero if it has no sample yet.
	least     time.Duration
	firstSent time.Time
	// recent has the shortest round trip of each of the last few intervals, newest first.
	recent       [keptIntervals]time.Duration
	hasIntervals bool
	// noise is the mean fall from one interval to the next. A queue that is filling adds nothing to it.
	noise time.Duration

	// base is the round trip without a queue. lowest is what it was before any step was taken for a longer path.
	base, lowest time.Duration
	// steps has the two largest sudden rises that are not yet part of the base, largest first. A new path explains one for
	// each direction, and a queue that is filling takes more. sinceStep counts the intervals since the last.
	steps     [2]time.Duration
	sinceStep int
}

// addSample takes a round trip, of which up to lateness is the server's own. It returns the link's part.
func (d *delayTracker) addSample(sentAt time.Time, sample, lateness time.Duration) time.Duration {
	// The link's part lies between sample − lateness and sample. Take the value that is closest to the last one.
	sample = max(0, sample-lateness, min(sample, d.last))
	if !d.hasSample {
		d.hasSample, d.mean, d.deviation, d.base, d.lowest = true, sample, sample/4, sample, sample
		d.noise = stepDelay / 2
	}
	d.deviation += ((sample - d.mean).Abs() - d.deviation) / 8
	d.mean += (sample - d.mean) / 8
	d.last, d.lastSent = sample, sentAt
	if d.firstSent.IsZero() {
		d.least, d.firstSent = sample, sentAt
	}
	d.least = min(d.least, sample)
	return sample
}

// noteResend takes a sample from the stream, before [delayTracker.addSample] does. A lost segment holds up all that follow
// it until it is sent again, and then the delay falls at once. That swing is no queue, so it raises the noise.
func (d *delayTracker) noteResend(sample time.Duration) {
	if fall := d.last - sample; fall > 2*stepDelay {
		d.noise = max(d.noise, min(fall, d.base+2*stepDelay)/2)
	}
}

// endInterval closes the open interval, and returns when its first packet left.
func (d *delayTracker) endInterval(isDraining bool) (firstSent time.Time) {
	if !d.hasIntervals {
		d.hasIntervals, d.recent = true, [keptIntervals]time.Duration{d.least, d.least, d.least, d.least}
	}
	rise := d.least - d.latest()
	copy(d.recent[1:], d.recent[:])
	d.recent[0], d.base, d.lowest = d.least, min(d.base, d.least), min(d.lowest, d.least)
	if !isDraining {
		// A shorter path is one large fall, and counts only in part.
		d.noise += (min(max(0, -rise), stepDelay+4*d.noise) - d.noise) / 16
	}
	d.sinceStep++
	if rise > stepDelay+d.noise {
		d.steps, d.sinceStep = [2]time.Duration{max(rise, d.steps[0]), max(min(rise, d.steps[0]), d.steps[1])}, 0
	}
	if d.least-d.base <= stepDelay {
		clear(d.steps[:])
	}
	firstSent, d.firstSent = d.firstSent, time.Time{}
	return firstSent
}

// latest returns the least round trip of the last whole interval.
func (d *delayTracker) latest() time.Duration { return d.recent[0] }

// threshold returns how far above the base a delay must be to count as a queue.
func (d *delayTracker) threshold(isProbing bool) time.Duration {
	if isProbing {
		return probingDelay + 3*d.noise
	}
	return queueDelay + 5*d.noise
}

// showsQueue reports whether the link is delivering more slowly than it is sent to. Unless the sender is probing, a delay
// that steps up and then holds is a longer path: all that is sent is still being delivered as fast as it is sent.
func (d *delayTracker) showsQueue(isProbing bool) bool {
	if isProbing {
		return d.latest()-d.base > d.threshold(true)
	}
	return d.rise()-d.stepped() > d.threshold(false)
}

// rise is how far both of the last two intervals were above the base.
func (d *delayTracker) rise() time.Duration { return min(d.recent[0], d.recent[1]) - d.base }

// stepped is how much of the rise came suddenly.
func (d *delayTracker) stepped() time.Duration { return min(d.steps[0]+d.steps[1], d.rise()) }

// adoptSteadySteps adds the sudden rises to the base, once the delay has stayed level after them.
func (d *delayTracker) adoptSteadySteps() {
	if d.sinceStep >= keptIntervals && d.latest() <= d.recent[keptIntervals-1] {
		d.base += d.stepped()
		clear(d.steps[:])
	}
}

// isRaised reports whether a queue may be starting.
func (d *delayTracker) isRaised() bool { return d.latest()-d.base > d.threshold(true)/2 }

// isAboveLowest reports whether the delay has risen, be it by a queue or by what was taken for a longer path.
func (d *delayTracker) isAboveLowest() bool { return d.latest()-d.lowest > stepDelay+2*d.noise }

// isFalling reports whether a queue is still draining.
func (d *delayTracker) isFalling() bool {
	return slices.Max(d.recent[2:])-d.latest() > stepDelay+d.noise
}

// isAtLowest reports whether the delay is as short as this path has ever had it.
func (d *delayTracker) isAtLowest() bool { return d.latest()-d.lowest <= stepDelay }

// rebase takes the present delay for that of the path, and returns how much longer that has become.
func (d *delayTracker) rebase() (lengthened time.Duration) {
	before := d.base
	d.base = min(d.recent[0], d.recent[1])
	clear(d.steps[:])
	if !d.isAtLowest() {
		d.lowest = d.base
	}
	return d.base - before
}
