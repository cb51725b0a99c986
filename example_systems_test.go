package archenet_test

import (
	"fmt"
	"time"

	"github.com/mlange-42/arche/ecs"
	"github.com/mlange-42/arche/generic"

	"github.com/archenet/archenet"
)

// A shared system runs on the server and on each client, and changes only what is Simulated there.
func ExampleGame_Simulate() {
	type Input struct{ Charge bool }
	type Battery struct{ Percent int32 }
	game := archenet.NewGame[Input]()
	archenet.Reconcile[Battery](game)
	game.Simulate(func() archenet.System {
		batteries := generic.NewFilter2[Battery, Input]().With(generic.T[archenet.Simulated]())
		return archenet.SystemFunc(func(w *ecs.World) {
			for query := batteries.Query(w); query.Next(); {
				if battery, input := query.Get(); input.Charge {
					battery.Percent = min(100, battery.Percent+1)
				}
			}
		})
	})
	match, client := playAlone[Battery](game)
	onServer, onClient := ownedBy(match, client)

	client.SetInput(Input{Charge: true})
	letPass(match, 3*time.Second)
	fmt.Println("server:", *archenet.Get[Battery](match.World, onServer), "client:", *archenet.Get[Battery](client.World, onClient))
	// Output: server: {100} client: {100}
}

// A server-only system decides what no client may predict, such as who has won.
func ExampleGame_RunOnServer() {
	type Winner struct{ Player archenet.PlayerID }
	game := newWalkingGame()
	archenet.ReplicateResource[Winner](game)
	game.RunOnServer(func() archenet.System {
		walkers := generic.NewFilter2[Walker, archenet.Owner]()
		return archenet.SystemFunc(func(w *ecs.World) {
			winner := ecs.GetResource[Winner](w)
			for query := walkers.Query(w); query.Next(); {
				if walker, owner := query.Get(); walker.X > 5 && winner.Player == 0 {
					winner.Player = owner.Player
				}
			}
		})
	})
	match, red := playAlone[Walker](game)
	blue := join(match, "blue")

	blue.SetInput(Controls{Steer: 1})
	letPass(match, 2*time.Second)
	fmt.Println("red knows that blue has won:", ecs.GetResource[Winner](red.World).Player == blue.Player())
	// Output: red knows that blue has won: true
}

// A system after "apply input" sees each tick's input before any of the game's systems do.
func ExampleGame_RunOnServerAt() {
	game := newWalkingGame()
	game.RunOnServerAt(archenet.After(archenet.StageApplyInput), func() archenet.System {
		walkers := generic.NewFilter2[Walker, Controls]()
		return archenet.SystemFunc(func(w *ecs.World) {
			for query := walkers.Query(w); query.Next(); {
				if walker, controls := query.Get(); controls.Hop {
					fmt.Println("about to hop, with", walker.Hops, "hops so far")
				}
			}
		})
	})
	match, client := playAlone[Walker](game)

	client.SetInput(Controls{Hop: true})
	letPass(match, time.Second)
	// Output: about to hop, with 0 hops so far
}

// A system at "simulate" runs in a rollback too, so this one can count the ticks that are run again.
func ExampleGame_RunOnClientAt() {
	var resimulated int64
	game := newWalkingGame()
	game.RunOnClientAt(archenet.After(archenet.StageSimulate), func() archenet.System {
		return archenet.SystemFunc(func(w *ecs.World) {
			if ecs.GetResource[archenet.Tick](w).Resimulating {
				resimulated++
			}
		})
	})
	match, client := playAlone[Walker](game)
	walker, _ := ownedBy(match, client)

	resimulated = 0
	letPass(match, time.Second)
	fmt.Println("resimulated while both sides agree:", resimulated > 0)

	archenet.Get[Walker](match.World, walker).X = 5
	letPass(match, time.Second)
	fmt.Println("resimulated after a push:", resimulated > 0)
	// Output:
	// resimulated while both sides agree: false
	// resimulated after a push: true
}

// A scheduler runs the stages in order, with the game's own systems between them. Here a loop stands in for it.
func ExampleServer_Stages() {
	world, game := ecs.NewWorld(), newWalkingGame()
	server, err := archenet.NewServer(game, &world)
	check(err)

	now := time.Unix(0, 0)
	stages := server.Stages(func() time.Time { return now })
	report := archenet.SystemFunc(func(*ecs.World) { fmt.Println("packets are read, and the last tick was", server.Tick()) })
	systems := []archenet.System{stages.Receive, report, stages.Ticks}
	for _, system := range systems {
		system.Initialize(&world)
	}
	for range 3 {
		now = now.Add(game.TickLength())
		for _, system := range systems {
			system.Update(&world)
		}
	}
	for _, system := range systems {
		system.Finalize(&world)
	}
	// Output:
	// packets are read, and the last tick was 0
	// packets are read, and the last tick was 1
	// packets are read, and the last tick was 2
}

// The game reads its controls after the rollback and before the new ticks. Here a loop stands in for a scheduler.
func ExampleClient_Stages() {
	match := newMatchOf[Walker](newWalkingGame())
	world := ecs.NewWorld()
	client, err := match.Server.Host(&world)
	check(err)

	stages := client.Stages(match.Now)
	readControls := archenet.SystemFunc(func(*ecs.World) { client.SetInput(Controls{Steer: 1}) })
	systems := []archenet.System{stages.Receive, stages.Reconcile, readControls, stages.Ticks, stages.Send, stages.UpdateViews}
	for _, system := range systems {
		system.Initialize(&world)
	}
	for range 100 {
		check(match.Step())
		for _, system := range systems {
			system.Update(&world)
		}
	}
	walker := match.Server.Owned(match.Server.Players()[0])[0]
	fmt.Println(client.State(), "and has walked:", archenet.Get[Walker](match.World, walker).X > 0)
	for _, system := range systems {
		system.Finalize(&world)
	}
	// Output: playing and has walked: true
}

// Both sides draw the same numbers, so a roll of the dice is predicted like anything else.
func ExampleCommands_Random() {
	type Input struct {
		Roll bool `net:"pulse"`
	}
	type Die struct{ Face int32 }
	game := archenet.NewGame[Input]()
	archenet.Reconcile[Die](game)
	game.Simulate(func() archenet.System {
		dice := generic.NewFilter2[Die, Input]().With(generic.T[archenet.Simulated]())
		return archenet.SystemFunc(func(w *ecs.World) {
			for query := dice.Query(w); query.Next(); {
				if die, input := query.Get(); input.Roll {
					random := ecs.GetResource[archenet.Commands](w).Random(query.Entity())
					die.Face = 1 + int32(random.IntN(100))
				}
			}
		})
	})
	match, client := playAlone[Die](game)
	onServer, onClient := ownedBy(match, client)

	client.SetInput(Input{Roll: true})
	letPass(match, 50*time.Millisecond)
	predicted := archenet.Get[Die](client.World, onClient).Face
	letPass(match, time.Second)
	fmt.Println("rolled:", predicted > 0, "as the server did later:", archenet.Get[Die](match.World, onServer).Face == predicted)
	// Output: rolled: true as the server did later: true
}

// Use Ordered where the order matters, such as when the first to reach a coin takes it.
func ExampleOrdered() {
	world := ecs.NewWorld()
	for _, key := range []uint32{30, 10, 20} {
		archenet.Set(&world, world.NewEntity(), archenet.Key{Value: key})
	}

	var ordered archenet.Ordered
	for _, e := range ordered.Entities(&world, ecs.All(ecs.ComponentID[archenet.Key](&world))) {
		fmt.Println(archenet.Get[archenet.Key](&world, e).Value)
	}
	// Output:
	// 10
	// 20
	// 30
}
