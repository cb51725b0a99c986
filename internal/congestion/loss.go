package congestion

import (
	"math"
	"time"
)

const (
	// The counts fade over these times.
	recentMemory, usualMemory = 1500 * time.Millisecond, 10 * time.Second
	// outage is the length of a run of losses that is not counted. A full queue still lets some packets through.
	outage = 400 * time.Millisecond
	// certainty is how many standard errors two shares of loss must be apart to differ. A probing sender needs less.
	certainty, probingCertainty = 3.5, 2.5
	// A difference in the share lost counts from smallRise if there is another reason to suspect the rate, and otherwise from
	// largeRise.
	smallRise, largeRise = 0.08, 0.22
	// maxRandomLoss is the most loss that is taken to be random without trying a lower rate.
	maxRandomLoss = 0.5
)

// lossCount is a fading count of datagrams.
type lossCount struct{ sent, lost float64 }

func (c lossCount) plus(other lossCount) lossCount {
	return lossCount{c.sent + other.sent, c.lost + other.lost}
}

func (c lossCount) times(factor float64) lossCount {
	return lossCount{c.sent * factor, c.lost * factor}
}

func (c lossCount) share() float64 { return c.lost / max(1, c.sent) }

// exceeds reports whether c's share of loss is above other's by a margin, and by so many standard errors.
//
// It is a likelihood-ratio test, as a normal approximation would take one lost datagram out of one for proof.
func (c lossCount) exceeds(other lossCount, margin, errors float64) bool {
	if c.share()-other.share() <= margin || c.sent < 1 || other.sent < 1 {
		return false
	}
	return 2*(c.logLikelihood()+other.logLikelihood()-c.plus(other).logLikelihood()) > errors*errors
}

// logLikelihood returns the logarithm of the chance of these losses, on a link that loses this share at random.
func (c lossCount) logLikelihood() (sum float64) {
	for _, n := range [...]float64{c.lost, c.sent - c.lost} {
		if n > 0 {
			sum += n * math.Log(n/c.sent)
		}
	}
	return sum
}

// lossTracker tells random loss from that of a full queue. A short queue fills at once, so its delay looks like a longer path.
type lossTracker struct {
	// first counts the recent datagrams that began a snapshot, and later the others. usual counts all, for longer.
	first, later, usual lossCount
	// beforeRise is what usual was when the delay was last at its lowest.
	beforeRise lossCount
	// firstRun and laterRun are the losses since the last datagram to arrive, which left at lastArrived.
	firstRun, laterRun float64
	lastArrived        time.Time
	// wasTested is true once there has been a drain, after which usual is known to be random.
	wasTested bool
}

func (l *lossTracker) add(sentAt time.Time, isFirst, arrived bool) {
	switch {
	case !arrived && isFirst:
		l.firstRun++
		return
	case !arrived:
		l.laterRun++
		return
	}
	first, later := lossCount{l.firstRun, l.firstRun}, lossCount{l.laterRun, l.laterRun}
	if gap := sentAt.Sub(l.lastArrived); gap > outage {
		first, later = lossCount{}, lossCount{}
	} else if gap > 0 {
		fade := 1 - float64(gap)/float64(recentMemory)
		l.first, l.later, l.usual = l.first.times(fade), l.later.times(fade), l.usual.times(1-float64(gap)/float64(usualMemory))
	}
	if isFirst {
		first.sent++
	} else {
		later.sent++
	}
	l.first, l.later, l.usual = l.first.plus(first), l.later.plus(later), l.usual.plus(first).plus(later)
	l.firstRun, l.laterRun, l.lastArrived = 0, 0, sentAt
}

// showsOverflow reports whether a full queue is dropping datagrams. Call it once for each interval.
func (l *lossTracker) showsOverflow(isProbing, delayRose bool) bool {
	recent := l.first.plus(l.later)
	if !delayRose {
		l.beforeRise = l.usual
	}
	switch {
	case l.later.exceeds(l.first, 2*smallRise, certainty):
		// Random loss hits first and later datagrams alike. A queue has drained a little before each snapshot, and drops the end of it.
		return true
	case isProbing && recent.exceeds(l.usual, smallRise, probingCertainty), delayRose && recent.exceeds(l.beforeRise, largeRise, certainty):
		return true
	}
	const many = 1e6
	return !l.wasTested && recent.exceeds(lossCount{many, many * maxRandomLoss}, 0, certainty)
}

// random returns the share of datagrams that the link loses however slowly it is sent to, as far as that is known.
func (l *lossTracker) random() float64 { return min(l.usual.share(), 0.9) }

// restart forgets the recent losses. If the rate was unlimited, it forgets all: that rate may have caused any of them.
func (l *lossTracker) restart(wasUnlimited bool) {
	usual := l.usual
	if wasUnlimited {
		usual = lossCount{}
	}
	*l = lossTracker{usual: usual, wasTested: true}
}
