package clock

import (
	"slices"
	"time"
)

// RoundTrip measures a link from packets and their answers. The zero value is ready.
type RoundTrip struct {
	// recent has the last few samples. Their median is not moved by one that waited out a stall.
	recent       [3]time.Duration
	count        int
	mean         time.Duration
	lastAnswered time.Time

	// waitingSince is when the first packet since the last answer was sent, if isWaiting.
	waitingSince time.Time
	isWaiting    bool
}

// Sent notes a packet that should be answered.
func (r *RoundTrip) Sent(now time.Time) {
	if !r.isWaiting {
		r.waitingSince, r.isWaiting = now, true
	}
}

// StopWaiting ends the silence, when the packets so far can no longer be expected to get an answer.
func (r *RoundTrip) StopWaiting() { r.isWaiting = false }

// Answered takes the round trip of one packet.
func (r *RoundTrip) Answered(now time.Time, sample time.Duration) {
	const (
		// memory is the time constant of the mean. It is a time, so that few answers do not make the mean slow.
		memory    = 400 * time.Millisecond
		maxWeight = 0.5
	)
	sample = max(0, sample)
	if r.count == 0 {
		r.recent, r.mean = [...]time.Duration{sample, sample, sample}, sample
	}
	r.recent[r.count%len(r.recent)] = sample
	r.count++
	sorted := r.recent
	slices.Sort(sorted[:])
	if least, most := sorted[0], sorted[len(sorted)-1]; least > r.mean*3/2 || most < r.mean*2/3 {
		// Every recent sample is far off on the same side, so the link has changed.
		r.mean = sorted[1]
	}
	weight := min(maxWeight, float64(now.Sub(r.lastAnswered))/float64(memory))
	r.mean += time.Duration(weight * float64(sorted[1]-r.mean))
	r.lastAnswered, r.isWaiting = now, false
}

// Mean returns the smoothed round trip of the packets that were answered, or zero if none was.
func (r *RoundTrip) Mean() time.Duration { return r.mean }

// Silence returns how long packets have gone without any answer.
func (r *RoundTrip) Silence(now time.Time) time.Duration {
	if !r.isWaiting {
		return 0
	}
	return now.Sub(r.waitingSince)
}

// Current is the mean, unless the silence shows that the round trip has become longer. Then it is the silence.
// interval is the time between snapshots, for which an answer may have to wait.
func (r *RoundTrip) Current(now time.Time, interval time.Duration) time.Duration {
	// A few answers in a row may be lost.
	const grace = 500 * time.Millisecond
	if silence := r.Silence(now); silence > grace+interval {
		return max(r.mean, silence)
	}
	return r.mean
}
