package match

import (
	"github.com/mlange-42/arche/ecs"
	"github.com/mlange-42/arche/generic"

	"github.com/archenet/archenet"
	"github.com/archenet/archenet/examples/arena/rules"
	shared "github.com/archenet/archenet/examples/internal/match"
)

// meter counts what the library's statistics cannot know: what the players did in the game.
// It reads the worlds of a server and of clients that share its goroutine, and changes nothing.
type meter struct {
	on bool
	// jumps are counted even while the meter is off, because a press reaches the server some time after it is made.
	jumps, sprintTicks   int64
	stepLength, ownError shared.Mean
	// last is where each player who was on their feet stood on the server, a tick ago.
	last map[archenet.PlayerID]rules.Point
	// unpaired holds where one side put a player, until the other side reaches that tick.
	unpaired map[playerTick]rules.Point
}

type playerTick struct {
	player archenet.PlayerID
	tick   int64
}

// newMeter adds a meter's systems to the game.
func newMeter(game *archenet.Game[rules.Input]) *meter {
	m := &meter{last: map[archenet.PlayerID]rules.Point{}, unpaired: map[playerTick]rules.Point{}}
	game.RunOnServer(m.watchServer)
	game.RunOnClient(m.watchClient)
	return m
}

func (m *meter) watchServer() archenet.System {
	players := generic.NewFilter5[archenet.Owner, rules.Position, rules.Fighter, rules.Stamina, rules.Input]()
	return archenet.SystemFunc(func(w *ecs.World) {
		for query := players.Query(w); query.Next(); {
			owner, position, fighter, stamina, input := query.Get()
			if input.Jump {
				m.jumps++
			}
			m.pair(w, owner.Player, position.Point)
			if last, wasUp := m.last[owner.Player]; m.on && wasUp {
				m.stepLength.Add(float64(position.Minus(last).Length()))
				if stamina.Sprinting {
					m.sprintTicks++
				}
			}
			m.last[owner.Player] = position.Point
			if fighter.Health == 0 {
				delete(m.last, owner.Player)
			}
		}
	})
}

func (m *meter) watchClient() archenet.System {
	mine := generic.NewFilter2[archenet.Owner, rules.Position]().With(generic.T[rules.Fighter](), generic.T[archenet.Mine]())
	return archenet.SystemFunc(func(w *ecs.World) {
		for query := mine.Query(w); query.Next(); {
			owner, position := query.Get()
			m.pair(w, owner.Player, position.Point)
		}
	})
}

// pair notes where one side has a player on this tick, and measures the gap once both sides have said.
func (m *meter) pair(w *ecs.World, player archenet.PlayerID, place rules.Point) {
	at := playerTick{player, ecs.GetResource[archenet.Tick](w).Number}
	other, found := m.unpaired[at]
	if !found {
		m.unpaired[at] = place
		return
	}
	delete(m.unpaired, at)
	if m.on {
		m.ownError.Add(float64(place.Minus(other).Length()))
	}
}
