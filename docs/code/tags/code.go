// Package tags holds the code in docs/tags.md.
package tags

import (
	"github.com/archenet/archenet"
	"github.com/archenet/archenet/wire"
)

type Position struct {
	X, Y float32 `net:"min=-512,max=512,step=0.01"` // 17 bits each
}

type Character struct {
	Name    string     `net:"maxlen=32"`
	Health  uint8      `net:"min=0,max=100"`
	Heading float32    `net:"angle=360,step=0.5"`
	Lean    [4]float32 `net:"quat"`
	Items   []uint16   `net:"maxlen=20"`
	Sprite  *int       `net:"-"`
}

type Input struct {
	X, Y float32 `net:"min=-1,max=1,step=0.125"`
	Fire bool    `net:"pulse"`
	Aim  float32 `net:"angle,step=0.001,with=Fire"`
}

type Vec struct{ X, Y float32 }

type Rope struct {
	Ends struct {
		From, To Vec     // -64..64 in steps of 0.01
		Slack    float32 `net:"step=0.5"` // -64..64 in steps of 0.5
		Knots    uint8   // exact
	} `net:"min=-64,max=64,step=0.01"`
}

type Body struct {
	Pos   struct{ X, Y float64 }
	cache []float64
}

func RegisterBody(g *archenet.Game[Input]) {
	archenet.Reconcile[Body](g, archenet.Tags(map[string]string{
		"Pos":   "min=-512,max=512,step=0.01",
		"cache": "-",
	}))
}

type Keys struct{ held uint8 }

func (k *Keys) MarshalWire(w *wire.Writer) { w.Bits(uint64(k.held), 5) }

func (k *Keys) UnmarshalWire(r *wire.Reader) error {
	k.held = uint8(r.Bits(5))
	return r.Err()
}

// Cached is how many values the body has worked out.
func (b *Body) Cached() int { return len(b.cache) }
