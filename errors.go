package archenet

import (
	"errors"

	"github.com/archenet/archenet/internal/protocol"
	"github.com/archenet/archenet/internal/recording"
	"github.com/archenet/archenet/internal/simulation"
	"github.com/archenet/archenet/replication"
)

// The ways for a player's stay to end. Match them with errors.Is, and get the other side's words from an [EndError].
// A link that fails ends with one of package transport's errors instead, and so does a player who breaks a limit:
// [transport.ErrBacklog] for taking messages too slowly, and [transport.ErrLimit] for sending too much.
var (
	// ErrLeft means that the player closed their client.
	ErrLeft = protocol.ErrLeft
	// ErrShutdown means that the server closed.
	ErrShutdown = protocol.ErrShutdown
	// ErrMismatch means that the two sides describe different games, or speak different protocols.
	ErrMismatch = protocol.ErrMismatch
	// ErrRefused means that the admission hook said no, or did not answer in time.
	ErrRefused = protocol.ErrRefused
	// ErrFull means that the server is at its player limit.
	ErrFull = protocol.ErrFull
	// ErrKicked means that the game called [Server.Kick].
	ErrKicked = protocol.ErrKicked
	// ErrProtocol means that one side sent what the protocol does not allow.
	ErrProtocol = protocol.ErrProtocol
	// ErrServerRestarted means that the server at this address is no longer running this match.
	ErrServerRestarted = protocol.ErrServerRestarted
	// ErrResumeExpired means that the player did not get back before their place was given up.
	ErrResumeExpired = protocol.ErrResumeExpired
	// ErrTakenOver means that another client has taken the player's place, with their account or their resume token.
	ErrTakenOver = protocol.ErrTakenOver
	// ErrWorldReset means that the game reset the world under a live server or client.
	ErrWorldReset = simulation.ErrWorldReset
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

// ErrSlowWriter means that a recording stopped because its writer fell too far behind.
var ErrSlowWriter = recording.ErrSlowWriter

// EndError says why a player's stay ended; find it with errors.As, as a pointer. Cause is the error to match, such as
// [ErrKicked]. Reason is the detail, such as what was given to Kick, and has no control characters.
type EndError = protocol.EndError

// PlainText replaces each character that is not visible text, such as an escape or a line break, with U+FFFD.
// Names and reasons have been through it. Use it on a player's chat before that reaches a terminal or a log.
func PlainText(text string) string { return protocol.PlainText(text) }
