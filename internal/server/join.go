package server

import (
	"cmp"
	"slices"

	"github.com/archenet/archenet/internal/action"
	"github.com/archenet/archenet/internal/admission"
	"github.com/archenet/archenet/internal/protocol"
)

// member is a player, with what can entitle another client to their place.
type member struct {
	Player
	account string
	isHost  bool
}

// Join gives an admitted connection the place that its account has, or else a new one. It returns the refusal, or nil.
func (r *Receive[I]) Join(a admission.Arrival) *protocol.EndError {
	s := r.placeOf(a)
	if s != nil && r.hasEnded(s) {
		s = nil
		r.RemoveLeavers()
	}
	switch {
	case s == nil:
		if refusal := r.CheckRoom(); refusal != nil {
			return refusal
		}
	case s.Spectator == a.Hello.Spectator:
		return r.takeOver(s, a, ByAccount)
	case a.Hello.Spectator:
		return protocol.Ended(protocol.ErrRefused, "the account is playing in this match, and so cannot watch it")
	}
	if refusal := a.Confirmed(); refusal != nil {
		return refusal
	}
	if s != nil {
		// A spectator who now wants to play has nothing to carry over.
		r.Dismiss(s, protocol.Ended(protocol.ErrTakenOver, ""))
		r.RemoveLeavers()
	}
	s = r.addNew(member{Player{Name: a.Hello.Name, Spectator: a.Hello.Spectator}, a.Account, a.IsHost})
	s.Profile, s.actions.received = a.Profile, a.Hello.Actions
	r.welcomeNewClient(s, a)
	r.sim.Log.Info("a player joined", "player", s.Name, "id", s.ID, "address", s.Address)
	callEach(r.Hooks.Join, s.Player)
	return nil
}

// addNew gives a new player a place, with the ID and the entities that have waited for them if there are any.
func (ss *Sessions[I]) addNew(p member) *Session[I] {
	at := slices.IndexFunc(ss.absent, func(absent member) bool {
		return !p.Spectator && (p.account != "" && absent.account == p.account || p.isHost && absent.isHost && absent.Name == p.Name)
	})
	if at < 0 {
		ss.lastID++
		p.ID = ss.lastID
	} else {
		p.ID = ss.absent[at].ID
		ss.absent = slices.Delete(ss.absent, at, at+1)
	}
	s := ss.add(p)
	if at >= 0 {
		ss.Reclaim(p.ID)
	}
	return s
}

// placeOf returns the place that admission entitles a connection to, or nil. A host has no account, and takes the place
// that a host of its name has left empty, as in a restored match.
func (ss *Sessions[I]) placeOf(a admission.Arrival) *Session[I] {
	if a.IsHost {
		return ss.first(func(s *Session[I]) bool { return s.isHost && s.Conn == nil && s.Name == a.Hello.Name && s.End == nil })
	}
	return ss.findAccount(a.Account)
}

func (ss *Sessions[I]) findAccount(account string) *Session[I] {
	if account == "" {
		return nil
	}
	return ss.first(func(s *Session[I]) bool { return s.Account == account && s.End == nil })
}

// first returns the first session that matches, or nil.
func (ss *Sessions[I]) first(matches func(*Session[I]) bool) *Session[I] {
	if at := slices.IndexFunc(ss.All, matches); at >= 0 {
		return ss.All[at]
	}
	return nil
}

// hasEnded first reads a player's old connection. That may hold a goodbye or a broken rule, which a new one must not undo.
func (r *Receive[I]) hasEnded(s *Session[I]) bool {
	if s.Conn != nil {
		r.receiveFrom(s)
	}
	return s.End != nil
}

// takeOver gives a player's place to a client that has never had it, or returns the refusal.
func (ss *Sessions[I]) takeOver(s *Session[I], a admission.Arrival, kind ReturnKind) *protocol.EndError {
	if refusal := ss.vacate(s, Return{s.Player, a.Conn.RemoteAddress(), kind}, a.Grant); refusal != nil {
		return refusal
	}
	s.actions.received = cmp.Or(a.Hello.Actions, s.actions.received)
	ss.welcomeNewClient(s, a)
	if kind == ByToken {
		s.keys.usedToken = a.Hello.ResumeToken.Hash()
	}
	ss.announceTakeover(s)
	return nil
}

// vacate takes a place from the client that has it, unless the game refuses.
func (ss *Sessions[I]) vacate(s *Session[I], request Return, grant admission.Grant) *protocol.EndError {
	if refusal := ss.askAbout(request); refusal != nil {
		return refusal
	}
	if refusal := grant.Confirmed(); refusal != nil {
		return refusal
	}
	end := protocol.Ended(protocol.ErrTakenOver, "")
	if s.Conn != nil {
		protocol.SayGoodbye(s.Conn, end)
	}
	ss.dropped.remember(s.keys.resume, end)
	ss.detachLocal(s, end)
	locals := s.Locals
	s.Locals = nil
	for _, local := range locals {
		// Only an account can bring one of these back.
		local.first = nil
		if local.Account == "" && local.End == nil {
			local.End = end
		}
		ss.markAway(local)
	}
	ss.markAway(s)
	if s.End != nil {
		return protocol.FaultOf(s.End)
	}
	s.keys = keys{}
	ss.startAfresh(s, action.NumberAfterTakeover(s.actions.received))
	if request.Kind == ByAccount {
		s.Profile = grant.Profile
	}
	return nil
}

func (ss *Sessions[I]) announceTakeover(s *Session[I]) {
	ss.sim.Log.Info("a player's place was taken over", "player", s.Name, "id", s.ID, "address", s.Link().Address)
	s.ActiveAt = ss.clock.Now
	ss.markBack(s)
	callEach(ss.Hooks.TakeOver, s.Player)
}

// welcomeNewClient gives a client that has no secrets of this place its own.
func (ss *Sessions[I]) welcomeNewClient(s *Session[I], a admission.Arrival) {
	w := protocol.Welcome{Resume: protocol.NewSecret(), ResumeToken: protocol.NewSecret()}
	if !a.Hello.Match.IsZero() {
		// The client has played at a time that a restore has undone. It keeps its secret, in case this welcome is lost.
		w.WentBack, w.Resume, s.wentBackFrom = true, a.Hello.Resume, a.Hello.Run
	}
	s.keys = keys{resume: w.Resume.Hash(), token: w.ResumeToken.Hash()}
	ss.welcome(s, a, w)
}
