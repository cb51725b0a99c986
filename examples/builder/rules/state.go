package rules

// Size is the map's width and height, in tiles.
const Size = 1024

// Spot is a tile's column and row.
type Spot struct{ X, Y int16 }

// Index is the spot's place in [Map.Tiles], or -1 if it is off the map.
func (s Spot) Index() int {
	if s.X < 0 || s.X >= Size || s.Y < 0 || s.Y >= Size {
		return -1
	}
	return int(s.Y)*Size + int(s.X)
}

// Neighbours returns the four spots that share a side with s.
func (s Spot) Neighbours() [4]Spot {
	return [4]Spot{{s.X + 1, s.Y}, {s.X, s.Y + 1}, {s.X - 1, s.Y}, {s.X, s.Y - 1}}
}

// Tile says what stands on a spot.
type Tile uint8

// Haulers drive on roads, load beside a quarry, and unload beside a depot.
const (
	Grass Tile = iota
	Road
	Quarry
	Depot
)

// Map is the resource that holds every tile, row by row.
type Map struct {
	Tiles []Tile `net:"maxlen=1048576"`
}

// At returns a spot's tile. It is Grass off the map, and on a client that has yet to get the map.
func (m *Map) At(s Spot) Tile {
	if i := s.Index(); i >= 0 && i < len(m.Tiles) {
		return m.Tiles[i]
	}
	return Grass
}

func (m *Map) cells() []Tile { return m.Tiles }

// Building is a quarry or a depot. It belongs to the world, so it stays when its builder leaves.
type Building struct {
	At   Spot
	Kind Tile
}

// Stock is the resource that holds the stone which all players share. No client can foresee a delivery or another player's
// spending, so a single total would be mispredicted at each. Instead, a player touches only their own cell of Spent.
type Stock struct {
	Earned int64
	// Spent is indexed by a player's ID, modulo its length. Two who share a cell only cost each other rollbacks.
	Spent [32]int64
}

// Left is how much stone there is to spend.
func (s *Stock) Left() int64 {
	left := s.Earned
	for _, spent := range s.Spent {
		left -= spent
	}
	return left
}

func (s *Stock) cells() []int64 { return s.Spent[:] }
