// Package rules is the arena's game, with no networking and no drawing in it.
//
//   - To see what is sent, what is predicted and what runs where, start at [NewGame].
//   - To steer a player, see [Input]. To draw one, see [Position], [Fighter] and the events [Burst], [Beam] and [Hit].
//   - To draw the level, see [Obstacles] and [Current].
//   - To put a player in a server's world, see [Spawn].
//   - For how long a name or a line of chat may be, see [TextLimit].
package rules

import (
	"cmp"

	"github.com/mlange-42/arche/ecs"

	"github.com/archenet/archenet"
)

// Model is how input travels and how a wrong prediction is put right.
type Model string

const (
	// EveryTick sends input on every tick, and rolls back.
	EveryTick Model = "tick"
	// Held sends input when it changes, and rolls back.
	Held Model = "held"
	// Blend sends input when it changes, and eases toward the server's state. Flails and bolts are not predicted.
	Blend Model = "blend"
)

// Settings choose a variant of the game. The zero value is the usual one.
type Settings struct {
	// Model, TickRate and ForgetStamina must be the same on the server and its clients. Defaults: EveryTick, 60.
	Model    Model
	TickRate int
	// ForgetStamina leaves [Stamina] unmarked. That is a mistake, kept to show what it looks like.
	ForgetStamina bool

	// Calm lets nothing pass between players. NoRewind judges beams by the present. Only a server heeds these.
	Calm, NoRewind bool

	// shortText is set in the settings of an old recording. See [Settings.UnmarshalJSON].
	shortText bool
}

// NewGame describes the game. The server and every client build the same one.
func NewGame(s Settings) *archenet.Game[Input] {
	options := []archenet.GameOption{archenet.TickRate(cmp.Or(s.TickRate, 60))}
	if s.Model == Held || s.Model == Blend {
		options = append(options, archenet.SendOnChange())
	}
	// The library cannot tell blend from held by the wire alone, so the version names the model.
	options = append(options, archenet.Version("arena 1, -input "+string(cmp.Or(s.Model, EveryTick))))
	g := archenet.NewGame[Input](options...)

	// predicted adds what the model needs to the options of a predicted component.
	predicted := func(options ...archenet.Option) []archenet.Option {
		if s.Model == Blend {
			return append(options, archenet.Blended())
		}
		return options
	}
	if s.ForgetStamina {
		g.RunOnClient(newOwnStamina)
	} else {
		archenet.Reconcile[Stamina](g, predicted(archenet.OwnerOnly())...)
	}
	archenet.Reconcile[Velocity](g, predicted(archenet.OwnerOnly())...)
	archenet.Reconcile[Weapons](g, predicted(archenet.OwnerOnly())...)
	archenet.Reconcile[Bolt](g, predicted()...)
	archenet.Reconcile[Halted](g, predicted()...)
	archenet.Replicate[Fighter](g)
	archenet.Replicate[Name](g, s.tagsIfShortText(shortName))
	archenet.Replicate[Flail](g)
	archenet.Recorded[LastBlow](g)

	archenet.Event[Burst](g)
	archenet.Event[Beam](g)
	archenet.Event[Hit](g)
	archenet.Message[Say](g, s.tagsIfShortText(shortSay))
	archenet.Message[Chat](g, s.tagsIfShortText(shortChat))

	if s.Model == Blend {
		archenet.Blend(g, archenet.Blending[Position, Input]{Advance: advance}, archenet.Interpolate())
	} else {
		archenet.Reconcile[Position](g, archenet.Interpolate(), archenet.Smooth())
		g.Simulate(newMove)
	}
	g.Simulate(newSwing)
	g.Simulate(newFire)
	g.Simulate(newFly)
	if !s.Calm {
		g.RunOnServer(func() archenet.System { return &referee{rewinds: !s.NoRewind} })
	}
	return g
}

// system holds the resources that every system here reads.
type system struct {
	tick     *archenet.Tick
	commands *archenet.Commands
}

func (s *system) Initialize(w *ecs.World) {
	s.tick, s.commands = ecs.GetResource[archenet.Tick](w), ecs.GetResource[archenet.Commands](w)
}

func (s *system) Finalize(*ecs.World) {}

// since is the seconds from a tick to the running one.
func (s *system) since(tick int64) float32 { return float32(s.tick.Number-tick) * s.tick.Delta }
