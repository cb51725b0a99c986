// Single is a small arche-model game with no networking: a kart laps a track. Its neighbour multi is the same
// game made multiplayer.
package main

import (
	"io"
	"os"

	"github.com/mlange-42/arche-model/model"
	"github.com/mlange-42/arche-model/system"
	"github.com/mlange-42/arche/generic"
)

func main() { newPlayer(os.Stdout).Run() }

// newPlayer holds the throttle for five seconds, and reports each lap.
func newPlayer(out io.Writer) *model.Model {
	m := model.New()
	m.TPS = 60
	inputs, kart := generic.NewMap1[Input](&m.World), newKart(&m.World)
	m.AddSystem(&system.CallbackTermination{Callback: func(tick int64) bool {
		*inputs.Get(kart) = Input{Throttle: true}
		return tick >= 300
	}})
	m.AddSystem(&Drive{})
	m.AddUISystem(&LapBoard{out: out})
	return m
}
