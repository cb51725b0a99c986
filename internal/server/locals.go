package server

import (
	"cmp"
	"fmt"
	"slices"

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
	LocalAnswer
}

// LocalAnswer is the admission hook's, about somebody of this name. Poll reports false until it has come.
type LocalAnswer struct {
	Name string
	Poll func() (answered bool, refusal *protocol.EndError)
	// Cancel ends the context of a call that nobody waits for any more.
	Cancel func()
}

// Link returns the session that has the player's connection.
func (s *Session[I]) Link() *Session[I] { return cmp.Or(s.first, s) }

// callForEach calls hooks with each player on s's connection.
func (s *Session[I]) callForEach(hooks []func(Player)) {
	callEach(hooks, s.Player)
	for _, local := range s.Locals {
		callEach(hooks, local.Player)
	}
}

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
		answered, refusal := a.Poll()
		if !answered {
			return
		}
		s.applicants = slices.Delete(s.applicants, 0, 1)
		refusal = cmp.Or(refusal, ss.CheckRoom())
		if refusal != nil {
			ss.tellOfLocal(s, protocol.EndOfLocal(a.slot, refusal))
		} else {
			ss.joinLocal(s, a)
		}
	}
}

func (ss *Sessions[I]) joinLocal(first *Session[I], a localApplicant) {
	s := ss.add(a.Name, first.Spectator)
	s.first, s.slot, first.Locals = first, a.slot, append(first.Locals, s)
	ss.tellOfLocal(first, protocol.LocalStatus{Slot: a.slot, Player: s.ID})
	ss.sim.Log.Info("a local player joined", "player", s.Name, "id", s.ID, "beside", first.ID)
	callEach(ss.Hooks.Join, s.Player)
	if first.Peer != nil {
		callEach(ss.Hooks.Ready, s.Player)
	}
}

// forgetLocal takes a leaver off their connection, if they shared it.
func (ss *Sessions[I]) forgetLocal(s *Session[I]) {
	if first := s.first; first != nil {
		first.Locals = slices.DeleteFunc(first.Locals, func(local *Session[I]) bool { return local == s })
		ss.tellOfLocal(first, protocol.EndOfLocal(s.slot, s.End))
	}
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
