package archenet_test

import (
	"fmt"
	"time"

	"github.com/archenet/archenet"
)

// A game rebuilds the mesh of only the tile that has changed.
func ExampleOnChange() {
	type Tile struct{ Height uint8 }
	game := archenet.NewGame[Controls]()
	archenet.Replicate[Tile](game)
	match := newMatch(game)
	spawn(match.World, Tile{Height: 1})
	hill := spawn(match.World, Tile{Height: 2})
	client := join(match, "red")

	archenet.OnChange(client.Client, func(change archenet.Change[Tile]) {
		switch {
		case change.Value == nil:
			fmt.Println("free a mesh")
		case change.Added:
			fmt.Println("build a mesh of height", change.Value.Height)
		default:
			fmt.Println("rebuild a mesh to height", change.Value.Height)
		}
	})
	letPass(match, time.Second)
	archenet.Set(match.World, hill, Tile{Height: 9})
	letPass(match, time.Second)
	archenet.Remove(match.World, hill)
	letPass(match, time.Second)
	// Output:
	// build a mesh of height 1
	// build a mesh of height 2
	// rebuild a mesh to height 9
	// free a mesh
}

// A game rebuilds only the cells of a grid that have changed.
func ExampleChange_Ranges() {
	type Terrain struct {
		Heights []uint8 `net:"maxlen=1048576"`
	}
	game := archenet.NewGame[Controls]()
	archenet.Replicate[Terrain](game)
	match := newMatch(game)
	heights := make([]uint8, 1024*1024)
	spawn(match.World, Terrain{heights})
	client := join(match, "red")

	archenet.OnChange(client.Client, func(change archenet.Change[Terrain]) {
		for from, to := range change.Ranges("Heights") {
			fmt.Println("rebuild cells", from, "to", to-1)
		}
	})
	letPass(match, time.Second)
	heights[5000], heights[5001] = 3, 4
	letPass(match, time.Second)
	// Output:
	// rebuild cells 0 to 1048575
	// rebuild cells 5000 to 5001
}

// A client plays from its first snapshot, long before a large world has come. A loading screen waits for OnSynced.
func ExampleClient_OnSynced() {
	type Tile struct{ Height uint8 }
	game := archenet.NewGame[Controls]()
	archenet.Replicate[Tile](game)
	match := newMatch(game)
	for i := range 5000 {
		spawn(match.World, Tile{Height: uint8(i)})
	}
	match.Server.OnJoin(func(p archenet.Player) { match.Server.SetBudget(p, 10_000) })
	client, err := match.Join()
	check(err)

	tiles, isLoading := 0, true
	archenet.OnChange(client.Client, func(archenet.Change[Tile]) { tiles++ })
	client.OnSynced(func() { isLoading = false })
	check(match.RunUntil(time.Minute, func() bool { return client.SyncProgress() > 0.25 }))
	fmt.Println(client.State(), "with some tiles to come:", tiles < 5000)
	check(match.RunUntil(time.Minute, func() bool { return !isLoading }))
	fmt.Println("progress", client.SyncProgress(), "with", tiles, "tiles")
	// Output:
	// playing with some tiles to come: true
	// progress 1 with 5000 tiles
}
