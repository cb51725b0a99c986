package archenet

import (
	"time"

	"github.com/archenet/archenet/internal/admission"
	"github.com/archenet/archenet/internal/protocol"
	"github.com/archenet/archenet/internal/server"
)

// Player is somebody in the match.
type Player struct {
	ID   PlayerID
	Name string
	// Spectator players asked only to watch. They cannot own entities.
	Spectator bool
}

// OnJoin has join called when a player is admitted. Their entities may be made at once.
func (s *Server[I]) OnJoin(join func(Player)) {
	addPlayerHook(&s.sessions.Hooks.Join, join)
}

// OnReady has ready called each time that a player has loaded a level, the first included.
func (s *Server[I]) OnReady(ready func(Player)) {
	addPlayerHook(&s.sessions.Hooks.Ready, ready)
}

// OnAway has away called when a player's link times out or is given up, and their entities begin to wait.
func (s *Server[I]) OnAway(away func(Player)) {
	addPlayerHook(&s.sessions.Hooks.Away, away)
}

// OnBack has back called when a player who was away resumes, or has their place taken over.
func (s *Server[I]) OnBack(back func(Player)) {
	addPlayerHook(&s.sessions.Hooks.Back, back)
}

// MaxLag is the longest round trip at which a player can play. See [Server.OnLag] and [Client.OnLag].
const MaxLag = protocol.MaxLag

// OnLag has changed called with true when a player's round trip goes over [MaxLag], or they have been silent for that
// long, and with false when it is back under. In between, their input is neutral and their presses are dropped.
func (s *Server[I]) OnLag(changed func(p Player, overLimit bool)) {
	s.sessions.Hooks.Lag = append(s.sessions.Hooks.Lag, func(p server.Player, overLimit bool) { changed(Player(p), overLimit) })
}

// OnLeave has leave called when a player is gone for good, with the reason, before their entities are removed.
func (s *Server[I]) OnLeave(leave func(Player, error)) {
	s.sessions.Hooks.Leave = append(s.sessions.Hooks.Leave, func(p server.Player, why error) { leave(Player(p), why) })
}

func addPlayerHook(hooks *[]func(server.Player), hook func(Player)) {
	*hooks = append(*hooks, func(p server.Player) { hook(Player(p)) })
}

// Players returns everyone in the match, in the order that they joined. It includes those who are away.
func (s *Server[I]) Players() []Player {
	players := make([]Player, 0, len(s.sessions.All))
	for _, session := range s.sessions.All {
		if session.End == nil {
			players = append(players, Player(session.Player))
		}
	}
	return players
}

// Kick drops a player for good, and tells them the reason after the messages that they have been sent.
// They are gone by the end of the next Update. A connection's first player takes its other local players with them.
func (s *Server[I]) Kick(p Player, reason string) {
	if session := s.sessions.Find(p.ID); session != nil {
		s.sessions.Dismiss(session, protocol.Ended(ErrKicked, reason))
	}
}

// AddressOf is where a player connects from, or last did. It is empty once they have left.
func (s *Server[I]) AddressOf(p Player) string {
	session := s.sessions.Find(p.ID)
	switch {
	case session == nil:
		return ""
	case session.Link().Conn != nil:
		return session.Link().Conn.RemoteAddress()
	}
	return session.Link().Address
}

// IdleFor is how long it is since a player's input changed, or they pressed something or sent a message or an action.
func (s *Server[I]) IdleFor(p Player) time.Duration {
	if session := s.sessions.Find(p.ID); session != nil && !session.ActiveAt.IsZero() {
		return s.clock.Now.Sub(session.ActiveAt)
	}
	return 0
}

func (s *Server[I]) admitLocal(first *server.Session[I], request protocol.LocalRequest) *admission.Local {
	return s.admissions.AskLocal(admission.Applicant{
		Name: request.Name, Token: request.Token, Spectator: first.Spectator, Address: first.Conn.RemoteAddress(), LocalTo: first.ID, Room: first.Room,
	})
}

// sharesConnection reports whether two players are the same, or on one connection.
func (s *Server[I]) sharesConnection(a, b PlayerID) bool {
	first, second := s.sessions.Find(a), s.sessions.Find(b)
	return first != nil && second != nil && first.Link() == second.Link()
}
