package rooms

import (
	"maps"
	"reflect"
	"slices"
	"time"

	"github.com/archenet/archenet"
)

// Stats is a host's counts since it was made. What comes from a room's server is up to a second old.
type Stats struct {
	// Rooms has those that are open or opening.
	Rooms []RoomStats
	// Opened counts the rooms that were begun, and Ends those that are over, by cause: empty, closed (by the game),
	// shutdown, handed_over, failed, panicked or hung.
	Opened int64
	Ends   map[string]int64
	// Hung is how many abandoned rooms have yet to return. They count against MaxRooms.
	Hung int
	// Total is summed over every room, past and present. Its Ends include the clients who were refused before they
	// reached a room, and its Listeners are the host's.
	Total archenet.ServerStats
	Timing
}

// RoomStats is one room's counts since it opened.
type RoomStats struct {
	Info
	// Slot is a number under MaxRooms, which no other room has while this one lasts. Label metrics with it, not the name.
	Slot int
	// Server has no Listeners, since rooms share them.
	Server archenet.ServerStats
	Timing
}

// Timing is how well rooms keep to the real clock. Under [Host.Update] it has only Busy.
type Timing struct {
	// DueTicks is the time that has passed, in ticks. LateTicks are those that were not over when the next fell due.
	DueTicks, LateTicks int64
	// Busy is the time spent in updates.
	Busy time.Duration
}

// Ticks is what one update of a room ran.
type Ticks struct {
	Count int
	Took  time.Duration
}

// OnTicks has ran called after each update that ran a tick, on that room's goroutine.
func (h *Host) OnTicks(ran func(Ticks)) {
	h.mu.Lock()
	defer h.mu.Unlock()
	hooks := append(slices.Clone(*h.tickHooks.Load()), ran)
	h.tickHooks.Store(&hooks)
}

// Stats returns the counts so far. It never waits for a room.
func (h *Host) Stats() Stats {
	h.mu.Lock()
	stats := Stats{Opened: h.counts.opened, Ends: maps.Clone(h.counts.ends), Hung: h.counts.hung}
	var total sample
	total.add(h.counts.past)
	var samples []sample
	for _, r := range h.slots {
		if r == nil || r.isAbandoned {
			continue
		}
		samples = append(samples, r.sample)
		if r.isLive() {
			stats.Rooms = append(stats.Rooms, RoomStats{Info: r.info(), Slot: r.slot, Server: r.sample.Server, Timing: r.sample.Timing})
		}
	}
	h.mu.Unlock()

	for _, s := range samples {
		total.add(s)
	}
	for i := range stats.Rooms {
		room := &stats.Rooms[i]
		var own sample // so that the caller may change it
		own.add(sample{Server: room.Server})
		own.Server.Players = slices.Clone(room.Server.Players)
		room.Server = own.Server
		total.Server.Players = append(total.Server.Players, room.Server.Players...)
	}
	for _, listener := range h.allListeners() {
		total.Server.Listeners = append(total.Server.Listeners, listener.Stats())
	}
	stats.Total, stats.Timing = total.Server, total.Timing
	return stats
}

// counts is what the host counts for itself.
type counts struct {
	opened int64
	ends   map[string]int64
	hung   int
	// past is the sum of the rooms that have ended, with the router's refusals.
	past sample
}

func newCounts() counts {
	c := counts{ends: map[string]int64{}}
	for _, label := range endLabels {
		c.ends[label] = 0
	}
	c.past.Server.Ends = map[string]int64{}
	return c
}

// sample is a room's counts at one moment. Once it is in the room's status, nothing that it points to changes.
type sample struct {
	Server archenet.ServerStats
	Timing Timing
}

// add sums every number and map of numbers, so that a new count cannot be left out. It skips the lists.
func (s *sample) add(other sample) { addValue(reflect.ValueOf(s).Elem(), reflect.ValueOf(other)) }

func addValue(sum, other reflect.Value) {
	switch counts, isMap := sum.Addr().Interface().(*map[string]int64); {
	case isMap:
		if *counts == nil {
			*counts = map[string]int64{}
		}
		for key, count := range other.Interface().(map[string]int64) {
			(*counts)[key] += count
		}
	case sum.Kind() == reflect.Struct:
		for i := range sum.NumField() {
			addValue(sum.Field(i), other.Field(i))
		}
	case sum.CanInt():
		sum.SetInt(sum.Int() + other.Int())
	case sum.CanFloat():
		sum.SetFloat(sum.Float() + other.Float())
	}
}

func (r *Room) takeSample() {
	taken := sample{r.server.Stats(), r.timing}
	r.host.mu.Lock()
	defer r.host.mu.Unlock()
	r.sample = taken
}

func (r *Room) report(ticks int, took time.Duration) {
	r.timing.Busy += took
	if ticks <= 0 {
		return
	}
	r.guard(func() {
		for _, hook := range *r.host.tickHooks.Load() {
			hook(Ticks{ticks, took})
		}
	})
}

// count notes an update that stood for every tick from due up to when it began. It returns when the next is due.
func (t *Timing) count(due, began, ended time.Time, tickLength time.Duration) (next time.Time) {
	covered := began.Sub(due)/tickLength + 1
	t.DueTicks += int64(covered)
	t.LateTicks += int64(min(covered, ended.Sub(due)/tickLength))
	return due.Add(covered * tickLength)
}
