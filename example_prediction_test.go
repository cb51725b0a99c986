package archenet_test

import (
	"fmt"
	"math"
	"time"

	"github.com/mlange-42/arche/ecs"
	"github.com/mlange-42/arche/generic"

	"github.com/archenet/archenet"
)

func ExampleCommands_Spawn() {
	type Input struct {
		Fire bool    `net:"pulse"`
		Aim  float32 `net:"angle=360,step=0.5,with=Fire"`
	}
	type Gun struct{}
	type Bolt struct{ Heading float32 }

	game := archenet.NewGame[Input]()
	archenet.Reconcile[Gun](game)
	archenet.Reconcile[Bolt](game)
	game.Simulate(func() archenet.System {
		guns := generic.NewFilter1[Input]().With(generic.T[Gun](), generic.T[archenet.Simulated]())
		return archenet.SystemFunc(func(w *ecs.World) {
			commands := ecs.GetResource[archenet.Commands](w)
			for query := guns.Query(w); query.Next(); {
				if input := *query.Get(); input.Fire {
					commands.Spawn(query.Entity(), func(bolt ecs.Entity) {
						archenet.Set(w, bolt, Bolt{Heading: input.Aim})
					})
				}
			}
		})
	})

	match, client := playAlone[Gun](game)
	var bolts []ecs.Entity
	client.OnAppear(func(e ecs.Entity) { bolts = append(bolts, e) })
	client.SetInput(Input{Fire: true, Aim: 45})
	letPass(match, game.TickLength())
	fmt.Println("on the next frame:", len(bolts), *archenet.Get[Bolt](client.World, bolts[0]))

	letPass(match, time.Second)
	sent, _ := archenet.Latest[Bolt](client.Client, bolts[0])
	fmt.Println("matched with the server's:", len(bolts), sent)
	// Output:
	// on the next frame: 1 {45}
	// matched with the server's: 1 {45}
}

func ExampleOnEvent() {
	type Input struct {
		Ring bool `net:"pulse"`
	}
	type Bell struct{}
	type Sound struct{ Name string }

	game := archenet.NewGame[Input]()
	archenet.Reconcile[Bell](game)
	archenet.Event[Sound](game)
	game.Simulate(func() archenet.System {
		bells := generic.NewFilter1[Input]().With(generic.T[Bell](), generic.T[archenet.Simulated]())
		return archenet.SystemFunc(func(w *ecs.World) {
			for query := bells.Query(w); query.Next(); {
				if query.Get().Ring {
					archenet.Emit(ecs.GetResource[archenet.Commands](w), query.Entity(), Sound{Name: "ding"})
				}
			}
		})
	})

	match, player := playAlone[Bell](game)
	client := player.Client
	archenet.OnEvent(client, func(sound Sound, heard archenet.Heard) {
		if heard.Status.New() {
			fmt.Println("play", sound.Name, "as voice", heard.ID)
		} else if heard.Status == archenet.Cancelled {
			fmt.Println("fade out voice", heard.ID)
		}
	})
	client.SetInput(Input{Ring: true})
	letPass(match, time.Second)

	// The server takes the bell away, and the client rings it before it can know.
	archenet.Unset[Bell](match.World, match.Server.Owned(match.Server.Players()[0])[0])
	client.SetInput(Input{})
	client.SetInput(Input{Ring: true})
	letPass(match, time.Second)
	// Output:
	// play ding as voice 1
	// play ding as voice 2
	// fade out voice 2
}

func ExampleRewind() {
	type Input struct {
		Fire bool    `net:"pulse"`
		Aim  float32 `net:"min=0,max=1000,step=0.01,with=Fire"`
	}
	type Gun struct{}
	type Duck struct{ X float32 }

	game := archenet.NewGame[Input]()
	archenet.Reconcile[Gun](game)
	archenet.Replicate[Duck](game, archenet.Interpolate())
	game.RunOnServer(func() archenet.System {
		guns, ducks := generic.NewFilter1[Input](), generic.NewFilter1[Duck]()
		return archenet.SystemFunc(func(w *ecs.World) {
			for duck := ducks.Query(w); duck.Next(); {
				duck.Get().X += 0.5
				for gun := guns.Query(w); gun.Next(); {
					if input := gun.Get(); input.Fire {
						seen, err := archenet.Rewind[Duck](w, gun.Entity(), duck.Entity())
						hit := err == nil && math.Abs(float64(seen.X-input.Aim)) < 0.1
						fmt.Println("hit:", hit, "though the duck has flown on:", duck.Get().X > input.Aim+5)
					}
				}
			}
		})
	})

	match, client := playAlone[Gun](game)
	var duck ecs.Entity
	client.OnAppear(func(e ecs.Entity) { duck = e })
	match.World.NewEntity(ecs.ComponentID[Duck](match.World), ecs.ComponentID[archenet.Networked](match.World))
	letPass(match, time.Second)

	drawn := archenet.Get[archenet.View[Duck]](client.World, duck).Value
	client.SetInput(Input{Fire: true, Aim: drawn.X})
	letPass(match, time.Second)
	// Output: hit: true though the duck has flown on: true
}

func ExampleBlend() {
	type Input struct {
		Throttle float32 `net:"min=-1,max=1,step=0.25"`
	}
	type Boat struct{ X float32 }

	game := archenet.NewGame[Input](archenet.SendOnChange())
	archenet.Blend(game, archenet.Blending[Boat, Input]{
		Advance: func(boat *Boat, input Input, dt float32, _ archenet.BlendContext) {
			boat.X += 10 * input.Throttle * dt
		},
		Snap: func(seen, projected Boat) bool { return math.Abs(float64(seen.X-projected.X)) > 200 },
	}, archenet.Interpolate())

	match, client := playAlone[Boat](game)
	onServer := match.Server.Owned(match.Server.Players()[0])[0]
	boat := client.Entity(archenet.Get[archenet.Networked](match.World, onServer).ID)
	client.OnReconcile(func(int64) {
		if seen, settled, _ := archenet.Correction[Boat](client.Client, boat); settled.X-seen.X > 4 {
			fmt.Printf("from %.1f to %.1f\n", seen.X, settled.X)
		}
	})

	// A wave that only the server knows of.
	archenet.Get[Boat](match.World, onServer).X = 32
	letPass(match, time.Second)
	fmt.Println("resimulated ticks:", client.Stats().ResimulatedTicks)
	// Output:
	// from 0.0 to 8.0
	// from 8.0 to 14.0
	// from 14.0 to 18.5
	// resimulated ticks: 0
}
