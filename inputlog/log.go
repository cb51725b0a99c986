package inputlog

import (
	"slices"
	"unsafe"

	arche "github.com/mlange-42/arche/ecs"

	"github.com/archenet/archenet/ecs"
	"github.com/archenet/archenet/internal/layout"
	"github.com/archenet/archenet/internal/state"
	"github.com/archenet/archenet/internal/timeline"
)

// Log is the component that records the inputs of a steered entity. One player's entities share one log.
type Log[I any] struct{ history *inputHistory[I] }

// At returns the input that tick was last simulated with. It reports false once the log has wrapped past it.
func (l Log[I]) At(tick int64) (I, bool) {
	if l.history == nil {
		return *new(I), false
	}
	netTick := l.history.timeline.NetTickOf(tick)
	input, found := AtNetTick(l, netTick)
	if found && tick-1 > l.history.timeline.TickAt(netTick-1) {
		// Only the first of a network tick's ticks had its press.
		input = l.history.withoutPress(input)
	}
	return input, found
}

// AtNetTick is [Log.At] for a network tick.
//
// Internal: games do not need this.
func AtNetTick[I any](l Log[I], tick int64) (I, bool) {
	if l.history != nil {
		if entry := l.history.entry(tick); entry.used && entry.tick == tick {
			return entry.input, true
		}
	}
	var none I
	return none, false
}

// Held returns what the player holds on the newest tick that has been simulated: its input without any press.
func (l Log[I]) Held() I {
	if l.history == nil {
		return *new(I)
	}
	r := l.history
	r.format.layout.Store(unsafe.Pointer(&r.heldInput), r.held, layout.Quantized, r.context)
	return r.heldInput
}

type logEntry[I any] struct {
	used  bool
	tick  int64
	input I
	// changed is whether the tick has a press, or holds something else than the tick before.
	changed bool
}

// inputHistory is a player's recent inputs, and the one for the tick being run.
type inputHistory[I any] struct {
	format   *Format[I]
	context  *layout.Context
	timeline *timeline.Timeline
	entries  []logEntry[I]

	// These are the current tick's. held and words are its input as words, without and with the press.
	input       *I
	press       ecs.Press
	held, words []uint64
	// heldInput is where Log.Held decodes, so that it does not allocate.
	heldInput I
}

func newInputHistory[I any](format *Format[I], world *state.World, depth int64) inputHistory[I] {
	return inputHistory[I]{
		format: format, context: world.Context, timeline: world.Timeline, entries: make([]logEntry[I], depth),
		input: new(I), held: format.newNeutral(), words: format.newNeutral(),
	}
}

func (r *inputHistory[I]) entry(tick int64) *logEntry[I] {
	depth := int64(len(r.entries))
	return &r.entries[(tick%depth+depth)%depth]
}

// deepen makes room for depth ticks, and keeps the entries.
func (r *inputHistory[I]) deepen(depth int) {
	old := r.entries
	r.entries = make([]logEntry[I], depth)
	for _, entry := range old {
		if slot := r.entry(entry.tick); entry.used && entry.tick >= slot.tick {
			*slot = entry
		}
	}
}

// setCurrent makes held, with p if there is one, the input for tick.
func (r *inputHistory[I]) setCurrent(tick int64, held []uint64, p *press) {
	changed := p != nil || !slices.Equal(r.held, held)
	copy(r.held, held)
	copy(r.words, held)
	r.press = ecs.Press{}
	if p != nil {
		r.press = ecs.Press{Number: p.number, Seen: p.seen, Drawn: p.drawn}
		for _, pulse := range r.format.pulses {
			if p.words[pulse.field] == 1 {
				copyPulse(r.words, p.words, pulse)
			}
		}
	}
	entry := r.entry(tick)
	entry.used, entry.tick, entry.changed = true, tick, changed
	r.format.layout.Store(unsafe.Pointer(&entry.input), r.words, layout.Quantized, r.context)
	r.input = &entry.input
}

// endPress takes the press out of the current input, for the later ticks of its network tick.
func (r *inputHistory[I]) endPress() {
	copy(r.words, r.held)
	r.format.layout.Store(unsafe.Pointer(&r.heldInput), r.held, layout.Quantized, r.context)
	r.input, r.press = &r.heldInput, ecs.Press{}
}

func (r *inputHistory[I]) withoutPress(input I) I {
	stripped := &input
	words := r.format.layout.Append(nil, unsafe.Pointer(stripped), layout.Quantized, r.context)
	for _, pulse := range r.format.pulses {
		copyPulse(words, r.format.neutral, pulse)
	}
	r.format.layout.Store(unsafe.Pointer(stripped), words, layout.Quantized, r.context)
	return *stripped
}

// Guess is the component that gives other predictors what an entity's owner was last holding. It has no pulses.
// A spawn that has been given to a player always has one, which tells every side that it is steered.
//
// Internal: games do not need this.
type Guess struct {
	Held []uint64 `net:"maxlen=2048"`
}

// Steering is the system that puts each tick's input on the steered entities.
//
// Internal: games do not need this. Use archenet.Server.Own.
type Steering[I any] struct {
	// Only, if set, has the components of which an entity needs one to be steered.
	Only *arche.Mask

	world             *state.World
	format            *Format[I]
	input, log, guess arche.ID
	steered, owned    arche.Mask
	disowned          *arche.MaskFilter
	guessed           *arche.MaskFilter
	// needsInput has a Guess and no input. noLongerSteered has an input, and neither a Log nor a Guess.
	needsInput, noLongerSteered *arche.MaskFilter
}

// NewSteering returns the system for one world.
//
// Internal: games do not need this.
func NewSteering[I any](world *state.World, format *Format[I]) *Steering[I] {
	s := &Steering[I]{
		world: world, format: format,
		input: arche.ComponentID[I](world.World),
		log:   arche.ComponentID[Log[I]](world.World),
		guess: arche.ComponentID[Guess](world.World),
	}
	s.steered = arche.All(s.input, s.log, world.IDs.Press)
	s.owned = arche.All(world.IDs.Networked, world.IDs.Owner)
	s.disowned = &arche.MaskFilter{Include: arche.All(s.log), Exclude: arche.All(world.IDs.Owner)}
	s.guessed = &arche.MaskFilter{Include: arche.All(s.guess, s.input), Exclude: arche.All(s.log)}
	s.needsInput = &arche.MaskFilter{Include: arche.All(s.guess), Exclude: arche.All(s.input)}
	s.noLongerSteered = &arche.MaskFilter{Include: arche.All(s.input, world.IDs.Networked), Exclude: arche.All(s.log, s.guess)}
	return s
}

// Follow attaches to each owned entity the log that logOf gives for its owner, and detaches the rest.
// What a system spawned has an owner, but is steered only if it also has a [Guess].
func (s *Steering[I]) Follow(logOf func(ecs.PlayerID) (Log[I], bool)) {
	w := s.world
	for _, e := range w.Matches(s.disowned) {
		s.toggle(e, false)
	}
	for _, e := range w.Matches(&s.owned) {
		s.FollowOne(e, logOf)
	}
}

// FollowOne is [Steering.Follow] for one living entity.
func (s *Steering[I]) FollowOne(e arche.Entity, logOf func(ecs.PlayerID) (Log[I], bool)) {
	w := s.world
	if log, found := logOf(w.OwnerOf(e)); found && s.isSteerable(e) {
		s.toggle(e, true)
		if attached := (*Log[I])(w.GetUnchecked(e, s.log)); *attached != log {
			*attached = log
			w.Keep(e, s.log)
		}
	} else if s.Steers(e) {
		s.toggle(e, false)
	}
}

func (s *Steering[I]) isSteerable(e arche.Entity) bool {
	mask := s.world.Mask(e)
	return (!mask.Get(s.world.IDs.Origin) || mask.Get(s.guess)) && (s.Only == nil || mask.ContainsAny(s.Only))
}

func (s *Steering[I]) toggle(e arche.Entity, present bool) {
	for _, id := range [...]arche.ID{s.input, s.log, s.world.IDs.Press} {
		s.world.Toggle(e, id, present)
	}
}

// Steers reports whether a log is attached to the living entity e.
func (s *Steering[I]) Steers(e arche.Entity) bool { return s.world.HasUnchecked(e, s.log) }

// InputChanged reports whether the input of the living entity e had a press on a recent tick, or held something else than
// on the tick before. Use it on a server, where each tick runs once.
func (s *Steering[I]) InputChanged(e arche.Entity, tick int64) bool {
	log := (*Log[I])(s.world.GetUnchecked(e, s.log))
	if log == nil || log.history == nil {
		return false
	}
	entry := log.history.entry(tick)
	return entry.used && entry.tick == tick && entry.changed
}

// Update gives each steered entity its log's current input.
func (s *Steering[I]) Update() {
	for query := s.world.Query(&s.steered); query.Next(); {
		history := (*Log[I])(query.Get(s.log)).history
		if history == nil {
			continue
		}
		*(*I)(query.Get(s.input)) = *history.input
		*(*ecs.Press)(query.Get(s.world.IDs.Press)) = history.press
		if guess := (*Guess)(query.Get(s.guess)); guess != nil {
			grows := cap(guess.Held) < len(history.held)
			guess.Held = append(guess.Held[:0], history.held...)
			if grows {
				s.world.Keep(query.Entity(), s.guess)
			}
		}
	}
}

// UpdateGuesses gives other players' predicted entities their last known input, or none once that is stale.
func (s *Steering[I]) UpdateGuesses(stale bool) {
	for _, e := range s.world.Matches(s.needsInput) {
		s.world.Add(e, s.input)
	}
	for _, e := range s.world.Matches(s.noLongerSteered) {
		s.world.Remove(e, s.input)
	}
	for query := s.world.Query(s.guessed); query.Next(); {
		words := (*Guess)(query.Get(s.guess)).Held
		if stale || len(words) != len(s.format.neutral) {
			words = s.format.neutral
		}
		s.format.layout.Store(query.Get(s.input), words, layout.Quantized, s.world.Context)
	}
}
