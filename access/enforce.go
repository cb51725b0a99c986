package access

import (
	"time"

	"github.com/mlange-42/arche/ecs"

	"github.com/archenet/archenet"
	"github.com/archenet/archenet/internal/remote"
)

// Enforce has a server's players count against the guard's limit, and has its bans reach them: a banned player is
// kicked, and nobody resumes from a banned address. It lasts until the server closes.
// Call it before the first Update, on the goroutine that runs the server.
func Enforce[I any](guard *Guard, server *archenet.Server[I]) {
	guard.isEnforced.Store(true)
	e := &enforcer[I]{guard: guard, server: server}
	server.RunEachFrame(e)
	server.OnJoin(e.join)
	server.OnLeave(e.leave)
	server.OnReturn(func(r archenet.Return) error { return guard.checkBans(server.AccountOf(r.Player), r.Address) })
}

// enforcer is the system that keeps one server's roster, and kicks for the guard.
type enforcer[I any] struct {
	guard  *Guard
	server *archenet.Server[I]
	roster *roster
	timer  reviewTimer
}

func (e *enforcer[I]) Initialize(w *ecs.World) {
	e.timer, e.roster = newReviewTimer(w), newRoster()
	// Players who were restored from a save must count before the first Update admits anybody.
	e.review()
	e.guard.mu.Lock()
	defer e.guard.mu.Unlock()
	e.guard.rosters[e.roster] = struct{}{}
}

func (e *enforcer[I]) Update(*ecs.World) {
	if e.timer.isDue() {
		e.review()
	}
}

// review kicks the players who are banned, and has the others counted.
func (e *enforcer[I]) review() {
	for _, p := range e.server.Players() {
		address := e.server.AddressOf(p)
		if err := e.guard.checkBans(e.server.AccountOf(p), address); err != nil {
			e.server.Kick(p, err.Error())
			continue
		}
		e.guard.mu.Lock()
		e.roster.add(p, e.server.AccountOf(p), remote.Network(remote.Host(address)))
		e.guard.mu.Unlock()
	}
	e.guard.mu.Lock()
	defer e.guard.mu.Unlock()
	e.roster.updated = e.guard.now()
}

func (e *enforcer[I]) Finalize(*ecs.World) {
	e.guard.mu.Lock()
	defer e.guard.mu.Unlock()
	delete(e.guard.rosters, e.roster)
}

// join checks the limit again, since another room may have given the last place away after Guard.SignIn saw it,
// and one whom that took for a takeover may have their place in another room.
func (e *enforcer[I]) join(p archenet.Player) {
	network := remote.Network(remote.Host(e.server.AddressOf(p)))
	e.guard.mu.Lock()
	err := e.guard.checkPlace(network)
	if err == nil {
		e.roster.add(p, e.server.AccountOf(p), network)
	}
	e.guard.mu.Unlock()
	if err != nil {
		e.server.Kick(p, err.Error())
	}
}

func (e *enforcer[I]) leave(p archenet.Player, _ error) {
	e.guard.mu.Lock()
	defer e.guard.mu.Unlock()
	e.roster.remove(p, e.server.AccountOf(p))
}

const reviewInterval = 250 * time.Millisecond

// reviewTimer spares most frames a look at every player.
type reviewTimer struct {
	frame *archenet.Frame
	last  time.Time
}

func newReviewTimer(w *ecs.World) reviewTimer {
	return reviewTimer{frame: ecs.GetResource[archenet.Frame](w)}
}

func (t *reviewTimer) isDue() bool {
	if t.frame.Now.Sub(t.last).Abs() < reviewInterval {
		return false
	}
	t.last = t.frame.Now
	return true
}
