package window

import (
	"math"
	"slices"
	"time"

	"github.com/archenet/archenet"
	"github.com/archenet/archenet/examples/carball/rules"
	"github.com/archenet/archenet/physics/box2d"
)

const sparkLife = 250 * time.Millisecond

// spark shows a hit.
type spark struct {
	rules.Hit
	born time.Time
}

type sparks []spark

// hear shows each hit once, as soon as it is predicted. A spark is over too soon for a cancellation to matter.
func (s *sparks) hear(hit rules.Hit, heard archenet.Heard, now time.Time) {
	if heard.Status.New() {
		*s = append(*s, spark{hit, now})
	}
}

func (s *sparks) expire(now time.Time) {
	*s = slices.DeleteFunc(*s, func(one spark) bool { return now.Sub(one.born) >= sparkLife })
}

func (p *painter) drawSparks(all sparks, now time.Time) {
	const rays = 8
	for _, s := range all {
		age, size := float32(now.Sub(s.born))/float32(sparkLife), 0.6+s.Speed/12
		for i := range rays {
			ray := box2d.Pose{X: s.At.X, Y: s.At.Y, Angle: 2 * math.Pi * float32(i) / rays}
			p.line(ray, box2d.Vec{X: size * age}, box2d.Vec{X: size * (1 + age) / 2}, flash)
		}
	}
}
