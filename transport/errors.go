package transport

import "github.com/archenet/archenet/transport/internal/peer"

// Goodbye is a struct{ Code uint8; Reason string } that says why one side closed a connection.
// The other side's Err returns it as a *Goodbye.
//
// Codes 0 to 199 are the caller's, and Close sends a higher one as 199. The transport's own codes
// also match [ErrClosed] (the listener closed), [ErrBacklog] or [ErrLimit]. The reason is cut at
// 900 bytes, and its control characters are replaced on receipt.
type Goodbye = peer.Goodbye

// The ways for a connection to end besides a [Goodbye]. Match them with errors.Is: they come wrapped
// with the details.
var (
	// ErrTimeout means that one side heard nothing for too long, or that the link broke.
	ErrTimeout = peer.ErrTimeout
	// ErrClosed means that this side closed the connection, or that the listener closed.
	ErrClosed = peer.ErrClosed
	// ErrBacklog means that one side took its stream too slowly.
	ErrBacklog = peer.ErrBacklog
	// ErrNoAnswer means that the server could not be found or did not answer in time.
	ErrNoAnswer = peer.ErrNoAnswer
	// ErrFingerprint means that the server's key is not the one in the address.
	ErrFingerprint = peer.ErrFingerprint
	// ErrUntrusted means that one side could not verify the other, or refused its origin.
	ErrUntrusted = peer.ErrUntrusted
	// ErrVersion means that the two sides speak different versions of the transport's protocol.
	ErrVersion = peer.ErrVersion
	// ErrLimit means that one side broke a limit or sent a message that does not parse.
	ErrLimit = peer.ErrLimit
)
