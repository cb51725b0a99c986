package archenet_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"time"

	"github.com/mlange-42/arche/ecs"

	"github.com/archenet/archenet"
	"github.com/archenet/archenet/nettest"
)

// A host plays in the server's process, in a world of their own.
func ExampleServer_Host() {
	type Input struct{ Wave bool }
	game := archenet.NewGame[Input]()

	serverWorld, hostWorld := ecs.NewWorld(), ecs.NewWorld()
	server, err := archenet.NewServer(game, &serverWorld) // or Listen, to let others in too
	if err != nil {
		log.Fatal(err)
	}
	defer server.Close()
	avatar := serverWorld.NewEntity()
	server.OnJoin(func(p archenet.Player) { server.Own(p, avatar) })

	host, err := server.Host(&hostWorld, archenet.ClientConfig{Name: "host"})
	if err != nil {
		log.Fatal(err)
	}
	defer host.Close()

	now := time.Now()
	for range 60 {
		now = now.Add(game.TickLength())
		host.SetInput(Input{Wave: true})
		if err := errors.Join(server.Update(now), host.Update(now)); err != nil {
			log.Fatal(err)
		}
	}
	fmt.Println(server.Players()[0].Name, "is", host.State(), "and waving:", archenet.Get[Input](&serverWorld, avatar).Wave)
	// Output: host is playing and waving: true
}

// The server passes one player's line of chat on to everybody.
func ExampleBroadcast() {
	type Say struct {
		Text string `net:"maxlen=200"`
	}
	type Said struct{ Who, Text string }
	game := archenet.NewGame[struct{ Wave bool }]()
	archenet.Message[Say](game)
	archenet.Message[Said](game)

	match, err := nettest.New(game, nettest.Config{Link: nettest.Poor})
	if err != nil {
		log.Fatal(err)
	}
	archenet.OnPlayerMessage(match.Server, func(from archenet.Player, say Say) {
		if err := archenet.Broadcast(match.Server, Said{from.Name, archenet.PlainText(say.Text)}); err != nil {
			log.Print(err)
		}
	})
	player, err := match.Join(archenet.ClientConfig{Name: "blue"})
	if err != nil {
		log.Fatal(err)
	}
	archenet.OnMessage(player.Client, func(said Said) { fmt.Printf("%s: %s\n", said.Who, said.Text) })

	if err := errors.Join(archenet.Send(player.Client, Say{"hello"}), match.Run(2*time.Second)); err != nil {
		log.Fatal(err)
	}
	// Output: blue: hello
}

// The admission hook's error is the reason that the client is given.
func ExampleServerConfig_admission() {
	admit := func(_ context.Context, applicant archenet.Applicant) error {
		if len(applicant.Token) == 0 {
			return errors.New("sign in first")
		}
		return nil
	}
	match, err := nettest.New(archenet.NewGame[struct{ Wave bool }](), nettest.Config{Server: archenet.ServerConfig{Admit: admit}})
	if err != nil {
		log.Fatal(err)
	}
	if _, err := match.Join(archenet.ClientConfig{Name: "red"}); err != nil {
		log.Fatal(err)
	}

	var end *archenet.EndError
	if err := match.Start(); errors.Is(err, archenet.ErrRefused) && errors.As(err, &end) {
		fmt.Println("refused:", end.Reason)
	}
	// Output: refused: sign in first
}
