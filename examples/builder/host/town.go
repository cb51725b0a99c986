package host

import (
	"math/rand/v2"

	"github.com/mlange-42/arche/ecs"
	"github.com/mlange-42/arche/generic"

	"github.com/archenet/archenet"
	"github.com/archenet/archenet/examples/builder/rules"
)

// What every match starts with. BuiltTiles counts roads and buildings.
const BuiltTiles, Haulers, FirstStock = 2000, 30, 300

// The town is a grid of streets around square blocks. It reaches HalfWidth and HalfHeight tiles from its centre.
const HalfWidth, HalfHeight, blockSize = 48, 36, 8

// Centre is the middle of the town, and of the map.
var Centre = rules.Spot{X: rules.Size / 2, Y: rules.Size / 2}

// layOutTown makes the same town each time.
func layOutTown(world *ecs.World) {
	town, random := ecs.GetResource[rules.Map](world), rand.New(rand.NewPCG(1, 1))
	town.Tiles = make([]rules.Tile, rules.Size*rules.Size)
	ecs.GetResource[rules.Stock](world).Earned = FirstStock

	var streets []rules.Spot
	for y := range int16(2*HalfHeight + 1) {
		for x := range int16(2*HalfWidth + 1) {
			if x%blockSize == 0 || y%blockSize == 0 {
				at := rules.Spot{X: Centre.X - HalfWidth + x, Y: Centre.Y - HalfHeight + y}
				town.Tiles[at.Index()] = rules.Road
				streets = append(streets, at)
			}
		}
	}

	buildings := generic.NewMap2[rules.Building, archenet.Networked](world)
	for built := len(streets); built < BuiltTiles; {
		at := streets[random.IntN(len(streets))].Neighbours()[random.IntN(4)]
		if town.At(at) == rules.Grass {
			kind := rules.Quarry + rules.Tile(built%2)
			town.Tiles[at.Index()] = kind
			buildings.NewWith(&rules.Building{At: at, Kind: kind}, &archenet.Networked{})
			built++
		}
	}

	for i := range Haulers {
		at, e := streets[random.IntN(len(streets))], world.NewEntity()
		archenet.Set(world, e, rules.Hauler{X: float32(at.X), Y: float32(at.Y), Loaded: i%2 == 0})
		archenet.Set(world, e, rules.Route{})
		archenet.Set(world, e, archenet.Networked{})
	}
}
