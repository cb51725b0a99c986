package server

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/archenet/archenet/ecs"
	"github.com/archenet/archenet/internal/action"
	"github.com/archenet/archenet/internal/admission"
	"github.com/archenet/archenet/internal/mailbox"
	"github.com/archenet/archenet/internal/protocol"
	"github.com/archenet/archenet/internal/save"
	"github.com/archenet/archenet/wire"
)

// Restoring says how to read a save's places.
type Restoring struct {
	// IsSeamless is true for the first restore of a hand-over. After any other, the clients have seen what the save lacks.
	IsSeamless bool
	// SkippedPlayers is how many IDs may have been given out since the save.
	SkippedPlayers uint64
	// Saver is nil if the save is of this build. HasSameActions is true then, or if only other types differ.
	Saver          mailbox.Build
	HasSameActions bool
}

// Restore gives everyone their place again, with no connection. It does not touch the world's entities.
// [Sessions.FindEntities] must follow once those are restored too.
func (ss *Sessions[I]) Restore(places *save.Places, how Restoring) error {
	if err := checkPlaces(places); err != nil {
		return err
	}
	if uint64(places.LastPlayer)+how.SkippedPlayers > math.MaxUint32/2 {
		return errors.New("it has run out of IDs for players")
	}
	ss.Match, ss.lastID, ss.isRestored = places.Secret, places.LastPlayer+ecs.PlayerID(how.SkippedPlayers), true
	if how.IsSeamless {
		ss.runs = slices.Concat(places.Runs[max(0, len(places.Runs)+1-save.MaxRuns):], ss.runs)
	}
	for i := range places.Players {
		p := &places.Players[i]
		s := ss.restorePlayer(p)
		// The session has just started afresh, which is all that a client of the saved run needs if it is to go back.
		s.wentBackFrom = places.Runs[len(places.Runs)-1]
		if !how.IsSeamless {
			continue
		}
		if err := ss.restoreMail(s, &p.Mail, how); err != nil {
			return fmt.Errorf("the mail of player %d: %w", p.ID, err)
		}
	}
	for _, p := range places.Players {
		if s, first := ss.Find(p.ID), ss.Find(p.First); first != nil {
			s.first, s.slot, first.Locals = first, p.Slot, append(first.Locals, s)
		}
	}
	ss.awaitAbsent(places.Absent)
	for _, d := range places.Dropped {
		ss.dropped.remember(d.Resume, protocol.EndOf(d.Code, d.Reason))
	}
	return nil
}

// checkPlaces refuses what no server can have saved.
func checkPlaces(places *save.Places) error {
	firstOf, locals := map[ecs.PlayerID]ecs.PlayerID{}, map[ecs.PlayerID]int{}
	for _, p := range slices.Concat(places.Players, places.Absent) {
		if _, isTaken := firstOf[p.ID]; isTaken || p.ID == 0 || p.ID > places.LastPlayer {
			return fmt.Errorf("the ID of player %d is out of range, or used twice", p.ID)
		}
		firstOf[p.ID] = p.First
	}
	for _, p := range places.Players {
		locals[p.First]++
		if p.First != 0 && (firstOf[p.First] != 0 || locals[p.First] >= protocol.MaxLocalPlayers) {
			return fmt.Errorf("player %d cannot share the connection of player %d", p.ID, p.First)
		}
	}
	if places.Secret.IsZero() || len(places.Runs) == 0 {
		return errors.New("it names no match")
	}
	return nil
}

func memberOf(p *save.Player) member {
	return member{Player{ID: p.ID, Name: admission.PlainName(p.Name), Spectator: p.Spectator}, p.Account, p.IsHost}
}

func (ss *Sessions[I]) restorePlayer(p *save.Player) *Session[I] {
	s := ss.add(memberOf(p))
	s.Address, s.Room, s.Profile = protocol.PlainText(p.Address), protocol.PlainText(p.Room), admission.Profile{Saved: p.Profile}
	s.keys, s.isAway = keys{p.Resume, p.Token, p.UsedToken}, p.IsAway
	s.budget, s.readyFor, s.actions.received = cmp.Or(p.Budget, s.budget), p.ReadyFor, p.Actions
	s.Inputs.Restart(p.Presses)
	return s
}

func (ss *Sessions[I]) restoreMail(s *Session[I], mail *save.Mail, how Restoring) error {
	types, q := ss.config.Messages, &s.actions
	s.wentBackFrom, q.awaitsSight = mail.WentBackFrom, mail.HasLevel
	s.inbox.CountFrom(mail.Received)
	if err := s.outbox.Restore(mail.Unconfirmed, mail.Sent, how.Saver); err != nil {
		return err
	}
	for _, packet := range mail.Queued {
		m, err := types.Unpack(packet, how.Saver)
		if err != nil {
			return err
		}
		s.restoredMail = append(s.restoredMail, m)
	}
	if !how.HasSameActions {
		// No client that waits for these can come back.
		return nil
	}
	for _, packet := range mail.Verdicts {
		m, err := types.Unpack(packet, how.Saver)
		if err != nil {
			return err
		}
		if ss.Actions.types.IsVerdict(types[m.Kind]) {
			q.verdicts = append(q.verdicts, heldVerdict{Message: m})
		}
	}
	for _, saved := range mail.Waiting {
		r := wire.NewReader(saved.Packet)
		for _, a := range ss.Actions.types.Read(r, nil) {
			a.Epoch = saved.Epoch
			q.waiting, q.bytes = append(q.waiting, a), q.bytes+a.Size()
		}
		if r.Err() != nil || len(q.waiting) > action.MaxBacklog {
			return cmp.Or(r.Err(), errors.New("too many actions wait"))
		}
	}
	return nil
}

// FindEntities gives the restored players' messages and foci the entities of the restored world.
func (ss *Sessions[I]) FindEntities(places *save.Places) {
	directory := ss.sim.World.Directory
	resolved := func(m mailbox.Message) mailbox.Message {
		return ss.config.Messages.Translated(m, func(word uint64) uint64 { return handleOf(directory.Resolve(word)) })
	}
	for _, p := range places.Players {
		s := ss.Find(p.ID)
		s.focus = directory.Entity(p.Focus)
		for i := range s.actions.verdicts {
			s.actions.verdicts[i].Message = resolved(s.actions.verdicts[i].Message)
		}
		for _, m := range s.restoredMail {
			ss.Post.hold(s, resolved(m))
		}
		s.restoredMail = nil
	}
}

// Load starts a new match from a save's places. It returns the players whom nothing can identify, and so whose entities
// cannot wait for them.
func (ss *Sessions[I]) Load(places *save.Places) (gone []ecs.PlayerID, err error) {
	if err := checkPlaces(places); err != nil {
		return nil, err
	}
	ss.lastID = places.LastPlayer
	ss.awaitAbsent(places.Absent)
	for _, p := range places.Players {
		switch {
		case p.Spectator:
		case p.Account == "" && !p.IsHost:
			gone = append(gone, p.ID)
		default:
			ss.awaitAbsent([]save.Player{p})
		}
	}
	return gone, nil
}

func (ss *Sessions[I]) awaitAbsent(players []save.Player) {
	for i := range players {
		ss.absent = append(ss.absent, memberOf(&players[i]))
	}
}
