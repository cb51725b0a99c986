package main

import (
	"math"

	"github.com/mlange-42/arche/generic"

	"github.com/archenet/archenet/ecs"
)

const (
	// Views are drawn viewDelay and a half ticks behind the newest snapshot, so that each is a mix of two.
	viewDelay = 2
	// maxExtrapolation is a client's default of 100 ms, in ticks.
	maxExtrapolation = 6
)

func (c *scenarioClient) refreshViews(tick int) {
	c.mirror.ShowDeparted()
	c.mirror.Interpolate(float64(tick-viewDelay)-0.5, maxExtrapolation)
	c.mirror.RemoveDeparted()
}

// rememberPositions puts this tick's positions at the front of recent, in the memory of the oldest.
func (s *scenarioServer) rememberPositions() {
	positions := s.recent[len(s.recent)-1][:0]
	for _, e := range s.flock.entities {
		position, _, _ := s.flock.bodies.Get(e)
		positions = append(positions, *position)
	}
	copy(s.recent[1:], s.recent[:])
	s.recent[0] = positions
}

// viewsMatch reports whether every entity is drawn halfway between where the server had it on the two ticks around the view's time.
// That holds only if every snapshot arrived whole.
func (c *scenarioClient) viewsMatch(server *scenarioServer) bool {
	isHalfway := func(view, a, b float32) bool { return math.Abs(float64(view-(a+b)/2)) <= 1.0/stepsPerUnit }
	viewed := 0
	for query := generic.NewFilter2[ecs.Networked, ecs.View[Position]]().Query(c.world.World); query.Next(); {
		networked, view := query.Get()
		a, b := server.recent[viewDelay][networked.ID-1], server.recent[viewDelay+1][networked.ID-1]
		if isHalfway(view.Value.X, a.X, b.X) && isHalfway(view.Value.Y, a.Y, b.Y) {
			viewed++
		}
	}
	return viewed == c.entities
}
