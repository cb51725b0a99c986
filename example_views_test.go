package archenet_test

import (
	"fmt"
	"slices"
	"time"

	"github.com/mlange-42/arche/ecs"

	"github.com/archenet/archenet"
)

// Draw the View, not the component: a correction reaches the component at once, and the view gradually.
func ExampleView() {
	match, client := playAlone[Walker](newWalkingGame())
	onServer, onClient := ownedBy(match, client)
	report := func() {
		drawn := archenet.Get[archenet.View[Walker]](client.World, onClient).Value
		fmt.Println("simulated at", archenet.Get[Walker](client.World, onClient).X, "and drawn there:", drawn.X > 4.99)
	}

	archenet.Get[Walker](match.World, onServer).X = 5
	check(match.RunUntil(time.Second, func() bool { return client.Stats().Mispredictions > 0 }))
	report()
	letPass(match, 2*time.Second)
	report()
	// Output:
	// simulated at 5 and drawn there: false
	// simulated at 5 and drawn there: true
}

// With ten snapshots a second, a watched component moves in steps, and its view fills them in.
func ExampleInterpolate() {
	type Cloud struct{ X float32 }
	game := archenet.NewGame[Controls](archenet.SnapshotRate(10))
	archenet.Replicate[Cloud](game, archenet.Interpolate())
	match := newMatch(game)
	cloud := spawn(match.World, Cloud{})
	client := join(match, "red")

	sent, drawn := map[Cloud]bool{}, map[Cloud]bool{}
	for range 120 {
		archenet.Get[Cloud](match.World, cloud).X++
		check(match.Step())
		e := copyOf(match, client, cloud)
		sent[*archenet.Get[Cloud](client.World, e)] = true
		drawn[archenet.Get[archenet.View[Cloud]](client.World, e).Value] = true
	}
	fmt.Println("drawn in many more places than were sent:", len(drawn) > 3*len(sent))
	// Output: drawn in many more places than were sent: true
}

// This function never mixes two values, so a signal is drawn at one brightness or the other.
func ExampleInterpolateWith() {
	type Signal struct{ Brightness float32 }
	game := archenet.NewGame[Controls](archenet.SnapshotRate(10))
	archenet.Replicate[Signal](game, archenet.InterpolateWith(func(a, b Signal, t float32) Signal {
		if t < 0.5 {
			return a
		}
		return b
	}))
	match := newMatch(game)
	signal := spawn(match.World, Signal{})
	client := join(match, "red")

	archenet.Set(match.World, signal, Signal{Brightness: 1})
	var drawn []Signal
	for range 120 {
		check(match.Step())
		drawn = append(drawn, archenet.Get[archenet.View[Signal]](client.World, copyOf(match, client, signal)).Value)
	}
	fmt.Println(slices.Compact(drawn))
	// Output: [{0} {1}]
}

// Smooth hides a small correction, and SnapBeyond shows a large one at once.
func ExampleSmooth() {
	type Position struct{ X float32 }
	game := archenet.NewGame[Controls]()
	archenet.Reconcile[Position](game, archenet.Smooth(), archenet.SnapBeyond(10))
	match, client := playAlone[Position](game)
	onServer, onClient := ownedBy(match, client)

	for _, x := range []float32{2, 100} {
		archenet.Set(match.World, onServer, Position{x})
		check(match.RunUntil(time.Second, func() bool { return archenet.Get[Position](client.World, onClient).X == x }))
		drawn := archenet.Get[archenet.View[Position]](client.World, onClient).Value
		fmt.Println("moved to", x, "and drawn there at once:", drawn.X == x)
		letPass(match, time.Second)
	}
	// Output:
	// moved to 2 and drawn there at once: false
	// moved to 100 and drawn there at once: true
}

// OnAppear is the place to add what only a client needs.
func ExampleClient_OnAppear() {
	type Sprite struct{ File string }
	match, client := playAlone[Walker](newWalkingGame())
	client.OnAppear(func(e ecs.Entity) {
		fmt.Println("a walker appears at", archenet.Get[Walker](client.World, e).X)
		archenet.Set(client.World, e, Sprite{"walker.png"})
	})
	client.OnDisappear(func(e ecs.Entity) { fmt.Println("free", archenet.Get[Sprite](client.World, e).File) })

	walker := spawn(match.World, Walker{X: 7})
	letPass(match, time.Second)
	archenet.Remove(match.World, walker)
	letPass(match, time.Second)
	// Output:
	// a walker appears at 7
	// free walker.png
}
