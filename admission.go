package archenet

import (
	"context"
	"crypto/rand"
	"crypto/subtle"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/archenet/archenet/inputlog"
	"github.com/archenet/archenet/transport"
)

// applicant is a connection that has no seat yet.
type applicant struct {
	conn     transport.Conn
	deadline time.Time
	isHost   bool
	// verdict is set once the hello has come. It gets the admission hook's answer.
	hello   hello
	verdict chan error
	cancel  context.CancelFunc
}

func (a *applicant) refuse(end *EndError) {
	if a.conn.Close(end.goodbye()); a.cancel != nil {
		a.cancel()
	}
}

// admit takes new connections as far as each can go.
func (s *Server[I]) admit() {
	for _, listener := range s.listeners {
		for len(s.applicants) < s.config.MaxApplicants {
			conn, ok := listener.Accept()
			if !ok {
				break
			}
			isHost := s.hosts != nil && listener == transport.Listener(s.hosts)
			s.applicants = append(s.applicants, &applicant{conn: conn, deadline: s.now.Add(s.config.AdmitTimeout), isHost: isHost})
		}
	}
	s.applicants = slices.DeleteFunc(s.applicants, func(a *applicant) bool {
		done, end := s.consider(a)
		if end != nil {
			a.refuse(end)
		}
		if end != nil && end.Cause != errStillHere {
			s.counts.ends[endLabel(end)]++
			s.log.Warn("a client was refused", "address", a.conn.RemoteAddress(), "name", a.hello.Name, "reason", end.Error())
		}
		return done || end != nil
	})
}

func (s *Server[I]) consider(a *applicant) (done bool, end *EndError) {
	if a.conn.Update(s.now); a.conn.Err() != nil {
		a.refuse(ended(ErrLeft, ""))
		return true, nil
	}
	for a.verdict == nil {
		lane, packet, ok := a.conn.Receive()
		if !ok {
			break
		}
		if lane == transport.Stream {
			if done, end := s.greet(a, packet); done || end != nil {
				return done, end
			}
		}
	}
	select {
	case err := <-a.verdict:
		if a.cancel(); err != nil {
			return true, ended(ErrRefused, err.Error())
		}
		if end := s.checkRoom(); end != nil {
			return true, end
		}
		s.seat(a)
		return true, nil
	default:
	}
	if s.now.After(a.deadline) {
		return true, ended(ErrRefused, fmt.Sprintf("admission took more than %v", s.config.AdmitTimeout))
	}
	return false, nil
}

func (s *Server[I]) checkRoom() *EndError {
	if len(s.seats) >= s.config.MaxPlayers {
		return ended(ErrFull, fmt.Sprintf("it holds %d players", s.config.MaxPlayers))
	}
	return nil
}

// greet deals with a hello: it resumes a player, or starts the admission of a new one.
func (s *Server[I]) greet(a *applicant, packet []byte) (done bool, end *EndError) {
	if k, _, err := splitPrefix(packet, 0); err != nil || k != helloKind {
		return true, ended(ErrProtocol, "the first message is not a hello")
	}
	h, err := helloControl.decode(packet)
	if errors.As(err, &end) {
		return true, end
	} else if err != nil {
		return true, ended(ErrProtocol, "a bad hello: "+err.Error())
	}
	if h.Match != (secret{}) {
		return true, s.resume(a.conn, h)
	}
	a.hello = hello{Name: plainName(h.Name), Spectator: h.Spectator}
	if found := differences(s.facts, h.Game, "the server", "the client"); found != "" {
		return true, ended(ErrMismatch, found)
	}
	if end := s.checkRoom(); end != nil {
		return true, end
	}
	s.ask(a, Applicant{Name: a.hello.Name, Token: h.Token, Spectator: h.Spectator, Address: a.conn.RemoteAddress()})
	return false, nil
}

// plainName is PlainText, cut again to a name's length, since a replacement is longer than what it replaces.
func plainName(name string) string {
	runes := []rune(PlainText(name))
	for len(string(runes)) > 64 {
		runes = runes[:len(runes)-1]
	}
	return string(runes)
}

func (s *Server[I]) ask(a *applicant, who Applicant) {
	ctx, cancel := context.WithTimeout(context.Background(), s.config.AdmitTimeout)
	verdict, admit := make(chan error, 1), s.config.Admit
	a.verdict, a.cancel, a.deadline = verdict, cancel, s.now.Add(s.config.AdmitTimeout)
	switch {
	case admit == nil || a.isHost:
		verdict <- nil
	case s.config.AdmitInline:
		verdict <- admit(ctx, who)
	default:
		go func() { verdict <- admit(ctx, who) }()
	}
}

func (s *Server[I]) seat(a *applicant) {
	s.lastPlayer++
	seat := &seat[I]{
		Player: Player{ID: s.lastPlayer, Name: a.hello.Name, Spectator: a.hello.Spectator},
		conn:   a.conn, budget: s.config.Budget,
		inputs: inputlog.NewBuffer(s.game.format, s.world, s.tick.Number),
		mail:   mailbox{types: s.game.registry.Messages(), limit: s.config.MaxMailBytes, maxMessage: s.maxMessage()},
	}
	rand.Read(seat.secret[:])
	s.seats, s.byID[seat.ID] = append(s.seats, seat), seat
	s.welcome(seat)
	s.log.Info("a player joined", "player", seat.Name, "id", seat.ID, "address", a.conn.RemoteAddress())
	tell(s.hooks.join, seat.Player)
}

func (s *Server[I]) welcome(seat *seat[I]) {
	now := s.level
	now.Tick = s.tick.Number
	welcomeControl.send(seat.conn, welcome{
		Player: seat.ID, Match: s.match, Resume: seat.secret, Seed: s.config.Seed,
		ResumeMillis: s.config.ResumeWindow.Milliseconds(), Level: now,
	})
	seat.mail.resend(seat.conn)
}

// resume moves a player to a new connection, if the hello proves who they are.
func (s *Server[I]) resume(conn transport.Conn, h hello) *EndError {
	if h.Match != s.match {
		return ended(ErrServerRestarted, "")
	}
	at := slices.IndexFunc(s.seats, func(seat *seat[I]) bool {
		return subtle.ConstantTimeCompare(seat.secret[:], h.Resume[:]) == 1 && seat.end == nil
	})
	switch {
	case at < 0:
		return ended(ErrResumeExpired, "")
	case h.Probe:
		return ended(errStillHere, "")
	}
	seat := s.seats[at]
	wasAway := seat.conn == nil
	if !wasAway {
		seat.conn.Close(ended(errReplaced, "").goodbye())
	}
	if seat.conn = conn; seat.peer != nil {
		seat.peer.Reconnect(s.now)
	}
	s.welcome(seat)
	if wasAway {
		s.log.Info("a player is back", "player", seat.Name, "id", seat.ID)
		tell(s.hooks.back, seat.Player)
	}
	return nil
}
