package box2d

import (
	b2 "github.com/ByteArena/box2d"
	"github.com/mlange-42/arche/ecs"
)

// listContacts starts each body's new list of contacts, and gives each point the impulses that it had on the last tick.
func (s *stepper) listContacts() {
	for _, c := range s.touching {
		c.holder = holderOf(c)
		wasAt, listedAt := s.list(c, c.a)
		wasAtB, listedAtB := s.list(c, c.b)
		if c.holder == c.b {
			wasAt, listedAt = wasAtB, listedAtB
		}
		c.listedAt = listedAt
		s.loadWarmStart(c, wasAt)
	}
}

// holderOf returns the part whose body holds the contact's warm start, or nil. It goes by the bodies' kinds and not by
// who predicts them, so that a body's state is the same on a client that watches its neighbour.
func holderOf(c *contact) *part {
	holder := c.b
	if a, b := c.a.body, c.b.body; a.definition.Kind == Dynamic && (b.definition.Kind != Dynamic || a.order > b.order) {
		holder = c.a
	}
	if c.isSensor() || holder.body.role != Dynamic {
		return nil
	}
	return holder
}

// list puts a contact in the new list of one of its parts' bodies. It returns its index in the old list and the new, or -1.
// The segments of a chain share one entry.
func (s *stepper) list(c *contact, own *part) (wasAt, listedAt int) {
	b, other := own.body, c.a
	if own == c.a {
		other = c.b
	}
	if b.contacts == nil {
		return -1, -1
	}
	old := b.contacts.List[:min(len(b.contacts.List), maxListed)]
	wasAt = indexOfContact(old, other.body.entity, own.shapeIndex, other.shapeIndex)
	listedAt = indexOfContact(b.listed, other.body.entity, own.shapeIndex, other.shapeIndex)
	if listedAt >= 0 {
		return wasAt, listedAt
	}
	if len(b.listed) == maxListed {
		s.count(&s.stats.UnlistedContacts)
		return wasAt, -1
	}
	entry := Contact{Other: other.body.entity, Shape: own.shapeIndex, OtherShape: other.shapeIndex, Sensor: c.isSensor()}
	if wasAt >= 0 {
		entry.Phase, entry.Normal, entry.Speed = Lasting, old[wasAt].Normal, old[wasAt].Speed
	} else {
		entry.Normal, entry.Speed = c.impact(own)
	}
	b.listed = append(b.listed, entry)
	return wasAt, len(b.listed) - 1
}

// impact returns the normal that points away from one of the contact's parts, and the speed of approach along it.
func (c *contact) impact(from *part) (Vec, float32) {
	a, b := &c.a.body.engine, &c.b.body.engine
	var world b2.B2WorldManifold
	world.Initialize(&c.manifold, a.M_xf, c.a.proxy.M_radius, b.M_xf, c.b.proxy.M_radius)
	var speed float64
	for _, point := range world.Points[:c.manifold.PointCount] {
		approach := b2.B2Vec2Sub(a.GetLinearVelocityFromWorldPoint(point), b.GetLinearVelocityFromWorldPoint(point))
		speed = max(speed, b2.B2Vec2Dot(approach, world.Normal))
	}
	if from == c.b {
		return vecOf(world.Normal.OperatorNegate()), float32(speed)
	}
	return vecOf(world.Normal), float32(speed)
}

// pointKey names a point of contact from one tick to the next: by the contact's index in its holder's list, the segment of
// a chain, and the corners and sides that meet.
func pointKey(c *contact, listedAt int, id b2.B2ContactID) uint32 {
	features := uint32(id.IndexA&7) | uint32(id.IndexB&7)<<3 | uint32(id.TypeA&1)<<6 | uint32(id.TypeB&1)<<7
	return features | uint32(listedAt)<<8 | uint32(c.a.segment&0xff)<<18
}

func (b *body) warmPoint(i int) *warmPoint {
	if first := len(b.warmStart.Points); i >= first {
		return &b.moreWarmStart.Points[i-first]
	}
	return &b.warmStart.Points[i]
}

// loadWarmStart clamps the impulses, which may have come from a server: the engine asserts that none pulls.
func (s *stepper) loadWarmStart(c *contact, wasAt int) {
	most := float64(s.config.MaxImpulse)
	for i := range c.manifold.PointCount {
		point := &c.manifold.Points[i]
		point.NormalImpulse, point.TangentImpulse = 0, 0
		if c.holder == nil || wasAt < 0 {
			continue
		}
		key := pointKey(c, wasAt, point.Id)
		for slot := range warmPoints {
			if held := c.holder.body.warmPoint(slot); held.Key == key {
				point.NormalImpulse, point.TangentImpulse = clamp(float64(held.Normal), 0, most), clamp(float64(held.Tangent), -most, most)
				break
			}
		}
	}
}

// storeContacts writes each body's list and its warm start.
func (s *stepper) storeContacts() {
	for _, b := range s.bodies {
		s.storeList(b)
		if b.role == Dynamic {
			*b.warmStart, *b.moreWarmStart = warmStart{}, moreWarmStart{}
		}
	}
	for _, c := range s.touching {
		for i := 0; c.holder != nil && i < c.manifold.PointCount; i++ {
			b, point := c.holder.body, &c.manifold.Points[i]
			if b.usedPoints == warmPoints || c.listedAt < 0 {
				s.count(&s.stats.LostWarmStarts)
				continue
			}
			*b.warmPoint(b.usedPoints) = warmPoint{pointKey(c, c.listedAt, point.Id), float32(point.NormalImpulse), float32(point.TangentImpulse)}
			b.usedPoints++
		}
	}
}

// storeList writes a body's new list, and after it the contacts that have ended.
func (s *stepper) storeList(b *body) {
	if b.contacts == nil {
		return
	}
	touching := len(b.listed)
	for _, old := range b.contacts.List[:min(len(b.contacts.List), maxListed)] {
		if old.Phase == Ended || indexOfContact(b.listed[:touching], old.Other, old.Shape, old.OtherShape) >= 0 {
			continue
		}
		// A rollback turns the handle of a removed entity into zero, so every side does.
		if !s.commands.Alive(old.Other) {
			old.Other = ecs.Entity{}
		}
		old.Phase = Ended
		b.listed = append(b.listed, old)
	}
	b.contacts.List = append(b.contacts.List[:0], b.listed...)
}

func (s *stepper) count(counter *int64) {
	if !s.tick.Resimulating {
		*counter++
	}
}
