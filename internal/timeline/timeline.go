// Package timeline maps the network's ticks to the game's, which differ once the match's speed has been changed.
//
// Snapshots, inputs, history and clocks all count network ticks. Those never stop, and never come faster than the tick rate.
// A network tick runs several of the game's ticks in a fast match, and none in a paused one. So a pause needs nothing
// special of the network, and a higher speed costs no more packets and shortens no window. A speed that is not a whole
// number also slows the network's ticks down, so that each runs the same number of the game's and motion stays even.
package timeline

import (
	"fmt"
	"math"
	"slices"

	"github.com/archenet/archenet/ecs"
)

const (
	// MaxSpeed is the highest speed of a match.
	MaxSpeed = 8
	// slowestRate is how far the network's ticks slow down. In a slower match, only some of them run a tick of the game.
	slowestRate = 0.1
	// longestStride bounds the network ticks from one of the game's to the next.
	longestStride = 1 << 16
	// keptSegments bounds the changes of speed that are remembered.
	keptSegments = 256
	// Never is the network tick of a tick that waits for the end of a pause.
	Never = math.MaxInt64 / 2
)

// CheckSpeed returns an error unless a match can have this speed.
func CheckSpeed(speed float64) error {
	if !(speed >= 0 && speed <= MaxSpeed) {
		return fmt.Errorf("the speed is %v: give 0 to pause, or up to %d", speed, MaxSpeed)
	}
	return nil
}

// Segment is a speed, and the point from which it holds: the end of NetTick, by which the game had run Tick.
type Segment struct {
	NetTick, Tick int64
	Speed         float64
}

// ratio returns how many of the game's ticks run in how many of the network's.
func (s Segment) ratio() (ticks, netTicks int64) {
	if s.Speed == 0 {
		return 0, 1
	}
	return int64(math.Ceil(s.Speed)), int64(min(math.Ceil(slowestRate/s.Speed), longestStride))
}

// Rate is how fast the network's ticks come, as a share of the tick rate.
func (s Segment) Rate() float64 {
	ticks, netTicks := s.ratio()
	if ticks == 0 {
		return 1
	}
	return max(slowestRate, s.Speed*float64(netTicks)/float64(ticks))
}

// Timeline is the speeds that a match has had. In its zero value, the network's ticks are the game's.
type Timeline struct {
	// Repeats is whether the running tick follows another in the same network tick.
	Repeats bool
	// Idle is whether the running network tick has no tick of the game, so that none of its systems may run.
	Idle bool
	// Changes counts the segments that have been added.
	Changes int

	segments []Segment
}

// Current returns the newest segment.
func (t *Timeline) Current() Segment {
	if len(t.segments) == 0 {
		return Segment{Speed: 1}
	}
	return t.segments[len(t.segments)-1]
}

// Add makes a segment the current one, in place of any that do not start before it.
func (t *Timeline) Add(s Segment) {
	t.segments = slices.DeleteFunc(t.segments, func(old Segment) bool { return old.NetTick >= s.NetTick })
	t.segments = append(slices.Delete(t.segments, 0, max(0, len(t.segments)+1-keptSegments)), s)
	t.Changes++
}

// last returns the newest segment that has begun. Before the oldest, the speed is taken to be 1.
func (t *Timeline) last(hasBegun func(Segment) bool) Segment {
	for _, s := range slices.Backward(t.segments) {
		if hasBegun(s) {
			return s
		}
	}
	if len(t.segments) == 0 {
		return Segment{Speed: 1}
	}
	return Segment{t.segments[0].NetTick, t.segments[0].Tick, 1}
}

// TickAt returns the newest tick that the game has run by the end of a network tick.
func (t *Timeline) TickAt(netTick int64) int64 {
	if len(t.segments) == 0 {
		return netTick
	}
	s := t.last(func(s Segment) bool { return s.NetTick <= netTick })
	ticks, netTicks := s.ratio()
	return s.Tick + (netTick-s.NetTick)*ticks/netTicks
}

// TimeAt is [Timeline.TickAt] for a time with a fraction.
func (t *Timeline) TimeAt(netTime float64) float64 {
	if len(t.segments) == 0 {
		return netTime
	}
	whole := math.Floor(netTime)
	from, to := t.TickAt(int64(whole)), t.TickAt(int64(whole)+1)
	return float64(from) + (netTime-whole)*float64(to-from)
}

// NetTickOf returns the network tick that runs one of the game's ticks, or [Never].
func (t *Timeline) NetTickOf(tick int64) int64 {
	s := t.last(func(s Segment) bool { return s.Tick < tick })
	ticks, netTicks := s.ratio()
	if ticks == 0 {
		return Never
	}
	return s.NetTick + ((tick-s.Tick)*netTicks+ticks-1)/ticks
}

// NetTimeOf is the inverse of [Timeline.TimeAt]. A time that lasted for a pause gives the pause's start.
func (t *Timeline) NetTimeOf(time float64) float64 {
	if len(t.segments) == 0 || !(math.Abs(time) < Never) {
		return time
	}
	netTick := t.NetTickOf(int64(math.Ceil(time)))
	from, to := t.TickAt(netTick-1), t.TickAt(netTick)
	return float64(netTick) - (float64(to)-time)/float64(max(1, to-from))
}

// EndsNetTick reports whether the running network tick has no more of the game's ticks to run.
func (t *Timeline) EndsNetTick(tick *ecs.Tick) bool {
	return tick.Number >= t.TickAt(ecs.NetTick(tick))
}

// Advance moves on to the game's next tick, or to the next network tick if that has none.
func (t *Timeline) Advance(tick *ecs.Tick) {
	netTick := ecs.NetTick(tick)
	t.Repeats = !t.EndsNetTick(tick)
	if !t.Repeats {
		netTick++
	}
	t.Idle = tick.Number >= t.TickAt(netTick)
	if !t.Idle {
		// Segments that do not join up, as a broken server may send, must not make a network tick endless.
		tick.Number = max(tick.Number+1, t.TickAt(netTick)-MaxSpeed)
	}
	ecs.SetNetTick(tick, netTick)
}

// MoveTo goes to the end of a network tick.
func (t *Timeline) MoveTo(tick *ecs.Tick, netTick int64) {
	tick.Number, t.Repeats, t.Idle = t.TickAt(netTick), false, false
	ecs.SetNetTick(tick, netTick)
}
