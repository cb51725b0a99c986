package box2d

import (
	"errors"
	"fmt"
	"maps"

	"github.com/mlange-42/arche/ecs"

	"github.com/archenet/archenet"
)

var (
	errUnnamed      = errors.New("it has a Body, but contacts cannot name it: add archenet.Networked, or an archenet.Key if each side loads it")
	errSameKey      = errors.New("another body has the same archenet.Key: load the level once, and give each its own")
	errFarPose      = errors.New("its Pose is beyond Config.Extent, and is moved to the edge: use metres, or raise the extent")
	errLocalJoint   = errors.New("it has a Joint, which only this side would obey: add archenet.Networked, or put the joint on one of its bodies")
	errNoPose       = errors.New("it has a Body, but no Pose: add one")
	errNoVelocity   = errors.New("it has a Body that is not Static, but no Velocity: add one")
	errBadPose      = errors.New("its Pose " + notBounded)
	errBadVelocity  = errors.New("its Velocity " + notBounded)
	errSameBody     = errors.New("Joint.A and Joint.B are the same entity: give two bodies")
	errEngineFailed = errors.New("the engine could not move it, so it was stopped: look for extreme masses, sizes or springs in what it touches")
)

// faultReporter tells the game of each fault once, for as long as it lasts.
type faultReporter struct {
	// faults has the last step on which each was seen.
	faults map[fault]uint64
}

type fault struct {
	entity ecs.Entity
	cause  string
}

func (s *stepper) report(e ecs.Entity, cause error) {
	if s.tick.Resimulating {
		return
	}
	if s.faults == nil {
		s.faults = map[fault]uint64{}
	}
	key := fault{e, cause.Error()}
	_, isKnown := s.faults[key]
	s.faults[key] = s.step
	if !isKnown {
		s.config.OnError(e, fmt.Errorf("box2d: %s: %w", nameOf(s.world, e), cause))
	}
}

func (s *stepper) forgetMendedFaults() {
	if !s.tick.Resimulating {
		maps.DeleteFunc(s.faults, func(_ fault, seenAt uint64) bool { return seenAt != s.step })
	}
}

// nameOf names an entity as both sides know it, if they do.
func nameOf(w *ecs.World, e ecs.Entity) string {
	if key := archenet.Get[archenet.Key](w, e); key != nil {
		return fmt.Sprintf("the entity with key %d", key.Value)
	}
	if networked := archenet.Get[archenet.Networked](w, e); networked != nil && networked.ID != 0 {
		return fmt.Sprintf("entity %d", networked.ID)
	}
	return fmt.Sprintf("local entity %d", e.ID())
}

// survives runs the engine, and reports whether it did so without a panic, which is how its assertions fail.
func survives(run func()) (ok bool) {
	defer func() { _ = recover() }()
	run()
	return true
}
