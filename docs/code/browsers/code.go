// Package browsers holds the code of docs/browsers.md.
package browsers

import (
	"fmt"
	"net/http"

	"github.com/mlange-42/arche/ecs"

	"github.com/archenet/archenet"
	"github.com/archenet/archenet/transport/webtransport"
	"github.com/archenet/archenet/transport/ws"
)

// Input stands for the game's own.
type Input struct{ Jump bool }

// Welcome lets browsers into a server's match.
func Welcome(server *archenet.Server[Input]) error {
	datagrams, err := webtransport.Listen(":8080", webtransport.Config{})
	if err != nil {
		return err
	}
	sockets := ws.NewListener(ws.Config{})
	server.Accept(datagrams)
	server.Accept(sockets)
	http.Handle("/play", datagrams.Handler(sockets))
	return nil
}

// Join starts a browser's client.
func Join(game *archenet.Game[Input], world *ecs.World) (*archenet.Client[Input], error) {
	dialer := webtransport.NewFallbackDialer("/play", webtransport.Config{})
	client, err := archenet.NewClient(dialer, game, world)
	if err != nil {
		return nil, err
	}
	client.OnSynced(func() { fmt.Println("playing over", dialer.Transport()) })
	return client, nil
}
