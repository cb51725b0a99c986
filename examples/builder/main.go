// Builder is a co-op game of roads, buildings and haulers, and the place to see actions, touches, local players and pauses.
//
//   - For the game itself, see package rules; for the town and the server's hooks, package host.
//   - For a client, see packages window and drag.
//   - For the bots and the report, see packages bot and match.
//   - For the commands, and the loop that runs a server, see packages cli and match under examples/internal.
//
// Run it with no arguments to play, or with -h for its commands. docs/builder.md is its manual.
package main

import (
	"github.com/archenet/archenet/examples/builder/host"
	"github.com/archenet/archenet/examples/builder/match"
	"github.com/archenet/archenet/examples/builder/rules"
	"github.com/archenet/archenet/examples/builder/window"
	"github.com/archenet/archenet/examples/internal/cli"
)

func main() { program().Main() }

func program() cli.Program {
	game := cli.Game[rules.Input]{
		MaxPlayers: host.MaxPlayers,
		Players:    4,
		// Several bots spend all that the haulers bring, which leaves a person nothing to build with.
		WindowPlayers: 2,
		Describe:      match.Describe,
		Play:          window.Play,
		Deployable:    true,
	}
	return cli.Program{Name: "builder", Commands: game.Commands()}
}
