package match

import (
	"time"

	"github.com/mlange-42/arche/ecs"

	"github.com/archenet/archenet"
)

// Description is what a match needs to know about a game whose input is I. NewGame, Open and NewBot are required.
type Description[I any] struct {
	// NewGame returns a new Game on each call.
	NewGame func() *archenet.Game[I]
	// Settings is stored in a recording as JSON, so that the same Game can be made to play it.
	Settings any
	// MaxLocalPlayers is how many players one connection may have, unless the Config says. Default: 1.
	MaxLocalPlayers int
	// Open fills the server's world and sets its hooks, before anybody joins.
	Open func(server *archenet.Server[I], world *ecs.World)
	// NewBot makes the bot that plays on a client, which has not connected yet. The same seed must make the same choices.
	NewBot func(client *archenet.Client[I], world *ecs.World, seed uint64) Bot[I]
	// Rest stops whatever still changes in the server's world without input, so that the clients can catch up with it.
	Rest func(world *ecs.World)
	// SimMeter and VisitMeter add the game's own keys to the reports of [Simulate] and [Visit]. They are called before
	// the match has a server or bots, so they may add systems to its Game.
	SimMeter, VisitMeter func(*Match[I]) Meter
}

// Bot decides one player's input.
type Bot[I any] interface {
	// Input is called before each of the client's frames, with the time since the match began. It is called while the
	// client is still connecting too, but not during a stall or the cool-down.
	Input(now time.Duration) I
}

// Meter measures what only the game knows. Each field is optional.
type Meter struct {
	// Start is called when the warm-up ends, and Stop when Duration has passed.
	Start, Stop func()
	// Linger has [Visit] wait for the server's answers to the bots' last inputs. [Simulate] always does.
	Linger bool
	// LateJoin has [Simulate] let one more client join when the bots have stopped, and before the world is brought to
	// rest. It is given the payload that this client received until it had the whole world.
	LateJoin func(bytes int64)
	// Pending says what the bots still wait for, or returns nil. Until it does, [Simulate]'s match has not converged.
	// [Visit] stops its bots and waits for that too, for at most 20 s.
	Pending func() error
	// Report is called last, before anybody leaves. It returns a struct that embeds the shared report, or each of its
	// parts, beside the game's own fields. Their json tags are their keys.
	Report func(shared Report) any
}

// Game returns a new Game, with the tools that config asks for.
func (d Description[I]) Game(config Config) *archenet.Game[I] {
	game := d.NewGame()
	if config.Audit {
		game = game.With(archenet.Audit())
	}
	if config.Explain {
		game = game.With(archenet.Explain())
	}
	return game
}

// meter returns what newMeter makes, or the zero Meter if newMeter is nil.
func (m *Match[I]) meter(newMeter func(*Match[I]) Meter) Meter {
	if newMeter == nil {
		return Meter{}
	}
	return newMeter(m)
}

// result adds the game's keys to a report.
func (m Meter) result(shared Report) Result {
	if m.Report == nil {
		return Result{Report: shared, Full: shared}
	}
	return Result{Report: shared, Full: m.Report(shared)}
}
