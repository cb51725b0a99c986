package box2d

import (
	"math"
	"slices"
	"sync"

	b2 "github.com/ByteArena/box2d"
)

// engineCounters guards the statistics that the engine's B2TimeOfImpact keeps in package variables. Nothing else that this
// package calls writes to one, so worlds on different goroutines only ever wait here.
var engineCounters sync.Mutex

// endOfTick is the latest share of a tick at which an impact leaves time to act on it.
const endOfTick = 1 - 1e-6

// sweeper keeps fast bodies from passing through others. A body is fast if it moves over a quarter of its inner radius in
// a tick, so two that are not cannot miss each other. The sweeper follows each along its path, stops it at the first
// impact, solves that, and goes on for the rest of the tick.
type sweeper struct {
	// fast has the fast bodies, and fastKinematic those of them that are kinematic.
	fast, fastKinematic []*body
	// pairs are near the path of the body that is being swept. grazed turned out not to touch at their time of impact.
	pairs, grazed []pair
	// impacts are the contacts at one time of impact. displaced has the paths of the other bodies in them.
	impacts   [b2.B2_maxTOIContacts]contact
	displaced []displacement
	input     b2.B2TOIInput
}

// pair is a part of the body that is being swept, and a part of another.
type pair struct{ own, other *part }

// displacement is the state of a body that has been moved to a time of impact.
type displacement struct {
	body   *body
	engine b2.B2Body
}

func (s *stepper) sweepFastBodies() {
	s.fast, s.fastKinematic = s.fast[:0], s.fastKinematic[:0]
	for _, b := range s.bodies {
		sweep := &b.engine.M_sweep
		b.isFast = b.hasMoved && b2.B2Vec2Distance(sweep.C, sweep.C0)+math.Abs(sweep.A-sweep.A0)*b.turningRadius > b.innerRadius/4
		if b.isFast {
			s.fast = append(s.fast, b)
		}
		if b.isFast && b.role == Kinematic {
			s.fastKinematic = append(s.fastKinematic, b)
		}
	}
	if len(s.fast) == 0 {
		return
	}
	for _, b := range s.bodies {
		b.boundPath()
	}
	// Bullets go last, so that they meet the others where those end up.
	for _, bullets := range [...]bool{false, true} {
		for _, b := range s.bodies {
			if b.role == Dynamic && b.definition.Bullet == bullets {
				s.sweep(b, bullets)
			}
		}
	}
}

// boundPath sets the swept boxes of the body and its parts.
func (b *body) boundPath() {
	for i := range b.parts {
		p := &b.parts[i]
		p.sweptBox = p.box
		if i == 0 {
			b.sweptBox = p.box
		}
		b.sweptBox.CombineInPlace(p.box)
	}
	if b.hasMoved {
		b.extendPath()
	}
}

// extendPath grows the swept boxes to hold the body where the engine has it now.
func (b *body) extendPath() {
	for i := range b.parts {
		p := &b.parts[i]
		p.sweptBox.CombineInPlace(p.bounds(b.engine.M_xf))
		b.sweptBox.CombineInPlace(p.sweptBox)
	}
}

// sweep follows a dynamic body to the end of the tick. One that is still colliding after the engine's limit of sub-steps
// stays at its last impact.
func (s *stepper) sweep(b *body, meetsDynamic bool) {
	s.grazed = s.grazed[:0]
	for subSteps := 0; ; {
		first, at := s.firstImpact(b, meetsDynamic)
		if first.own == nil {
			return
		}
		if subSteps == b2.B2_maxSubSteps {
			b.engine.Advance(b.engine.M_sweep.Alpha0)
			return
		}
		if !s.solveImpact(first, at) {
			s.grazed = append(s.grazed, first)
			continue
		}
		subSteps++
		if other := first.other.body; other.role == Dynamic {
			// What a bullet hits has a new path too, which may lead into a wall.
			s.sweep(other, false)
			s.grazed = s.grazed[:0]
		}
	}
}

// firstImpact returns the first solid pair to meet on the rest of the body's path, and the share of the tick at which it
// does. It lists the contacts with the sensors that the body passes before that.
func (s *stepper) firstImpact(b *body, meetsDynamic bool) (first pair, at float64) {
	others := s.fastKinematic
	if b.isFast {
		others = s.bodies
	} else if meetsDynamic {
		others = s.fast
	}
	s.findPairs(b, others, meetsDynamic)
	at = endOfTick
	for _, p := range s.pairs {
		if p.isSensor() || slices.Contains(s.grazed, p) {
			continue
		}
		if when := s.timeOfImpact(p); when < at {
			first, at = p, when
		}
	}
	for _, p := range s.pairs {
		if !p.isSensor() {
			continue
		}
		if when := s.timeOfImpact(p); when < at {
			s.touchAt(&s.impacts[0], p, when)
			s.undoDisplacements(false)
		}
	}
	return first, at
}

func (p pair) isSensor() bool { return p.own.isSensor || p.other.isSensor }

func (s *stepper) findPairs(b *body, others []*body, meetsDynamic bool) {
	s.pairs = s.pairs[:0]
	for _, other := range others {
		if other.role == Dynamic && !meetsDynamic || !overlap(&b.sweptBox, &other.sweptBox) {
			continue
		}
		for i := range other.parts {
			for j := range b.parts {
				if own, theirs := &b.parts[j], &other.parts[i]; overlap(&own.sweptBox, &theirs.sweptBox) && mayTouch(own, theirs) {
					s.pairs = append(s.pairs, pair{own, theirs})
				}
			}
		}
	}
}

// pathFrom returns the body's path from a share of the tick on. If the body had an impact after that, the path is taken
// to be straight.
func (b *body) pathFrom(share float64) b2.B2Sweep {
	path := b.engine.M_sweep
	if path.Alpha0 > share {
		start := b.startSweep()
		path.C0, path.A0, path.Alpha0 = start.C0, start.A0, 0
	}
	path.Advance(share)
	return path
}

// timeOfImpact returns the share of the tick at which a pair meets, or 1.
func (s *stepper) timeOfImpact(p pair) float64 {
	from := p.own.body.engine.M_sweep.Alpha0
	s.input = b2.B2TOIInput{
		ProxyA: p.other.proxy, SweepA: p.other.body.pathFrom(from), ProxyB: p.own.proxy, SweepB: p.own.body.engine.M_sweep, TMax: 1,
	}
	var output b2.B2TOIOutput
	engineCounters.Lock()
	defer engineCounters.Unlock()
	if !survives(func() { b2.B2TimeOfImpact(&output, &s.input) }) || output.State != b2.B2TOIOutput_State.E_touching {
		return 1
	}
	return from + (1-from)*output.T
}

// displace moves a body to where it is at a share of the tick, and leaves that as the start of its path.
func (s *stepper) displace(b *body, share float64) {
	if slices.ContainsFunc(s.displaced, func(d displacement) bool { return d.body == b }) {
		return
	}
	s.displaced = append(s.displaced, displacement{b, b.engine})
	b.engine.M_sweep = b.pathFrom(share)
	b.engine.Advance(share)
}

// undoDisplacements puts every displaced body back on its path, except the dynamic ones if their impact has been solved.
func (s *stepper) undoDisplacements(solved bool) {
	for i := range s.displaced {
		if d := &s.displaced[i]; !solved || d.body.role != Dynamic {
			d.body.engine = d.engine
		}
	}
	s.displaced = s.displaced[:0]
}

// touchAt displaces a pair to a share of the tick, and reports whether it touches then. If so, c is its contact, and is listed.
func (s *stepper) touchAt(c *contact, p pair, share float64) bool {
	s.displace(p.own.body, share)
	s.displace(p.other.body, share)
	c.set(inEngineOrder(p.own, p.other))
	if !c.update() {
		return false
	}
	s.list(c, c.a)
	s.list(c, c.b)
	return true
}

// solveImpact moves a pair on from its impact to the end of the tick, together with whatever else the swept body touches
// then that is not dynamic. It changes nothing, and returns false, if the pair only grazes.
func (s *stepper) solveImpact(first pair, at float64) bool {
	b, other := first.own.body, first.other.body
	if !s.touchAt(&s.impacts[0], first, at) {
		s.undoDisplacements(false)
		return false
	}
	s.startSolving(1, len(s.impacts), 0)
	s.addContactToSolver(&s.impacts[0])
	s.findPairs(b, s.bodies, false)
	for _, p := range s.pairs {
		n := s.solver.M_contactCount
		if n < len(s.impacts) && p != first && !p.isSensor() && s.touchAt(&s.impacts[n], p, at) {
			s.addContactToSolver(&s.impacts[n])
		}
	}

	// These are the engine's own settings for a sub-step.
	step := s.timeStep(1 - at)
	step.PositionIterations, step.WarmStarting = 20, false
	solved := survives(func() { s.solver.SolveTOI(step, b.engine.M_islandIndex, other.engine.M_islandIndex) })
	if !solved || !b.isSound() || !other.isSound() {
		s.undoDisplacements(false)
		s.fail(b)
		return false
	}
	s.undoDisplacements(true)
	for _, moved := range [...]*body{b, other} {
		if moved.role == Dynamic {
			*moved.sleep, moved.hasMoved, moved.isFast = sleepState{}, true, true
			moved.extendPath()
		}
	}
	return true
}
