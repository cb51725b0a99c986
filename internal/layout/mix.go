package layout

import "math"

// Mix fills dst with the Exact fixed words of the value that is t of the way from a to b; above 1 it extrapolates.
// Angles and quaternions take the short way. Whatever is not a finite float stays a until t reaches 1, then is b.
// dst may be a or b.
func (l *Layout) Mix(dst, a, b []uint64, t float64) {
	held := a
	if t >= 1 {
		held = b
	}
	for i := range l.fields {
		switch f := &l.fields[i]; {
		case f.Quaternion == 1:
			mixQuaternion(dst[i:i+4], a[i:i+4], b[i:i+4], held[i:i+4], t)
		case f.Quaternion > 1:
		case f.IsFloat() && a[i] != b[i] && t != 0 && t != 1:
			dst[i] = f.mix(a[i], b[i], held[i], t)
		default:
			dst[i] = held[i]
		}
	}
}

func (f *Field) mix(a, b, held uint64, t float64) uint64 {
	from := f.Float(a, Exact)
	gap := f.Float(b, Exact) - from
	if f.Angle > 0 {
		gap = math.Remainder(gap, f.Angle)
	}
	v := from + float64(gap*t)
	if !finite(v) || f.Kind == Float32 && math.Abs(v) > math.MaxFloat32 {
		return held
	}
	return f.Word(v)
}

func mixQuaternion(dst, a, b, held []uint64, t float64) {
	q := exactQuaternion(a)
	to := exactQuaternion(b).facing(q)
	moving := q != to
	for i := range q {
		q[i] += float64((to[i] - q[i]) * t)
	}
	if length := q.length(); moving && length > 0 && finite(length) {
		putExactQuaternion(dst, q.unit())
	} else {
		copy(dst, held)
	}
}
