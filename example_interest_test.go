package archenet_test

import (
	"fmt"
	"time"

	"github.com/mlange-42/arche/ecs"

	"github.com/archenet/archenet"
)

// A player is sent only what is near an entity that they own.
func ExampleSeeWithin() {
	match, client := playAlone[Walker](newWalkingGame())
	check(archenet.SeeWithin(match.Server, archenet.Sight[Walker]{
		Radius: 50,
		Locate: func(walker *Walker) (x, y, z float32) { return walker.X, 0, 0 },
	}))
	near, far := spawn(match.World, Walker{X: 20}), spawn(match.World, Walker{X: 200})

	letPass(match, time.Second)
	fmt.Println("sees the near one:", !copyOf(match, client, near).IsZero())
	fmt.Println("sees the far one:", !copyOf(match, client, far).IsZero())
	// Output:
	// sees the near one: true
	// sees the far one: false
}

// A hidden entity is not sent at all, so no changed client can reveal it.
func ExampleServer_SeeIf() {
	type Cloaked struct{}
	match, red := playAlone[Walker](newWalkingGame())
	blue := join(match, "blue")
	match.Server.SeeIf(func(_ archenet.PlayerID, e ecs.Entity) bool { return archenet.Get[Cloaked](match.World, e) == nil })

	spy, _ := ownedBy(match, red)
	archenet.Set(match.World, spy, Cloaked{})
	letPass(match, time.Second)
	fmt.Println("its owner sees it:", !copyOf(match, red, spy).IsZero())
	fmt.Println("another player sees it:", !copyOf(match, blue, spy).IsZero())
	// Output:
	// its owner sees it: true
	// another player sees it: false
}
