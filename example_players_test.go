package archenet_test

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/mlange-42/arche/ecs"

	"github.com/archenet/archenet"
)

// Dial returns once the server has admitted the player, so the server must be updating meanwhile.
func ExampleDial() {
	serverWorld := ecs.NewWorld()
	server, err := archenet.Listen("127.0.0.1:0", newWalkingGame(), &serverWorld)
	check(err)
	address := server.Address()
	ctx, stop := context.WithTimeout(context.Background(), time.Minute)
	var serving sync.WaitGroup
	serving.Go(func() {
		defer server.Close()
		for now := range time.Tick(10 * time.Millisecond) {
			if ctx.Err() != nil || server.Update(now) != nil {
				return
			}
		}
	})

	world := ecs.NewWorld()
	client, err := archenet.Dial(ctx, address, newWalkingGame(), &world, archenet.ClientConfig{Name: "red"})
	check(err)
	fmt.Println("admitted as player", client.Player())

	client.Close()
	stop()
	serving.Wait()
	// Output: admitted as player 1
}

func ExampleServer_Kick() {
	match, client := playAlone[Walker](newWalkingGame())

	match.Server.Kick(playerOf(match, client), "idle for too long")
	letPass(match, time.Second)
	var end *archenet.EndError
	if errors.Is(client.Err(), archenet.ErrKicked) && errors.As(client.Err(), &end) {
		fmt.Println("kicked:", end.Reason)
	}
	fmt.Println("players left:", len(match.Server.Players()))
	// Output:
	// kicked: idle for too long
	// players left: 0
}

// A change of level removes every networked entity. Each player gets a new one when they have loaded the level.
func ExampleServer_ChangeLevel() {
	match, client := playAlone[Walker](newWalkingGame())
	client.OnLevel(func(name string) (loaded bool) {
		fmt.Println("the client loads", name)
		return true
	})
	match.Server.OnReady(func(p archenet.Player) {
		fmt.Println(p.Name, "is ready, and owns", len(match.Server.Owned(p)), "entities")
		match.Server.Own(p, spawn(match.World, Walker{X: 100}))
	})

	check(match.Server.ChangeLevel("caves"))
	letPass(match, 2*time.Second)
	_, walker := ownedBy(match, client)
	fmt.Println("starts at", archenet.Get[Walker](client.World, walker).X)
	// Output:
	// the client loads caves
	// red is ready, and owns 0 entities
	// starts at 100
}
