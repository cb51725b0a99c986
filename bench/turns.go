package main

import (
	"runtime"
	"slices"
)

// A shared machine's speed drifts within seconds. So two things that are compared take short turns, and a ratio is the
// median of the turns' ratios. Only the later half of a turn counts, when the other's data has left the cache.

const turnTicks = 60

// turnPlayer plays a turn of so many ticks, and returns its times for the last few.
type turnPlayer[T any] func(ticks, counted int) (T, error)

func (timed *timedRun) turn(ticks, counted int) (times, error) {
	if err := timed.play(ticks); err != nil {
		return times{}, err
	}
	return timed.timesOf(counted), nil
}

// turn holds both sides' times for one turn.
type turn[T any] struct {
	ours   times
	theirs T
}

type turns[T any] []turn[T]

// takeTurns times a scenario after its checked run, in turns with other.
func takeTurns[T any](s scenario, result *outcome, other turnPlayer[T]) (turns[T], error) {
	timed, err := s.newTimedRun(result.logs)
	if err != nil {
		return nil, err
	}
	runtime.GC()
	var played turns[T]
	for left := s.ticks; left > 0; left -= turnTicks {
		var t turn[T]
		ticks := min(left, turnTicks)
		t.ours, err = timed.turn(ticks, (ticks+1)/2)
		if err != nil {
			return nil, err
		}
		t.theirs, err = other(ticks, (ticks+1)/2)
		if err != nil {
			return nil, err
		}
		played = append(played, t)
	}
	result.verified = result.verified && timed.matchesCheckedRun()
	return played, nil
}

func (ts turns[T]) median(of func(turn[T]) float64) float64 {
	var values []float64
	for _, t := range ts {
		values = append(values, of(t))
	}
	slices.Sort(values)
	return (values[(len(values)-1)/2] + values[len(values)/2]) / 2
}

// ours returns the median of each of our times over the turns.
func (ts turns[T]) ours() times {
	return times{
		ts.median(func(t turn[T]) float64 { return t.ours.encode }), ts.median(func(t turn[T]) float64 { return t.ours.capture }),
		ts.median(func(t turn[T]) float64 { return t.ours.acks }), ts.median(func(t turn[T]) float64 { return t.ours.decode }),
	}
}

// takeTurnsWithTenth plays a scenario with a tenth of the entities, by itself and then by turns with the whole.
func (s scenario) takeTurnsWithTenth(extent float32, whole *outcome) (tenth outcome, played turns[times], err error) {
	small := s
	small.entities, small.extent, small.cpuProfile, small.heapProfile = (s.entities+9)/10, extent, "", ""
	tenth, err = small.play()
	if err != nil {
		return tenth, nil, err
	}
	timed, err := small.newTimedRun(tenth.logs)
	if err != nil {
		return tenth, nil, err
	}
	played, err = takeTurns(s, whole, timed.turn)
	whole.verified = whole.verified && err == nil && tenth.verified && timed.matchesCheckedRun()
	return tenth, played, err
}
