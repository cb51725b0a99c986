package rooms

import (
	"cmp"
	"errors"
	"fmt"
	"runtime/debug"
	"time"

	"github.com/archenet/archenet/internal/protocol"
)

// samplePeriod is how often a room reads its server's statistics. Reading them allocates.
const samplePeriod = time.Second

// run is a room's life on the real clock.
func (r *Room) run() {
	defer r.close()
	if !r.open() {
		return
	}
	var due time.Time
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
		if due.IsZero() {
			due = began // the server counts its ticks from its first update too
		}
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
