package match

// Mean is the mean of some samples. The zero value has none.
type Mean struct {
	Sum   float64
	Count int
}

// Add notes one sample.
func (m *Mean) Add(value float64) { m.Sum, m.Count = m.Sum+value, m.Count+1 }

// Value returns the mean, or zero if there are no samples.
func (m *Mean) Value() float64 { return Ratio(m.Sum, m.Count) }

// Ratio is a over b, or zero if there was nothing to measure.
func Ratio[A, B int | int64 | float64](a A, b B) float64 {
	if b == 0 {
		return 0
	}
	return float64(a) / float64(b)
}
