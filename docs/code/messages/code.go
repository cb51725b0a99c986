// Package messages holds the code of docs/messages.md.
package messages

import (
	"log"

	"github.com/mlange-42/arche/ecs"

	"github.com/archenet/archenet"
)

// Input is the game's.
type Input struct{ Jump bool }

type Say struct {
	Text string `net:"maxlen=200"`
}
type Said struct{ Who, Text string }
type PointAt struct{ Target ecs.Entity }

// Mark adds the messages to a game.
func Mark(game *archenet.Game[Input]) {
	archenet.Message[Say](game)
	archenet.Message[Said](game)
	archenet.Message[PointAt](game, archenet.Unreliable())
}

// Relay passes chat on.
func Relay(server *archenet.Server[Input]) {
	archenet.OnPlayerMessage(server, func(from archenet.Player, say Say) {
		if err := archenet.Broadcast(server, Said{from.Name, archenet.PlainText(say.Text)}); err != nil {
			log.Print(err)
		}
	})
}

// Chat prints chat, and says hello.
func Chat(client *archenet.Client[Input]) error {
	archenet.OnMessage(client, func(said Said) { log.Printf("%s: %s", archenet.PlainText(said.Who), archenet.PlainText(said.Text)) })
	return archenet.Send(client, Say{"hello"})
}
