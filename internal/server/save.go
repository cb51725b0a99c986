package server

import (
	"slices"
	"unsafe"

	arche "github.com/mlange-42/arche/ecs"

	"github.com/archenet/archenet/internal/action"
	"github.com/archenet/archenet/internal/mailbox"
	"github.com/archenet/archenet/internal/protocol"
	"github.com/archenet/archenet/internal/save"
	"github.com/archenet/archenet/wire"
)

// Save returns everyone's place. For a hand-over, it includes all that is on its way to and from their clients.
func (ss *Sessions[I]) Save(isHandOver bool) (save.Places, error) {
	places := save.Places{IsHandOver: isHandOver, Secret: ss.Match, Runs: slices.Clone(ss.runs), LastPlayer: ss.lastID}
	for _, s := range ss.All {
		p, err := ss.savePlayer(s)
		if err != nil {
			return places, err
		}
		if isHandOver {
			p.Mail = ss.saveMail(s)
		}
		places.Players = append(places.Players, p)
	}
	for _, p := range ss.absent {
		places.Absent = append(places.Absent, save.Player{ID: p.ID, Name: p.Name, Account: p.account, IsHost: p.isHost})
	}
	for _, d := range ss.dropped {
		places.Dropped = append(places.Dropped, save.Dropped{Resume: d.resume, Code: protocol.CodeOf(d.end), Reason: d.end.Reason})
	}
	return places, nil
}

func (ss *Sessions[I]) savePlayer(s *Session[I]) (p save.Player, err error) {
	p = save.Player{
		ID: s.ID, Name: s.Name, Account: s.Account, Address: s.Address, Room: s.Room, Spectator: s.Spectator, IsHost: s.isHost, IsAway: s.isAway,
		Resume: s.keys.resume, Token: s.keys.token, UsedToken: s.keys.usedToken,
		Focus: ss.sim.World.Directory.ID(s.focus), ReadyFor: s.readyFor, Presses: s.Inputs.Settled(), Actions: s.actions.received,
	}
	if s.first != nil {
		p.First, p.Slot = s.first.ID, s.slot
	}
	if s.budget != ss.config.Budget {
		p.Budget = s.budget
	}
	p.Profile, err = s.Profile.Encode()
	return p, err
}

func (ss *Sessions[I]) saveMail(s *Session[I]) save.Mail {
	types, mail := ss.config.Messages, save.Mail{WentBackFrom: s.wentBackFrom, Received: s.inbox.Received()}
	mail.HasLevel = s.Peer != nil || s.actions.awaitsSight
	mail.Unconfirmed, mail.Sent = s.outbox.Unconfirmed()
	pack := func(m mailbox.Message) []byte {
		return types.Pack(types.Translated(m, func(handle uint64) uint64 { return ss.sim.World.Directory.Word(entityOf(handle)) }))
	}
	for _, m := range s.queue.Reliable() {
		mail.Queued = append(mail.Queued, pack(m))
	}
	for _, v := range s.actions.verdicts {
		mail.Verdicts = append(mail.Verdicts, pack(v.Message))
	}
	for _, a := range s.actions.waiting {
		var w wire.Writer
		ss.Actions.types.Write(&w, []action.Action{a})
		mail.Waiting = append(mail.Waiting, save.Action{Epoch: a.Epoch, Packet: w.Bytes()})
	}
	return mail
}

// entityOf and handleOf convert the references of a message that has yet to leave.
func entityOf(handle uint64) arche.Entity { return *(*arche.Entity)(unsafe.Pointer(&handle)) }
func handleOf(e arche.Entity) (handle uint64) {
	*(*arche.Entity)(unsafe.Pointer(&handle)) = e
	return handle
}

// HandOver tells every client to wait for the next process. Nobody leaves, so no hook is called.
func (ss *Sessions[I]) HandOver() {
	for _, s := range ss.All {
		s.cancelApplicants()
		if s.Conn != nil {
			protocol.SayGoodbye(s.Conn, protocol.Ended(protocol.ErrHandingOver, ""))
		}
		ss.stopSnapshots(s)
	}
	ss.All = nil
	clear(ss.byID)
}
