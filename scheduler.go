package archenet

import (
	"time"

	arche "github.com/mlange-42/arche/ecs"

	"github.com/archenet/archenet/transport"
)

// UISystem has the same methods as arche-model's.
type UISystem interface {
	InitializeUI(w *arche.World)
	UpdateUI(w *arche.World)
	PostUpdateUI(w *arche.World)
	FinalizeUI(w *arche.World)
}

// System returns the server as one system for an arche-model scheduler. Its Finalize says goodbye.
// A nil clock is time.Now. If the server stops, [Server.Err] says why.
func (s *Server[I]) System(clock func() time.Time) System {
	return &scheduled{orNow(clock), func(now time.Time) { _ = s.Update(now) }, func() { _ = s.Close() }}
}

// UISystem returns a UI system that stands in while the model is paused: no tick runs, but players still join,
// leave, resume and send messages.
func (s *Server[I]) UISystem(clock func() time.Time) UISystem {
	return &scheduledUI{orNow(clock), func(now time.Time) {
		if now.Sub(s.lastUpdate) > maxCatchUp {
			s.updatePaused(now)
			return
		}
		for _, seat := range s.seats {
			if seat.conn != nil {
				seat.conn.Update(now)
			}
		}
	}}
}

// Err is why the server has closed, or nil.
func (s *Server[I]) Err() error { return s.err }

// System returns the client as one system for an arche-model scheduler. Its Finalize says goodbye.
// A nil clock is time.Now. If the client stops, [Client.Err] says why.
func (c *Client[I]) System(clock func() time.Time) System {
	return &scheduled{orNow(clock), func(now time.Time) { _ = c.Update(now) }, c.Close}
}

// UISystem returns a UI system that refreshes the views for each frame, and keeps the link alive while the model
// is paused. Add it before the UI systems that draw.
func (c *Client[I]) UISystem(clock func() time.Time) UISystem {
	return &scheduledUI{orNow(clock), func(now time.Time) {
		for _, conn := range [...]transport.Conn{c.conn, c.attempt} {
			if conn != nil {
				conn.Update(now)
			}
		}
		c.RefreshViews(now)
	}}
}

func orNow(clock func() time.Time) func() time.Time {
	if clock == nil {
		return time.Now
	}
	return clock
}

// scheduled is used by pointer, because arche-model finds a system to remove with ==.
type scheduled struct {
	clock  func() time.Time
	update func(now time.Time)
	close  func()
}

func (s *scheduled) Initialize(*arche.World) {}
func (s *scheduled) Update(*arche.World)     { s.update(s.clock()) }
func (s *scheduled) Finalize(*arche.World)   { s.close() }

type scheduledUI struct {
	clock  func() time.Time
	update func(now time.Time)
}

func (s *scheduledUI) InitializeUI(*arche.World) {}
func (s *scheduledUI) UpdateUI(*arche.World)     { s.update(s.clock()) }
func (s *scheduledUI) PostUpdateUI(*arche.World) {}
func (s *scheduledUI) FinalizeUI(*arche.World)   {}
