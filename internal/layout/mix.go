package layout

import "math"

// Mix interpolates Exact fixed words: it fills dst with the value that is the fraction t of the way from a to b.
// Above 1 it extrapolates. Angles and quaternions turn the short way round. A field that is not a finite float has a's
// value until t reaches 1, and then b's. dst may be a or b.
func (l *Layout) Mix(dst, a, b []uint64, t float64) {
	unmixed := a
	if t >= 1 {
		unmixed = b
	}
	for i := range l.fields {
		switch f := &l.fields[i]; {
		case f.Quaternion == 1:
			mixQuaternion(dst[i:i+4], a[i:i+4], b[i:i+4], unmixed[i:i+4], t)
		case f.Quaternion > 1:
		case f.IsFloat() && a[i] != b[i] && t != 0 && t != 1:
			dst[i] = f.mix(a[i], b[i], unmixed[i], t)
		default:
			dst[i] = unmixed[i]
		}
	}
}

// mix interpolates one float's word. It returns unmixed if the result would not be finite.
func (f *Field) mix(a, b, unmixed uint64, t float64) uint64 {
	from := f.Float(a, Exact)
	gap := f.Float(b, Exact) - from
	if f.Angle > 0 {
		gap = math.Remainder(gap, f.Angle)
	}
	v := from + float64(gap*t)
	if !isFinite(v) || f.Kind == Float32 && math.Abs(v) > math.MaxFloat32 {
		return unmixed
	}
	return f.Word(v)
}

// mixQuaternion interpolates linearly and normalises. It gives unmixed if a and b are equal, or the result is no rotation.
func mixQuaternion(dst, a, b, unmixed []uint64, t float64) {
	q := exactQuaternion(a)
	to := exactQuaternion(b).alignedWith(q)
	differ := q != to
	for i := range q {
		q[i] += float64((to[i] - q[i]) * t)
	}
	if length := q.length(); differ && length > 0 && isFinite(length) {
		putExactQuaternion(dst, q.normalized())
	} else {
		copy(dst, unmixed)
	}
}

// Gap is a − b for two of the field's values: the short way round for an angle, and zero if it is not a number.
func (f *Field) Gap(a, b float64) float64 {
	gap := a - b
	switch {
	case !isFinite(gap):
		return 0
	case f.Angle != 0:
		return math.Remainder(gap, f.Angle)
	}
	return gap
}

// Gaps sets each of gaps to a − b for one field, given Exact fixed words. It is zero for a field that is not a float.
// It returns the length of them all, as a vector.
func (l *Layout) Gaps(gaps []float64, a, b []uint64) (distance float64) {
	for i := range l.fields {
		switch f := &l.fields[i]; {
		case f.Quaternion == 1:
			to := exactQuaternion(b[i : i+4])
			from := exactQuaternion(a[i : i+4]).alignedWith(to)
			for j := range to {
				gaps[i+j] = f.Gap(from[j], to[j])
			}
		case f.Quaternion > 1:
		case f.IsFloat():
			gaps[i] = f.Gap(f.Float(a[i], Exact), f.Float(b[i], Exact))
		default:
			gaps[i] = 0
		}
		distance += gaps[i] * gaps[i]
	}
	return math.Sqrt(distance)
}

// AddGaps adds a share of what [Layout.Gaps] gave to Exact fixed words.
func (l *Layout) AddGaps(words []uint64, gaps []float64, share float64) {
	for i := range l.fields {
		switch f := &l.fields[i]; {
		case f.Quaternion == 1:
			q := exactQuaternion(words[i : i+4])
			for j := range q {
				q[j] += float64(gaps[i+j] * share)
			}
			if length := q.length(); length > 0 && isFinite(length) {
				putExactQuaternion(words[i:i+4], q.normalized())
			}
		case f.Quaternion == 0 && gaps[i] != 0:
			words[i] = f.Word(f.Float(words[i], Exact) + float64(gaps[i]*share))
		}
	}
}
