package client

import (
	"time"

	arche "github.com/mlange-42/arche/ecs"

	"github.com/archenet/archenet/internal/pipeline"
	"github.com/archenet/archenet/internal/simulation"
)

// Views is the client's stage "update views". It writes every View for the time of the frame, and then tells the game
// what has happened: entities and their changes first, then the events and messages that may refer to them.
type Views struct {
	pipeline.Stateless
	Sim        *simulation.Simulation
	Connection *Connection
	Level      *Level
	Timing     *Timing
	Mail       *Mail
	Changes    *Changes
	// MaxExtrapolation is how far views run past the newest snapshot before they hold.
	MaxExtrapolation time.Duration

	// drawn is the time that the views show. It never goes back.
	drawn time.Time
}

func (v *Views) Update(*arche.World) {
	v.Changes.collect()
	v.Level.Mirror.ShowDeparted()
	// OnAppear runs first, while an entity whose time has not come still has its views.
	v.Level.Prediction.Roster.Announce()
	if v.Level.loaded {
		v.Refresh(v.Sim.Frame.Now)
	}
	v.Changes.deliver()
	v.Level.Predictor.Announce(v.Sim.Frame.ViewTick, v.Level.hear)
	v.Mail.deliverDue()
	v.Level.Mirror.RemoveDeparted()
}

// Refresh moves every view on to now.
func (v *Views) Refresh(now time.Time) {
	t, frame := v.Timing, v.Sim.Frame
	if v.Connection.Err != nil || !t.Clock.Ready() || v.Sim.WasReset() {
		return
	}
	if v.drawn.IsZero() {
		v.drawn = t.origin
	}
	elapsed := max(0, t.Monotonic.Convert(now).Sub(v.drawn))
	v.drawn = v.drawn.Add(elapsed)
	local := t.localAt(v.drawn)
	frame.ViewTick = max(frame.ViewTick, t.Clock.View(local, t.InTicks(v.MaxExtrapolation)))
	v.Level.Mirror.Interpolate(frame.ViewTick, t.InTicks(v.MaxExtrapolation))
	// Between Updates the next tick may fall due, so views run up to one tick past the newest.
	v.Level.Predictor.Draw(max(0, min(2, t.Clock.Present(local)-float64(v.Sim.Tick.Number))), elapsed)
}
