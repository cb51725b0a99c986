package access

import (
	"fmt"
	"time"

	"github.com/mlange-42/arche/ecs"

	"github.com/archenet/archenet"
)

// KickIdle has a server kick each player whose Server.IdleFor reaches limit. Spectators may be idle, and so may anybody
// for whom mayIdle returns true, such as a host or a player between rounds: their time starts when that ends.
// mayIdle may be nil, and is called inside Update. KickIdle panics unless limit is positive.
func KickIdle[I any](server *archenet.Server[I], limit time.Duration, mayIdle func(archenet.Player) bool) {
	if limit <= 0 {
		panic(fmt.Sprintf("access: KickIdle's limit is %v: give a positive time, or do not call it", limit))
	}
	idle := &idleKicker[I]{server: server, limit: limit, mayIdle: mayIdle, excused: map[archenet.PlayerID]time.Time{}}
	server.RunEachFrame(idle)
	server.OnLeave(func(p archenet.Player, _ error) { delete(idle.excused, p.ID) })
}

// idleKicker is the system behind [KickIdle].
type idleKicker[I any] struct {
	server  *archenet.Server[I]
	limit   time.Duration
	mayIdle func(archenet.Player) bool
	// excused has when each player last might be idle.
	excused map[archenet.PlayerID]time.Time
	timer   reviewTimer
}

func (t *idleKicker[I]) Initialize(w *ecs.World) { t.timer = newReviewTimer(w) }

func (t *idleKicker[I]) Update(*ecs.World) {
	if !t.timer.isDue() {
		return
	}
	now := t.timer.frame.Now
	for _, p := range t.server.Players() {
		if p.Spectator || t.mayIdle != nil && t.mayIdle(p) {
			t.excused[p.ID] = now
		} else if min(t.server.IdleFor(p), now.Sub(t.excused[p.ID])) >= t.limit {
			t.server.Kick(p, fmt.Sprintf("you were idle for %v", t.limit))
		}
	}
}

func (*idleKicker[I]) Finalize(*ecs.World) {}
