// Package scaling holds the code of docs/scaling.md.
package scaling

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/mlange-42/arche/ecs"

	"github.com/archenet/archenet"
)

type Input struct{}

type Position struct {
	X float32 `net:"min=-512,max=512,step=0.015625,rate=Velocity.X"`
	Y float32 `net:"min=-512,max=512,step=0.015625,rate=Velocity.Y"`
}

type Velocity struct {
	X, Y float32 `net:"min=-16,max=16,step=0.015625"`
}

type Team struct{ Number uint8 }

type Boss struct{}

func LimitSight(server *archenet.Server[Input]) error {
	return archenet.SeeWithin(server, archenet.Sight[Position]{
		Radius: 130,
		Locate: func(p *Position) (x, y, z float32) { return p.X, p.Y, 0 },
	})
}

func HideOtherTeams(server *archenet.Server[Input], world *ecs.World, teamOf map[archenet.PlayerID]uint8) {
	server.SeeIf(func(player archenet.PlayerID, e ecs.Entity) bool {
		team := archenet.Get[Team](world, e)
		return team == nil || team.Number == teamOf[player]
	})
}

func FavourBosses(server *archenet.Server[Input], world *ecs.World) {
	server.Prioritize(func(_ archenet.PlayerID, e ecs.Entity, distance float32) float32 {
		if archenet.Get[Boss](world, e) != nil {
			return 10
		}
		return 1 / (1 + distance/40)
	})
}

func PrintBits(server *archenet.Server[Input]) {
	bits := server.Stats().Bits
	largestFirst := func(a, b string) int { return cmp.Compare(bits[b], bits[a]) }
	for _, field := range slices.SortedFunc(maps.Keys(bits), largestFirst) {
		fmt.Println(field, bits[field])
	}
}
