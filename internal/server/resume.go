package server

import (
	"errors"
	"slices"

	"github.com/archenet/archenet/internal/admission"
	"github.com/archenet/archenet/internal/protocol"
)

// keys are the hashes of the secrets that give a client a player's place.
type keys struct {
	// resume is that of the client which has the place, and token that of the resume token, for the next one.
	resume, token protocol.Hash
	// usedToken stays good until the client shows that it has its successor.
	usedToken protocol.Hash
}

// Return and ReturnKind have the same fields and values as the root package's, which documents them.
type Return struct {
	Player  Player
	Address string
	Kind    ReturnKind
}

type ReturnKind uint8

const (
	ByResume ReturnKind = iota
	ByToken
	ByAccount
)

// askAbout returns the game's refusal of a return, or nil.
func (ss *Sessions[I]) askAbout(request Return) *protocol.EndError {
	for _, allow := range ss.Hooks.Return {
		if err := allow(request); err != nil {
			return protocol.Refusal(err)
		}
	}
	return nil
}

// Return gives a connection the place that its hello has a secret of, or returns the refusal. It reports false if the client
// is to be admitted as a new player instead.
func (r *Receive[I]) Return(a admission.Arrival) (isSettled bool, refusal *protocol.EndError) {
	if !a.Hello.Match.IsZero() {
		if isSettled, refusal := r.resume(a); isSettled {
			return true, refusal
		}
	}
	// A restore may have undone the takeover of a client that resumes, and made its token good again.
	token := a.Hello.ResumeToken.Hash()
	hasToken := func(s *Session[I]) bool { return s.keys.token == token || s.keys.usedToken == token }
	s := r.first(hasToken)
	if s == nil || s.Spectator != a.Hello.Spectator {
		return false, nil
	}
	// What the old connection still holds may end the stay, or spend the token.
	if r.hasEnded(s) || !hasToken(s) {
		r.RemoveLeavers()
		return false, nil
	}
	return true, r.takeOver(s, a, ByToken)
}

// resume moves a client to a new connection.
func (r *Receive[I]) resume(a admission.Arrival) (isSettled bool, refusal *protocol.EndError) {
	secret, wentBack := a.Hello.Resume.Hash(), !slices.Contains(r.runs, a.Hello.Run)
	s := r.first(func(s *Session[I]) bool { return s.keys.resume == secret })
	switch {
	case s == nil:
		end := r.dropped.recall(secret)
		// Whoever joined after the save is a stranger here.
		return !wentBack || a.Hello.Probe || end.Cause != protocol.ErrResumeExpired, end
	case r.hasEnded(s):
		return true, refusalOfResume(s.End)
	case a.Hello.Probe && wentBack:
		return true, protocol.Ended(protocol.ErrServerRestarted, "")
	case a.Hello.Probe:
		return true, protocol.Ended(protocol.ErrStillRunning, "")
	}
	if refusal := r.askAbout(Return{s.Player, a.Conn.RemoteAddress(), ByResume}); refusal != nil {
		r.Dismiss(s, refusal)
	}
	if s.End != nil {
		return true, refusalOfResume(s.End)
	}
	if s.Conn != nil {
		protocol.SayGoodbye(s.Conn, protocol.Ended(protocol.ErrReplaced, ""))
	}
	if wentBack {
		r.goBack(s, a.Hello)
	}
	if s.Peer != nil {
		s.Peer.Reconnect(r.clock.Now)
	}
	r.welcome(s, a, protocol.Welcome{WentBack: wentBack})
	r.markBack(s)
	return true, nil
}

// goBack readies a session for a client that has seen a future which is lost. The client may ask again, if its welcome is lost too.
func (ss *Sessions[I]) goBack(s *Session[I], hello protocol.Hello) {
	if s.wentBackFrom != hello.Run {
		s.wentBackFrom = hello.Run
		ss.startAfresh(s, 0)
	}
	s.actions.received = max(s.actions.received, hello.Actions)
	for _, local := range s.Locals {
		ss.tellOfAdmitted(local)
	}
}

// markAway starts the wait for a player who has no connection any more, and tells the game unless it knows.
func (ss *Sessions[I]) markAway(s *Session[I]) {
	s.Conn, s.awaySince = nil, ss.clock.Now
	ss.setAway(s, true, ss.Hooks.Away, "a player is away")
}

func (ss *Sessions[I]) markBack(s *Session[I]) {
	ss.setAway(s, false, ss.Hooks.Back, "a player is back")
}

func (ss *Sessions[I]) setAway(s *Session[I], isAway bool, hooks []func(Player), news string) {
	for _, player := range append([]*Session[I]{s}, s.Locals...) {
		if player.isAway != isAway && player.End == nil {
			player.isAway = isAway
			ss.sim.Log.Info(news, "player", player.Name, "id", player.ID)
			callEach(hooks, player.Player)
		}
	}
}

// maxDroppedPlayers is how many dropped players can still be told why.
const maxDroppedPlayers = 1024

// droppedPlayers remembers why players were dropped, in case they missed the goodbye and try to resume.
type droppedPlayers []droppedPlayer

type droppedPlayer struct {
	resume protocol.Hash
	end    *protocol.EndError
}

// refusalOfResume is what a player whose stay ended with err is told if they try to resume.
func refusalOfResume(err error) *protocol.EndError {
	if errors.Is(err, protocol.ErrKicked) || errors.Is(err, protocol.ErrTakenOver) || errors.Is(err, protocol.ErrRefused) || protocol.IsFault(err) {
		return protocol.FaultOf(err)
	}
	return protocol.Ended(protocol.ErrResumeExpired, "")
}

// remember keeps a leaver's end, unless they chose it, only ran out of time, or had no connection of their own.
func (d *droppedPlayers) remember(resume protocol.Hash, err error) {
	end := refusalOfResume(err)
	if end.Cause == protocol.ErrResumeExpired || resume == (protocol.Hash{}) {
		return
	}
	if len(*d) == maxDroppedPlayers {
		*d = slices.Delete(*d, 0, 1)
	}
	*d = append(*d, droppedPlayer{resume, end})
}

// recall says why a secret no longer has a session.
func (d droppedPlayers) recall(resume protocol.Hash) *protocol.EndError {
	for _, player := range d {
		if player.resume == resume {
			return player.end
		}
	}
	return protocol.Ended(protocol.ErrResumeExpired, "")
}
