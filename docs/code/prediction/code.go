// Package prediction holds the code of docs/prediction.md.
package prediction

import (
	"github.com/mlange-42/arche/ecs"

	"github.com/archenet/archenet"
)

type (
	Input    struct{}
	Position struct{ X, Y float32 }
	Wind     struct{ X float32 }
	Pillar   struct{ Radius float32 }
)

func Describe(game *archenet.Game[Input]) {
	archenet.Reconcile[Position](game)
	archenet.ReconcileResource[Wind](game)
	game.Simulate(func() archenet.System { return &Gusts{} })
}

type Gusts struct {
	ordered archenet.Ordered
	blown   ecs.Mask
}

func (g *Gusts) Initialize(w *ecs.World) {
	g.blown = ecs.All(ecs.ComponentID[Position](w), ecs.ComponentID[archenet.Simulated](w))
}

func (g *Gusts) Update(w *ecs.World) {
	commands, dt := ecs.GetResource[archenet.Commands](w), ecs.GetResource[archenet.Tick](w).Delta
	for _, e := range g.ordered.Entities(w, &g.blown) {
		random := commands.Random(e)
		archenet.Get[Position](w, e).X += ecs.GetResource[Wind](w).X * random.Float32() * dt
	}
}

func (g *Gusts) Finalize(*ecs.World) {}

// LoadLevel runs on the server and on each client.
func LoadLevel(w *ecs.World) {
	pillar := w.NewEntity()
	archenet.Set(w, pillar, Position{X: 15})
	archenet.Set(w, pillar, Pillar{Radius: 3})
	archenet.Set(w, pillar, archenet.Key{Value: 1})
}
