// Package readme holds the code in README.md.
package readme

import (
	"context"
	"time"

	"github.com/mlange-42/arche/ecs"
	"github.com/mlange-42/arche/generic"

	"github.com/archenet/archenet"
)

type Input struct {
	X float32 `net:"min=-1,max=1,step=0.125"`
}
type Position struct {
	X float32 `net:"min=-512,max=512,step=0.01"`
}

// The server and every client build the same game. Its system knows nothing of the network.
func NewGame() *archenet.Game[Input] {
	game := archenet.NewGame[Input]()
	archenet.Reconcile[Position](game, archenet.Interpolate(), archenet.Smooth())
	game.Simulate(func() archenet.System {
		movers := generic.NewFilter2[Position, Input]().With(generic.T[archenet.Simulated]())
		return archenet.SystemFunc(func(w *ecs.World) {
			for query := movers.Query(w); query.Next(); {
				position, input := query.Get()
				position.X += 8 * input.X * ecs.GetResource[archenet.Tick](w).Delta
			}
		})
	})
	return game
}

func Serve(world *ecs.World) error {
	server, err := archenet.Listen(":7777", NewGame(), world) // players dial server.Address()
	if err != nil {
		return err
	}
	players := generic.NewMap1[Position](world)
	server.OnJoin(func(p archenet.Player) { server.Own(p, players.New()) })
	for frames := time.Tick(time.Second / 60); err == nil; {
		err = server.Update(<-frames)
	}
	return err
}

func Play(ctx context.Context, address string, world *ecs.World, readKeys func() Input, draw func()) error {
	client, err := archenet.Dial(ctx, address, NewGame(), world)
	for frames := time.Tick(time.Second / 60); err == nil; {
		client.SetInput(readKeys())
		err = client.Update(<-frames)
		draw() // each entity's archenet.View[Position]
	}
	return err
}
