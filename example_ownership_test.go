package archenet_test

import (
	"fmt"
	"time"

	"github.com/archenet/archenet"
	"github.com/archenet/archenet/nettest"
)

// A player steers and predicts what they own, and an entity can change hands during play.
func ExampleServer_Own() {
	match := newMatch(newWalkingGame())
	red, blue := join(match, "red"), join(match, "blue")
	cart := spawn(match.World, Walker{})

	for _, driver := range []*nettest.Client[Controls]{red, blue} {
		match.Server.Own(playerOf(match, driver), cart)
		letPass(match, time.Second)
		owner, _ := match.Server.OwnerOf(cart)
		fmt.Println(owner.Name, "owns it; predicted by red:", predicts(match, red, cart), "by blue:", predicts(match, blue, cart))
	}
	// Output:
	// red owns it; predicted by red: true by blue: false
	// blue owns it; predicted by red: false by blue: true
}

// A player can predict what they do not own, such as a crate that they push.
func ExampleServer_Predict() {
	match, client := playAlone[Walker](newWalkingGame())
	crate := spawn(match.World, Walker{X: 3})
	letPass(match, time.Second)
	fmt.Println("before:", predicts(match, client, crate))

	check(match.Server.Predict(playerOf(match, client), crate))
	letPass(match, time.Second)
	fmt.Println("after:", predicts(match, client, crate))
	// Output:
	// before: false
	// after: true
}

// An owner who only watches still steers, and sees the result a round trip later.
func ExampleServer_Unpredict() {
	match, client := playAlone[Walker](newWalkingGame())
	onServer, onClient := ownedBy(match, client)

	match.Server.Unpredict(playerOf(match, client), onServer)
	letPass(match, time.Second)
	client.SetInput(Controls{Hop: true})
	letPass(match, 50*time.Millisecond)
	fmt.Println("hops at once:", archenet.Get[Walker](client.World, onClient).Hops)
	letPass(match, time.Second)
	fmt.Println("hops later:", archenet.Get[Walker](client.World, onClient).Hops)
	// Output:
	// hops at once: 0
	// hops later: 1
}

// Every player predicts the ball, including one who joins later.
func ExamplePredictedByAll() {
	match, red := playAlone[Walker](newWalkingGame())
	ball := spawn(match.World, Walker{})
	archenet.Set(match.World, ball, archenet.PredictedByAll{})

	blue := join(match, "blue")
	fmt.Println("red:", predicts(match, red, ball), "blue:", predicts(match, blue, ball))
	// Output: red: true blue: true
}
