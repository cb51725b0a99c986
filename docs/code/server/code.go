// Package server holds the code of docs/server.md.
package server

import (
	"context"
	"errors"
	"log"
	"log/slog"
	"time"

	"github.com/mlange-42/arche/ecs"

	"github.com/archenet/archenet"
	"github.com/archenet/archenet/transport"
)

// Input is the game's.
type Input struct{ Jump bool }

// Serve runs a server until ctx ends.
func Serve(ctx context.Context, game *archenet.Game[Input], world *ecs.World) error {
	identity, err := transport.LoadOrCreateIdentity("server.key")
	if err != nil {
		return err
	}
	server, err := archenet.Listen(":7777", game, world, archenet.ServerConfig{
		Identity: identity, PublicHost: "play.example.com", Logger: slog.Default(),
	})
	if err != nil {
		return err
	}
	defer server.Close()
	log.Println("join at", server.Address())

	for now := range time.Tick(game.TickLength()) {
		if err := errors.Join(server.Update(now), ctx.Err()); err != nil {
			return err
		}
	}
	return nil
}

// Guard admits those whose token passes a check.
func Guard(checkTicket func(context.Context, []byte) bool) archenet.ServerConfig {
	config := archenet.ServerConfig{
		MaxPlayers: 16,
		Admit: func(ctx context.Context, applicant archenet.Applicant) error {
			if !checkTicket(ctx, applicant.Token) {
				return errors.New("sign in first")
			}
			return nil
		},
	}
	return config
}

// Explain shows why a client closed.
func Explain(client *archenet.Client[Input], show func(string)) {
	var end *archenet.EndError
	if errors.As(client.Err(), &end) && errors.Is(end, archenet.ErrKicked) {
		show("You were kicked: " + end.Reason)
	}
}

// Levels moves a match to another level.
func Levels(server *archenet.Server[Input], client *archenet.Client[Input], spawn func() ecs.Entity, loadSome func(string) bool) error {
	client.OnLevel(func(name string) (loaded bool) { return loadSome(name) })
	server.OnReady(func(p archenet.Player) { server.Own(p, spawn()) })
	return server.ChangeLevel("caves")
}
