package archenet

import (
	arche "github.com/mlange-42/arche/ecs"

	"github.com/archenet/archenet/internal/mark"
	"github.com/archenet/archenet/internal/server"
)

// SendTo sends a message to some players, at the end of this Update or the next. Those who have left are skipped,
// and local players on one connection get one copy between them.
// One that is too large is refused with transport.ErrLimit.
func SendTo[M, I any](s *Server[I], message M, to ...Player) error {
	packed, err := server.NewMessage(s.sessions.Post, message)
	if err != nil {
		return err
	}
	players := make([]PlayerID, len(to))
	for i, p := range to {
		players[i] = p.ID
	}
	s.sessions.Post.QueueOnce(players, packed)
	return nil
}

// Broadcast sends a message to every player.
func Broadcast[M, I any](s *Server[I], message M) error { return SendTo(s, message, s.Players()...) }

// OnPlayerMessage has receive called with each message of type M from a player. It panics if M was not marked with [Message].
func OnPlayerMessage[M, I any](s *Server[I], receive func(from Player, message M)) {
	kind, decode := mark.Decoder[M](s.game.registry.Messages(), "Message", s.sim.World.Context)
	hooks := s.sessions.Hooks.Messages
	hooks[kind] = append(hooks[kind], func(from server.Player, words []uint64) { receive(Player(from), decode(words)) })
}

// OnEmitted has hear called on the server with each event of type E, after the tick that emitted it and with the world
// unlocked: the place to keep a score. source may be dead by then. It panics if E was not marked with [Event].
func OnEmitted[E, I any](s *Server[I], hear func(event E, source arche.Entity)) {
	kind, decode := mark.Decoder[E](s.game.registry.Events(), "Event", s.sim.World.Context)
	hooks := s.eventHooks.ByKind
	hooks[kind] = append(hooks[kind], func(words []uint64, source arche.Entity) { hear(decode(words), source) })
}
