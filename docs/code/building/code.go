// Package building holds the code of docs/building.md.
package building

import (
	"github.com/mlange-42/arche/ecs"

	"github.com/archenet/archenet"
)

type Input struct{}

type Map struct{ Tiles [256 * 256]uint8 }
type Stock struct{ Wood int32 }
type House struct{ Tile uint16 }

type Build struct{ Tile uint16 }
type Bulldoze struct{ House ecs.Entity }

func (m *Map) cells() []uint8 { return m.Tiles[:] }

func newGame() *archenet.Game[Input] {
	game := archenet.NewGame[Input]()
	archenet.ReplicateResource[Map](game)
	archenet.ReplicateResource[Stock](game)
	archenet.Replicate[House](game)
	archenet.Action[Build, string](game)
	archenet.Action[Bulldoze, string](game)
	game.Simulate(func() archenet.System { return archenet.SystemFunc(bulldoze) })
	game.Simulate(func() archenet.System { return archenet.SystemFunc(build) })
	return game
}

func build(w *ecs.World) {
	commands := ecs.GetResource[archenet.Commands](w)
	for request := range archenet.Actions[Build, string](commands) {
		at := request.Action.Tile
		tile := archenet.TouchCell(commands, ecs.Entity{}, (*Map).cells, int(at))
		stock := archenet.TouchResource[Stock](commands)
		switch {
		case tile == nil || *tile != 0:
			request.Refuse("something is there")
		case stock.Wood == 0:
			request.Refuse("no wood")
		default:
			*tile, stock.Wood = 1, stock.Wood-1
			commands.Spawn(ecs.Entity{}, func(e ecs.Entity) { archenet.Set(w, e, House{at}) })
			request.Accept()
		}
	}
}

func bulldoze(w *ecs.World) {
	commands := ecs.GetResource[archenet.Commands](w)
	for request := range archenet.Actions[Bulldoze, string](commands) {
		house := archenet.Get[House](w, request.Action.House)
		// A house that this tick has bulldozed already is still there, but its tile is clear.
		if house == nil || ecs.GetResource[Map](w).Tiles[house.Tile] == 0 {
			request.Refuse("it is gone")
			continue
		}
		*archenet.TouchCell(commands, ecs.Entity{}, (*Map).cells, int(house.Tile)) = 0
		commands.Touch(request.Action.House)
		commands.Remove(request.Action.House)
		request.Accept()
	}
}
