package rooms

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/archenet/archenet"
	"github.com/archenet/archenet/internal/clock"
	"github.com/archenet/archenet/internal/protocol"
	"github.com/archenet/archenet/transport"
)

// Listeners cannot be waited on, so Run polls them: slowly, unless somebody is on their way to a room.
const (
	idlePoll = 50 * time.Millisecond
	busyPoll = 4 * time.Millisecond
)

// Host routes each connection to its room, and opens and ends the rooms. Any goroutine may call its methods.
type Host struct {
	config     Config
	open       func(*Room) error
	log        *slog.Logger
	heartbeats atomic.Uint64
	tickHooks  atomic.Pointer[[]func(Ticks)]
	// running is closed when Run begins, and done when the host has closed.
	running, done chan struct{}

	// loop is a lock that Run or Update holds, and guards the fields down to mu. Waiting for a channel, unlike a mutex,
	// lets the time pass in testing/synctest.
	loop chan struct{}
	// isVirtual is whether Update drives the host, so that rooms and hooks run inline.
	isVirtual bool
	monotonic clock.Monotonic
	now       time.Time
	router    router
	// closeErr is set before done is closed.
	closeErr error

	// mu guards the rest, and each room's status. It is never held while the game's code runs.
	mu        sync.Mutex
	listeners []transport.Listener
	// slots has every room whose code may still run, and nil where there is none. byName leaves out those that hung.
	slots  []*Room
	byName map[string]*Room
	// draining is set for good by Drain and Close. When drainLeft has run out, the rooms that remain are ended.
	draining  bool
	drainLeft time.Duration
	// lastEnding is how those rooms end, and what later clients are told.
	lastEnding *ending
	// isHandingOver keeps rooms from opening, and from ending for want of time, while they are saved.
	isHandingOver bool
	counts        counts
}

// New returns a host that nobody can reach until it is given a listener with [Host.Accept].
//
// open is called for each new room, on that room's goroutine. It makes a world, calls [NewServer], and sets the
// server's hooks. If it fails, those who wait for the room are refused. They are told its error only if that is an
// [*archenet.EndError].
func New(config Config, open func(*Room) error) (*Host, error) {
	if open == nil {
		return nil, errors.New("rooms: the function that opens a room is nil")
	}
	config, err := config.withDefaults()
	if err != nil {
		return nil, err
	}
	h := &Host{
		config: config, open: open, log: config.Server.Logger,
		done: make(chan struct{}), running: make(chan struct{}), loop: make(chan struct{}, 1), lastEnding: shutDown,
		byName: map[string]*Room{}, counts: newCounts(),
	}
	h.router.host = h
	h.tickHooks.Store(new([]func(Ticks)))
	if config.Store != nil {
		if err := h.restoreRooms(); err != nil {
			return nil, err
		}
	}
	return h, nil
}

// Accept lets players in through a listener, such as [transport.ListenKCP]'s. The host closes it.
func (h *Host) Accept(listener transport.Listener) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.listeners = append(h.listeners, listener)
}

// Address is what clients dial to reach the first listener: for KCP, host:port#fingerprint.
func (h *Host) Address() string {
	listeners := h.allListeners()
	if len(listeners) == 0 {
		return ""
	}
	return listeners[0].Address()
}

// allListeners returns a slice that stays valid, since listeners are only appended.
func (h *Host) allListeners() []transport.Listener {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.listeners
}

// Heartbeats counts the passes of the loop that routes players and watches the rooms, about 20 a second or more.
// A health check should fail if it stops growing. A room that hangs does not stop it.
func (h *Host) Heartbeats() uint64 { return h.heartbeats.Load() }

// Run serves on the real clock, with a goroutine for each room. It returns when the host has drained or closed.
// The end of ctx closes it. The error is that of closing the listeners.
func (h *Host) Run(ctx context.Context) error {
	h.loop <- struct{}{}
	defer func() { <-h.loop }()
	if h.isDone() {
		return h.closeErr
	}
	if h.isVirtual {
		return errors.New("rooms: Run was called after Update: drive a host with one or the other")
	}
	close(h.running)
	defer context.AfterFunc(ctx, func() { h.Drain(0) })()
	for !h.isDone() {
		h.update(time.Now())
		switch {
		case h.isDone():
		case len(h.router.arrivals) > 0:
			time.Sleep(busyPoll)
		default:
			time.Sleep(idlePoll)
		}
	}
	return h.closeErr
}

// Update takes the place of [Host.Run] on virtual time. It runs every room and hook on the caller's goroutine, in a
// fixed order, so a hang is not caught. Once the host has drained or closed, it returns [archenet.ErrShutdown].
func (h *Host) Update(now time.Time) error {
	select {
	case h.loop <- struct{}{}:
	default:
		return errors.New("rooms: Update was called while Run or another Update runs")
	}
	defer func() { <-h.loop }()
	h.isVirtual = true
	if !h.isDone() {
		h.update(now)
	}
	if h.isDone() {
		return archenet.ErrShutdown
	}
	return nil
}

// update is one pass of the host's loop.
func (h *Host) update(now time.Time) {
	elapsed := h.advanceClock(now)
	h.router.update()
	for _, r := range h.allRooms() {
		h.supervise(r, elapsed)
	}
	h.shutDownIfDrained()
	h.heartbeats.Add(1)
}

func (h *Host) advanceClock(now time.Time) (elapsed time.Duration) {
	isFirst, before := h.heartbeats.Load() == 0, h.now
	h.now = h.monotonic.Advance(now)
	if !isFirst {
		elapsed = h.now.Sub(before)
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	h.drainLeft = max(0, h.drainLeft-elapsed)
	return elapsed
}

// allRooms returns the rooms in the order of their slots.
func (h *Host) allRooms() []*Room {
	h.mu.Lock()
	defer h.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(h.slots), func(r *Room) bool { return r == nil })
}

// Drain stops the host from opening rooms, and returns at once. Matches go on, and players may still join and resume
// them. Each room ends as soon as it is empty and expects nobody, and those that remain after the time given are closed.
// Then the host closes, and [Host.Run] returns. A later call can bring that time nearer, and never puts it off.
func (h *Host) Drain(within time.Duration) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if !h.draining || within < h.drainLeft {
		h.draining, h.drainLeft = true, max(0, within)
	}
}

// isClosing reports whether the time for draining is up. It needs the host's lock.
func (h *Host) isClosing() bool { return h.draining && h.drainLeft == 0 }

// Draining reports whether the host has stopped opening rooms.
func (h *Host) Draining() bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.draining
}

// Close says goodbye to every player, ends every room and closes the listeners. It waits for that, so a room's own
// code must call Drain(0) in its place.
func (h *Host) Close() error {
	h.Drain(0)
	h.loop <- struct{}{}
	defer func() { <-h.loop }()
	// Run returns only when the host is done, so any room that is left has no goroutine.
	h.isVirtual = true
	for !h.isDone() {
		h.update(h.now)
	}
	return h.closeErr
}

// Done is closed when the host has drained or closed.
func (h *Host) Done() <-chan struct{} { return h.done }

func (h *Host) isDone() bool { return isClosed(h.done) }

func isClosed(signal <-chan struct{}) bool {
	select {
	case <-signal:
		return true
	default:
		return false
	}
}

func (h *Host) shutDownIfDrained() {
	h.mu.Lock()
	hasDrained, goodbye := h.draining && len(h.byName) == 0, h.lastEnding.goodbye
	h.mu.Unlock()
	if !hasDrained {
		return
	}
	h.router.refuseAll(goodbye)
	for _, listener := range h.allListeners() {
		for conn, ok := listener.Accept(); ok; conn, ok = listener.Accept() {
			protocol.SayGoodbye(conn, goodbye)
		}
		h.closeErr = errors.Join(h.closeErr, listener.Close())
	}
	close(h.done)
}
