package rules

import (
	"github.com/mlange-42/arche/ecs"
	"github.com/mlange-42/arche/generic"

	"github.com/archenet/archenet"
)

// The prices, in stone. Bulldozing is free, and pays BuildingRefund for a building.
const RoadCost, BuildingCost, BuildingRefund = 1, 20, 10

type (
	// Pave builds one tile of road.
	Pave struct{ At Spot }
	// Place builds a quarry or a depot.
	Place Building
	// Bulldoze clears a road or a building.
	Bulldoze struct{ At Spot }
)

// Reason says why an action was refused. Zero is no reason.
type Reason uint8

// The last two are the server's answers to [SetSpeed].
const (
	OffMap Reason = iota + 1
	Taken
	NoStock
	NoSuchBuilding
	NothingThere
	NoSuchSpeed
	OnlyWatching
)

// construction is the shared system that answers the players' actions.
type construction struct {
	world     *ecs.World
	commands  *archenet.Commands
	buildings *generic.Filter1[Building]
}

func newConstruction() archenet.System {
	c := construction{buildings: generic.NewFilter1[Building]()}
	return archenet.SystemFunc(func(w *ecs.World) {
		c.world, c.commands = w, ecs.GetResource[archenet.Commands](w)
		// Bulldozing comes first, because a building that this tick places has no entity until the tick ends.
		for request := range archenet.Actions[Bulldoze, Reason](c.commands) {
			answer(request, c.bulldoze(request.Player, request.Action.At))
		}
		for request := range archenet.Actions[Pave, Reason](c.commands) {
			answer(request, c.build(request.Player, request.Action.At, Road, RoadCost))
		}
		for request := range archenet.Actions[Place, Reason](c.commands) {
			answer(request, c.place(request.Player, Building(request.Action)))
		}
	})
}

func answer[A any](request archenet.Request[A, Reason], refusal Reason) {
	if refusal != 0 {
		request.Refuse(refusal)
	} else {
		request.Accept()
	}
}

func (c *construction) build(player archenet.PlayerID, at Spot, kind Tile, cost int64) Reason {
	tile := c.touchTile(at)
	switch {
	case tile == nil:
		return OffMap
	case *tile != Grass:
		return Taken
	case ecs.GetResource[Stock](c.world).Left() < cost:
		return NoStock
	}
	*tile = kind
	c.charge(player, cost)
	return 0
}

func (c *construction) place(player archenet.PlayerID, building Building) Reason {
	if building.Kind != Quarry && building.Kind != Depot {
		return NoSuchBuilding
	}
	refusal := c.build(player, building.At, building.Kind, BuildingCost)
	if refusal == 0 {
		c.commands.Spawn(ecs.Entity{}, func(e ecs.Entity) { archenet.Set(c.world, e, building) })
	}
	return refusal
}

func (c *construction) bulldoze(player archenet.PlayerID, at Spot) Reason {
	tile := c.touchTile(at)
	switch {
	case tile == nil:
		return OffMap
	case *tile == Grass:
		return NothingThere
	case *tile != Road:
		c.charge(player, -BuildingRefund)
		for query := c.buildings.Query(c.world); query.Next(); {
			if query.Get().At == at {
				c.commands.Touch(query.Entity())
				c.commands.Remove(query.Entity())
			}
		}
	}
	*tile = Grass
	return 0
}

// touchTile returns a tile that this tick may change, or nil if the spot is off the map.
func (c *construction) touchTile(at Spot) *Tile {
	return archenet.TouchCell(c.commands, ecs.Entity{}, (*Map).cells, at.Index())
}

func (c *construction) charge(player archenet.PlayerID, cost int64) {
	*archenet.TouchCell(c.commands, ecs.Entity{}, (*Stock).cells, int(player)%len(Stock{}.Spent)) += cost
}
