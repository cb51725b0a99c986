package box2d

import (
	"math"
	"slices"

	b2 "github.com/ByteArena/box2d"
)

// A body is still while it is slower than these, in metres and radians a second. They are above the noise of rounding.
const stillSpeed, stillSpin = 0.05, 0.05

// island is the dynamic bodies that are connected by contacts and joints. They are solved together, and sleep together.
type island struct {
	bodies   []*body
	contacts []*contact
	joints   []*joint
}

// islandSolver is the engine's island, which is filled with each of ours in turn.
type islandSolver struct {
	solver b2.B2Island
	// solving has the bodies that are in it.
	solving []*body
	profile b2.B2Profile
}

// solveIslands moves every body that is awake. An island's result does not depend on any other island.
func (s *stepper) solveIslands() {
	s.formIslands()
	for _, b := range s.bodies {
		if len(b.island.bodies) > 0 && slices.ContainsFunc(b.island.bodies, (*body).isAwake) {
			s.solveIsland(&b.island)
		}
	}
	seconds := s.tick.Length.Seconds()
	for _, b := range s.bodies {
		if b.role == Kinematic && b.hasVelocity() {
			b.engine.M_sweep.C.OperatorPlusInplace(b2.B2Vec2MulScalar(seconds, b.engine.M_linearVelocity))
			b.engine.M_sweep.A += seconds * b.engine.M_angularVelocity
			b.engine.SynchronizeTransform()
			b.hasMoved = true
		}
	}
}

// formIslands puts each dynamic body, solid contact and joint in the island of a root body, in order.
func (s *stepper) formIslands() {
	for _, c := range s.touching {
		if !c.isSensor() {
			connect(c.a.body, c.b.body, digest(c.a.index).with(uint64(c.b.index)))
		}
	}
	for _, j := range s.joints {
		connect(j.a, j.b, j.digest)
	}
	for _, b := range s.bodies {
		b.island = island{b.island.bodies[:0], b.island.contacts[:0], b.island.joints[:0]}
		if b.role == Dynamic {
			// The root is the first of its island, so it has been emptied already.
			root := b.findRoot()
			root.island.bodies = append(root.island.bodies, b)
		}
	}
	for _, c := range s.touching {
		if island := islandOf(c.a.body, c.b.body); island != nil && !c.isSensor() {
			island.contacts = append(island.contacts, c)
		}
	}
	for _, j := range s.joints {
		if island := islandOf(j.a, j.b); island != nil {
			island.joints = append(island.joints, j)
		}
	}
}

// connect notes a contact or a joint in the surroundings of both bodies, and joins their islands.
func connect(a, b *body, link digest) {
	a.surroundings += link.with(uint64(b.digest))
	b.surroundings += link.with(uint64(a.digest))
	a.isCarried = a.isCarried || b.role == Kinematic && b.hasVelocity()
	b.isCarried = b.isCarried || a.role == Kinematic && a.hasVelocity()
	if a.role != Dynamic || b.role != Dynamic {
		return
	}
	first, second := a.findRoot(), b.findRoot()
	if second.order < first.order {
		first, second = second, first
	}
	second.root = first
}

func (b *body) findRoot() *body {
	for b.root != b {
		b.root = b.root.root
		b = b.root
	}
	return b
}

// islandOf returns the island of two connected bodies, or nil if neither is dynamic.
func islandOf(a, b *body) *island {
	switch {
	case a.role == Dynamic:
		return &a.findRoot().island
	case b.role == Dynamic:
		return &b.findRoot().island
	}
	return nil
}

// sleepDigest is what sleepState.Surroundings holds if the body falls asleep in this step. It is never zero.
func (b *body) sleepDigest() uint32 { return uint32(b.digest.with(uint64(b.surroundings))) | 1 }

func (b *body) isAwake() bool {
	return b.sleep.Surroundings != b.sleepDigest() || b.hasVelocity() || b.isCarried
}

func (s *stepper) solveIsland(island *island) {
	s.startSolving(len(island.bodies), len(island.contacts), len(island.joints))
	for _, b := range island.bodies {
		s.addToSolver(b)
	}
	for _, c := range island.contacts {
		s.addContactToSolver(c)
	}
	for _, j := range island.joints {
		s.addToSolver(j.a)
		s.addToSolver(j.b)
		s.solver.Add(j.engine)
	}
	solved := survives(func() { s.solver.Solve(&s.profile, s.timeStep(1), s.config.Gravity.engine(), false) })
	// The solver moves the kinematic bodies too, and the next island must find them where they were.
	for _, b := range s.solving[len(island.bodies):] {
		b.returnToStart()
	}
	if !solved || slices.ContainsFunc(island.bodies, func(b *body) bool { return !b.isSound() }) {
		for _, b := range island.bodies {
			s.fail(b)
		}
		return
	}
	s.sleepIfStill(island)
}

// fail stops a dynamic body that the engine could not move.
func (s *stepper) fail(b *body) {
	b.stop()
	*b.sleep = sleepState{}
	s.report(b.entity, errEngineFailed)
}

// sleepIfStill counts the ticks for which each body has been still, and puts the island to sleep once all have been for long
// enough. It then undoes this step's slight motion, so that the bodies sleep in the surroundings that were just solved.
func (s *stepper) sleepIfStill(island *island) {
	enough, sleeps := ticksToSleep(s.tick.Length), true
	for _, b := range island.bodies {
		ticks := min(b.sleep.StillTicks, enough-1) + 1
		if !b.isStill() {
			ticks = 0
		}
		*b.sleep, b.hasMoved = sleepState{StillTicks: ticks}, true
		sleeps = sleeps && ticks == enough
	}
	if !sleeps {
		return
	}
	for _, b := range island.bodies {
		b.stop()
		*b.sleep = sleepState{Surroundings: b.sleepDigest()}
	}
}

// isStill also looks at the change of pose, because the solver pushes overlapping bodies apart without giving them speed.
func (b *body) isStill() bool {
	e, sweep := &b.engine, &b.engine.M_sweep
	return !b.definition.NeverSleeps && !b.isCarried &&
		e.M_linearVelocity.LengthSquared() <= stillSpeed*stillSpeed && math.Abs(e.M_angularVelocity) <= stillSpin &&
		b2.B2Vec2Distance(sweep.C, sweep.C0) <= 2*positionStep && math.Abs(sweep.A-sweep.A0) <= 2*angleStep
}

// startSolving empties the engine's island, and makes room for one more body with each contact and joint.
func (s *islandSolver) startSolving(bodies, contacts, joints int) {
	bodies += contacts + joints
	if old := &s.solver; bodies > old.M_bodyCapacity {
		s.solver = b2.MakeB2Island(2*bodies, 2*bodies, 2*bodies, nil)
	}
	s.solver.Clear()
	s.solving = s.solving[:0]
}

func (s *islandSolver) addToSolver(b *body) {
	if at := b.engine.M_islandIndex; at >= len(s.solving) || s.solving[at] != b {
		s.solver.AddBody(&b.engine)
		s.solving = append(s.solving, b)
	}
}

func (s *islandSolver) addContactToSolver(c *contact) {
	s.addToSolver(c.a.body)
	s.addToSolver(c.b.body)
	s.solver.AddContact(c)
}
