package match

import (
	"github.com/mlange-42/arche/ecs"
	"github.com/mlange-42/arche/generic"

	"github.com/archenet/archenet"
	"github.com/archenet/archenet/examples/arena/rules"
)

// meter counts what the library's statistics cannot know: what the players did in the game.
// It reads the worlds of a server and of clients that share its goroutine, and changes nothing.
type meter struct {
	on bool
	// jumps are counted even while the meter is off, because a press reaches the server some time after it is made.
	jumps, sprintTicks   int64
	stepLength, ownError mean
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
				m.stepLength.add(float64(position.Minus(last).Length()))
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
		m.ownError.add(float64(place.Minus(other).Length()))
	}
}

// report returns the meter's keys. earlyJumps were pressed before it was switched on.
func (m *meter) report(earlyJumps int64) *ServerSide {
	return &ServerSide{
		PulsesApplied: m.jumps - earlyJumps,
		DistanceMoved: m.stepLength.sum,
		SprintTicks:   m.sprintTicks,
		OwnErrorTicks: ratio(m.ownError.value(), m.stepLength.value()),
	}
}

type mean struct {
	sum   float64
	count int
}

func (m *mean) add(value float64) { m.sum, m.count = m.sum+value, m.count+1 }

func (m *mean) value() float64 { return ratio(m.sum, m.count) }

// ratio is a over b, or zero if there was nothing to measure.
func ratio[A, B int | int64 | float64](a A, b B) float64 {
	if b == 0 {
		return 0
	}
	return float64(a) / float64(b)
}
