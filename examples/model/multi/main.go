// Multi is the game in its neighbour single, made multiplayer. With no argument it serves a match until it is
// interrupted; with a server's address it plays there.
package main

import (
	"errors"
	"fmt"
	"io"
	"log"
	"os"
	"time"

	"github.com/mlange-42/arche-model/model"
	"github.com/mlange-42/arche-model/system"
	"github.com/mlange-42/arche/ecs"

	"github.com/archenet/archenet"
	"github.com/archenet/archenet/transport"
)

func newGame() *archenet.Game[Input] {
	game := archenet.NewGame[Input](archenet.TickRate(60))
	archenet.Reconcile[Position](game, archenet.Interpolate(), archenet.Smooth())
	archenet.Reconcile[Engine](game)
	game.Simulate(func() archenet.System { return &Drive{} })
	return game
}

// newHost gives each player a kart. A nil clock is the real one.
func newHost(listener transport.Listener, clock func() time.Time) (*model.Model, *archenet.Server[Input], error) {
	m := model.New()
	m.TPS = 60
	server, err := archenet.NewServer(newGame(), &m.World)
	if err != nil {
		return nil, nil, err
	}
	server.Accept(listener)
	server.OnJoin(func(p archenet.Player) { server.Own(p, newKart(&m.World)) })
	stages := server.Stages(clock)
	m.AddSystem(stages.Receive)
	m.AddSystem(stages.Ticks)
	m.AddUISystem(server.UISystem(clock))
	m.AddSystem(&system.CallbackTermination{Callback: func(int64) bool { return server.Err() != nil }})
	return m, server, nil
}

// newPlayer holds the throttle for five seconds, and reports each lap.
func newPlayer(dialer transport.Dialer, clock func() time.Time, out io.Writer) (*model.Model, *archenet.Client[Input], error) {
	m := model.New()
	m.TPS = 60
	client, err := archenet.NewClient(dialer, newGame(), &m.World)
	if err != nil {
		return nil, nil, err
	}
	stages := client.Stages(clock)
	m.AddSystem(stages.Receive)
	m.AddSystem(stages.Reconcile)
	// The driver decides with the corrected world in view, and in time for this frame's ticks.
	m.AddSystem(archenet.SystemFunc(func(*ecs.World) { client.SetInput(Input{Throttle: true}) }))
	m.AddSystem(stages.Ticks)
	m.AddSystem(stages.Send)
	m.AddSystem(stages.UpdateViews)
	m.AddSystem(&system.CallbackTermination{Callback: func(tick int64) bool {
		return tick >= 300 && client.State() != archenet.Connecting || client.Err() != nil
	}})
	m.AddUISystem(client.UISystem(clock))
	m.AddUISystem(&LapBoard{out: out})
	return m, client, nil
}

func serve() error {
	listener, err := transport.ListenKCP("127.0.0.1:0", transport.KCPConfig{})
	if err != nil {
		return err
	}
	m, server, err := newHost(listener, nil)
	if err != nil {
		return err
	}
	fmt.Println("listening on", server.Address())
	m.Run()
	return server.Err()
}

func play(address string) error {
	dialer, err := transport.KCPDialer(address, transport.KCPConfig{})
	if err != nil {
		return err
	}
	m, client, err := newPlayer(dialer, nil, os.Stdout)
	if err != nil {
		return err
	}
	m.Run()
	if errors.Is(client.Err(), archenet.ErrLeft) {
		return nil
	}
	return client.Err()
}

func main() {
	run := serve
	if len(os.Args) > 1 {
		run = func() error { return play(os.Args[1]) }
	}
	if err := run(); err != nil {
		log.Fatal(err)
	}
}
