// Package clock estimates the server's time from a client's. All times here are in ticks.
package clock

import "math"

const (
	window = 96
	// maxDrift bounds how much faster one clock is believed to run than the other.
	maxDrift = 0.06
	// strays is how many samples in a row must agree that the line has jumped.
	strays = 3
)

type sample struct{ at, value float64 }

// Line fits a straight line to recent samples of a delay, so that it follows a drifting clock without lag.
type Line struct {
	// Jump is how far from the line a sample must be to count as a stall, or as the start of another line.
	Jump float64

	samples [window]sample
	count   int
	stray   []sample

	centre        sample
	drift, spread float64
}

// Ready reports whether there has been a sample.
func (l *Line) Ready() bool { return l.count > 0 }

// At returns the usual value at a time.
func (l *Line) At(now float64) float64 { return l.centre.value + l.drift*(now-l.centre.at) }

// Spread returns how far above the usual value nearly all samples stay.
func (l *Line) Spread() float64 { return l.spread }

// Add takes a sample.
func (l *Line) Add(now, value float64) {
	next := sample{now, value}
	if l.count > 0 && math.Abs(value-l.At(now)) > l.Jump+l.spread {
		if len(l.stray) > 0 && math.Abs(value-l.stray[0].value) > l.Jump {
			l.stray = l.stray[:0]
		}
		l.stray = append(l.stray, next)
		if len(l.stray) < strays {
			return
		}
		l.count = copy(l.samples[:], l.stray[:strays-1])
	}
	l.stray = l.stray[:0]
	l.samples[l.count%window] = next
	l.count++
	l.fit(l.samples[:min(l.count, window)])
}

func (l *Line) fit(samples []sample) {
	n := float64(len(samples))
	l.centre = sample{}
	for _, s := range samples {
		l.centre.at += s.at / n
		l.centre.value += s.value / n
	}
	// A few close samples say nothing about drift, so the slope starts out held near zero.
	const stiffness = 3000
	covariance, variance := 0.0, float64(stiffness)
	for _, s := range samples {
		covariance += (s.at - l.centre.at) * (s.value - l.centre.value)
		variance += (s.at - l.centre.at) * (s.at - l.centre.at)
	}
	l.drift = max(-maxDrift, min(maxDrift, covariance/variance))

	var highest, second float64
	for _, s := range samples {
		above := s.value - l.At(s.at)
		highest, second = max(highest, above), max(second, min(highest, above))
	}
	// One hiccup among many is not jitter.
	l.spread = highest
	if len(samples) > window/3 {
		l.spread = second
	}
}
