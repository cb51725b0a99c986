package client

import (
	"math"
	"time"

	arche "github.com/mlange-42/arche/ecs"

	"github.com/archenet/archenet/internal/pipeline"
	"github.com/archenet/archenet/internal/protocol"
)

// Lag is the system that follows the stage "receive", and fits the client to its round trip. Up to the limit it deepens
// the history and the input log as needed. Beyond the limit it makes the input neutral, and tells the game.
type Lag[I any] struct {
	pipeline.Stateless
	Uplink *Uplink[I]
	Hooks  []func(overLimit bool)
	// HasFixedHistory is whether the game has chosen the history's depth.
	HasFixedHistory bool
	MaxInputDelay   int

	isOverLimit bool
	lastFrame   time.Time
}

func (l *Lag[I]) Update(*arche.World) {
	u := l.Uplink
	if u.Timing.Clock.Ready() {
		l.deepen()
	}
	// A silence in which this client stood still says nothing of the link.
	const longestFrame = 2 * time.Second
	if u.Timing.now.Sub(l.lastFrame) > longestFrame {
		u.roundTrip.StopWaiting()
	}
	l.lastFrame = u.Timing.now

	isOverLimit := u.serverSaysLagging || u.roundTrip.Silence(u.Timing.now) > protocol.MaxLag
	for _, local := range u.Locals.Playing {
		local.Sampler.Neutral = isOverLimit
		local.Sampler.Deepen(u.Level.Prediction.InputDepth + l.MaxInputDelay + 1)
	}
	if isOverLimit == l.isOverLimit {
		return
	}
	l.isOverLimit, u.Sampler.Neutral = isOverLimit, isOverLimit
	u.Connection.Log.Info("the lag passed the limit", "over", isOverLimit)
	for _, hook := range l.Hooks {
		hook(isOverLimit)
	}
}

func (l *Lag[I]) deepen() {
	timing, level := l.Uplink.Timing, l.Uplink.Level
	config, second := &level.Prediction, level.Prediction.World.TickRate
	// The lead is longer than the round trip by the margins for jitter and loss.
	lead := min(timing.Clock.Lead(), timing.InTicks(protocol.MaxLag*3/2))
	// Room for a quarter of a second of lost snapshots, in whole seconds so that it seldom grows.
	needed := second * int(math.Ceil(lead/float64(second)+0.25))
	depth, inputDepth := config.Depth, max(config.InputDepth, needed+second)
	if !l.HasFixedHistory {
		depth = max(depth, needed)
	}
	if depth == config.Depth && inputDepth == config.InputDepth {
		return
	}
	config.Depth, config.InputDepth = depth, inputDepth
	level.Predictor.Deepen(depth, inputDepth)
	l.Uplink.Sampler.Deepen(inputDepth + l.MaxInputDelay + 1)
}
