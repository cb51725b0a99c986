package clock

import "math"

const (
	// trendWindow is how many samples a trend is fitted to.
	trendWindow = 96
	// maxDrift bounds how much faster one clock is believed to run than the other.
	maxDrift = 0.06
	// outliersPerStep is how many outliers in a row, all on one side, show that the delay has stepped.
	outliersPerStep = 3
)

type sample struct{ at, value float64 }

// trend fits a straight line to recent samples of a delay, so that it follows a drifting clock without lag.
// When the delay steps, the samples so far are moved by the step. That keeps the estimates of drift and jitter.
type trend struct {
	// second is the ticks in a second.
	second float64
	// minStep is the smallest change that counts as a step. The fit absorbs smaller ones.
	minStep float64
	// maxJitter is how far from the line a lone sample may be. One that is further has waited out a stall, and is dropped.
	maxJitter float64

	samples [trendWindow]sample
	count   int
	// outliers are the newest samples, if they are too far from the line to be jitter. They are not yet in the fit.
	outliers []sample

	// The line goes through centre, with the slope drift. Nearly all samples are at most spread above it.
	centre        sample
	drift, spread float64
	// jitter is the mean difference between one sample and the next, which a step or a ramp hardly changes.
	jitter float64

	// lastStep has the time and the size of the newest step.
	lastStep sample
	// spike has the time and the height of a rise that soon fell again. Further ones like it count as jitter.
	spike sample
}

func (t *trend) hasSamples() bool { return t.count > 0 }

// usual returns the line's value at a time.
func (t *trend) usual(now float64) float64 { return t.centre.value + t.drift*(now-t.centre.at) }

// residual returns how far above the line a sample is.
func (t *trend) residual(s sample) float64 { return s.value - t.usual(s.at) }

// highest returns a value that nearly all samples will stay under at a time. A falling line is not followed past the
// third newest sample.
func (t *trend) highest(now float64) float64 {
	if t.count < outliersPerStep {
		return t.usual(now) + t.spread
	}
	recent := t.samples[(t.count-outliersPerStep)%trendWindow]
	return max(t.usual(now), t.usual(recent.at)) + t.spread
}

// tolerance is how far from the line a sample may be and not be an outlier.
func (t *trend) tolerance() float64 { return t.minStep + 2*t.jitter + t.spike.value }

// add takes a sample. It returns the size of the step that the sample confirms, or zero.
func (t *trend) add(now, value float64) (step float64) {
	next := sample{now, value}
	residual, tolerance := t.residual(next), t.tolerance()
	if t.count == 0 || math.Abs(residual) <= tolerance {
		t.fitOutliers()
		t.fit(next)
		return 0
	}
	if len(t.outliers) > 0 && residual*t.residual(t.outliers[0]) < 0 {
		t.fitOutliers()
	}
	t.outliers = append(t.outliers, next)
	if len(t.outliers) < outliersPerStep {
		return 0
	}

	first := t.residual(t.outliers[0])
	switch {
	case math.Abs(residual-first) <= tolerance:
		for _, s := range t.outliers {
			step += t.residual(s) / outliersPerStep
		}
	case math.Abs(residual) > math.Abs(first):
		// The delay is still moving away, as when the server runs slow.
		step = residual
	default:
		// The delay is on its way back, as when a queue drains.
		t.outliers = t.outliers[:copy(t.outliers, t.outliers[1:])]
		return 0
	}
	t.shift(now, step)
	t.fit(next)
	return step
}

// fitOutliers takes the waiting outliers as jitter, since no step followed them.
func (t *trend) fitOutliers() {
	for _, s := range t.outliers {
		if math.Abs(t.residual(s)) <= t.maxJitter+t.spread {
			t.fit(s)
		}
	}
	t.outliers = t.outliers[:0]
}

// shift moves every sample by a step, and forgets the outliers that showed it.
func (t *trend) shift(now, step float64) {
	for i := range t.samples {
		t.samples[i].value += step
	}
	t.centre.value += step
	t.outliers = t.outliers[:0]
	rise := t.lastStep
	undoesRise := step < 0 && -step < 2*rise.value && now-rise.at < t.second
	if undoesRise && rise.value < t.maxJitter {
		t.spike = sample{now, rise.value}
	}
	t.lastStep = sample{now, step}
}

// rescale makes the line level at a value, and the samples ratio times as far from it and from now.
func (t *trend) rescale(now, value, ratio, maxJitter float64) {
	for i, s := range t.samples {
		t.samples[i] = sample{now - ratio*(now-s.at), value + ratio*t.residual(s)}
	}
	t.centre, t.drift, t.outliers = sample{now, value}, 0, t.outliers[:0]
	t.second, t.spread, t.jitter, t.maxJitter = ratio*t.second, ratio*t.spread, ratio*t.jitter, maxJitter
	t.lastStep, t.spike = sample{}, sample{}
}

// fit adds a sample to the window, and fits the line again.
func (t *trend) fit(next sample) {
	t.samples[t.count%trendWindow] = next
	t.count++
	samples := t.samples[:min(t.count, trendWindow)]
	n := float64(len(samples))

	t.centre, t.jitter = sample{}, 0
	for i, s := range samples {
		t.centre.at += s.at / n
		t.centre.value += s.value / n
		// In the ring, the oldest sample follows the newest.
		if i > 0 && i != t.count%trendWindow {
			t.jitter += math.Abs(s.value-samples[i-1].value) / n
		}
	}
	// A few close samples say nothing about drift, so the slope starts out held near zero.
	const stiffness = 3000
	covariance, variance := 0.0, float64(stiffness)
	for _, s := range samples {
		covariance += (s.at - t.centre.at) * (s.value - t.centre.value)
		variance += (s.at - t.centre.at) * (s.at - t.centre.at)
	}
	t.drift = max(-maxDrift, min(maxDrift, covariance/variance))

	var highest, secondHighest float64
	for _, s := range samples {
		above := t.residual(s)
		highest, secondHighest = max(highest, above), max(secondHighest, min(highest, above))
	}
	t.spread = highest
	if len(samples) > trendWindow/3 {
		// One late sample among many is not jitter.
		t.spread = secondHighest
	}

	const spikeMemorySeconds = 3
	if next.at-t.spike.at > spikeMemorySeconds*t.second && t.spread < t.spike.value/2 {
		t.spike = sample{}
	}
}
