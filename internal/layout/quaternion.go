package layout

import "math"

type quaternion [4]float64

func widen(q [4]float32) quaternion {
	return quaternion{float64(q[0]), float64(q[1]), float64(q[2]), float64(q[3])}
}

// exactQuaternion returns the quaternion in four Exact words.
func exactQuaternion(words []uint64) (q quaternion) {
	for i := range q {
		q[i] = float64(math.Float32frombits(uint32(words[i])))
	}
	return q
}

func putExactQuaternion(words []uint64, q [4]float32) {
	for i, v := range q {
		words[i] = uint64(math.Float32bits(v))
	}
}

func (q quaternion) dot(r quaternion) (sum float64) {
	for i := range q {
		sum += float64(q[i] * r[i]) // the conversion forbids a fused multiply-add, so every build gets the same words
	}
	return sum
}

// alignedWith returns whichever of q and -q, which are the same rotation, is nearer to r.
func (q quaternion) alignedWith(r quaternion) quaternion {
	if q.dot(r) < 0 {
		return quaternion{-q[0], -q[1], -q[2], -q[3]}
	}
	return q
}

func (q quaternion) length() float64 { return math.Sqrt(q.dot(q)) }

func (q quaternion) normalized() (u [4]float32) {
	length := q.length()
	for i := range q {
		u[i] = float32(q[i] / length)
	}
	return u
}

// packQuaternion writes four Quantized words, in the "smallest three" encoding: the index of the largest component,
// and then the other three, with -1/√2..1/√2 mapped to 0..largestWord. A value that is zero or not finite becomes
// 0,0,0,1. Any length that is not near 1 counts as clamped, except zero: that is a field which was never set.
func packQuaternion(words []uint64, value [4]float32, largestWord uint64) (clamped bool) {
	q := widen(value)
	length := q.length()
	clamped = length != 0 && !(math.Abs(length-1) <= 0.01)
	if length == 0 || !isFinite(length) {
		q, length = quaternion{3: 1}, 1
	}
	largest := 0
	for i := range q {
		if math.Abs(q[i]) > math.Abs(q[largest]) {
			largest = i
		}
	}
	q.pack(words, largest, length, largestWord)
	return clamped
}

// pack writes the words of a quaternion of some length, with one of its parts left out as the largest.
func (q quaternion) pack(words []uint64, largest int, length float64, largestWord uint64) {
	half := float64(largestWord / 2)
	scale := math.Copysign(half*math.Sqrt2/length, q[largest])
	words[0], words = uint64(largest), words[1:]
	for i, v := range q {
		if i != largest {
			words[0], words = uint64(half+min(max(math.RoundToEven(v*scale), -half), half)), words[1:]
		}
	}
}

// unpackQuaternion undoes packQuaternion. It returns a unit quaternion for any words in range, even if no rotation gives them.
func unpackQuaternion(words []uint64, largestWord uint64) [4]float32 {
	var q quaternion
	half := float64(largestWord / 2)
	largest, words := int(words[0]&3), words[1:]
	for i := range q {
		if i != largest {
			q[i], words = (float64(words[0])-half)/(half*math.Sqrt2), words[1:]
		}
	}
	q[largest] = math.Sqrt(max(0, 1-q.dot(q)))
	return q.normalized()
}
