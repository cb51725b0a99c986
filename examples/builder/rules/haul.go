package rules

import (
	"slices"

	"github.com/mlange-42/arche/ecs"
	"github.com/mlange-42/arche/generic"

	"github.com/archenet/archenet"
)

const (
	// Load is the stone that one delivery adds to the stock.
	Load = 4
	// stride is the tiles that a hauler drives in a tick. It is a power of two, so a hauler lands on each tile exactly.
	stride = 1.0 / 16
	// A search for a route ends when it has found maxGoals places to go, or has looked at maxSearch tiles.
	maxGoals, maxSearch = 24, 4096
)

// Hauler carries stone from a quarry to a depot. The server drives it, and clients watch.
type Hauler struct {
	X, Y   float32 `net:"min=0,max=1023,step=0.0625"`
	Loaded bool
}

// Route is the tiles that a hauler has yet to reach, with the next one last. A hauler that lacks it is parked.
type Route struct {
	Ahead []Spot `net:"maxlen=4096"`
}

func newHauling() archenet.System {
	haulers, roads := generic.NewFilter2[Hauler, Route](), search{cameFrom: map[Spot]Spot{}}
	return archenet.SystemFunc(func(w *ecs.World) {
		town, commands := ecs.GetResource[Map](w), ecs.GetResource[archenet.Commands](w)
		for query := haulers.Query(w); query.Next(); {
			hauler, route := query.Get()
			if len(route.Ahead) > 0 && !hauler.drive(route) {
				continue
			}
			here := Spot{int16(hauler.X), int16(hauler.Y)}
			if len(route.Ahead) == 0 && town.IsBeside(here, hauler.wants()) {
				if hauler.Loaded {
					ecs.GetResource[Stock](w).Earned += Load
				}
				hauler.Loaded = !hauler.Loaded
			}
			if len(route.Ahead) == 0 || town.At(route.Ahead[len(route.Ahead)-1]) != Road {
				route.Ahead = roads.plan(route.Ahead[:0], town, here, hauler.wants(), commands.Random(query.Entity()))
			}
		}
	})
}

// drive moves one stride towards the route's next tile. On reaching that, it takes it off the route and returns true.
func (h *Hauler) drive(route *Route) bool {
	last := len(route.Ahead) - 1
	x, y := float32(route.Ahead[last].X), float32(route.Ahead[last].Y)
	h.X += max(-stride, min(x-h.X, stride))
	h.Y += max(-stride, min(y-h.Y, stride))
	if h.X != x || h.Y != y {
		return false
	}
	route.Ahead = route.Ahead[:last]
	return true
}

func (h *Hauler) wants() Tile {
	if h.Loaded {
		return Depot
	}
	return Quarry
}

// IsBeside reports whether a tile of this kind shares a side with the spot.
func (m *Map) IsBeside(s Spot, kind Tile) bool {
	around := s.Neighbours()
	return slices.ContainsFunc(around[:], func(n Spot) bool { return m.At(n) == kind })
}

// search is the memory of a breadth-first search along roads, which the next one reuses.
type search struct {
	cameFrom     map[Spot]Spot
	queue, goals []Spot
}

// plan appends the way to one of the nearest buildings of a kind. If it finds none, the way leads as far as the search went.
func (s *search) plan(route []Spot, town *Map, from Spot, kind Tile, random archenet.Random) []Spot {
	clear(s.cameFrom)
	s.cameFrom[from], s.queue, s.goals = from, append(s.queue[:0], from), s.goals[:0]
	for i := 0; i < min(len(s.queue), maxSearch) && len(s.goals) < maxGoals; i++ {
		for _, next := range s.queue[i].Neighbours() {
			if _, seen := s.cameFrom[next]; seen || town.At(next) != Road {
				continue
			}
			s.cameFrom[next], s.queue = s.queue[i], append(s.queue, next)
			if town.IsBeside(next, kind) {
				s.goals = append(s.goals, next)
			}
		}
	}
	goal := s.queue[len(s.queue)-1]
	if len(s.goals) > 0 {
		goal = s.goals[random.IntN(len(s.goals))]
	}
	for ; goal != from; goal = s.cameFrom[goal] {
		route = append(route, goal)
	}
	return route
}
