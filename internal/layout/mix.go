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
