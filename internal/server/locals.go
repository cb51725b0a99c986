package server

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/archenet/archenet/internal/admission"
	"github.com/archenet/archenet/internal/mailbox"
	"github.com/archenet/archenet/internal/mark"
	"github.com/archenet/archenet/internal/protocol"
	"github.com/archenet/archenet/internal/ratelimit"
	"github.com/archenet/archenet/replication"
	"github.com/archenet/archenet/transport"
)

// A local player shares the connection of a first player. Their session has their input and their place in the match, and
// the first player's has all that belongs to the link.

// localJoinRate limits the requests of one connection, since each costs the game a join and a leave.
var localJoinRate = ratelimit.Rate{PerSecond: 2, Burst: 4 * protocol.MaxLocalPlayers}

// localApplicant is a local player who waits for the admission hook.
type localApplicant struct {
	slot uint32
	*admission.Local
}

// Link returns the session that has the player's connection.
func (s *Session[I]) Link() *Session[I] { return cmp.Or(s.first, s) }

func (ss *Sessions[I]) listenForLocals() {
	kind, decode := mark.Decoder[protocol.LocalRequest](ss.config.Messages, "Message", nil)
	ss.Hooks.Messages[kind] = append(ss.Hooks.Messages[kind], func(from Player, words []uint64) {
		if s, request := ss.Find(from.ID), decode(words); request.Leave {
			ss.takeLocalLeave(s, request.Slot)
		} else {
			ss.takeLocalRequest(s, request)
		}
	})
}

func (ss *Sessions[I]) takeLocalLeave(s *Session[I], slot uint32) {
	if at := slices.IndexFunc(s.applicants, func(a localApplicant) bool { return a.slot == slot }); at >= 0 {
		s.applicants[at].Cancel()
		s.applicants = slices.Delete(s.applicants, at, at+1)
	}
	for _, local := range s.Locals {
		if local.slot == slot && local.End == nil {
			local.End = protocol.Ended(protocol.ErrLeft, "")
		}
	}
}

func (ss *Sessions[I]) takeLocalRequest(s *Session[I], request protocol.LocalRequest) {
	// A client asks again after a restart of the server, which may have lost the request.
	isKnown := slices.ContainsFunc(s.applicants, func(a localApplicant) bool { return a.slot == request.Slot }) ||
		slices.ContainsFunc(s.Locals, func(local *Session[I]) bool { return local.slot == request.Slot })
	if isKnown {
		return
	}
	staying := 1 + len(s.applicants)
	for _, local := range s.Locals {
		if local.End == nil {
			staying++
		}
	}
	var refusal *protocol.EndError
	switch limit := ss.config.MaxLocalPlayers; {
	case staying >= limit:
		refusal = protocol.Ended(protocol.ErrFull, fmt.Sprintf("its MaxLocalPlayers allows %d on one connection", limit))
	case !s.localJoins.Allow(ss.clock.Now, localJoinRate):
		refusal = protocol.Ended(transport.ErrLimit, "local players are joining too often")
	default:
		s.applicants = append(s.applicants, localApplicant{request.Slot, ss.AdmitLocal(s, request)})
		return
	}
	ss.tellOfLocal(s, protocol.EndOfLocal(request.Slot, refusal))
}

// admitLocals lets in those of a connection's applicants whom the hook has approved.
func (ss *Sessions[I]) admitLocals(s *Session[I]) {
	for len(s.applicants) > 0 && s.End == nil {
		a := s.applicants[0]
		grant, isAnswered, refusal := a.Poll()
		if !isAnswered {
			return
		}
		s.applicants = slices.Delete(s.applicants, 0, 1)
		if refusal == nil {
			refusal = ss.joinLocal(s, a, grant)
		}
		if refusal != nil {
			ss.tellOfLocal(s, protocol.EndOfLocal(a.slot, refusal))
		}
	}
}

// joinLocal gives a local player the place that their account has, or else a new one. It returns the refusal, or nil.
func (ss *Sessions[I]) joinLocal(first *Session[I], a localApplicant, grant admission.Grant) *protocol.EndError {
	if s := ss.findAccount(grant.Account); s != nil {
		return ss.takeOverAsLocal(s, first, a.slot, grant)
	}
	if refusal := ss.CheckRoom(); refusal != nil {
		return refusal
	}
	if refusal := grant.Confirmed(); refusal != nil {
		return refusal
	}
	s := ss.addNew(member{Player: Player{Name: a.Name, Spectator: first.Spectator}, account: grant.Account})
	s.Profile = grant.Profile
	ss.attachLocal(s, first, a.slot)
	ss.sim.Log.Info("a local player joined", "player", s.Name, "id", s.ID, "beside", first.ID)
	callEach(ss.Hooks.Join, s.Player)
	ss.announceReady(first)
	return nil
}

func (ss *Sessions[I]) takeOverAsLocal(s, first *Session[I], slot uint32, grant admission.Grant) *protocol.EndError {
	if s.Link() == first || s.Spectator != first.Spectator {
		return protocol.Ended(protocol.ErrRefused, "the account is on this connection already, or in the match in another role")
	}
	if refusal := ss.vacate(s, Return{s.Player, first.Address, ByAccount}, grant); refusal != nil {
		return refusal
	}
	ss.attachLocal(s, first, slot)
	ss.announceTakeover(s)
	ss.announceReady(first)
	return nil
}

func (ss *Sessions[I]) attachLocal(s, first *Session[I], slot uint32) {
	s.first, s.slot, first.Locals = first, slot, append(first.Locals, s)
	ss.tellOfAdmitted(s)
}

// detachLocal takes a player off their connection, if they shared it, and tells its client why.
func (ss *Sessions[I]) detachLocal(s *Session[I], why error) {
	if first := s.first; first != nil {
		s.first, first.Locals = nil, slices.DeleteFunc(first.Locals, func(local *Session[I]) bool { return local == s })
		s.Address = first.Address
		ss.tellOfLocal(first, protocol.EndOfLocal(s.slot, why))
	}
}

func (s *Session[I]) cancelApplicants() {
	for _, a := range s.applicants {
		a.Cancel()
	}
	s.applicants = nil
}

func (ss *Sessions[I]) tellOfAdmitted(local *Session[I]) {
	ss.tellOfLocal(local.first, protocol.LocalStatus{Slot: local.slot, Player: local.ID, Presses: local.Inputs.Settled()})
}

func (ss *Sessions[I]) tellOfLocal(s *Session[I], status protocol.LocalStatus) {
	// The type is marked, and has no reference.
	message, _ := mailbox.NewMessage(ss.config.Messages, status, nil)
	ss.Post.Queue(s.ID, message)
}

// describeLocals tells the sender and the feedback of a connection's other players.
func (s *Session[I]) describeLocals(feedback *protocol.Feedback) {
	s.Peer.Locals = s.Peer.Locals[:0]
	for _, local := range s.Locals {
		if local.End == nil {
			s.Peer.Locals = append(s.Peer.Locals, replication.LocalPlayer{ID: local.ID, Focus: local.focus})
			feedback.Locals[feedback.LocalCount] = protocol.LocalFeedback{Player: local.ID, SettledPress: local.Inputs.Settled()}
			feedback.LocalCount++
		}
	}
}
