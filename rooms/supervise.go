package rooms

import "time"

// maxStallPerPass keeps a pause of the whole process, as in a debugger, from looking like a hang of every room.
const maxStallPerPass = 250 * time.Millisecond

// watch is what the host's loop keeps about a room.
type watch struct {
	isStarted bool
	// waiting counts the connections that the router holds for the room.
	waiting int
	// emptyFor is how long the room has had no player.
	emptyFor time.Duration
	// stalledFor is how long the room's count of steps has been at the odd value steps.
	steps      uint64
	stalledFor time.Duration
}

// supervise starts a new room, and ends one whose time is up.
func (h *Host) supervise(r *Room, elapsed time.Duration) {
	isFirst := !r.watch.isStarted
	r.watch.isStarted = true
	if isFirst {
		elapsed = 0
	}
	h.endIfDue(r, elapsed)
	switch {
	case h.isVirtual:
		r.runInline(h.now, isFirst)
	case isFirst:
		go r.run()
	case r.stalledFor(elapsed) > h.config.HangTimeout:
		h.abandon(r)
	}
}

func (h *Host) endIfDue(r *Room, elapsed time.Duration) {
	h.mu.Lock()
	defer h.mu.Unlock()
	r.ageHolds(elapsed)
	if len(r.accounts) > 0 {
		r.watch.emptyFor = 0
	} else {
		r.watch.emptyFor += elapsed
	}
	switch {
	case h.isHandingOver:
	case h.isClosing():
		r.endLocked(h.lastEnding)
	case h.isUnwanted(r):
		r.endLocked(endedEmpty)
	}
}

// isUnwanted reports whether a room has no player, and expects none. It needs the host's lock.
func (h *Host) isUnwanted(r *Room) bool {
	if len(r.accounts) > 0 || len(r.holds) > 0 {
		return false
	}
	overdue := r.watch.emptyFor
	if !r.hasHadPlayer {
		overdue -= r.firstWait
	} else if !h.draining {
		overdue -= h.config.EmptyTimeout
	}
	if overdue < 0 {
		return false
	}
	// Those who are being admitted keep the room for a while, but a string of refusals must not keep it for ever.
	hasApplicants := r.watch.waiting > 0 || r.listener.hasConns()
	return !hasApplicants || overdue > h.config.Server.AdmitTimeout+h.config.HangTimeout
}

// stalledFor returns how long the room's goroutine has been inside one call of the game's code.
func (r *Room) stalledFor(elapsed time.Duration) time.Duration {
	w, steps := &r.watch, r.steps.Load()
	if steps%2 == 1 && steps == w.steps {
		w.stalledFor += min(elapsed, maxStallPerPass)
	} else {
		w.steps, w.stalledFor = steps, 0
	}
	return w.stalledFor
}

// abandon frees a hung room's players and its name. A goroutine cannot be killed, so the room keeps its slot until it returns.
func (h *Host) abandon(r *Room) {
	h.mu.Lock()
	isNews := h.byName[r.name] == r // it may have been abandoned before, or have returned just now
	if isNews {
		r.endLocked(hung)
		r.isAbandoned = true
		h.retire(r, hung)
		h.counts.hung++
	}
	h.mu.Unlock()
	if isNews {
		r.log.Error("a room hung, and was abandoned", "slot", r.slot, "after", h.config.HangTimeout)
		r.listener.closeAll()
	}
}

// remove is the last thing that a room does.
func (h *Host) remove(r *Room) {
	h.mu.Lock()
	why := r.ending
	h.mu.Unlock()
	if why.err != nil && why != handedOver {
		r.log.Error("a room ended", "reason", why.label, "error", why.err)
	} else {
		r.log.Info("a room ended", "reason", why.label)
	}

	h.mu.Lock()
	defer h.mu.Unlock()
	h.slots[r.slot] = nil
	if r.isAbandoned {
		h.counts.hung--
	} else {
		h.retire(r, why)
	}
}

// retire frees a room's name, and moves its counts to the host's. It needs the host's lock.
func (h *Host) retire(r *Room, why *ending) {
	delete(h.byName, r.name)
	h.counts.ends[why.label]++
	h.counts.past.add(r.sample)
}
