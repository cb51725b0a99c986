package box2d

import (
	"math"

	b2 "github.com/ByteArena/box2d"
)

// largest bounds every number that the engine is given, so that its products stay finite.
const largest = 1e9

// These end an error about a number that fails bounded or boundedAndNotNegative.
const (
	notBounded           = "is NaN, infinite or huge: give a number within 1e9 of zero"
	notBoundedOrNegative = "is negative, NaN, infinite or huge: give a number from 0 to 1e9"
)

func bounded[F float32 | float64](values ...F) bool { return allWithin(-largest, values) }

func boundedAndNotNegative(values ...float32) bool { return allWithin(0, values) }

func allWithin[F float32 | float64](lowest F, values []F) bool {
	for _, v := range values {
		if !(v >= lowest && v <= largest) {
			return false
		}
	}
	return true
}

// clamp holds v within a range that includes zero. NaN becomes zero.
func clamp(v, lowest, highest float64) float64 {
	switch {
	case math.IsNaN(v):
		return 0
	case v < lowest:
		return lowest
	case v > highest:
		return highest
	}
	return v
}

// wrapAngle returns the same direction within half a turn of zero. A rounded angle stays as it is.
func wrapAngle(angle float64) float64 {
	if math.Abs(angle) <= halfTurn {
		return angle
	}
	return math.Remainder(angle, 2*math.Pi)
}

func (v Vec) engine() b2.B2Vec2 { return b2.B2Vec2{X: float64(v.X), Y: float64(v.Y)} }

func vecOf(v b2.B2Vec2) Vec { return Vec{float32(v.X), float32(v.Y)} }

func (p Pose) isBounded() bool { return bounded(p.X, p.Y, p.Angle) }

func (p Pose) transform() b2.B2Transform {
	transform := b2.B2Transform{P: Vec{p.X, p.Y}.engine()}
	transform.Q.Set(float64(p.Angle))
	return transform
}

// digest is a hash that is the same on every side and build.
type digest uint64

func (d digest) with(word uint64) digest {
	const goldenRatio = 0x9e3779b97f4a7c15
	mixed := (uint64(d)*goldenRatio + word + 1) * goldenRatio
	return digest(mixed ^ mixed>>32)
}

// floats gives -0 the digest of 0, since they compare as equal.
func (d digest) floats(values ...float32) digest {
	for _, v := range values {
		if v == 0 {
			v = 0
		}
		d = d.with(uint64(math.Float32bits(v)))
	}
	return d
}

func (d digest) flags(values ...bool) digest {
	var word uint64
	for i, isSet := range values {
		if isSet {
			word |= 1 << i
		}
	}
	return d.with(word)
}
