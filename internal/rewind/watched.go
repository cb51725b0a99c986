package rewind

import (
	"errors"
	"math"

	"github.com/archenet/archenet/ecs"
	"github.com/archenet/archenet/internal/drawn"
	"github.com/archenet/archenet/replication"
)

// A player may claim to have missed some snapshots. These bound, in snapshot intervals, how far apart the two that they
// drew from may be, and how far past the second the view may have run.
const maxGapIntervals, maxOvershootIntervals = 4, 2

// watched returns the view at a time of a player who gets the entity only in snapshots.
func (p past[T]) watched(viewTick float64, claim drawn.Times) (T, error) {
	if p.explains(claim, viewTick) {
		value, err := p.alongLine(claim.From, claim.To, viewTick)
		if !errors.Is(err, replication.ErrNotHeld) {
			return value, err
		}
	}
	// Take it that no snapshot was lost.
	from := int64(math.Floor(viewTick/float64(p.SnapshotInterval))) * p.SnapshotInterval
	to := min(from+p.SnapshotInterval, ecs.NetTick(p.Tick)-1)
	return p.alongLine(from, to, viewTick)
}

// explains reports whether a view at a time can have been drawn from the two snapshots that a player names.
func (r *Rewinder) explains(claim drawn.Times, viewTick float64) bool {
	interval := r.SnapshotInterval
	wereSent := claim.From%interval == 0 && claim.To%interval == 0 && 0 <= claim.From && claim.From < claim.To && claim.To < ecs.NetTick(r.Tick)
	return wereSent && claim.To-claim.From <= maxGapIntervals*interval &&
		float64(claim.From) <= viewTick && viewTick <= float64(claim.To+maxOvershootIntervals*interval)
}
