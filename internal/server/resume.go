package server

import (
	"errors"
	"slices"

	"github.com/archenet/archenet/internal/protocol"
	"github.com/archenet/archenet/transport"
)

// maxDroppedPlayers is how many dropped players can still be told why.
const maxDroppedPlayers = 1024

// droppedPlayers remembers why players were dropped, in case they missed the goodbye and try to resume.
type droppedPlayers []droppedPlayer

type droppedPlayer struct {
	resumeSecret protocol.Secret
	end          *protocol.EndError
}

// refusalOfResume is what a player whose stay ended with err is told if they try to resume.
func refusalOfResume(err error) *protocol.EndError {
	if errors.Is(err, protocol.ErrKicked) || protocol.IsFault(err) {
		return protocol.FaultOf(err)
	}
	return protocol.Ended(protocol.ErrResumeExpired, "")
}

// remember keeps a leaver's end, unless they chose it or only ran out of time.
func (d *droppedPlayers) remember(resumeSecret protocol.Secret, err error) {
	end := refusalOfResume(err)
	if end.Cause == protocol.ErrResumeExpired {
		return
	}
	if len(*d) == maxDroppedPlayers {
		*d = slices.Delete(*d, 0, 1)
	}
	*d = append(*d, droppedPlayer{resumeSecret, end})
}

// recall says why a secret no longer has a session.
func (d droppedPlayers) recall(resumeSecret protocol.Secret) *protocol.EndError {
	for _, player := range d {
		if player.resumeSecret.Equals(resumeSecret) {
			return player.end
		}
	}
	return protocol.Ended(protocol.ErrResumeExpired, "")
}

// Resume moves a player to a new connection, if the hello proves who they are. Otherwise it returns the refusal.
func (r *Receive[I]) Resume(conn transport.Conn, hello protocol.Hello) *protocol.EndError {
	ss := r.Sessions
	at := slices.IndexFunc(ss.All, func(s *Session[I]) bool { return s.resumeSecret.Equals(hello.Resume) })
	if at < 0 {
		return ss.dropped.recall(hello.Resume)
	}
	s := ss.All[at]
	if s.Conn != nil {
		// The old connection may hold a goodbye or a broken rule, which a new one must not undo.
		r.receiveFrom(s)
	}
	switch {
	case s.End != nil:
		return refusalOfResume(s.End)
	case hello.Probe:
		return protocol.Ended(protocol.ErrStillRunning, "")
	}
	wasAway := s.Conn == nil
	if !wasAway {
		protocol.SayGoodbye(s.Conn, protocol.Ended(protocol.ErrReplaced, ""))
	}
	s.Conn = conn
	if s.Peer != nil {
		s.Peer.Reconnect(ss.clock.Now)
	}
	ss.welcome(s)
	if wasAway {
		ss.sim.Log.Info("a player is back", "player", s.Name, "id", s.ID)
		s.callForEach(ss.Hooks.Back)
	}
	return nil
}
