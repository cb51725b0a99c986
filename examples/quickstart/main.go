// Quickstart runs a server and a predicting client on real KCP, and sprints for two seconds.
package main

import (
	"context"
	"fmt"
	"log"
	"time"

	"github.com/mlange-42/arche/ecs"
	"github.com/mlange-42/arche/generic"

	"github.com/archenet/archenet"
	"github.com/archenet/archenet/transport"
)

type Input struct{ Sprint bool }
type Stamina struct{ Value float32 }
type Position struct {
	X float32 `net:"min=-512,max=512,step=0.01"`
}

// The server and the client build the same game. Its system knows nothing of the network.
func newGame() *archenet.Game[Input] {
	game := archenet.NewGame[Input](archenet.TickRate(60))
	archenet.Reconcile[Position](game) // sent, predicted, and rolled back if wrong
	archenet.Reconcile[Stamina](game, archenet.OwnerOnly())
	game.Simulate(func() archenet.System {
		runners := generic.NewFilter3[Position, Stamina, Input]().With(generic.T[archenet.Simulated]())
		return archenet.SystemFunc(func(w *ecs.World) {
			dt := ecs.GetResource[archenet.Tick](w).Delta
			for query := runners.Query(w); query.Next(); {
				position, stamina, input := query.Get()
				if !input.Sprint {
					stamina.Value = min(10, stamina.Value+3*dt)
				} else if stamina.Value >= 6*dt {
					stamina.Value -= 6 * dt
					position.X += 8 * dt
				}
			}
		})
	})
	return game
}

// serve starts a server on a free port, and returns the address to join.
func serve() string {
	world := ecs.NewWorld()
	server, err := archenet.Listen("127.0.0.1:0", newGame(), &world)
	check(err)
	runners := generic.NewMap2[Position, Stamina](&world)
	server.OnJoin(func(p archenet.Player) { server.Own(p, runners.NewWith(&Position{}, &Stamina{10})) })
	address := server.Address()
	go func() {
		for now := range time.Tick(time.Second / 60) {
			check(server.Update(now))
		}
	}()
	return address
}

func main() {
	world := ecs.NewWorld()
	slow := transport.NewShaper(transport.Link{Latency: 75 * time.Millisecond}, 1) // so that prediction shows
	client, err := archenet.Dial(context.Background(), serve(), newGame(), &world, archenet.ClientConfig{Shaper: slow})
	check(err)
	defer client.Close()

	var me ecs.Entity
	client.OnAppear(func(e ecs.Entity) { me = e })
	frames := time.Tick(time.Second / 60)
	for me.IsZero() {
		check(client.Update(<-frames))
	}
	for frame := 1; frame <= 180; frame++ {
		client.SetInput(Input{Sprint: frame <= 120})
		check(client.Update(<-frames))
		if frame%30 == 0 {
			heard, _ := archenet.Latest[Position](client, me)
			fmt.Printf("%.1f s: predicted x %5.2f, server's last x %5.2f, stamina %4.1f\n", float32(frame)/60,
				archenet.Get[Position](&world, me).X, heard.X, archenet.Get[Stamina](&world, me).Value)
		}
	}
	stats := client.Stats()
	fmt.Printf("round trip %v: %d of %d snapshots confirmed the prediction\n",
		stats.RoundTrip.Round(time.Millisecond), stats.Confirmed, stats.Snapshots)
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}
