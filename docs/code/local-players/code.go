// Package local holds the code of docs/local-players.md.
package local

import (
	"time"

	"github.com/mlange-42/arche/ecs"

	"github.com/archenet/archenet"
)

type Input struct{ Jump bool }

// Listen serves a game for up to four players on each couch.
func Listen(game *archenet.Game[Input], world *ecs.World) (*archenet.Server[Input], error) {
	return archenet.Listen(":7777", game, world, archenet.ServerConfig{MaxLocalPlayers: 4})
}

// Play runs a client with two pads.
func Play(client *archenet.Client[Input], readPad func(number int) Input) error {
	guest, err := client.AddLocalPlayer("guest", nil)
	for frames := time.Tick(time.Second / 60); err == nil; {
		client.SetInput(readPad(0))
		guest.SetInput(readPad(1))
		err = client.Update(<-frames)
	}
	return err
}
