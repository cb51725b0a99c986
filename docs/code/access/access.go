// Package access holds the code of docs/access.md.
package access

import (
	"crypto/ed25519"
	"time"

	"github.com/mlange-42/arche/ecs"

	"github.com/archenet/archenet"
	"github.com/archenet/archenet/access"
	"github.com/archenet/archenet/ticket"
	"github.com/archenet/archenet/transport/ws"
)

// Input stands for the game's own.
type Input struct{ Jump bool }

// Serve starts a server that asks for tickets, and returns the name that they must have.
func Serve(game *archenet.Game[Input], world *ecs.World) (server *archenet.Server[Input], name string, err error) {
	keys, err := ticket.LoadPublicKeys("public.pem")
	if err != nil {
		return nil, "", err
	}
	tickets, err := ticket.NewChecker(ticket.Config{Keys: keys})
	if err != nil {
		return nil, "", err
	}
	server, err = archenet.Listen(":7777", game, world, archenet.ServerConfig{SignIn: tickets.SignIn})
	return server, tickets.Server(), err
}

// Issue is the backend's part.
func Issue(privateKey ed25519.PrivateKey, serverName string) (string, error) {
	token, err := ticket.Sign(privateKey, ticket.Ticket{Account: "user-41", Room: "red", Server: serverName})
	return token, err
}

// Configure is the client's part.
func Configure(token string) archenet.ClientConfig {
	config := archenet.ClientConfig{Room: "red", Token: []byte(token)}
	return config
}

// Guard starts a server with limits, bans and an idle timer, and bans its first player.
func Guard(game *archenet.Game[Input], world *ecs.World, tickets *ticket.Checker) error {
	guard := access.New(access.Config{PlayersPerAddress: 64})
	server, err := archenet.Listen(":7777", game, world, archenet.ServerConfig{SignIn: guard.SignIn(tickets.SignIn)})
	if err != nil {
		return err
	}
	access.Enforce(guard, server)

	access.KickIdle(server, 5*time.Minute, nil)

	cheat := server.Players()[0]
	err = guard.Ban(access.Ban{
		Account: server.AccountOf(cheat), Address: server.AddressOf(cheat),
		Until: time.Now().Add(24 * time.Hour), Reason: "cheating",
	})
	return err
}

// BehindProxy returns a listener for a server behind a proxy on the same machine.
func BehindProxy() *ws.Listener {
	browsers := ws.NewListener(ws.Config{Proxies: []string{"127.0.0.1", "::1"}})
	return browsers
}
