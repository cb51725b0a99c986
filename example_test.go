package archenet_test

import (
	"context"
	"fmt"
	"log"
	"time"

	"github.com/mlange-42/arche/ecs"
	"github.com/mlange-42/arche/generic"

	"github.com/archenet/archenet"
)

type Controls struct {
	Steer float32 `net:"min=-1,max=1,step=0.125"`
	Hop   bool    `net:"pulse"`
}

type Walker struct {
	X    float32 `net:"min=-512,max=512,step=0.01"`
	Hops int32
}

// newWalkingGame is the description that the server and every client build.
func newWalkingGame() *archenet.Game[Controls] {
	game := archenet.NewGame[Controls](archenet.TickRate(50))
	archenet.Reconcile[Walker](game, archenet.Interpolate(), archenet.Smooth())
	game.Simulate(func() archenet.System {
		filter := generic.NewFilter2[Walker, Controls]().With(generic.T[archenet.Simulated]())
		return archenet.SystemFunc(func(w *ecs.World) {
			dt := ecs.GetResource[archenet.Tick](w).Delta
			for query := filter.Query(w); query.Next(); {
				walker, controls := query.Get()
				walker.X += 10 * controls.Steer * dt
				if controls.Hop {
					walker.Hops++
				}
			}
		})
	})
	return game
}

// A game is its input, its marked components and its systems. Err names any mistake, as Listen and Dial would.
func ExampleNewGame() {
	type Input struct {
		X, Y float32 `net:"min=-1,max=1,step=0.125"`
		Jump bool    `net:"pulse"`
	}
	type Position struct {
		X, Y float32 `net:"min=-512,max=512,step=0.01"`
	}
	type Stamina struct{ Value float32 }
	type Name struct{ Text string }

	game := archenet.NewGame[Input](archenet.TickRate(50), archenet.Version("1.0"))
	archenet.Reconcile[Position](game, archenet.Interpolate(), archenet.Smooth())
	archenet.Reconcile[Stamina](game, archenet.OwnerOnly())
	archenet.Replicate[Name](game)
	fmt.Println(game.TickLength(), game.Err())

	archenet.Replicate[Stamina](game)
	fmt.Println(game.Err())
	// Output:
	// 20ms <nil>
	// archenet: Stamina is marked twice: mark it once, with all of its options
}

// A server and a client play over KCP, each with a world and a loop of its own.
func ExampleListen() {
	serverWorld := ecs.NewWorld()
	server, err := archenet.Listen("127.0.0.1:0", newWalkingGame(), &serverWorld)
	if err != nil {
		log.Fatal(err)
	}
	walkers := generic.NewMap1[Walker](&serverWorld)
	server.OnJoin(func(p archenet.Player) { server.Own(p, walkers.New()) })
	server.OnLeave(func(p archenet.Player, why error) {
		fmt.Printf("%s: %v\n", p.Name, why)
		server.Close()
	})
	address, stopped := server.Address(), make(chan struct{})
	go func() {
		defer close(stopped)
		for now := range time.Tick(20 * time.Millisecond) {
			if server.Update(now) != nil {
				return
			}
		}
	}()

	world := ecs.NewWorld()
	client, err := archenet.Dial(context.Background(), address, newWalkingGame(), &world, archenet.ClientConfig{Name: "guest"})
	if err != nil {
		log.Fatal(err)
	}
	var walker ecs.Entity
	client.OnAppear(func(e ecs.Entity) { walker = e })
	for now := range time.Tick(16 * time.Millisecond) {
		client.SetInput(Controls{Steer: 1})
		if err := client.Update(now); err != nil {
			log.Fatal(err)
		}
		if onServer, _ := archenet.Latest[Walker](client, walker); onServer.X > 1 {
			break
		}
	}
	fmt.Println("the server has seen us walk")
	client.Close()
	<-stopped
	// Output:
	// the server has seen us walk
	// guest: the player left
}

// A plain loop reads input, calls Update and draws the views. The caller tells the time, so here it is made up.
func ExampleClient_Update() {
	serverWorld, world := ecs.NewWorld(), ecs.NewWorld()
	server, err := archenet.NewServer(newWalkingGame(), &serverWorld)
	if err != nil {
		log.Fatal(err)
	}
	defer server.Close()
	walkers := generic.NewMap1[Walker](&serverWorld)
	server.OnJoin(func(p archenet.Player) { server.Own(p, walkers.New()) })
	client, err := server.Host(&world)
	if err != nil {
		log.Fatal(err)
	}
	defer client.Close()

	drawn := generic.NewFilter1[archenet.View[Walker]]().With(generic.T[archenet.Mine]())
	now := time.Now()
	for frame := 1; frame <= 300; frame++ {
		now = now.Add(10 * time.Millisecond)
		// Both keys are down for the middle second.
		if frame > 100 && frame <= 200 {
			client.SetInput(Controls{Steer: 1, Hop: true})
		} else {
			client.SetInput(Controls{})
		}
		if err := server.Update(now); err != nil {
			log.Fatal(err)
		}
		if err := client.Update(now); err != nil {
			log.Fatal(err)
		}
		for query := drawn.Query(&world); query.Next(); {
			if view := query.Get(); frame%100 == 0 {
				fmt.Printf("x %.0f, hops %d\n", view.Value.X, view.Value.Hops)
			}
		}
	}
	// Output:
	// x 0, hops 0
	// x 10, hops 1
	// x 10, hops 1
}
