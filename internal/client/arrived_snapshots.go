package client

import "slices"

// arrivedSnapshots has the ticks of the last snapshots to arrive, in no order. An unused place holds zero.
type arrivedSnapshots struct {
	ticks [32]int64
	next  int
}

func (a *arrivedSnapshots) add(tick int64) {
	if !slices.Contains(a.ticks[:], tick) {
		a.ticks[a.next], a.next = tick, (a.next+1)%len(a.ticks)
	}
}

// around returns the two snapshots that a view at a time is made from: those on either side of it, or else the newest two.
func (a *arrivedSnapshots) around(viewTick float64) (from, to int64) {
	var earlier int64
	for _, tick := range a.ticks {
		switch {
		case float64(tick) > viewTick && (to == 0 || tick < to):
			to = tick
		case float64(tick) <= viewTick:
			earlier, from = max(earlier, min(from, tick)), max(from, tick)
		}
	}
	if to == 0 {
		return earlier, from
	}
	return from, to
}
