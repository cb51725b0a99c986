// Package vehicles holds the code of docs/vehicles.md.
package vehicles

import (
	"github.com/mlange-42/arche/ecs"

	"github.com/archenet/archenet"
)

type Input struct{ Forward bool }

type Place struct{ X float32 }

type Car struct{}

// Seat is on a player's body while they drive.
type Seat struct{ ecs.Relation }

// Drive gets into a car, or with a zero Car out of it.
type Drive struct{ Car ecs.Entity }

func mark(game *archenet.Game[Input]) {
	archenet.Replicate[Car](game)
	archenet.Reconcile[Seat](game, archenet.Parent())
	archenet.ServerAction[Drive, string](game)
}

func serve(server *archenet.Server[Input], w *ecs.World, bodies map[archenet.PlayerID]ecs.Entity) {
	archenet.OnAction(server, func(request archenet.Request[Drive, string]) {
		body, car := bodies[request.Player], request.Action.Car
		if _, isTaken := server.OwnerOf(car); isTaken || !w.Alive(body) || !car.IsZero() && archenet.Get[Car](w, car) == nil {
			request.Refuse("you cannot drive that")
			return
		}
		if archenet.Get[Seat](w, body) != nil {
			server.Own(archenet.Player{}, w.Relations().Get(body, ecs.ComponentID[Seat](w)))
			archenet.Unset[Seat](w, body)
		}
		if !car.IsZero() {
			archenet.Set(w, car, archenet.OutlivesOwner{})
			archenet.Relate[Seat](w, body, car)
			server.Own(archenet.Player{ID: request.Player}, car)
		}
		request.Accept()
	})
}
