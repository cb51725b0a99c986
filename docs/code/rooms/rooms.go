// Package rooms holds the code of docs/rooms.md.
package rooms

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/mlange-42/arche/ecs"

	"github.com/archenet/archenet"
	"github.com/archenet/archenet/rooms"
	"github.com/archenet/archenet/transport"
)

// Input stands for the game's own.
type Input struct{ Jump bool }

var game = archenet.NewGame[Input]()

func openRoom(room *rooms.Room) error {
	world := ecs.NewWorld()
	server, err := rooms.NewServer(room, game, &world)
	if err != nil {
		return err
	}
	server.OnJoin(func(p archenet.Player) { server.Own(p, world.NewEntity()) })
	return nil
}

// Serve runs rooms until ctx ends.
func Serve(ctx context.Context) error {
	host, err := rooms.New(rooms.Config{MaxRooms: 100, Server: archenet.ServerConfig{MaxPlayers: 4}}, openRoom)
	if err != nil {
		return err
	}
	listener, err := transport.ListenKCP(":7777", transport.KCPConfig{})
	if err != nil {
		return err
	}
	host.Accept(listener)
	fmt.Println("listening on", host.Address())
	return host.Run(ctx)
}

// Join plays in one room.
func Join(ctx context.Context, address string, world ecs.World) (*archenet.Client[Input], error) {
	client, err := archenet.Dial(ctx, address, game, &world, archenet.ClientConfig{Room: "red"})
	return client, err
}

// DrainOnSIGTERM lets the matches finish.
func DrainOnSIGTERM(host *rooms.Host) {
	terminated := make(chan os.Signal, 1)
	signal.Notify(terminated, syscall.SIGTERM)
	go func() {
		<-terminated
		host.Drain(10 * time.Minute)
	}()
}

// NewLastingHost restores the rooms of the last process.
func NewLastingHost() (*rooms.Host, error) {
	host, err := rooms.New(rooms.Config{Store: rooms.Directory("state")}, openRoom)
	return host, err
}

// HandOverOn passes the rooms to the next process.
func HandOverOn(terminated <-chan os.Signal, host *rooms.Host) {
	go func() {
		for range terminated {
			if err := host.HandOver(); err != nil {
				slog.Error("the matches go on", "error", err)
			}
		}
	}()
}
