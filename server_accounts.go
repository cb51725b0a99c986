package archenet

import (
	"context"

	"github.com/archenet/archenet/internal/admission"
	"github.com/archenet/archenet/internal/server"
)

// Admission is what [ServerConfig.SignIn] says of an applicant whom it lets in.
type Admission struct {
	// Account is who they are, in at most 1,024 bytes. If a player in the match has it, they take that place over, even in a
	// full match. An empty one matches nobody.
	Account string
	Profile Profile
	// Confirm, if set, is called inside Update just before they are welcomed, when nothing else can turn them away: the place to
	// spend a ticket. Its error refuses them.
	Confirm func() error
}

// AccountOf is what [ServerConfig.SignIn] gave a player. It is empty once they have left.
func (s *Server[I]) AccountOf(p Player) string {
	if session := s.sessions.Find(p.ID); session != nil {
		return session.Account
	}
	return ""
}

// Profile is a value of the game's own that stays with a player, such as their team and their rank.
type Profile struct{ held admission.Profile }

// NewProfile returns a profile for an [Admission]. A [Save] holds it as encoding/json would.
func NewProfile[T any](value T) Profile { return Profile{admission.Profile{Value: value}} }

// ProfileOf returns the profile that admission gave a player. It reports false if that is no T, or they have left.
func ProfileOf[T, I any](s *Server[I], p Player) (T, bool) {
	if session := s.sessions.Find(p.ID); session != nil {
		return admission.Read[T](&session.Profile)
	}
	return *new(T), false
}

// admit asks both of the game's hooks.
func (c *ServerConfig) admit(ctx context.Context, who admission.Applicant) (admission.Grant, error) {
	var admitted Admission
	var err error
	if c.Admit != nil {
		err = c.Admit(ctx, Applicant(who))
	}
	if err == nil && c.SignIn != nil {
		admitted, err = c.SignIn(ctx, Applicant(who))
	}
	return admission.Grant{Account: admitted.Account, Profile: admitted.Profile.held, Confirm: admitted.Confirm}, err
}

// Return is a new connection that asks for a player's place.
type Return struct {
	Player Player
	// Address is where it comes from.
	Address string
	Kind    ReturnKind
}

// ReturnKind is what entitles a connection to a player's place.
type ReturnKind uint8

const (
	// ByResume is the same client, after an outage or a restart of the server.
	ByResume = ReturnKind(server.ByResume)
	// ByToken is a new client with the player's [Client.ResumeToken].
	ByToken = ReturnKind(server.ByToken)
	// ByAccount is a new client that admission has given the player's account.
	ByAccount = ReturnKind(server.ByAccount)
)

// OnReturn has allow asked before each resume and each takeover. Its error's text is the reason given. A refused resume ends
// the player's stay, and a refused takeover leaves the place as it was.
func (s *Server[I]) OnReturn(allow func(Return) error) {
	s.sessions.Hooks.Return = append(s.sessions.Hooks.Return, func(r server.Return) error {
		return allow(Return{Player(r.Player), r.Address, ReturnKind(r.Kind)})
	})
}

// OnTakeOver has taken called when a new client has taken a player's place, after [Server.OnBack]. That client has had none
// of the earlier messages, so send it again what it needs.
func (s *Server[I]) OnTakeOver(taken func(Player)) { addPlayerHook(&s.sessions.Hooks.TakeOver, taken) }
