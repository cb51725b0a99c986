package archenet

import (
	"maps"
	"slices"
	"unsafe"

	arche "github.com/mlange-42/arche/ecs"

	"github.com/archenet/archenet/ecs"
	"github.com/archenet/archenet/internal/layout"
	"github.com/archenet/archenet/internal/mark"
	"github.com/archenet/archenet/internal/state"
)

// serverChange is the event that says something no client can foresee has changed a predicted entity.
type serverChange struct {
	ID NetID
	// System is empty for code that ran between ticks.
	System string `net:"maxlen=128"`
	// ByInput says that it was the owner, who pressed or changed what they hold.
	ByInput bool
	// Cause is that of a spawn, which a client may know by nothing else.
	Cause uint32
}

// inputHasher sums inputs, so that a client can tell whether the server ran the ones that it did.
type inputHasher[I any] struct {
	layout  *layout.Layout
	context *layout.Context
	input   I
	words   []uint64
}

func newInputHasher[I any](g *Game[I]) *inputHasher[I] {
	// The game has compiled I with these tags, so this cannot fail.
	codec, _ := ecs.Compile[I](g.inputTags)
	return &inputHasher[I]{layout: (*layout.Layout)(codec), context: &layout.Context{ToWord: func(unsafe.Pointer) uint64 { return 0 }}}
}

func (h *inputHasher[I]) hash(log Log[I], tick int64) (sum uint16, logged bool) {
	h.input, logged = log.At(tick)
	h.words = h.layout.Append(h.words[:0], unsafe.Pointer(&h.input), layout.Quantized, h.context)
	mixed := uint64(tick)
	for _, word := range h.words {
		mixed = (mixed ^ mixed>>29 ^ word + 1) * 0x9e3779b97f4a7c15
	}
	return uint16((mixed ^ mixed>>32) * 0x9e3779b97f4a7c15 >> 48), logged
}

// tracer is the server's half of [Explain]. A nil one does nothing.
type tracer[I any] struct {
	server     *Server[I]
	hasher     *inputHasher[I]
	digests    map[PlayerID]uint16
	held       map[PlayerID][]uint64
	reconciled *state.Selection
	// known is each predicted entity as it was at the last look.
	known map[NetID]*traced
	looks int64
}

type traced struct {
	state.Value
	look  int64
	cause uint32
}

func newTracer[I any](s *Server[I]) *tracer[I] {
	t := &tracer[I]{
		server: s, hasher: newInputHasher(s.game), digests: map[PlayerID]uint16{}, held: map[PlayerID][]uint64{}, known: map[NetID]*traced{},
		reconciled: s.world.Select(layout.Exact, func(c *state.Component) bool { return c.Reconciled && c.Audience != mark.Guests }),
	}
	s.OnLeave(func(p Player, _ error) {
		delete(t.digests, p.ID)
		delete(t.held, p.ID)
	})
	s.schedule.Before = func(system ecs.Scheduled) {
		if !system.Shared {
			t.look(nil)
		}
	}
	s.schedule.After = func(system ecs.Scheduled) {
		if system.Shared {
			return
		}
		blame := t.blame(system.Name())
		t.look(blame)
		s.schedule.Commanded(func(e arche.Entity) {
			if id := s.world.Directory.ID(e); t.known[id] != nil {
				blame(id)
			}
		})
	}
	return t
}

func (t *tracer[I]) blame(system string) func(NetID) {
	return func(id NetID) {
		ecs.Emit(t.server.commands, t.server.world.Directory.Entity(id), serverChange{ID: id, System: system, Cause: t.known[id].cause})
	}
}

// begin notes this tick's inputs, and what has changed since the last one.
func (t *tracer[I]) begin() {
	if t == nil {
		return
	}
	for _, seat := range t.server.seats {
		hash, _ := t.hasher.hash(seat.inputs.Log(), t.server.tick.Number)
		t.digests[seat.ID] += hash
		t.traceInput(seat)
	}
	t.look(t.blame(""))
}

// traceInput tells those who predict a player's entities that the player has done something new.
func (t *tracer[I]) traceInput(seat *seat[I]) {
	s, input := t.server, seat.inputs.Applied()
	if input.Press.Number == 0 && slices.Equal(input.Held, t.held[seat.ID]) {
		return
	}
	t.held[seat.ID] = append(t.held[seat.ID][:0], input.Held...)
	for _, e := range s.Owned(seat.Player) {
		if s.world.Has(e, s.ownership.guess) {
			ecs.Emit(s.commands, e, serverChange{ID: s.world.Directory.ID(e), ByInput: true})
		}
	}
}

func (t *tracer[I]) end() {
	if t != nil {
		t.look(nil)
	}
}

func (t *tracer[I]) digestOf(player PlayerID) (digest uint16, traced bool) {
	if t == nil {
		return 0, false
	}
	return t.digests[player], true
}

// look calls changed, if it is set, for each predicted entity that has come, gone or changed since the last look.
func (t *tracer[I]) look(changed func(NetID)) {
	s := t.server
	t.looks++
	if changed == nil {
		changed = func(NetID) {}
	}
	for id, e := range s.capture.Entities() {
		if !slices.ContainsFunc(s.seats, func(seat *seat[I]) bool { return s.predicts(seat.ID, e) }) {
			continue
		}
		known := t.known[id]
		if known == nil {
			known = &traced{}
			t.known[id] = known
			if origin := ecs.Get[ecs.Origin](s.world.World, e); origin != nil {
				known.cause = origin.Cause
			}
		}
		if known.look = t.looks; !t.reconciled.Holds(e, known.Value) {
			t.reconciled.Load(&known.Value, e)
			changed(id)
		}
	}
	for _, id := range slices.Sorted(maps.Keys(t.known)) {
		if t.known[id].look != t.looks {
			changed(id)
			delete(t.known, id)
		}
	}
}
