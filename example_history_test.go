package archenet_test

import (
	"fmt"
	"time"

	"github.com/archenet/archenet"
)

// The history has the prediction for each recent tick.
func ExamplePredictedValue() {
	match, client := playAlone[Walker](newWalkingGame())
	_, walker := ownedBy(match, client)
	beforeHop := client.Tick()

	client.SetInput(Controls{Hop: true})
	letPass(match, 60*time.Millisecond)
	then, _ := archenet.PredictedValue[Walker](client.World, walker, beforeHop)
	now, _ := archenet.PredictedValue[Walker](client.World, walker, client.Tick())
	fmt.Println("hops then:", then.Hops, "and now:", now.Hops)
	// Output: hops then: 0 and now: 1
}

// The server's value trails the prediction by about a round trip.
func ExampleServerValue() {
	match, client := playAlone[Walker](newWalkingGame())
	_, walker := ownedBy(match, client)

	client.SetInput(Controls{Hop: true})
	for _, wait := range []time.Duration{60 * time.Millisecond, time.Second} {
		letPass(match, wait)
		confirmed, _, _ := archenet.ServerValue[Walker](client.World, walker)
		fmt.Println("predicted hops:", archenet.Get[Walker](client.World, walker).Hops, "confirmed:", confirmed.Hops)
	}
	// Output:
	// predicted hops: 1 confirmed: 0
	// predicted hops: 1 confirmed: 1
}

func ExampleLastCorrection() {
	match, client := playAlone[Walker](newWalkingGame())
	onServer, onClient := ownedBy(match, client)

	archenet.Get[Walker](match.World, onServer).X = 5
	letPass(match, time.Second)
	if correction, found := archenet.LastCorrection[Walker](client.World, onClient); found {
		fmt.Println("corrected from", correction.Before.X, "to", correction.After.X)
	}
	// Output: corrected from 0 to 5
}

// An owned entity has a log of its recent inputs.
func ExampleLog() {
	match, client := playAlone[Walker](newWalkingGame())
	_, walker := ownedBy(match, client)
	earlier := client.Tick()

	client.SetInput(Controls{Steer: 1})
	letPass(match, 100*time.Millisecond)
	inputs := archenet.Get[archenet.Log[Controls]](client.World, walker)
	then, _ := inputs.At(earlier)
	fmt.Println("steered then:", then.Steer, "and holds now:", inputs.Held().Steer)
	// Output: steered then: 0 and holds now: 1
}
