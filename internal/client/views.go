package client

import (
	"time"

	arche "github.com/mlange-42/arche/ecs"

	"github.com/archenet/archenet/ecs"
	"github.com/archenet/archenet/internal/drawn"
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
	Actions    *Actions
	Changes    *Changes
	// MaxExtrapolation is how far views run past the newest snapshot before they hold.
	MaxExtrapolation time.Duration

	// Times says what the views were last made from.
	Times drawn.Times
	// NetTime is the view time, in network ticks.
	NetTime float64

	// drawnAt is the time that the views show. It never goes back.
	drawnAt time.Time
}

func (v *Views) Update(*arche.World) {
	v.Sim.World.ExpireMemos()
	v.Changes.collect()
	v.Level.Mirror.ShowDeparted()
	// OnAppear runs first, while an entity whose time has not come still has its views.
	v.Level.Prediction.Roster.Announce()
	if v.Level.loaded {
		v.Refresh(v.Sim.Frame.Now)
	}
	v.Changes.deliver()
	v.Level.Predictor.Announce(v.NetTime, v.Level.hear)
	v.Mail.deliverDue()
	v.Actions.deliverDue(v.NetTime)
	v.Level.Mirror.RemoveDeparted()
}

// GoBack lets the view time start again from an earlier tick.
func (v *Views) GoBack() { v.NetTime, v.Times, v.Sim.Frame.ViewTick = 0, drawn.Times{}, 0 }

// Refresh moves every view on to now.
func (v *Views) Refresh(now time.Time) {
	t, frame := v.Timing, v.Sim.Frame
	if v.Connection.Err != nil || !t.Clock.Ready() || v.Sim.WasReset() {
		return
	}
	if v.drawnAt.IsZero() {
		v.drawnAt = t.origin
	}
	elapsed := max(0, t.Monotonic.Convert(now).Sub(v.drawnAt))
	v.drawnAt = v.drawnAt.Add(elapsed)
	local := t.localAt(v.drawnAt)
	v.NetTime = max(v.NetTime, t.Clock.View(local, t.InTicks(v.MaxExtrapolation)))
	frame.ViewTick = max(frame.ViewTick, v.Sim.World.Timeline.TimeAt(v.NetTime))
	v.Level.Mirror.Interpolate(v.NetTime, t.InTicks(v.MaxExtrapolation))
	// Between Updates the next tick may fall due, so views run up to one tick past the newest.
	between := max(0, min(2, t.Clock.Present(local)-float64(ecs.NetTick(v.Sim.Tick))))
	v.Level.Predictor.Draw(between, elapsed)
	v.Level.Predictor.DrawTouches(v.NetTime)

	if v.Times.Base != t.SnapshotTick {
		v.Times.Base, v.Times.PresentAtBase = t.SnapshotTick, v.Times.Present
	}
	v.Times.Present = float64(ecs.NetTick(v.Sim.Tick)-1) + between
	v.Times.From, v.Times.To = t.arrived.around(v.NetTime)
}
