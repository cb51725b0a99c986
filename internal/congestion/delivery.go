package congestion

import "time"

// An interval has at least this length, by the arrivals of its packets, and this many samples.
const (
	intervalLength  = 90 * time.Millisecond
	intervalSamples = 2
)

// deliveryPoint is how much had been delivered when one packet arrived.
type deliveryPoint struct {
	sent Mark
	// arrived is late by the time that an ack takes, which drops out of a difference.
	arrived       time.Time
	datagramBytes int64
}

// deliveryTracker cuts the acks into intervals, and measures the rate at which the link delivers.
type deliveryTracker struct {
	// datagramBytes counts those that have been acknowledged.
	datagramBytes int64
	samples       int
	// ends has the ends of the last few intervals, newest first.
	ends [keptIntervals]deliveryPoint
}

// addSample takes a packet's arrival, and reports whether that completes an interval, and of what length.
func (d *deliveryTracker) addSample(sent Mark, arrived time.Time) (length time.Duration, isComplete bool) {
	point := deliveryPoint{sent, arrived, d.datagramBytes}
	if d.ends[0].arrived.IsZero() {
		d.ends = [keptIntervals]deliveryPoint{point, point, point, point}
	}
	d.samples++
	length = arrived.Sub(d.ends[0].arrived)
	if length < intervalLength || d.samples < intervalSamples {
		return 0, false
	}
	copy(d.ends[1:], d.ends[:])
	d.ends[0], d.samples = point, 0
	return length, true
}

// recentPoint returns a point a few intervals back.
func (d *deliveryTracker) recentPoint() deliveryPoint { return d.ends[keptIntervals-1] }

// rateSince returns the rate of sending that would have matched the link's deliveries since an earlier point, if this
// share of packets is lost at random. A further margin of them is not held against the link. Bytes on the stream are
// taken to fare as the datagrams around them do.
func (d *deliveryTracker) rateSince(from deliveryPoint, randomLoss, margin float64) float64 {
	to := d.ends[0]
	arrivedShare := float64(to.datagramBytes-from.datagramBytes) / float64(max(1, to.sent.datagramBytes-from.sent.datagramBytes))
	bytes := float64(to.sent.bytes-from.sent.bytes) * min(1, arrivedShare/(1-randomLoss)+margin)
	return bytes / max(intervalLength, to.arrived.Sub(from.arrived)).Seconds()
}
