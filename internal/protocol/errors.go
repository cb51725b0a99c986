package protocol

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode"

	"github.com/archenet/archenet/transport"
)

// The causes of an end. The root package exports and documents them.
var (
	ErrLeft            = errors.New("the player left")
	ErrShutdown        = errors.New("the server shut down")
	ErrMismatch        = errors.New("the client's game differs from the server's")
	ErrRefused         = errors.New("the server refused the player")
	ErrFull            = errors.New("the server is full")
	ErrKicked          = errors.New("the player was kicked")
	ErrProtocol        = errors.New("the protocol was broken")
	ErrServerRestarted = errors.New("the server has restarted")
	ErrResumeExpired   = errors.New("the player's place has been given up")
	ErrTakenOver       = errors.New("the player's place was taken over from another connection")
)

// These close one of a player's connections, and the player stays in the match.
var (
	// ErrReplaced closes the old connection of a player who has resumed on a new one.
	ErrReplaced = errors.New("the connection was replaced")
	// ErrStillRunning answers a client that only asked whether the match still runs.
	ErrStillRunning = errors.New("the match is still running")
	// ErrHandingOver tells a client to wait for the process that will carry the match on.
	ErrHandingOver = errors.New("the server is handing the match over")
	// ErrSuspended tells a server that the client goes, and that its resume token may come back.
	ErrSuspended = errors.New("the client was suspended")
)

// goodbyeCauses gives each goodbye code its meaning. The order is part of the protocol.
var goodbyeCauses = [...]error{
	ErrLeft, ErrShutdown, ErrMismatch, ErrRefused, ErrFull, ErrKicked, ErrProtocol,
	ErrServerRestarted, ErrResumeExpired, ErrReplaced, ErrStillRunning, transport.ErrBacklog, transport.ErrLimit,
	ErrTakenOver, ErrHandingOver, ErrSuspended,
}

// EndError says why a player's stay ended.
type EndError struct {
	// Cause is the error to match, such as [ErrKicked].
	Cause error
	// Reason is the detail, such as what was given to Kick. It has no control characters.
	Reason string
}

func (e *EndError) Error() string {
	if e.Reason == "" {
		return e.Cause.Error()
	}
	return e.Cause.Error() + ": " + e.Reason
}

// Unwrap returns the cause.
func (e *EndError) Unwrap() error { return e.Cause }

// Ended returns an end whose reason is safe to print.
func Ended(cause error, reason string) *EndError { return &EndError{cause, PlainText(reason)} }

// Refusal turns the error of one of the game's hooks into the end that a client is told.
func Refusal(err error) *EndError {
	var end *EndError
	if errors.As(err, &end) && (end.Cause == ErrFull || end.Cause == ErrRefused || end.Cause == ErrShutdown || end.Cause == ErrMismatch) {
		return Ended(end.Cause, end.Reason)
	}
	return Ended(ErrRefused, err.Error())
}

// CodeOf returns an end's cause as the code of a goodbye, or zero if it has none.
func CodeOf(end *EndError) uint8 { return uint8(max(0, slices.Index(goodbyeCauses[:], end.Cause))) }

// EndOf undoes [CodeOf].
func EndOf(code uint8, reason string) *EndError {
	if int(code) >= len(goodbyeCauses) {
		return Ended(ErrProtocol, reason)
	}
	return Ended(goodbyeCauses[code], reason)
}

// SayGoodbye closes a connection, and tells the other side why.
func SayGoodbye(conn transport.Conn, end *EndError) {
	if code := slices.Index(goodbyeCauses[:], end.Cause); code >= 0 {
		conn.Close(transport.Goodbye{Code: uint8(code), Reason: end.Reason})
	} else {
		conn.Close(transport.Goodbye{Reason: end.Error()})
	}
}

// ConnErr returns why a connection has ended, or nil. The other side's goodbye becomes an [*EndError].
func ConnErr(conn transport.Conn) error {
	err := conn.Err()
	if err == nil {
		return nil
	}
	var goodbye *transport.Goodbye
	switch {
	case !errors.As(err, &goodbye):
	case int(goodbye.Code) < len(goodbyeCauses):
		return Ended(goodbyeCauses[goodbye.Code], goodbye.Reason)
	case errors.Is(err, transport.ErrClosed):
		return Ended(ErrShutdown, "")
	case goodbye.Unwrap() == nil:
		return Ended(ErrProtocol, fmt.Sprintf("a goodbye with the unknown code %d: %s", goodbye.Code, goodbye.Reason))
	}
	return err
}

// faults are the causes that blame the other side for what it sent, or did not take.
var faults = [...]error{transport.ErrBacklog, transport.ErrLimit, ErrProtocol}

// IsFault reports whether err blames one side for breaking the protocol or a limit.
func IsFault(err error) bool {
	return slices.ContainsFunc(faults[:], func(fault error) bool { return errors.Is(err, fault) })
}

// FaultOf turns what went wrong with the other side into the end that it is told. The default cause is [ErrProtocol].
func FaultOf(err error) *EndError {
	var end *EndError
	if errors.As(err, &end) {
		return end
	}
	for _, fault := range faults {
		if errors.Is(err, fault) {
			return Ended(fault, strings.TrimPrefix(err.Error(), fault.Error()+": "))
		}
	}
	return Ended(ErrProtocol, err.Error())
}

var endLabels = []struct {
	cause error
	label string
}{
	{ErrLeft, "left"}, {ErrShutdown, "shutdown"}, {ErrMismatch, "mismatch"}, {ErrRefused, "refused"}, {ErrFull, "full"},
	{ErrKicked, "kicked"}, {ErrProtocol, "protocol"}, {ErrServerRestarted, "restarted"}, {ErrResumeExpired, "expired"},
	{transport.ErrTimeout, "timeout"}, {transport.ErrBacklog, "backlog"}, {transport.ErrLimit, "limit"}, {ErrTakenOver, "taken over"},
}

// EndLabel is the word under which an end is counted in statistics.
func EndLabel(err error) string {
	for _, end := range endLabels {
		if errors.Is(err, end.cause) {
			return end.label
		}
	}
	return "other"
}

// partsOfText are not graphic to package unicode, but scripts and emoji are written with them: the two joiners, the block in which
// emoji newer than its tables arrive, and the tags that spell a region's flag.
var partsOfText = &unicode.RangeTable{
	R16: []unicode.Range16{{Lo: 0x200c, Hi: 0x200d, Stride: 1}},
	R32: []unicode.Range32{{Lo: 0x1fa70, Hi: 0x1faff, Stride: 1}, {Lo: 0xe0020, Hi: 0xe007f, Stride: 1}},
}

// PlainText replaces each character that is not visible text with U+FFFD.
func PlainText(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsGraphic(r) || unicode.Is(partsOfText, r) {
			return r
		}
		return unicode.ReplacementChar
	}, text)
}
