// Package browsers holds the code of docs/browsers.md.
package browsers

import (
	"net"
	"net/http"

	"github.com/mlange-42/arche/ecs"

	"github.com/archenet/archenet"
	"github.com/archenet/archenet/transport/ws"
)

// Input stands for the game's own.
type Input struct{ Jump bool }

// Welcome lets browsers into a server's match.
func Welcome(server *archenet.Server[Input], socket net.Listener) {
	browsers := ws.NewListener(ws.Config{})
	http.Handle("/play", browsers)
	go http.Serve(socket, nil)
	server.Accept(browsers)
}

// Join starts a browser's client.
func Join(game *archenet.Game[Input], world *ecs.World) (*archenet.Client[Input], error) {
	client, err := archenet.NewClient(ws.Dialer("wss://example.com/play", ws.Config{}), game, world)
	return client, err
}
