package box2d

import (
	"cmp"
	"slices"

	b2 "github.com/ByteArena/box2d"
)

// contact is two parts whose boxes overlap, as the engine's solver takes them. It points into itself, so it must not be copied.
type contact struct {
	b2.B2Contact
	manifold b2.B2Manifold
	// a and b are in the engine's order.
	a, b *part
	// keeper is the one of them whose kept list has the contact.
	keeper              *part
	usedAt, evaluatedAt uint64
	// holder is the part whose body holds the warm start, or nil. listedAt is the contact's index in that body's new list, or -1.
	holder   *part
	listedAt int
}

// set starts the contact afresh. a and b must be in the engine's order.
func (c *contact) set(a, b *part) {
	*c = contact{a: a, b: b}
	c.M_fixtureA, c.M_fixtureB, c.M_manifold = &a.fixture, &b.fixture, &c.manifold
	c.M_friction = b2.B2MixFriction(a.fixture.M_friction, b.fixture.M_friction)
	c.M_restitution = b2.B2MixRestitution(a.fixture.M_restitution, b.fixture.M_restitution)
}

// Evaluate completes the engine's interface of a contact.
func (c *contact) Evaluate(manifold *b2.B2Manifold, atA, atB b2.B2Transform) {
	collide(manifold, &c.a.convex, atA, &c.b.convex, atB)
}

// update finds the points of contact where the engine's bodies are now, and reports whether there are any.
func (c *contact) update() bool {
	c.Evaluate(&c.manifold, c.a.body.engine.M_xf, c.b.body.engine.M_xf)
	return c.manifold.PointCount > 0
}

func (c *contact) isSensor() bool { return c.a.isSensor || c.b.isSensor }

// inEngineOrder orders two parts by their kinds of shape, and then by their bodies.
func inEngineOrder(p, q *part) (a, b *part) {
	if p.precedence < q.precedence || p.precedence == q.precedence && p.body.order < q.body.order {
		return p, q
	}
	return q, p
}

// pairFinder finds the parts that touch, by sorting their boxes along X. The engine's broad phase is not used, because the
// pairs that it finds, and their order, depend on where the bodies have been.
type pairFinder struct {
	sorted []*part
	// nearby has the contacts whose boxes overlap, and touching those of them that have points, in the same order on every side.
	nearby, touching []*contact
	spareContacts    []*contact
}

func (s *stepper) findContacts() {
	s.sortParts()
	s.touching = s.touching[:0]
	for i, p := range s.sorted {
		for _, q := range s.sorted[i+1:] {
			if q.box.LowerBound.X > p.box.UpperBound.X {
				break
			}
			if overlap(&p.box, &q.box) && mayTouch(p, q) {
				s.testPair(inEngineOrder(p, q))
			}
		}
	}
	s.nearby = slices.DeleteFunc(s.nearby, s.releaseIfUnused)
	slices.SortFunc(s.touching, compareContacts)
}

// sortParts keeps the last step's order as far as it can, which makes sorting quick. No result depends on that order.
func (s *stepper) sortParts() {
	s.sorted = slices.DeleteFunc(s.sorted, func(p *part) bool {
		p.isSorted = p.body.usedAt == s.step
		return !p.isSorted
	})
	for _, b := range s.bodies {
		for i := range b.parts {
			if p := &b.parts[i]; !p.isSorted {
				p.isSorted = true
				s.sorted = append(s.sorted, p)
			}
		}
	}
	slices.SortFunc(s.sorted, func(p, q *part) int { return cmp.Compare(p.box.LowerBound.X, q.box.LowerBound.X) })
}

func overlap(a, b *b2.B2AABB) bool {
	return a.LowerBound.Y <= b.UpperBound.Y && b.LowerBound.Y <= a.UpperBound.Y &&
		a.LowerBound.X <= b.UpperBound.X && b.LowerBound.X <= a.UpperBound.X
}

// mayTouch reports whether two parts can have a contact that matters to this side.
func mayTouch(p, q *part) bool {
	a, b := p.body, q.body
	if a == b || !a.simulated && !b.simulated || p.filter.passes(q.filter) {
		return false
	}
	either := func(kind BodyKind) bool { return a.definition.Kind == kind || b.definition.Kind == kind }
	if !either(Dynamic) && !((p.isSensor || q.isSensor) && either(Kinematic)) {
		return false
	}
	if len(b.joints) < len(a.joints) {
		a, b = b, a
	}
	return !slices.ContainsFunc(a.joints, func(j *joint) bool { return !j.collide && (j.a == b || j.b == b) })
}

// testPair collides two parts, unless neither has moved since they were last collided.
func (s *stepper) testPair(a, b *part) {
	c := s.keptContact(a, b)
	c.usedAt = s.step
	if c.evaluatedAt < max(a.body.placedAt, b.body.placedAt) {
		c.evaluatedAt = s.step
		c.update()
	}
	if c.manifold.PointCount > 0 {
		s.touching = append(s.touching, c)
	}
}

func (s *stepper) keptContact(a, b *part) *contact {
	// A floor may touch any number of bodies, so its list would be slow to search.
	keeper := b
	if b.body.definition.Kind != Dynamic {
		keeper = a
	}
	for _, c := range keeper.kept {
		if c.a == a && c.b == b {
			return c
		}
	}
	if len(s.spareContacts) == 0 {
		s.spareContacts = append(s.spareContacts, &contact{})
	}
	last := len(s.spareContacts) - 1
	c := s.spareContacts[last]
	s.spareContacts = s.spareContacts[:last]
	c.set(a, b)
	c.keeper = keeper
	keeper.kept, s.nearby = append(keeper.kept, c), append(s.nearby, c)
	return c
}

func (s *stepper) releaseIfUnused(c *contact) (released bool) {
	if c.usedAt == s.step {
		return false
	}
	at := slices.Index(c.keeper.kept, c)
	c.keeper.kept = slices.Delete(c.keeper.kept, at, at+1)
	*c = contact{}
	s.spareContacts = append(s.spareContacts, c)
	return true
}

func compareContacts(c, d *contact) int {
	rank := func(c *contact) (first, second int) {
		return min(c.a.body.order, c.b.body.order), max(c.a.body.order, c.b.body.order)
	}
	cFirst, cSecond := rank(c)
	dFirst, dSecond := rank(d)
	return cmp.Or(cFirst-dFirst, cSecond-dSecond, c.a.body.order-d.a.body.order, c.a.index-d.a.index, c.b.index-d.b.index)
}
