// Package hierarchies holds the code of docs/hierarchies.md.
package hierarchies

import (
	"github.com/mlange-42/arche/ecs"

	"github.com/archenet/archenet"
)

type Input struct{}

type ChildOf struct{ ecs.Relation }

// Mark marks the relation.
func Mark(game *archenet.Game[Input]) {
	archenet.Reconcile[ChildOf](game, archenet.Parent())
}

// PickUp is part of a shared system.
func PickUp(commands *archenet.Commands, request archenet.Request[struct{}, string], crate, hand ecs.Entity) {
	commands.Touch(crate)
	if err := archenet.SetRelation[ChildOf](commands, crate, hand); err != nil {
		request.Refuse(err.Error())
	}
}

// Build is part of a loop over actions.
func Build(w *ecs.World, commands *archenet.Commands) {
	var tower ecs.Entity
	commands.Spawn(ecs.Entity{}, func(e ecs.Entity) { tower = e })
	commands.Spawn(ecs.Entity{}, func(turret ecs.Entity) { archenet.Relate[ChildOf](w, turret, tower) })
}
