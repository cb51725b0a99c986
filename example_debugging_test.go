package archenet_test

import (
	"fmt"
	"time"

	"github.com/mlange-42/arche/ecs"
	"github.com/mlange-42/arche/generic"

	"github.com/archenet/archenet"
)

func ExampleClient_Stats() {
	match, client := playAlone[Walker](newWalkingGame())
	walker, _ := ownedBy(match, client)

	client.SetInput(Controls{Hop: true})
	archenet.Get[Walker](match.World, walker).X = 5
	letPass(match, time.Second)
	stats := client.Stats()
	fmt.Println("presses:", stats.Presses, "mispredictions:", stats.Mispredictions)
	// Output: presses: 1 mispredictions: 1
}

func ExampleServer_Stats() {
	match, red := playAlone[Walker](newWalkingGame())
	join(match, "blue")

	red.Close()
	letPass(match, time.Second)
	stats := match.Server.Stats()
	fmt.Println("ticks:", stats.Ticks, "playing:", stats.Players[0].Name, "left:", stats.Ends["left"])
	// Output: ticks: 350 playing: blue left: 1
}

// This game forgets to reconcile Speed, which a rollback would therefore not restore.
func ExampleAudit() {
	type Position struct{ X float32 }
	type Speed struct{ Value float32 }
	game := archenet.NewGame[Controls](archenet.Audit())
	archenet.Reconcile[Position](game)
	game.Simulate(func() archenet.System {
		falling := generic.NewFilter2[Position, Speed]().With(generic.T[archenet.Simulated]())
		return archenet.SystemFunc(func(w *ecs.World) {
			for query := falling.Query(w); query.Next(); {
				position, speed := query.Get()
				speed.Value++
				position.X += speed.Value
			}
		})
	})
	match, client := playAlone[Position](game)
	stone, _ := ownedBy(match, client)

	archenet.Set(match.World, stone, Speed{})
	letPass(match, time.Second)
	finding := match.Server.Findings()[0]
	fmt.Println(finding.Kind, finding.Type)
	// Output: unreconciled Speed
}

// With Explain, a client ranks the fields that it has mispredicted.
func ExampleExplain() {
	match, client := playAlone[Walker](newWalkingGame().With(archenet.Explain()))
	walker, _ := ownedBy(match, client)

	for range 3 {
		archenet.Get[Walker](match.World, walker).X += 5
		letPass(match, time.Second)
	}
	worst := client.Summary()[0]
	fmt.Println(worst.Field, "was mispredicted", worst.Count, "times")
	// Output: Walker.X was mispredicted 3 times
}

func ExampleClient_OnMisprediction() {
	match, client := playAlone[Walker](newWalkingGame().With(archenet.Explain()))
	client.OnMisprediction(func(m archenet.Misprediction) {
		fmt.Printf("%s was %s, not %s, because of %s\n", m.Field, m.Server, m.Predicted, m.Cause)
	})

	walker, _ := ownedBy(match, client)
	archenet.Get[Walker](match.World, walker).X = 5
	letPass(match, time.Second)
	// Output: Walker.X was 5, not 0, because of a change by server-only code
}
