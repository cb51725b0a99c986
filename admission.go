package archenet

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"math"
	"runtime/debug"
	"slices"
	"time"

	"github.com/archenet/archenet/inputlog"
	"github.com/archenet/archenet/transport"
)

const (
	// helloGrace is how long a silent applicant keeps its place while others wait for one.
	helloGrace = 2 * time.Second
	// helloBytesPerUpdate keeps a crowd's hellos from holding up the tick. The rest wait for the next Update.
	helloBytesPerUpdate = 256 << 10
	// spareFacts is how much larger a client's game may be and still have its differences listed.
	spareFacts = 1024
)

// applicant is a connection that has no seat yet.
type applicant struct {
	conn transport.Conn
	// since is when it connected, and then when it said hello.
	since          time.Time
	isHost, seated bool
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
	s.door.helloBytes = 0
	for _, listener := range s.listeners {
		s.acceptFrom(listener)
	}
	for i := 0; i < len(s.applicants); {
		a := s.applicants[i]
		// A hook may have panicked just after it was seated.
		done, end := a.seated, (*EndError)(nil)
		if !done {
			done, end = s.consider(a)
		}
		if end != nil {
			s.turnAway(a, end)
		}
		if done {
			s.applicants = slices.Delete(s.applicants, i, i+1)
		} else {
			i++
		}
	}
}

// acceptFrom leaves connections in the listener while there is no place for them.
func (s *Server[I]) acceptFrom(listener transport.Listener) {
	for {
		idler := -1
		if len(s.applicants) >= s.config.MaxApplicants {
			idler = slices.IndexFunc(s.applicants, func(a *applicant) bool { return a.verdict == nil && s.now.Sub(a.since) > helloGrace })
			if idler < 0 {
				return
			}
		}
		conn, ok := listener.Accept()
		if !ok {
			return
		}
		if idler >= 0 {
			s.turnAway(s.applicants[idler], s.crowded())
			s.applicants = slices.Delete(s.applicants, idler, idler+1)
		}
		isHost := s.hosts != nil && listener == transport.Listener(s.hosts)
		s.applicants = append(s.applicants, &applicant{conn: conn, since: s.now, isHost: isHost})
	}
}

func (s *Server[I]) crowded() *EndError {
	return ended(ErrFull, fmt.Sprintf("those who are joining are over MaxApplicants, %d", s.config.MaxApplicants))
}

func (s *Server[I]) turnAway(a *applicant, end *EndError) {
	a.refuse(end)
	s.counts.ends[endLabel(end)]++
	s.log.Warn("a client was refused", "address", a.conn.RemoteAddress(), "name", a.hello.Name, "reason", end.Error())
}

func (s *Server[I]) consider(a *applicant) (done bool, end *EndError) {
	if a.conn.Update(s.now); a.conn.Err() != nil {
		a.refuse(ended(ErrLeft, ""))
		return true, nil
	}
	for a.verdict == nil && s.door.helloBytes < helloBytesPerUpdate {
		lane, packet, ok := a.conn.Receive()
		if !ok {
			break
		}
		if lane == transport.Stream {
			s.door.helloBytes += len(packet)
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
	if s.now.Sub(a.since) > s.config.AdmitTimeout {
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
	switch h.Match {
	case secret{}:
	case s.match:
		// Whatever the answer, the player's end is counted with their seat.
		a.seated = true
		if end := s.resume(a.conn, h); end != nil {
			a.refuse(end)
		}
		return true, nil
	default:
		return true, ended(ErrServerRestarted, "")
	}
	a.hello = hello{Name: plainName(h.Name), Spectator: h.Spectator}
	if len(h.Game) > len(s.facts)+spareFacts {
		return true, ended(ErrMismatch, fmt.Sprintf("the client's game has %d facts, and the server's %d", len(h.Game), len(s.facts)))
	}
	if found := differences(s.facts, h.Game, "the server", "the client"); found != "" {
		return true, ended(ErrMismatch, found)
	}
	if end := s.checkRoom(); end != nil {
		return true, end
	}
	// A hook that outstays its applicant still counts, or leaving and coming back would start any number.
	if s.door.asking.Load() >= int64(s.config.MaxApplicants) {
		return true, s.crowded()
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
	a.verdict, a.cancel, a.since = verdict, cancel, s.now
	switch {
	case admit == nil || a.isHost:
		verdict <- nil
	case s.config.AdmitInline:
		verdict <- s.callAdmit(ctx, who)
	default:
		s.door.asking.Add(1)
		go func() {
			err := errAdmitPanicked
			defer func() {
				s.door.asking.Add(-1)
				verdict <- err
			}()
			err = s.callAdmit(ctx, who)
		}()
	}
}

var errAdmitPanicked = errors.New("admission failed")

// callAdmit turns a panic into a refusal, since a stranger's token must not stop the match.
func (s *Server[I]) callAdmit(ctx context.Context, who Applicant) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			s.log.Error("the admission hook panicked", "panic", PlainText(fmt.Sprint(cause)), "stack", string(debug.Stack()))
			err = errAdmitPanicked
		}
	}()
	return s.config.Admit(ctx, who)
}

func (s *Server[I]) seat(a *applicant) {
	s.lastPlayer++
	a.seated = true
	seat := &seat[I]{
		Player: Player{ID: s.lastPlayer, Name: a.hello.Name, Spectator: a.hello.Spectator},
		conn:   a.conn, budget: s.config.Budget,
		inputs: inputlog.NewBuffer(s.game.format, s.world, s.tick.Number),
		mail:   mailbox{types: s.game.registry.Messages(), limit: s.config.MaxMailBytes, maxMessage: s.maxMessage(), incomingRate: s.config.MaxMessageRate, allowed: math.MaxUint64},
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
	seat.mail.rewind()
	welcomeControl.send(seat.conn, welcome{
		Player: seat.ID, Match: s.match, Resume: seat.secret, Seed: s.config.Seed,
		ResumeMillis: s.config.ResumeWindow.Milliseconds(), Level: now,
		MessageRate: uint64(s.config.MaxMessageRate), Receipt: seat.mail.nextReceipt(s.now),
	})
}

// resume moves a player to a new connection, if the hello proves who they are.
func (s *Server[I]) resume(conn transport.Conn, h hello) *EndError {
	at := slices.IndexFunc(s.seats, func(seat *seat[I]) bool { return seat.secret.equals(&h.Resume) })
	if at < 0 {
		return s.door.recall(h.Resume)
	}
	seat := s.seats[at]
	if seat.conn != nil {
		// The old connection may hold a goodbye or a broken rule, which a new one must not undo.
		s.receiveFrom(seat)
	}
	switch {
	case seat.end != nil:
		return farewellFor(seat.end)
	case h.Probe:
		return ended(errStillHere, "")
	}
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
