// Package protocol is the bytes between a server and a client, apart from snapshots and inputs, and the errors with
// which a connection ends. docs/protocol.md specifies them.
package protocol

import (
	"errors"
	"fmt"

	"github.com/archenet/archenet/wire"
)

// Version changes with any change to the bytes between a server and a client.
const Version = 2

const (
	// MaxTick is the highest tick that a client accepts. Beyond it, a float64 no longer holds a tick's fraction.
	MaxTick = 1 << 46
	// MaxActionNumber is the highest that a client may say it has counted to.
	MaxActionNumber = 1 << 61
	// MaxTickRate is the most ticks that a game may have in a second.
	MaxTickRate = 1000
)

// Kind is the low three bits of a packet's first byte. The other five are the level's epoch.
type Kind uint8

const (
	KindSnapshot Kind = iota
	KindInput
	KindMessage
	KindReceipt
	KindHello
	KindWelcome
	KindLevel
	KindReady
)

const epochMask = 31

// Prefix returns the first byte of a packet.
func Prefix(kind Kind, epoch uint32) byte { return byte(kind) | byte(epoch&epochMask)<<3 }

// SplitPrefix returns a packet's kind, and whether it belongs to the level with this epoch.
func SplitPrefix(packet []byte, epoch uint32) (kind Kind, isThisLevel bool, err error) {
	if len(packet) == 0 {
		return 0, false, errors.New("an empty packet")
	}
	return Kind(packet[0] & 7), EpochOf(packet) == epoch&epochMask, nil
}

// EpochOf returns the low bits of the epoch of a packet that is not empty.
func EpochOf(packet []byte) uint32 { return uint32(packet[0] >> 3) }

// HasSequence reports whether a snapshot packet from the stream has a datagram's header, and is to be read as one.
func HasSequence(packet []byte) bool { return len(packet) > 1 && packet[1]&1 == 0 }

// HasSection reads the set bit that comes before each optional section at the end of a packet. Padding has none.
func HasSection(r *wire.Reader) bool { return r.BitsLeft() > 0 && r.Bool() }

// ExpectEnd fails the reader if a whole byte is left, and returns its error.
func ExpectEnd(r *wire.Reader) error {
	if r.BitsLeft() >= 8 {
		r.Fail(errors.New("bytes after the end of a packet"))
	}
	return r.Err()
}

// Unexpected is the error for a packet whose kind does not suit its sender, its lane or the moment.
func Unexpected(kind Kind) error { return fmt.Errorf("an unexpected packet of kind %d", kind) }
