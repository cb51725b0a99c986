// Package jitter holds the code in docs/jitter.md.
package jitter

import (
	"context"
	"fmt"
	"log"
	"log/slog"

	"github.com/mlange-42/arche/ecs"

	"github.com/archenet/archenet"
	"github.com/archenet/archenet/docs/code/readme"
)

var newGame = readme.NewGame

func Diagnose(ctx context.Context, address string, world *ecs.World, play func()) error {
	game := newGame().With(archenet.Explain(), archenet.Audit()) // on the server too
	client, err := archenet.Dial(ctx, address, game, world, archenet.ClientConfig{Logger: slog.Default()})
	if err != nil {
		return err
	}
	client.OnMisprediction(func(m archenet.Misprediction) { log.Print(m) })
	play()
	fmt.Print(client.Summary(), client.Findings())
	return nil
}
