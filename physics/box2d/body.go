package box2d

import (
	"errors"
	"fmt"
	"slices"
)

// Vec is a point or a direction.
type Vec struct{ X, Y float32 }

// Pose is the component that says where a body's origin is, and how far it is turned anticlockwise. A step rounds it to
// 1/1024, and keeps the angle within half a turn of zero. Draw its archenet.View, which is interpolated and smoothed.
type Pose struct{ X, Y, Angle float32 }

// Velocity is the component that holds the speed of a body's centre of mass, and its spin. A step rounds it to 1/256.
// It has an interpolated archenet.View.
type Velocity struct{ X, Y, Spin float32 }

// BodyKind says what moves a body.
type BodyKind uint8

const (
	// Dynamic bodies are moved by gravity, pushes, contacts and joints.
	Dynamic BodyKind = iota
	// Kinematic bodies move by their [Velocity], and nothing pushes them back.
	Kinematic
	// Static bodies stay at their [Pose].
	Static
)

// Body is the component that makes an entity a rigid body. The entity also needs a [Pose], a [Velocity] unless it is static,
// and either archenet.Networked or an archenet.Key, by which other bodies' contacts name it.
//
// Only a body that is archenet.Simulated moves. One that is watched, frozen or not networked is an obstacle where it stands.
// Body holds a slice, so change such an entity's components with archenet's Commands, Set and Unset.
type Body struct {
	Kind BodyKind `net:"min=0,max=2"`
	// Shapes has at most 64, whose chains have at most 8,192 segments in all.
	Shapes []Shape `net:"maxlen=64"`
	// Mass, unless it is zero, replaces the mass that the shapes' densities give. A body with neither weighs 1 kg.
	Mass float32
	// LinearDamping and AngularDamping slow the body, by about that share of its speed in a second.
	LinearDamping, AngularDamping float32
	// Buoyancy is the share of gravity that the body does not feel.
	Buoyancy float32
	// FixedRotation keeps contacts, joints and pushes from turning the body.
	FixedRotation bool
	// Bullet keeps the body from passing through dynamic bodies. No body passes through static or kinematic ones.
	Bullet bool
	// NeverSleeps keeps the body, and all that it touches, awake.
	NeverSleeps bool
}

const (
	maxShapes = 64
	// maxPieces bounds the memory that one body from a server can take in the engine.
	maxPieces = 8192
)

// check returns the first thing about the body that the engine cannot take.
func (b *Body) check() error {
	switch {
	case b.Kind > Static:
		return fmt.Errorf("Body.Kind is %d: give Dynamic, Kinematic or Static", b.Kind)
	case !boundedAndNotNegative(b.Mass):
		return errors.New("Body.Mass " + notBoundedOrNegative)
	case !boundedAndNotNegative(b.LinearDamping, b.AngularDamping):
		return errors.New("Body.LinearDamping or AngularDamping " + notBoundedOrNegative)
	case !bounded(b.Buoyancy):
		return errors.New("Body.Buoyancy " + notBounded)
	case len(b.Shapes) > maxShapes:
		return fmt.Errorf("Body.Shapes has %d shapes: give at most %d, and weld bodies together for more", len(b.Shapes), maxShapes)
	}
	for i := range b.Shapes {
		shape := &b.Shapes[i]
		if err := shape.check(); err != nil {
			return fmt.Errorf("Body.Shapes[%d] %w", i, err)
		}
		if shape.isChain() && b.Kind == Dynamic {
			return fmt.Errorf("Body.Shapes[%d] is a chain, which has no mass: make the body Static or Kinematic, or use polygons", i)
		}
	}
	if pieces := b.pieces(); pieces > maxPieces {
		return fmt.Errorf("Body.Shapes has %d segments: give at most %d, and use several bodies for more", pieces, maxPieces)
	}
	return nil
}

func (b *Body) pieces() (count int) {
	for i := range b.Shapes {
		count += b.Shapes[i].pieces()
	}
	return count
}

func (b *Body) equal(other *Body) bool {
	if b.Kind != other.Kind || b.Mass != other.Mass || b.Buoyancy != other.Buoyancy ||
		b.LinearDamping != other.LinearDamping || b.AngularDamping != other.AngularDamping ||
		b.FixedRotation != other.FixedRotation || b.Bullet != other.Bullet || b.NeverSleeps != other.NeverSleeps ||
		len(b.Shapes) != len(other.Shapes) {
		return false
	}
	for i := range b.Shapes {
		if !b.Shapes[i].equal(&other.Shapes[i]) {
			return false
		}
	}
	return true
}

// clone returns a copy that shares no memory with b.
func (b *Body) clone() Body {
	copied := *b
	copied.Shapes = slices.Clone(b.Shapes)
	for i := range copied.Shapes {
		copied.Shapes[i].Points = slices.Clone(b.Shapes[i].Points)
	}
	return copied
}

func (b *Body) digest() digest {
	d := digest(b.Kind).floats(b.Mass, b.LinearDamping, b.AngularDamping, b.Buoyancy).flags(b.FixedRotation, b.Bullet, b.NeverSleeps)
	for i := range b.Shapes {
		d = d.with(uint64(b.Shapes[i].digest()))
	}
	return d
}
