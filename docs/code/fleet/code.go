// Package fleet holds the code of docs/fleet.md.
package fleet

import (
	"context"
	"crypto/ed25519"
	"fmt"
	"net/http"
	"time"

	"github.com/mlange-42/arche/ecs"

	"github.com/archenet/archenet"
	"github.com/archenet/archenet/agones"
	"github.com/archenet/archenet/lobby"
	"github.com/archenet/archenet/rooms"
	"github.com/archenet/archenet/ticket"
	"github.com/archenet/archenet/transport"
)

// Input stands for the game's own.
type Input struct{ Jump bool }

// NewHost returns rooms that admit only those who have a ticket.
func NewHost(keys []ed25519.PublicKey, openRoom func(*rooms.Room) error) (*rooms.Host, *ticket.Checker, error) {
	tickets, err := ticket.NewChecker(ticket.Config{Keys: keys})
	if err != nil {
		return nil, nil, err
	}
	host, err := rooms.New(rooms.Config{
		MaxRooms: 50,
		Server:   archenet.ServerConfig{MaxPlayers: 4, SignIn: tickets.SignIn},
	}, openRoom)
	if err != nil {
		return nil, nil, err
	}
	listener, err := transport.ListenKCP(":7777", transport.KCPConfig{})
	if err != nil {
		return nil, nil, err
	}
	host.Accept(listener)
	return host, tickets, nil
}

// ServeAlone runs a host and its lobby in one process.
func ServeAlone(ctx context.Context, host *rooms.Host, tickets *ticket.Checker, key ed25519.PrivateKey, accountOf func(*http.Request) (string, error)) error {
	handler, err := lobby.New(lobby.Config{
		Servers: lobby.Local(host, tickets, nil),
		Key:     key,
		Identify: func(r *http.Request) (lobby.Caller, error) {
			account, err := accountOf(r) // the game's own sign-in
			return lobby.Caller{Account: account}, err
		},
	})
	if err != nil {
		return err
	}
	site := &http.Server{Addr: ":8080", Handler: handler, ReadHeaderTimeout: 10 * time.Second}
	go site.ListenAndServe()
	return host.Run(ctx)
}

// Play joins whichever room a lobby picks.
func Play(ctx context.Context, game *archenet.Game[Input], world *ecs.World, session string) (*archenet.Client[Input], error) {
	request := lobby.Request{URL: "https://play.example.com", Header: http.Header{"Authorization": {"Bearer " + session}}}
	client, place, err := lobby.Dial(ctx, request, game, world, archenet.ClientConfig{})
	if err != nil {
		return nil, err
	}
	fmt.Println("Friends can join with the code", place.Room)
	return client, nil
}

// ServeInFleet runs a host as one server of a fleet.
func ServeInFleet(ctx context.Context, host *rooms.Host, tickets *ticket.Checker) error {
	return agones.Run(ctx, host, agones.Config{Tickets: tickets}) // in place of host.Run(ctx)
}

// NewFleetLobby returns a lobby that hosts no rooms.
func NewFleetLobby(key ed25519.PrivateKey, identify func(*http.Request) (lobby.Caller, error)) (http.Handler, error) {
	fleet, err := agones.NewFleet(agones.FleetConfig{Name: "arena"})
	if err != nil {
		return nil, err
	}
	return lobby.New(lobby.Config{Servers: fleet, Key: key, Identify: identify})
}
