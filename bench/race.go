package main

import (
	"runtime"
	"slices"
)

// A shared machine's speed drifts within seconds. So two things that are compared take short turns, and a ratio is the
// median of the turns' ratios. Only the later half of a turn counts, when the other's data has left the cache.

const turnTicks = 60

// racer plays a turn of so many ticks, and returns its times for the last few.
type racer[T any] func(ticks, counted int) (T, error)

func (g *stage) turn(ticks, counted int) (times, error) {
	if err := g.play(ticks); err != nil {
		return times{}, err
	}
	return g.timesOf(counted), nil
}

// turn is the times of both sides.
type turn[T any] struct {
	ours   times
	theirs T
}

type turns[T any] []turn[T]

// race plays a rehearsed scene by turns with another racer.
func race[T any](s scene, result *outcome, other racer[T]) (turns[T], error) {
	g, err := s.newStage(result.recordings)
	if err != nil {
		return nil, err
	}
	runtime.GC()
	var played turns[T]
	for left := s.ticks; left > 0; left -= turnTicks {
		var t turn[T]
		ticks := min(left, turnTicks)
		if t.ours, err = g.turn(ticks, (ticks+1)/2); err != nil {
			return nil, err
		}
		if t.theirs, err = other(ticks, (ticks+1)/2); err != nil {
			return nil, err
		}
		played = append(played, t)
	}
	result.verified = result.verified && g.isFaithful()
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

// ours is the medians of our side's turns.
func (ts turns[T]) ours() times {
	return times{
		ts.median(func(t turn[T]) float64 { return t.ours.encode }), ts.median(func(t turn[T]) float64 { return t.ours.capture }),
		ts.median(func(t turn[T]) float64 { return t.ours.acks }), ts.median(func(t turn[T]) float64 { return t.ours.decode }),
	}
}

// raceTenth plays a scene with a tenth of the entities, by itself and then by turns with the whole.
func (s scene) raceTenth(extent float32, whole *outcome) (tenth outcome, played turns[times], err error) {
	small := s
	small.entities, small.extent, small.cpuProfile, small.heapProfile = (s.entities+9)/10, extent, "", ""
	if tenth, err = small.play(); err != nil {
		return tenth, nil, err
	}
	g, err := small.newStage(tenth.recordings)
	if err != nil {
		return tenth, nil, err
	}
	played, err = race(s, whole, g.turn)
	whole.verified = whole.verified && err == nil && tenth.verified && g.isFaithful()
	return tenth, played, err
}
