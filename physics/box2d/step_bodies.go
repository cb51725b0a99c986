package box2d

import (
	"math"

	b2 "github.com/ByteArena/box2d"
	"github.com/mlange-42/arche/ecs"

	"github.com/archenet/archenet"
)

// body is an entity's body in the engine. It is made again whenever the Body component changes.
type body struct {
	entity     ecs.Entity
	definition Body
	// mistake is why the definition is refused, or nil.
	mistake          error
	definitionDigest digest
	mass             massProperties
	parts            []part
	// innerRadius is that of the thinnest part. turningRadius is the most that the outline moves in a turn of one radian.
	innerRadius, turningRadius float64
	engine                     b2.B2Body

	placement
	bodyStep
	// These are emptied on each step, and keep their memory.
	joints []*joint
	listed []Contact
	island island
}

// placement is what follows from a body's pose at the start of a step. It is kept for as long as the pose is the same.
type placement struct {
	startPose      Pose
	startTransform b2.B2Transform
	placedAt       uint64
	// digest covers the definition and the pose.
	digest digest
}

// bodyStep is what a body has for one step.
type bodyStep struct {
	usedAt uint64
	// order is the body's index in stepper.bodies.
	order     int
	simulated bool
	// role is the body's kind, or Static for an obstacle.
	role BodyKind

	// These point into the world. All but pose are nil unless the step writes them.
	pose          *Pose
	velocity      *Velocity
	contacts      *Contacts
	warmStart     *warmStart
	moreWarmStart *moreWarmStart
	sleep         *sleepState
	usedPoints    int

	// root leads to the body that holds this one's island.
	root *body
	// surroundings is the digest that a sleeping body's state is compared with.
	surroundings digest
	// isCarried is whether it touches, or is joined to, a kinematic body that moves.
	isCarried bool
	// hasMoved is whether the engine's body has a new pose, and isFast whether that is far enough to miss a collision.
	hasMoved, isFast bool
	sweptBox         b2.B2AABB
}

// part is one convex piece of a body.
type part struct {
	// box bounds the part at the start of the step, and sweptBox all through it.
	box, sweptBox b2.B2AABB
	body          *body
	// index is the part's place in its body, shapeIndex that of its Shape, and segment its place in a chain.
	index      int
	shapeIndex uint8
	segment    int
	filter     Filter
	isSensor   bool
	// isSorted is whether the part is in pairFinder.sorted.
	isSorted bool
	// kept has the contacts that are found through this part.
	kept []*contact

	convex
	fixture b2.B2Fixture
	proxy   b2.B2DistanceProxy
}

// bodyLoader keeps the bodies from one step to the next.
type bodyLoader struct {
	orderedBodies archenet.Ordered
	hasBody       ecs.Mask
	// bodyByID is indexed by the entity's ID. keptIDs are its entries that are not nil.
	bodyByID []*body
	keptIDs  []uint32
}

func newBody(definition *Body) *body {
	b := &body{definition: definition.clone(), mistake: definition.check(), innerRadius: math.Inf(1)}
	if b.mistake != nil {
		return b
	}
	b.definitionDigest = definition.digest()
	if definition.Kind == Dynamic {
		b.mass = massOf(definition)
	}
	// The parts point into themselves, so the slice must never grow.
	b.parts = make([]part, 0, definition.pieces())
	for i := range definition.Shapes {
		for piece := range definition.Shapes[i].pieces() {
			b.addPart(i, piece)
		}
	}
	b.engine.M_linearDamping, b.engine.M_angularDamping = float64(definition.LinearDamping), float64(definition.AngularDamping)
	b.engine.M_gravityScale = 1 - float64(definition.Buoyancy)
	return b
}

func (b *body) addPart(shapeIndex, piece int) {
	shape := &b.definition.Shapes[shapeIndex]
	b.parts = append(b.parts, part{
		body: b, index: len(b.parts), shapeIndex: uint8(shapeIndex), segment: piece, filter: shape.Filter, isSensor: shape.Sensor,
	})
	p := &b.parts[len(b.parts)-1]
	p.set(shape, piece)
	p.fixture = b2.B2Fixture{M_body: &b.engine, M_shape: p.shape, M_friction: float64(shape.Friction), M_restitution: float64(shape.Restitution)}
	p.proxy.Set(p.shape, 0)
	b.innerRadius = min(b.innerRadius, p.innerRadius())
	for _, vertex := range p.proxy.M_vertices[:p.proxy.M_count] {
		b.turningRadius = max(b.turningRadius, b2.B2Vec2Distance(vertex, b.mass.centre))
	}
}

// loadBodies gives the engine's bodies the state of the entities, and reports those that cannot take part.
func (s *stepper) loadBodies(entities []ecs.Entity) {
	clear(s.bodies)
	s.bodies = s.bodies[:0]
	for _, e := range entities {
		b := s.keptBody(e)
		if err := s.loadBody(b); err != nil {
			s.report(e, err)
			// It touches nothing now, so its contacts end.
			s.storeList(b)
			continue
		}
		b.usedAt, b.order = s.step, len(s.bodies)
		s.bodies = append(s.bodies, b)
	}
	if len(s.keptIDs) > len(entities) {
		s.forgetRemovedBodies()
	}
}

// keptBody returns the body that matches e's Body component, making it if need be.
func (s *stepper) keptBody(e ecs.Entity) *body {
	for int(e.ID()) >= len(s.bodyByID) {
		s.bodyByID = append(s.bodyByID, nil)
	}
	b, definition := s.bodyByID[e.ID()], (*Body)(s.world.GetUnchecked(e, s.ids.body))
	if b == nil {
		s.keptIDs = append(s.keptIDs, e.ID())
	}
	if b == nil || !b.definition.equal(definition) {
		b = newBody(definition)
		s.bodyByID[e.ID()] = b
	}
	b.entity = e
	return b
}

func (s *stepper) forgetRemovedBodies() {
	kept := s.keptIDs[:0]
	for _, id := range s.keptIDs {
		if s.bodyByID[id].usedAt == s.step {
			kept = append(kept, id)
		} else {
			s.bodyByID[id] = nil
		}
	}
	s.keptIDs = kept
}

// bodyOf returns e's body if it takes part in this step, or nil.
func (s *stepper) bodyOf(e ecs.Entity) *body {
	if int(e.ID()) >= len(s.bodyByID) {
		return nil
	}
	if b := s.bodyByID[e.ID()]; b != nil && b.entity == e && b.usedAt == s.step {
		return b
	}
	return nil
}

func (s *stepper) loadBody(b *body) error {
	w, e, ids := s.world, b.entity, &s.ids
	b.bodyStep = bodyStep{role: Static, root: b, pose: (*Pose)(w.GetUnchecked(e, ids.pose)), simulated: w.HasUnchecked(e, ids.simulated)}
	b.joints, b.listed = b.joints[:0], b.listed[:0]
	if b.simulated {
		b.role = b.definition.Kind
		b.velocity, b.contacts = (*Velocity)(w.GetUnchecked(e, ids.velocity)), (*Contacts)(w.GetUnchecked(e, ids.contacts))
		b.warmStart, b.moreWarmStart = (*warmStart)(w.GetUnchecked(e, ids.warmStart)), (*moreWarmStart)(w.GetUnchecked(e, ids.moreWarmStart))
		b.sleep = (*sleepState)(w.GetUnchecked(e, ids.sleep))
	}
	switch {
	case b.mistake != nil:
		return b.mistake
	case !w.HasUnchecked(e, ids.networked) && !w.HasUnchecked(e, ids.key):
		return errUnnamed
	case b.pose == nil:
		return errNoPose
	case !b.pose.isBounded():
		return errBadPose
	case w.HasUnchecked(e, ids.networked) && max(b.pose.X, -b.pose.X, b.pose.Y, -b.pose.Y) > float32(s.config.Extent):
		return errFarPose
	case s.hasKeyOfLastBody(e):
		return errSameKey
	case b.role != Static && b.velocity == nil:
		return errNoVelocity
	case b.role != Static && !bounded(b.velocity.X, b.velocity.Y, b.velocity.Spin):
		return errBadVelocity
	}
	if b.placedAt == 0 || b.startPose != *b.pose {
		b.place(s.step)
	}
	b.returnToStart()
	return nil
}

// hasKeyOfLastBody reports whether e has the key of the body before it. Level bodies come in the order of their keys.
func (s *stepper) hasKeyOfLastBody(e ecs.Entity) bool {
	key := (*archenet.Key)(s.world.GetUnchecked(e, s.ids.key))
	if key == nil || len(s.bodies) == 0 {
		return false
	}
	last := (*archenet.Key)(s.world.GetUnchecked(s.bodies[len(s.bodies)-1].entity, s.ids.key))
	return last != nil && *last == *key
}

func (b *body) place(step uint64) {
	pose := *b.pose
	b.placement = placement{pose, pose.transform(), step, b.definitionDigest.floats(pose.X, pose.Y, pose.Angle)}
	for i := range b.parts {
		p := &b.parts[i]
		p.box = p.bounds(b.startTransform)
	}
}

// returnToStart gives the engine's body the state that the step began with.
func (b *body) returnToStart() {
	engine := &b.engine
	engine.M_xf, engine.M_sweep = b.startTransform, b.startSweep()
	engine.M_type, engine.M_invMass, engine.M_invI = b2.B2BodyType.B2_staticBody, 0, 0
	engine.M_linearVelocity, engine.M_angularVelocity = b2.B2Vec2{}, 0
	if b.role == Static {
		return
	}
	engine.M_type = b2.B2BodyType.B2_kinematicBody
	engine.M_linearVelocity, engine.M_angularVelocity = Vec{b.velocity.X, b.velocity.Y}.engine(), float64(b.velocity.Spin)
	if b.role == Dynamic {
		engine.M_type, engine.M_invMass, engine.M_invI = b2.B2BodyType.B2_dynamicBody, b.mass.inverseMass, b.mass.inverseInertia
	}
}

// startSweep is the path of a body that stays where the step began.
func (b *body) startSweep() b2.B2Sweep {
	centre, angle := b2.B2TransformVec2Mul(b.startTransform, b.mass.centre), float64(b.startPose.Angle)
	return b2.B2Sweep{LocalCenter: b.mass.centre, C0: centre, C: centre, A0: angle, A: angle}
}

// stop leaves a dynamic body at rest where the step began.
func (b *body) stop() {
	*b.velocity, b.hasMoved = Velocity{}, false
	b.returnToStart()
}

// hasVelocity reports whether the body began the step in motion.
func (b *body) hasVelocity() bool { return b.role != Static && *b.velocity != Velocity{} }

// isSound reports whether the engine's body has a state that the next step will accept.
func (b *body) isSound() bool {
	e := &b.engine
	return bounded(e.M_sweep.C.X, e.M_sweep.C.Y, e.M_sweep.A, e.M_linearVelocity.X, e.M_linearVelocity.Y, e.M_angularVelocity)
}

// speedDither is added to a velocity before it is rounded. It spreads evenly over the ticks, within half a step of zero, so
// a change too small to survive rounding takes effect on average. Without it, damping would never stop a body.
func speedDither(tick int64) float64 {
	const goldenRatio = 0x9e3779b9
	return float64(int32(uint32(tick)*goldenRatio)) / (1 << 32) * (speedStep * 63 / 64)
}

func (s *stepper) storeBodies() {
	dither := speedDither(s.tick.Number)
	for _, b := range s.bodies {
		engine := &b.engine
		switch {
		case b.hasMoved:
			*b.pose = Pose{float32(engine.M_xf.P.X), float32(engine.M_xf.P.Y), float32(wrapAngle(engine.M_sweep.A))}
			linear, spin := engine.M_linearVelocity, engine.M_angularVelocity
			*b.velocity = Velocity{float32(linear.X + dither), float32(linear.Y + dither), float32(spin + dither)}
		case b.simulated:
			b.pose.Angle = float32(wrapAngle(float64(b.pose.Angle)))
		}
		if b.sleep != nil && b.role != Dynamic {
			*b.sleep = sleepState{}
		}
	}
}
