package rules

import (
	"github.com/mlange-42/arche/ecs"
	"github.com/mlange-42/arche/generic"

	"github.com/archenet/archenet"
)

// Spawn makes a player and their flail in a server's world.
func Spawn(w *ecs.World, name string) (player, flail ecs.Entity) {
	place := Position{Point: quietestSpawnPoint(w)}
	bodies := generic.NewMap3[Position, Velocity, LastBlow](w)
	player, flail = bodies.New(), bodies.New()
	archenet.Set(w, player, place)
	archenet.Set(w, player, Name{Text: name})
	archenet.Set(w, player, Fighter{Health: MaxHealth})
	archenet.Set(w, player, Stamina{Value: MaxStamina})
	archenet.Set(w, player, Weapons{})
	archenet.Set(w, flail, place)
	archenet.Set(w, flail, Flail{Holder: player})
	return player, flail
}

// Halt stops every body in a server's world for good.
func Halt(w *ecs.World) {
	var bodies archenet.Ordered
	for _, e := range bodies.Entities(w, generic.NewFilter1[Position]().Filter(w)) {
		archenet.Set(w, e, Halted{})
	}
}

// quietestSpawnPoint is the one furthest from any player.
func quietestSpawnPoint(w *ecs.World) (best Point) {
	players := generic.NewFilter1[Position]().With(generic.T[Fighter]())
	mostRoom := float32(-1)
	for _, point := range spawnPoints {
		room := float32(Width)
		for query := players.Query(w); query.Next(); {
			room = min(room, query.Get().Minus(point).Length())
		}
		if room > mostRoom {
			best, mostRoom = point, room
		}
	}
	return best
}
