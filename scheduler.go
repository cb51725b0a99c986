package archenet

import (
	"time"

	arche "github.com/mlange-42/arche/ecs"

	"github.com/archenet/archenet/internal/pipeline"
	"github.com/archenet/archenet/internal/server"
)

// UISystem has the same methods as arche-model's.
type UISystem interface {
	InitializeUI(w *arche.World)
	UpdateUI(w *arche.World)
	PostUpdateUI(w *arche.World)
	FinalizeUI(w *arche.World)
}

// System returns the server as one system for an arche-model scheduler. It is [Server.Stages] in one.
// Its Finalize says goodbye.
// A nil clock is time.Now. If the server stops, [Server.Err] says why.
func (s *Server[I]) System(clock func() time.Time) System {
	return &scheduled{func() { _ = s.Update(orNow(clock)()) }, func() { _ = s.Close() }}
}

// ServerStages are a server's outer stages, as systems for a scheduler. Add both, in this order, with your own
// systems anywhere between them. One that runs out of turn stops the server, and [Server.Err] names it.
type ServerStages struct {
	// Receive reads the clock for the frame.
	Receive System
	// Ticks' Finalize says goodbye.
	Ticks System
}

// Stages returns what Update runs, as separate systems. A nil clock is time.Now.
func (s *Server[I]) Stages(clock func() time.Time) ServerStages {
	systems := s.scheduleStages(clock, s.beginFrame, func() { _ = s.Close() })
	return ServerStages{Receive: systems[0], Ticks: systems[1]}
}

// UISystem returns a UI system that stands in while the model is paused: no tick runs, but players still join,
// leave, resume and send messages.
func (s *Server[I]) UISystem(clock func() time.Time) UISystem {
	return &scheduledUI{orNow(clock), func(now time.Time) {
		s.clock.Wait(now)
		if s.clock.IsPaused() && !s.closed && !s.stages.InFrame() {
			s.sim.Frame.Now = now
			s.guard(pipeline.Sequence{s.stages.Find(string(StageReceive)), server.EndFrame[I]{Sessions: s.sessions}})
			return
		}
		for _, session := range s.sessions.All {
			if session.Conn != nil {
				session.Conn.Update(s.clock.Now)
			}
		}
	}}
}

// System returns the client as one system for an arche-model scheduler. It is [Client.Stages] in one.
// Its Finalize says goodbye.
// A nil clock is time.Now. If the client stops, [Client.Err] says why.
func (c *Client[I]) System(clock func() time.Time) System {
	return &scheduled{func() { _ = c.Update(orNow(clock)()) }, c.Close}
}

// ClientStages are a client's outer stages, as systems for a scheduler. Add all, in this order, with your own
// systems anywhere between them. One that runs out of turn stops the client, and [Client.Err] names it.
type ClientStages struct {
	// Receive reads the clock for the frame.
	Receive, Reconcile, Ticks, Send System
	// UpdateViews' Finalize says goodbye.
	UpdateViews System
}

// Stages returns what Update runs, as separate systems. A nil clock is time.Now.
func (c *Client[I]) Stages(clock func() time.Time) ClientStages {
	systems := c.scheduleStages(clock, c.beginFrame, c.Close)
	return ClientStages{Receive: systems[0], Reconcile: systems[1], Ticks: systems[2], Send: systems[3], UpdateViews: systems[4]}
}

// UISystem returns a UI system that refreshes the views for each frame, and keeps the link alive while the model
// is paused. Add it before the UI systems that draw.
func (c *Client[I]) UISystem(clock func() time.Time) UISystem {
	return &scheduledUI{orNow(clock), func(now time.Time) {
		c.connection.KeepAlive(c.timing.Monotonic.Advance(now))
		c.RefreshViews(now)
	}}
}

// scheduleStages returns a system for each outer stage. The first begins the frame, and the last one's Finalize closes.
func (e *endpoint[I]) scheduleStages(clock func() time.Time, beginFrame func(now time.Time), close func()) (systems []System) {
	for i := range e.stages.Stages {
		system := &scheduled{update: func() { e.runStage(i) }, close: func() {}}
		if i == 0 {
			system.update = func() {
				beginFrame(orNow(clock)())
				e.runStage(i)
			}
		}
		if i == len(e.stages.Stages)-1 {
			system.close = close
		}
		systems = append(systems, system)
	}
	return systems
}

func orNow(clock func() time.Time) func() time.Time {
	if clock == nil {
		return time.Now
	}
	return clock
}

// scheduled is used by pointer, because arche-model finds a system to remove with ==.
type scheduled struct {
	update, close func()
}

func (s *scheduled) Initialize(*arche.World) {}
func (s *scheduled) Update(*arche.World)     { s.update() }
func (s *scheduled) Finalize(*arche.World)   { s.close() }

type scheduledUI struct {
	clock  func() time.Time
	update func(now time.Time)
}

func (s *scheduledUI) InitializeUI(*arche.World) {}
func (s *scheduledUI) UpdateUI(*arche.World)     { s.update(s.clock()) }
func (s *scheduledUI) PostUpdateUI(*arche.World) {}
func (s *scheduledUI) FinalizeUI(*arche.World)   {}
