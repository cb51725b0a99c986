package peer

import (
	"errors"
	"fmt"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"
)

// The errors that package transport exports and explains.
var (
	ErrTimeout     = errors.New("connection timed out")
	ErrClosed      = errors.New("connection closed")
	ErrBacklog     = errors.New("the stream is not being read fast enough")
	ErrNoAnswer    = errors.New("no answer")
	ErrFingerprint = errors.New("the server's fingerprint is wrong")
	ErrUntrusted   = errors.New("not trusted")
	ErrVersion     = errors.New("transport versions differ")
	ErrLimit       = errors.New("limit broken")
)

// VersionError names both sides' versions.
func VersionError(server int) error {
	return fmt.Errorf("%w: the server speaks version %d and this client version %d", ErrVersion, server, Version)
}

const (
	lastCallerCode = 199
	codeShutDown   = 200
	codeTimeout    = 201
	codeBacklog    = 202
	codeLimit      = 203

	maxReason = 900

	// DrainTimeout is how long a closed connection keeps delivering its stream.
	DrainTimeout    = 3 * time.Second
	goodbyeInterval = 40 * time.Millisecond
	goodbyeRepeats  = 16
)

// Goodbye says why one side closed a connection.
type Goodbye struct {
	// Code is 0 to 199 from the peer's caller, and higher from its transport.
	Code uint8
	// Reason is plain text of at most 900 bytes.
	Reason string
}

func (g *Goodbye) Error() string {
	if g.Reason == "" {
		return fmt.Sprintf("the peer said goodbye (code %d)", g.Code)
	}
	return "the peer said goodbye: " + g.Reason
}

// Unwrap returns the error that one of the transport's own codes stands for.
func (g *Goodbye) Unwrap() error {
	switch g.Code {
	case codeShutDown:
		return ErrClosed
	case codeBacklog:
		return ErrBacklog
	case codeLimit:
		return ErrLimit
	}
	return nil
}

// PlainText makes a peer's text safe for a log or a terminal, and at most 900 bytes long.
func PlainText(text string) string {
	return truncateReason(strings.Map(func(r rune) rune {
		if unicode.IsControl(r) || unicode.In(r, unicode.Bidi_Control, unicode.Zl, unicode.Zp) {
			return utf8.RuneError
		}
		return r
	}, text))
}

func truncateReason(text string) string {
	if len(text) <= maxReason {
		return text
	}
	end := maxReason
	for end > maxReason-utf8.UTFMax && !utf8.RuneStart(text[end]) {
		end--
	}
	return text[:end]
}

// End ends the connection without a goodbye. The first end is the one that Err reports.
func (s *State) End(err error) {
	s.goodbye = nil
	s.stopStream()
	s.setErr(err)
}

func (s *State) stopStream() { s.draining, s.Outbox = false, Outbox{} }

func (s *State) setErr(err error) {
	if s.err != nil {
		return
	}
	s.err = err
	if s.opened {
		s.counters.open.Add(-1)
	}
}

// endWithGoodbye ends the connection with err, and prepares the goodbye for a [GoodbyeSender]. With drain, the
// stream's backlog is delivered first.
func (s *State) endWithGoodbye(err error, code uint8, reason string, drain bool) {
	if s.err != nil {
		return
	}
	s.setErr(err)
	s.goodbye = append([]byte{code}, truncateReason(reason)...)
	s.draining = drain && s.opened
	if !s.draining {
		s.stopStream()
	}
}

// fail ends the connection for a fault, which it counts and tells the peer at once.
func (s *State) fail(reason DropReason, code uint8, kind error, detail string) {
	s.counters.Drop(reason)
	err := fmt.Errorf("%w: %s", kind, detail)
	s.endWithGoodbye(err, code, err.Error(), false)
}

// Close ends the connection with the caller's goodbye.
func (s *State) Close(goodbye Goodbye) {
	s.endWithGoodbye(ErrClosed, min(goodbye.Code, lastCallerCode), goodbye.Reason, true)
}

// ShutDown ends the connection because its listener is closing.
func (s *State) ShutDown() { s.endWithGoodbye(ErrClosed, codeShutDown, "the server has closed", true) }

// Reject ends the connection because the peer sent something that does not parse.
func (s *State) Reject(detail string) { s.fail(Malformed, codeLimit, ErrLimit, detail) }

// HandleGoodbye ends the connection as the peer asks. The payload holds at least the code.
func (s *State) HandleGoodbye(payload []byte) {
	if payload[0] == codeTimeout {
		// Not a Goodbye: the peer did not choose to leave, and may want to come back.
		s.End(fmt.Errorf("%w: the peer stopped hearing this side", ErrTimeout))
		return
	}
	s.End(&Goodbye{Code: payload[0], Reason: PlainText(string(payload[1:]))})
}

// GoodbyeSender times an ended connection's last packets: the stream's backlog, then the goodbye,
// repeated until it is acknowledged.
type GoodbyeSender struct {
	started  bool
	deadline time.Time // when to stop waiting for the stream to drain
	next     time.Time // when the goodbye may be repeated
	sent     int
}

// Started reports whether Next has been called.
func (g *GoodbyeSender) Started() bool { return g.started }

// Next returns the goodbye's payload if it is time to send it. Call it only after the end.
func (g *GoodbyeSender) Next(now time.Time, s *State) []byte {
	if !g.started {
		g.started, g.deadline = true, now.Add(DrainTimeout)
	}
	if g.Done(s) || now.Before(g.next) || s.draining && s.Backlog() > 0 && now.Before(g.deadline) {
		return nil
	}
	s.stopStream()
	g.sent++
	g.next = now.Add(goodbyeInterval)
	return s.goodbye
}

// Acknowledged stops the repeats.
func (g *GoodbyeSender) Acknowledged() {
	if g.sent > 0 {
		g.sent = goodbyeRepeats
	}
}

// Done reports whether nothing is left to send.
func (g *GoodbyeSender) Done(s *State) bool { return s.goodbye == nil || g.sent >= goodbyeRepeats }
