package save

import (
	"math"

	"github.com/archenet/archenet/internal/journal"
)

// coder either writes values or reads them, so that one function describes the format for both.
type coder struct {
	w *journal.Writer
	r *journal.Reader
	// room is how many more elements all the lists together may have. An element takes far more memory than it does of a file.
	room int
}

type integer interface {
	~int | ~int64 | ~uint8 | ~uint32 | ~uint64
}

func number[T integer](c *coder, v *T, most uint64) {
	if c.r != nil {
		*v = T(c.r.Number(most))
	} else {
		c.w.Number(uint64(*v))
	}
}

func (c *coder) flag(v *bool) {
	var n uint8
	if *v {
		n = 1
	}
	number(c, &n, 1)
	if c.r != nil {
		*v = n == 1
	}
}

func (c *coder) float(v *float64) {
	bits := math.Float64bits(*v)
	number(c, &bits, math.MaxUint64)
	if c.r != nil {
		*v = math.Float64frombits(bits)
	}
}

func text[T ~string | ~[]byte](c *coder, v *T) {
	if c.r != nil {
		*v = T(c.r.Text())
	} else {
		c.w.Text(string(*v))
	}
}

// raw codes bytes whose count is fixed.
func (c *coder) raw(v []byte) {
	for i := range v {
		if c.r != nil {
			v[i] = byte(c.r.Bits(8))
		} else {
			c.w.Bits(uint64(v[i]), 8)
		}
	}
}

// list codes a count of at most so many, and then each element.
func list[T any](c *coder, v *[]T, most int, each func(*coder, *T)) {
	n := len(*v)
	if c.r != nil {
		most = min(most, c.r.BitsLeft()/8)
	}
	number(c, &n, uint64(max(0, min(most, c.room))))
	if n > most {
		c.room = -1
	}
	c.room -= n
	if c.r != nil && n > 0 {
		*v = make([]T, n)
	}
	for i := range *v {
		each(c, &(*v)[i])
	}
}
