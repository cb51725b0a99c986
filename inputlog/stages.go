package inputlog

import (
	arche "github.com/mlange-42/arche/ecs"

	"github.com/archenet/archenet/ecs"
	"github.com/archenet/archenet/internal/resource"
)

// Buffers is the server's resource that has each player's [Buffer].
//
// Internal: games do not need this.
type Buffers[I any] map[ecs.PlayerID]*Buffer[I]

// LogOf returns a player's log, for [Steering.Follow].
func (b Buffers[I]) LogOf(player ecs.PlayerID) (Log[I], bool) {
	if buffer := b[player]; buffer != nil {
		return buffer.Log(), true
	}
	return Log[I]{}, false
}

// NewApplySystem returns the server's stage "apply input". It reads the resources [Buffers] and Tick, and writes the
// input, [Log], Press and [Guess] of each owned entity.
//
// Internal: games do not need this. Use archenet.StageApplyInput.
func NewApplySystem[I any](steering *Steering[I]) ecs.System {
	return &applySystem[I]{steering: steering, tick: arche.GetResource[ecs.Tick](steering.world.World)}
}

type applySystem[I any] struct {
	resource.User[Buffers[I]]
	steering *Steering[I]
	tick     *ecs.Tick
}

func (s *applySystem[I]) Update(w *arche.World) {
	buffers := *resource.Of(&s.User, w)
	for _, buffer := range buffers {
		buffer.Next(ecs.NetTick(s.tick))
	}
	s.steering.Follow(buffers.LogOf)
	s.steering.Update()
}
