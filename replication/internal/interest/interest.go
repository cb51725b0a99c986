// Package interest decides which entities each player sees, and how urgent each is when the budget is short.
package interest

import (
	"math/bits"

	arche "github.com/mlange-42/arche/ecs"

	"github.com/archenet/archenet/ecs"
	"github.com/archenet/archenet/replication/internal/capture"
)

// AlwaysVisible puts an entity in every player's interest, however far away it is.
type AlwaysVisible struct{}

// Interest says who sees what. With the zero value, everyone sees everything.
// A player always sees what they own or predict.
type Interest struct {
	// Locate gives an entity's position. One that has none, or has a [ecs.Key], is visible from anywhere.
	Locate func(e arche.Entity) (position [3]float32, ok bool)
	// An entity enters within Radius of a player's focus, and leaves beyond Radius + Hysteresis.
	Radius, Hysteresis float32
	// Rule can hide an entity that would otherwise be seen.
	Rule func(player ecs.PlayerID, e arche.Entity) bool
	// Priority is how fast a change gains on others while it waits for the budget. The distance is zero without Locate.
	Priority func(player ecs.PlayerID, e arche.Entity, distance float32) float32
}

// Filters reports whether i can hide anything. It is not a method, because Interest's methods are public API.
func Filters(i *Interest) bool { return i.Locate != nil || i.Rule != nil }

// Allowed returns those of a set of a block's entities that [Interest.Rule] lets the player see, with all their ancestors.
func (t *Tracker) Allowed(player ecs.PlayerID, b *capture.Block, set uint64) uint64 {
	for rest := set; rest != 0; rest &= rest - 1 {
		if !t.isAllowed(player, b.Members[bits.OnesCount64(b.Live&(rest&-rest-1))]) {
			set &^= rest & -rest
		}
	}
	return set
}

func (t *Tracker) isAllowed(player ecs.PlayerID, e arche.Entity) bool {
	for _, ancestor := range t.world.Family.Ancestors(e) {
		if t.world.Directory.ID(ancestor) != 0 && !t.rules.Rule(player, ancestor) {
			return false
		}
	}
	return t.rules.Rule(player, e)
}
