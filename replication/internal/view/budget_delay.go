package view

// Under a tight budget an entity is in only some snapshots, and the view time, which suits those that are in every one,
// would run past its newest sample. So each entity is drawn as much later as it needs.

const (
	// An entity that misses this many snapshots in a row is being held back. Fewer may have been lost.
	missedByBudget = 5
	// While the server is known to hold entities back, this many are enough.
	missedWhileRationed = 2
	// rationedSnapshots is how long that stays known.
	rationedSnapshots = 64

	// The delay grows and shrinks by these shares of the time that passes, so the entity slows down but never stops.
	delayGrowth, delayShrink = 0.5, 0.15
	// needMemory is how much of the longest recent wait is remembered at each sample.
	needMemory = 0.9
)

// snapshotCount counts the snapshots that a client has applied. An outage adds none, so it is not taken for a wait.
type snapshotCount struct {
	count, lastTick int64
	// interval is the fewest ticks that have been seen between two.
	interval      int64
	rationedUntil int64
}

// NoteSnapshot counts a new snapshot. Call it before adding that snapshot's samples.
func (ip *Interpolator) NoteSnapshot(tick int64) {
	s := &ip.snapshots
	if gap := tick - s.lastTick; s.count > 0 && (s.interval == 0 || gap < s.interval) {
		s.interval = gap
	}
	s.count++
	s.lastTick = tick
}

// NoteHeldBack says that a snapshot has left an entity out for want of budget.
func (ip *Interpolator) NoteHeldBack() {
	ip.snapshots.rationedUntil = ip.snapshots.count + rationedSnapshots
}

// delayFor returns the delay, in ticks, that an entity needs to miss so many snapshots and still be interpolated.
func (s *snapshotCount) delayFor(missed int64) float64 {
	if missed < missedWhileRationed || missed < missedByBudget && s.count >= s.rationedUntil {
		return 0
	}
	// The view time already allows for one that is missed.
	return float64((missed - 1) * s.interval)
}

// budgetDelay is how far behind the view time one entity is drawn.
type budgetDelay struct {
	// ticks follows need, which is the delay for the longest recent wait.
	ticks, need float64
	// lastSampled is the count of snapshots at the entity's last sample, and lastFrame that of frames when ticks last moved.
	lastSampled, lastFrame int64
}

func (d *budgetDelay) noteSample(s *snapshotCount, isFirst bool) {
	missed := s.count - d.lastSampled - 1
	d.lastSampled = s.count
	if isFirst || d.need == 0 && missed < missedWhileRationed {
		return
	}
	d.need = max(d.need*needMemory, s.delayFor(missed))
	if d.need < 0.5 {
		d.need = 0
	}
}

// advanceDelay moves a delay on by this frame, unless that has been done.
func (ip *Interpolator) advanceDelay(d *budgetDelay) {
	if d.lastFrame == ip.frames {
		return
	}
	d.lastFrame = ip.frames
	wanted := max(d.need, ip.snapshots.delayFor(ip.snapshots.count-d.lastSampled))
	if wanted != d.ticks {
		d.ticks = max(d.ticks-delayShrink*ip.frameTicks, min(d.ticks+delayGrowth*ip.frameTicks, wanted))
	}
}
