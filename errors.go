package archenet

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode"

	"github.com/archenet/archenet/replication"
	"github.com/archenet/archenet/transport"
)

// The ways for a player's stay to end. Match them with errors.Is, and get the other side's words from an [EndError].
// A link that fails ends with one of package transport's errors instead, and so does a player who breaks a limit:
// [transport.ErrBacklog] for taking messages too slowly, and [transport.ErrLimit] for sending too much.
var (
	// ErrLeft means that the player closed their client.
	ErrLeft = errors.New("the player left")
	// ErrShutdown means that the server closed.
	ErrShutdown = errors.New("the server shut down")
	// ErrMismatch means that the two sides describe different games, or speak different protocols.
	ErrMismatch = errors.New("the client's game differs from the server's")
	// ErrRefused means that the admission hook said no, or did not answer in time.
	ErrRefused = errors.New("the server refused the player")
	// ErrFull means that the server is at its player limit.
	ErrFull = errors.New("the server is full")
	// ErrKicked means that the game called [Server.Kick].
	ErrKicked = errors.New("the player was kicked")
	// ErrProtocol means that one side sent what the protocol does not allow.
	ErrProtocol = errors.New("the protocol was broken")
	// ErrServerRestarted means that the server at this address is no longer running this match.
	ErrServerRestarted = errors.New("the server has restarted")
	// ErrResumeExpired means that the player did not get back before their place was given up.
	ErrResumeExpired = errors.New("the player's place has been given up")
	// ErrWorldReset means that the game reset the world under a live server or client.
	ErrWorldReset = errors.New("the world was reset under a live connection: close first, or use ChangeLevel")

	// errReplaced and errStillHere answer a second connection of the same player, and end nothing.
	errReplaced  = errors.New("the connection was replaced")
	errStillHere = errors.New("the match is still running")
)

// The ways for a [Rewind] to fail.
var (
	// ErrNotHeld means that the time is outside the captures that are kept.
	ErrNotHeld = replication.ErrNotHeld
	// ErrDidNotExist means that the entity, or its component, was not there then.
	ErrDidNotExist = replication.ErrDidNotExist
	// ErrNoPress means that the shooter has no press on this tick, so nothing says what they saw.
	ErrNoPress = errors.New("archenet: the shooter has no press on this tick")
)

// goodbyeCauses gives each goodbye code its meaning. The order is part of the protocol.
var goodbyeCauses = [...]error{
	ErrLeft, ErrShutdown, ErrMismatch, ErrRefused, ErrFull, ErrKicked, ErrProtocol,
	ErrServerRestarted, ErrResumeExpired, errReplaced, errStillHere, transport.ErrBacklog, transport.ErrLimit,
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

func ended(cause error, reason string) *EndError { return &EndError{cause, PlainText(reason)} }

func (e *EndError) goodbye() transport.Goodbye {
	for code, cause := range goodbyeCauses {
		if cause == e.Cause {
			return transport.Goodbye{Code: uint8(code), Reason: e.Reason}
		}
	}
	return transport.Goodbye{Reason: e.Error()}
}

// endOf turns a connection's goodbye into our error, and leaves other errors as they are.
func endOf(err error) error {
	if err == nil {
		return nil
	}
	var goodbye *transport.Goodbye
	switch {
	case !errors.As(err, &goodbye):
	case int(goodbye.Code) < len(goodbyeCauses):
		return ended(goodbyeCauses[goodbye.Code], goodbye.Reason)
	case errors.Is(err, transport.ErrClosed):
		return ended(ErrShutdown, "")
	case goodbye.Unwrap() == nil:
		return ended(ErrProtocol, fmt.Sprintf("a goodbye with the unknown code %d: %s", goodbye.Code, goodbye.Reason))
	}
	return err
}

// faults are the causes that blame a peer for what it sent, or did not take.
var faults = [...]error{transport.ErrBacklog, transport.ErrLimit, ErrProtocol}

func isFault(err error) bool {
	return slices.ContainsFunc(faults[:], func(fault error) bool { return errors.Is(err, fault) })
}

// faultOf turns what went wrong with a peer into the end that it is told. The default is [ErrProtocol].
func faultOf(err error) *EndError {
	if end := (*EndError)(nil); errors.As(err, &end) {
		return end
	}
	for _, fault := range faults {
		if errors.Is(err, fault) {
			return ended(fault, strings.TrimPrefix(err.Error(), fault.Error()+": "))
		}
	}
	return ended(ErrProtocol, err.Error())
}

// PlainText replaces each character that is not visible text, such as an escape or a line break, with U+FFFD.
// Names and reasons have been through it. Use it on a player's chat before that reaches a terminal or a log.
func PlainText(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsGraphic(r) || r == '\u200d' {
			return r
		}
		return unicode.ReplacementChar
	}, text)
}
