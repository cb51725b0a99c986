// Package host turns a server into a builder's match: it lays out the town, gives each player a cursor, and sets the speed.
package host

import (
	"slices"

	"github.com/mlange-42/arche/ecs"
	"github.com/mlange-42/arche/generic"

	"github.com/archenet/archenet"
	"github.com/archenet/archenet/examples/builder/rules"
)

// MaxPlayers is the most that the builder is built for, and MaxLocalPlayers the most on one keyboard.
const MaxPlayers, MaxLocalPlayers = 32, 2

// Open fills the world of a server that runs rules.NewGame, unless a save has, and sets its hooks.
func Open(server *archenet.Server[rules.Input], world *ecs.World) {
	if len(ecs.GetResource[rules.Map](world).Tiles) == 0 {
		layOutTown(world)
	}
	cursors := generic.NewMap1[rules.Cursor](world)
	server.OnJoin(func(p archenet.Player) {
		if !p.Spectator && len(server.Owned(p)) == 0 {
			server.Own(p, cursors.NewWith(&rules.Cursor{At: Centre}))
		}
	})
	archenet.OnAction(server, func(request archenet.Request[rules.SetSpeed, rules.Reason]) {
		plays := func(p archenet.Player) bool { return p.ID == request.Player && !p.Spectator }
		switch {
		case !slices.ContainsFunc(server.Players(), plays):
			request.Refuse(rules.OnlyWatching)
		case server.SetSpeed(request.Action.Speed) != nil:
			request.Refuse(rules.NoSuchSpeed)
		default:
			request.Accept()
		}
	})
}

// Park stops every hauler for good, so that the clients can catch up with the server.
func Park(world *ecs.World) {
	var haulers archenet.Ordered
	for _, e := range haulers.Entities(world, ecs.All(ecs.ComponentID[rules.Route](world))) {
		archenet.Unset[rules.Route](world, e)
	}
}
