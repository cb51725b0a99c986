package archenet_test

import (
	"errors"
	"fmt"
	"time"

	"github.com/mlange-42/arche/ecs"
	"github.com/mlange-42/arche/generic"

	"github.com/archenet/archenet"
)

// A reconciled component answers the player at once, and is corrected when the server disagrees.
func ExampleReconcile() {
	type Input struct {
		Jump bool `net:"pulse"`
	}
	type Jumps struct{ Count int32 }

	game := archenet.NewGame[Input]()
	archenet.Reconcile[Jumps](game)
	game.Simulate(func() archenet.System {
		jumpers := generic.NewFilter2[Jumps, Input]().With(generic.T[archenet.Simulated]())
		return archenet.SystemFunc(func(w *ecs.World) {
			for query := jumpers.Query(w); query.Next(); {
				if jumps, input := query.Get(); input.Jump {
					jumps.Count++
				}
			}
		})
	})
	match, client := playAlone[Jumps](game)
	onServer, onClient := ownedBy(match, client)

	client.SetInput(Input{Jump: true})
	letPass(match, 50*time.Millisecond)
	fmt.Println("client:", *archenet.Get[Jumps](client.World, onClient), "server:", *archenet.Get[Jumps](match.World, onServer))

	archenet.Get[Jumps](match.World, onServer).Count += 10
	letPass(match, time.Second)
	fmt.Println("client:", *archenet.Get[Jumps](client.World, onClient), "server:", *archenet.Get[Jumps](match.World, onServer))
	// Output:
	// client: {1} server: {0}
	// client: {11} server: {11}
}

// A replicated component follows the server, and changing it is no misprediction.
func ExampleReplicate() {
	type Title struct{ Text string }
	game := newWalkingGame()
	archenet.Replicate[Title](game)
	match, client := playAlone[Walker](game)
	onServer, onClient := ownedBy(match, client)

	archenet.Set(match.World, onServer, Title{"captain"})
	letPass(match, time.Second)
	fmt.Println(archenet.Get[Title](client.World, onClient).Text, "with", client.Stats().Mispredictions, "mispredictions")
	// Output: captain with 0 mispredictions
}

// Every client predicts a reconciled resource, so it is ahead of the server's, as their own entities are.
func ExampleReconcileResource() {
	type Round struct{ Ticks int32 }
	game := newWalkingGame()
	archenet.ReconcileResource[Round](game)
	game.Simulate(func() archenet.System {
		return archenet.SystemFunc(func(w *ecs.World) { ecs.GetResource[Round](w).Ticks++ })
	})
	match, client := playAlone[Walker](game)

	onServer, onClient := ecs.GetResource[Round](match.World), ecs.GetResource[Round](client.World)
	fmt.Println("ahead of the server:", onClient.Ticks > onServer.Ticks)
	fmt.Println("right for the client's tick:", int64(onClient.Ticks) == client.Tick())
	// Output:
	// ahead of the server: true
	// right for the client's tick: true
}

func ExampleReplicateResource() {
	type Score struct{ Red, Blue int32 }
	game := newWalkingGame()
	archenet.ReplicateResource[Score](game)
	match, client := playAlone[Walker](game)

	ecs.GetResource[Score](match.World).Blue = 2
	letPass(match, time.Second)
	fmt.Printf("%+v\n", *ecs.GetResource[Score](client.World))
	// Output: {Red:0 Blue:2}
}

// A recorded component goes into recordings, but no client is sent it.
func ExampleRecorded() {
	type Suspicion struct{ Level int32 }
	game := newWalkingGame()
	archenet.Recorded[Suspicion](game)
	match, client := playAlone[Walker](game)
	onServer, onClient := ownedBy(match, client)

	archenet.Set(match.World, onServer, Suspicion{Level: 3})
	letPass(match, time.Second)
	fmt.Println("on the client:", archenet.Get[Suspicion](client.World, onClient))
	// Output: on the client: <nil>
}

func ExampleOwnerOnly() {
	type Ammo struct{ Rounds int32 }
	game := newWalkingGame()
	archenet.Reconcile[Ammo](game, archenet.OwnerOnly())
	match, red := playAlone[Walker](game)
	blue := join(match, "blue")
	walker, _ := ownedBy(match, red)

	archenet.Set(match.World, walker, Ammo{Rounds: 6})
	letPass(match, time.Second)
	fmt.Println("the owner has:", archenet.Get[Ammo](red.World, copyOf(match, red, walker)))
	fmt.Println("another has:", archenet.Get[Ammo](blue.World, copyOf(match, blue, walker)))
	// Output:
	// the owner has: &{6}
	// another has: <nil>
}

func ExamplePredictorsOnly() {
	type Stamina struct{ Value float32 }
	game := newWalkingGame()
	archenet.Reconcile[Stamina](game, archenet.PredictorsOnly())
	match, red := playAlone[Walker](game)
	blue := join(match, "blue")
	walker, _ := ownedBy(match, red)

	archenet.Set(match.World, walker, Stamina{Value: 8})
	letPass(match, time.Second)
	fmt.Println("while watching:", archenet.Get[Stamina](blue.World, copyOf(match, blue, walker)))

	check(match.Server.Predict(playerOf(match, blue), walker))
	letPass(match, time.Second)
	fmt.Println("while predicting:", archenet.Get[Stamina](blue.World, copyOf(match, blue, walker)))
	// Output:
	// while watching: <nil>
	// while predicting: &{8}
}

// A difference within the tolerance causes no rollback.
func ExampleTolerance() {
	type Fuel struct{ Litres float32 }
	game := archenet.NewGame[Controls]()
	archenet.Reconcile[Fuel](game, archenet.Tolerance(0.5))
	match, client := playAlone[Fuel](game)
	tank, _ := ownedBy(match, client)

	for _, litres := range []float32{0.25, 2} {
		archenet.Set(match.World, tank, Fuel{litres})
		letPass(match, time.Second)
		fmt.Println("off by", litres, "mispredictions:", client.Stats().Mispredictions)
	}
	// Output:
	// off by 0.25 mispredictions: 0
	// off by 2 mispredictions: 1
}

// Tags stands in for struct tags on a type from another package. Watchers get the quantised value.
func ExampleTags() {
	type Vector struct{ X, Y float32 }
	game := archenet.NewGame[Controls]()
	archenet.Replicate[Vector](game, archenet.Tags(map[string]string{"X": "min=0,max=100,step=0.5"}))
	match := newMatch(game)
	e := spawn(match.World, Vector{X: 1.4, Y: 1.4})

	client := join(match, "red")
	fmt.Println(*archenet.Get[Vector](client.World, copyOf(match, client, e)))
	// Output: {1.5 1.4}
}

// Named lets a build that has renamed a type play with one that has not.
func ExampleNamed() {
	type Health struct{ Points int32 }
	type Vitality struct{ Points int32 }
	oldGame, newGame := archenet.NewGame[Controls](), archenet.NewGame[Controls]()
	archenet.Replicate[Health](oldGame)
	archenet.Replicate[Vitality](newGame, archenet.Named("Health"))

	match := newMatch(oldGame)
	e := spawn(match.World, Health{Points: 90})
	client, err := match.JoinWith(newGame)
	check(err)
	letPass(match, 3*time.Second)
	fmt.Println(archenet.Get[Vitality](client.World, copyOf(match, client, e)).Points)
	// Output: 90
}

// A client of another version is refused.
func ExampleVersion() {
	match := newMatch(archenet.NewGame[Controls](archenet.Version("1.1")))
	client, err := match.JoinWith(archenet.NewGame[Controls](archenet.Version("1.0")))
	check(err)
	letPass(match, time.Second)
	fmt.Println(errors.Is(client.Err(), archenet.ErrMismatch))
	// Output: true
}
