package archenet_test

import (
	"fmt"
	"time"

	"github.com/mlange-42/arche/ecs"
	"github.com/mlange-42/arche/generic"

	"github.com/archenet/archenet"
)

// A client sends a message, and the server learns who it is from.
func ExampleSend() {
	type Vote struct{ Level string }
	game := newWalkingGame()
	archenet.Message[Vote](game)
	match, client := playAlone[Walker](game)
	archenet.OnPlayerMessage(match.Server, func(from archenet.Player, vote Vote) {
		fmt.Println(from.Name, "votes for", vote.Level)
	})

	check(archenet.Send(client.Client, Vote{"caves"}))
	letPass(match, time.Second)
	// Output: red votes for caves
}

func ExampleSendTo() {
	type Hint struct{ Text string }
	game := newWalkingGame()
	archenet.Message[Hint](game)
	match, red := playAlone[Walker](game)
	blue := join(match, "blue")
	archenet.OnMessage(red.Client, func(hint Hint) { fmt.Println("red reads:", hint.Text) })
	archenet.OnMessage(blue.Client, func(hint Hint) { fmt.Println("blue reads:", hint.Text) })

	check(archenet.SendTo(match.Server, Hint{"look behind you"}, playerOf(match, blue)))
	letPass(match, time.Second)
	// Output: blue reads: look behind you
}

// An entity in a message arrives as the client's own copy of it.
func ExampleOnMessage() {
	type Target struct{ Walker ecs.Entity }
	game := newWalkingGame()
	archenet.Message[Target](game)
	match, client := playAlone[Walker](game)
	archenet.OnMessage(client.Client, func(target Target) {
		fmt.Println("the target is at", archenet.Get[Walker](client.World, target.Walker).X)
	})

	walker := spawn(match.World, Walker{X: 40})
	letPass(match, time.Second)
	check(archenet.Broadcast(match.Server, Target{walker}))
	letPass(match, time.Second)
	// Output: the target is at 40
}

// An unreliable message is sent once, so one that meets an outage is lost.
func ExampleUnreliable() {
	type Cursor struct{ X int32 }
	game := newWalkingGame()
	archenet.Message[Cursor](game, archenet.Unreliable())
	match, client := playAlone[Walker](game)
	archenet.OnPlayerMessage(match.Server, func(_ archenet.Player, cursor Cursor) { fmt.Println("cursor at", cursor.X) })

	for x := range int32(3) {
		client.Shaper.SetOutage(x == 1)
		check(archenet.Send(client.Client, Cursor{x}))
		letPass(match, 300*time.Millisecond)
	}
	// Output:
	// cursor at 0
	// cursor at 2
}

// The server hears each event once, however often a client resimulates it.
func ExampleOnEmitted() {
	type Hopped struct{ Total int32 }
	game := newWalkingGame()
	archenet.Event[Hopped](game)
	game.Simulate(func() archenet.System {
		walkers := generic.NewFilter2[Walker, Controls]().With(generic.T[archenet.Simulated]())
		return archenet.SystemFunc(func(w *ecs.World) {
			for query := walkers.Query(w); query.Next(); {
				if walker, controls := query.Get(); controls.Hop {
					archenet.Emit(ecs.GetResource[archenet.Commands](w), query.Entity(), Hopped{walker.Hops})
				}
			}
		})
	})
	match, client := playAlone[Walker](game)
	archenet.OnEmitted(match.Server, func(hopped Hopped, source ecs.Entity) {
		owner, _ := match.Server.OwnerOf(source)
		fmt.Println(owner.Name, "made hop", hopped.Total)
	})

	client.SetInput(Controls{Hop: true})
	letPass(match, time.Second)
	// Output: red made hop 1
}
