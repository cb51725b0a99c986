package rooms

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"net/netip"
	"runtime/debug"
	"sync/atomic"
	"time"

	"github.com/mlange-42/arche/ecs"

	"github.com/archenet/archenet"
	"github.com/archenet/archenet/internal/protocol"
)

// samplePeriod is how often a room reads its server's statistics. Reading them allocates.
const samplePeriod = time.Second

// Room is one match in a host. Use it only from the function that opens it, and from the room's hooks and systems.
type Room struct {
	// Config is what [NewServer] makes the server with. It starts as a copy of the host's, and may be changed until then.
	// Its Restore is set for a room that is carried on from the store, and then its Load is ignored.
	Config archenet.ServerConfig

	host *Host
	name string
	slot int
	// opener is the network of the client who opened the room, if that counts against a limit.
	opener   netip.Prefix
	log      *slog.Logger
	listener *listener
	// stop is closed when the room begins to end.
	stop      chan struct{}
	handOvers chan handOverRequest
	// steps goes up as the room's goroutine enters the game's code and again as it leaves, so it is odd inside.
	steps atomic.Uint64

	// Only the room's goroutine uses these. If isInline, that is the one which calls [Host.Update].
	isInline    bool
	server      server
	tickLength  time.Duration
	updateHooks []func(now time.Time)
	endHooks    []func(error)
	sampledAt   time.Time
	timing      Timing
	saver       saver

	// Only the host's loop uses this.
	watch watch

	status
}

// status is the part of a room that the host's lock guards.
type status struct {
	isOpen, isAbandoned bool
	// ending is set once, when the room begins to end.
	ending      *ending
	maxPlayers  int
	hasAccounts bool
	// accounts has every player's account, even if it is empty.
	accounts map[archenet.PlayerID]string
	holds    []hold
	// firstWait is how long the room waits for its first player. It is zero for one that a client opened.
	firstWait    time.Duration
	hasHadPlayer bool
	sample       sample
}

// server is an [archenet.Server] of any input type.
type server interface {
	Update(now time.Time) error
	Tick() int64
	Stats() archenet.ServerStats
	Save() (*archenet.Save, error)
	HandOver(write func(*archenet.Save) error) error
	Close() error
}

func newRoom(h *Host, name string, slot int, opener netip.Prefix) *Room {
	r := &Room{
		Config: h.config.Server, host: h, name: name, slot: slot, opener: opener,
		log: h.log.With("room", name), listener: &listener{host: h},
		stop: make(chan struct{}), handOvers: make(chan handOverRequest),
		status: status{maxPlayers: h.config.Server.MaxPlayers, accounts: map[archenet.PlayerID]string{}},
	}
	r.Config.Logger = r.log
	r.wrapHooks()
	return r
}

// NewServer makes a room's server, with the room's Config. Call it once, from the function that opens the room.
// The host updates the server and closes it. To end the match sooner, close the server from one of its hooks or systems.
// Rooms may share a game, but not a world.
func NewServer[I any](room *Room, game *archenet.Game[I], world *ecs.World) (*archenet.Server[I], error) {
	if room.server != nil {
		return nil, errors.New("rooms: NewServer was called twice for one room")
	}
	config := room.Config
	if config.Restore != nil {
		config.Load = nil
	}
	if config.SignIn != nil {
		room.keepHeldPlaces(&config)
	}
	s, err := archenet.NewServer(game, world, config)
	if err != nil {
		return nil, err
	}
	room.server, room.tickLength = s, game.TickLength()
	s.Accept(room.listener)

	mu := &room.host.mu
	s.OnJoin(func(p archenet.Player) {
		mu.Lock()
		defer mu.Unlock()
		room.seat(p)
	})
	s.OnLeave(func(p archenet.Player, _ error) {
		mu.Lock()
		defer mu.Unlock()
		delete(room.accounts, p.ID)
	})
	mu.Lock()
	defer mu.Unlock()
	room.maxPlayers = cmp.Or(config.MaxPlayers, defaultMaxPlayers)
	room.hasAccounts = config.SignIn != nil
	for _, restored := range s.Players() {
		room.accounts[restored.ID], room.hasHadPlayer = restored.Account, true
	}
	return s, nil
}

// Name has passed [CheckName].
func (r *Room) Name() string { return r.name }

// OnUpdate has update called after each of the server's Updates, on the room's goroutine. It is the place for what a
// server of its own would do in its loop.
func (r *Room) OnUpdate(update func(now time.Time)) { r.updateHooks = append(r.updateHooks, update) }

// OnEnd has end called when the room is over and its server has closed, even if opening it failed. The error is nil
// unless the room failed, panicked or hung, or is [ErrHandedOver].
// A room that hangs calls it only if it ever returns.
func (r *Room) OnEnd(end func(error)) { r.endHooks = append(r.endHooks, end) }

// run is a room's life on the real clock.
func (r *Room) run() {
	defer r.close()
	if !r.open() {
		return
	}
	due := time.Now()
	timer := time.NewTimer(0)
	defer timer.Stop()
	for !r.isStopped() {
		select {
		case <-r.stop:
			return
		case request := <-r.handOvers:
			r.answer(request)
			continue
		case <-timer.C:
		}
		began := time.Now()
		ticks := r.update(began)
		ended := time.Now()
		due = r.timing.count(due, began, ended, r.tickLength)
		r.report(ticks, ended.Sub(began))
		timer.Reset(due.Sub(ended))
	}
}

// runInline is what run would do up to now, on virtual time.
func (r *Room) runInline(now time.Time, isFirst bool) {
	if isFirst {
		r.isInline, r.Config.AdmitInline = true, true
		r.open()
	}
	if !r.isStopped() {
		began := time.Now()
		ticks := r.update(now)
		r.report(ticks, time.Since(began))
	}
	if r.isStopped() {
		r.close()
	}
}

func (r *Room) isStopped() bool { return isClosed(r.stop) }

// open calls the author's function, and reports whether the room is to run.
func (r *Room) open() bool {
	if r.isStopped() {
		return false
	}
	r.guard(func() {
		err := r.host.open(r)
		if err == nil && r.server == nil {
			err = errors.New("rooms: the function that opens a room returned without calling rooms.NewServer")
		}
		if err != nil {
			r.end(failedToOpen(err))
		}
	})
	if r.isStopped() {
		return false
	}
	r.Config.Restore = nil // it is as large as the world
	r.log.Info("a room opened", "slot", r.slot)
	r.host.mu.Lock()
	defer r.host.mu.Unlock()
	r.isOpen = true
	return true
}

// update returns how many ticks it ran.
func (r *Room) update(now time.Time) (ticks int) {
	r.guard(func() {
		before := r.server.Tick()
		err := r.server.Update(now)
		ticks = int(r.server.Tick() - before)
		if err != nil {
			r.end(stoppedWith(err))
			return
		}
		for _, hook := range r.updateHooks {
			hook(now)
		}
		if now.Sub(r.sampledAt).Abs() >= samplePeriod {
			r.sampledAt = now
			r.takeSample()
		}
		r.saveIfDue(now)
	})
	return ticks
}

// close frees all that the room holds, whatever the game's hooks do.
func (r *Room) close() {
	defer r.host.remove(r)
	r.host.mu.Lock()
	why := r.ending
	// A save that could not be restored is kept. So is an abandoned room's, since another may have the name by now.
	deletesSave := r.host.config.Store != nil && r.isOpen && !r.isAbandoned && why != handedOver
	r.host.mu.Unlock()
	if r.server != nil {
		r.guard(func() { _ = r.server.Close() }) // its only errors are of listeners that the game added
		r.guard(r.takeSample)
	}
	r.listener.closeAll()
	if deletesSave {
		r.guard(func() { <-r.deleteSave().done })
	}
	for _, hook := range r.endHooks {
		r.guard(func() { hook(why.err) })
	}
}

// guard runs the game's code, and ends the room if that panics or ends the goroutine.
func (r *Room) guard(call func()) {
	hasReturned := false
	r.steps.Add(1)
	defer func() {
		r.steps.Add(1)
		if hasReturned {
			return
		}
		cause := protocol.PlainText(fmt.Sprint(cmp.Or(recover(), "runtime.Goexit was called")))
		r.log.Error("a room panicked", "panic", cause, "stack", string(debug.Stack()))
		r.end(panicked(cause))
	}()
	call()
	hasReturned = true
}

// end begins the room's end, unless that has begun.
func (r *Room) end(why *ending) {
	r.host.mu.Lock()
	defer r.host.mu.Unlock()
	r.endLocked(why)
}

func (r *Room) endLocked(why *ending) {
	if r.ending == nil {
		r.ending = why
		r.listener.goodbye.Store(why.goodbye)
		close(r.stop)
	}
}
