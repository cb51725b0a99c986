package prediction

import "github.com/archenet/archenet"

// PredictNear has each player predict what is near them.
func PredictNear(server *archenet.Server[Input]) error {
	return archenet.PredictWithin(server, archenet.Sight[Position]{
		Radius: 20,
		Locate: func(p *Position) (x, y, z float32) { return p.X, p.Y, 0 },
	})
}

type Puck struct {
	X     float32 `net:"min=-100,max=100,step=0.001,rate=Speed"`
	Speed float32 `net:"min=-50,max=50,step=0.004"`
}

// MarkPuck marks the puck as rounded.
func MarkPuck(game *archenet.Game[Input]) {
	archenet.Reconcile[Puck](game, archenet.Rounded())
}
