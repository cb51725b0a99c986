package rewind

import (
	"math"

	"github.com/archenet/archenet/ecs"
	"github.com/archenet/archenet/internal/drawn"
)

const (
	// speedTicks is the most ticks over which a speed is measured. Over one, the rounding of the captures would be much of it.
	speedTicks = 3
	// smoothedHalfLives is how long a correction is taken to show in a view.
	smoothedHalfLives = 6
)

// predicted returns the view of a player who predicts the entity.
func (p past[T]) predicted(player ecs.PlayerID, times drawn.Times) (T, error) {
	if p.component == nil || !p.component.Reconciled {
		// Nothing predicts the component, so it held the snapshot's value.
		return p.at(math.Ceil(p.limited(player, float64(times.Base))))
	}
	if !p.component.Interpolate {
		// The view had the newest tick, which Present is on its way to.
		times.Present, times.PresentAtBase = math.Floor(times.Present)+1, math.Floor(times.PresentAtBase)+1
	}
	if p.World.OwnerOf(p.entity) == player {
		// The player knew the entity's input, so their prediction was its true path.
		return p.at(p.limited(player, max(times.Present, float64(times.Base))))
	}
	times.Base = int64(math.Ceil(p.limited(player, float64(times.Base))))
	times.Present = max(float64(times.Base), min(times.Present, float64(ecs.NetTick(p.Tick)-1)))
	times.PresentAtBase = max(float64(times.Base), min(times.PresentAtBase, times.Present))
	value, err := p.prediction(times.Base, times.Present)
	if err == nil && p.component.Smooth {
		p.addSmoothing(&value, times)
	}
	return value, err
}

// prediction returns what a guest who has the snapshot of the tick base predicts for a later time. That is the true value,
// unless something has happened since that they could not know of. Then it is the motion from just before, carried on.
func (p past[T]) prediction(base int64, at float64) (T, error) {
	surprise, found := p.firstSurprise(base, int64(math.Ceil(at)))
	if !found {
		return p.at(at)
	}
	last := surprise - 1
	first := last - 1
	for last-first < speedTicks && !p.isSurprise(first+1) && !p.teleportedBetween(first-1, first) {
		first--
	}
	return p.alongLine(first, last, at)
}

// firstSurprise returns the first tick after from, up to to, with something that a guest cannot predict.
func (p past[T]) firstSurprise(from, to int64) (tick int64, found bool) {
	for tick := from + 1; tick <= to; tick++ {
		if p.isSurprise(tick) {
			return tick, true
		}
	}
	return 0, false
}

func (p past[T]) isSurprise(tick int64) bool {
	return p.InputChanged(p.entity, tick) || p.teleportedBetween(tick-1, tick)
}

// addSmoothing adds the offsets that still hid earlier corrections. A snapshot with a surprise in it moved the prediction,
// and the view began that far behind.
func (p past[T]) addSmoothing(value *T, times drawn.Times) {
	c := p.component
	halfLife := float64(c.HalfLife) / float64(p.Tick.Length)
	// Each snapshot is taken to have arrived as far behind the present as the newest did.
	lead := times.PresentAtBase - float64(times.Base)
	words, gaps := p.words(*value), make([]float64, len(c.Fields))
	for snapshot := times.Base; ; snapshot -= p.SnapshotInterval {
		before, correctedAt := snapshot-p.SnapshotInterval, float64(snapshot)+lead
		halfLives := (times.Present - correctedAt) / halfLife
		if halfLives > smoothedHalfLives || float64(ecs.NetTick(p.Tick)-snapshot) > p.Limit || p.teleportedBetween(before, snapshot) {
			break
		}
		if _, found := p.firstSurprise(before, snapshot); !found {
			continue
		}
		wrong, wrongErr := p.prediction(before, correctedAt)
		corrected, correctedErr := p.prediction(snapshot, correctedAt)
		if wrongErr != nil || correctedErr != nil {
			break
		}
		distance := c.Layout.Gaps(gaps, p.words(wrong), p.words(corrected))
		if c.SnapBeyond > 0 && distance > c.SnapBeyond {
			break
		}
		c.Layout.AddGaps(words, gaps, decay(halfLives))
	}
	p.store(value, words)
}

// decay is about 2^-halfLives. math.Exp2 differs between processors in its last bits, and a recording must verify on any.
func decay(halfLives float64) float64 {
	const parts = 1 << 16
	return math.Round(math.Exp2(-halfLives)*parts) / parts
}
