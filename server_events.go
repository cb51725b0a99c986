package archenet

import (
	"slices"

	arche "github.com/mlange-42/arche/ecs"

	"github.com/archenet/archenet/ecs"
)

// OnEmitted has hear called on the server with each event of type E, after the tick that emitted it and with the world
// unlocked: the place to keep a score. source may be dead by then. It panics if E was not marked with [Event].
func OnEmitted[E, I any](s *Server[I], hear func(event E, source arche.Entity)) {
	at, decode := decoder[E](s.game.registry.Events(), "Event", s.world.Context)
	s.hooks.events[at] = append(s.hooks.events[at], func(words []uint64, source arche.Entity) { hear(decode(words), source) })
}

// announce tells the server's hooks of a tick's events.
func (s *Server[I]) announce(emitted []ecs.Emitted) {
	// A hook may emit, which reuses the memory of these.
	var heard []ecs.Emitted
	for _, e := range emitted {
		if len(s.hooks.events[e.Kind]) > 0 {
			e.Words = slices.Clone(e.Words)
			heard = append(heard, e)
		}
	}
	for _, e := range heard {
		for _, hear := range s.hooks.events[e.Kind] {
			hear(e.Words, e.Source)
		}
	}
}
