// Package host turns a server into a match of carball: it lays out the field, gives each player a car, says who predicts
// what, and keeps the score.
package host

import (
	"slices"

	"github.com/mlange-42/arche/ecs"
	"github.com/mlange-42/arche/generic"

	"github.com/archenet/archenet"
	"github.com/archenet/archenet/examples/carball/rules"
	"github.com/archenet/archenet/physics/box2d"
)

// MaxPlayers is the most who drive. Anybody beyond them has no car.
const MaxPlayers = 2 * rules.TeamSize

// FirstStart is the tick from which cars may drive, which gives the first players time to join.
const FirstStart = 2 * rules.TickRate

// Settings choose a match. Only the server needs them.
type Settings struct {
	// Crates is from 0 to [rules.MaxCrates].
	Crates int
	// PredictWithin is the metres from their car within which a player predicts bodies. At zero, they predict all.
	PredictWithin float32
}

// Open fills the world of a server that runs rules.NewGame, unless a save has, and sets its hooks.
// It panics if PredictWithin is not a distance.
func Open(server *archenet.Server[rules.Input], w *ecs.World, settings Settings) {
	share := func(e ecs.Entity) {
		archenet.Set(w, e, archenet.Networked{})
		archenet.Set(w, e, archenet.PredictedByAll{})
	}
	if settings.PredictWithin != 0 {
		share = func(e ecs.Entity) { archenet.Set(w, e, archenet.Networked{}) }
		locate := func(p *box2d.Pose) (x, y, z float32) { return p.X, p.Y, 0 }
		if err := archenet.PredictWithin(server, archenet.Sight[box2d.Pose]{Radius: settings.PredictWithin, Locate: locate}); err != nil {
			panic(err)
		}
	}

	if round := ecs.GetResource[rules.Round](w); round.Start == 0 {
		round.Start = FirstStart
		// The walls are sent, so that a client need not know how long the field is.
		field := rules.NewField(w, settings.Crates)
		for _, e := range field.Fixed {
			archenet.Set(w, e, archenet.Networked{})
		}
		for _, e := range field.Loose {
			share(e)
		}
	}

	server.OnJoin(func(p archenet.Player) {
		team, place, isFree := freeSeat(w)
		if p.Spectator || !isFree || len(server.Owned(p)) > 0 {
			return
		}
		chassis, wheels := rules.NewCar(w, team, place)
		share(chassis)
		server.Own(p, chassis)
		for _, wheel := range wheels {
			archenet.Set(w, wheel, archenet.Networked{})
		}
	})
	archenet.OnEmitted(server, func(goal rules.Goal, _ ecs.Entity) { ecs.GetResource[rules.Score](w).Goals[goal.Scorer]++ })
}

// freeSeat returns the first place that no car has. Places alternate between the teams.
func freeSeat(w *ecs.World) (team rules.Team, place int, isFree bool) {
	var taken []rules.Home
	for query := generic.NewFilter2[rules.Car, rules.Home]().Query(w); query.Next(); {
		_, home := query.Get()
		taken = append(taken, *home)
	}
	for seat := range MaxPlayers {
		if team, place := rules.Team(seat%2), seat/2; !slices.Contains(taken, rules.CarHome(team, place)) {
			return team, place, true
		}
	}
	return 0, 0, false
}

// Settle ends what would go on for long without input, so that the clients can catch up with the server. It slows the
// ball, and freezes the crates that sleep, since a row of stacks falls like dominoes. The rest comes to a stop by itself.
func Settle(w *ecs.World) {
	var loose archenet.Ordered
	for _, e := range loose.Entities(w, ecs.All(ecs.ComponentID[rules.Home](w))) {
		if archenet.Get[rules.Ball](w, e) != nil {
			archenet.Get[box2d.Body](w, e).LinearDamping = 3
		} else if archenet.Get[rules.Crate](w, e) != nil && box2d.Asleep(w, e) {
			archenet.Set(w, e, archenet.Frozen{})
		}
	}
}
