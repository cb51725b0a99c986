// Package packet is the layout of every UDP packet. All integers are little-endian.
//
//   - To read any packet, see [Parse].
//   - To write one of the handshake's, see [Packet.Append]. Package seal writes the rest.
package packet

import "encoding/binary"

// Type is a packet's first byte.
type Type uint8

// The types before Datagram travel in the clear, and the rest are sealed.
const (
	Hello Type = 1 + iota
	Retry
	Refusal
	Handshake
	Datagram
	Stream
	Ping
	Goodbye
	GoodbyeAck
	Challenge
	Response
)

// Sizes, in bytes.
const (
	MaxSize = 1200

	headerSize  = 1 + 8 // type, connection ID
	helloSize   = 256
	counterSize = 5
	tagSize     = 16
	// TokenSize is the payload of a Challenge or a Response.
	TokenSize = 8

	// SealedHeaderSize is the part of a sealed packet that is authenticated but not encrypted.
	SealedHeaderSize = headerSize + counterSize
	// MaxPayload is what a sealed packet carries.
	MaxPayload = MaxSize - SealedHeaderSize - tagSize
	// MaxCounter is the last counter that fits its field.
	MaxCounter = 1<<(8*counterSize) - 1

	magic = "archenet"
)

// Cookie is the server's proof that a client can receive at its address.
type Cookie [16]byte

// Packet is a parsed packet. Its slices point into the bytes that it was parsed from.
type Packet struct {
	Type    Type
	ID      uint64
	Version uint16 // Hello, Refusal
	Cookie  Cookie // Retry, Handshake
	Counter uint64 // sealed types
	Body    []byte // Handshake: KCP segments. Sealed types: ciphertext and tag.
}

// Sealed reports whether packets of this type are encrypted and authenticated.
func (t Type) Sealed() bool { return t >= Datagram }

// Parse reports false unless data has a known type and a length that suits it.
func Parse(data []byte) (p Packet, ok bool) {
	if len(data) < headerSize || len(data) > MaxSize {
		return p, false
	}
	p.Type, p.ID = Type(data[0]), binary.LittleEndian.Uint64(data[1:])
	rest := data[headerSize:]
	switch p.Type {
	case Hello:
		ok = len(data) >= helloSize && string(rest[:len(magic)]) == magic
		if ok {
			p.Version = binary.LittleEndian.Uint16(rest[len(magic):])
		}
	case Retry:
		ok = len(rest) == len(p.Cookie)
		copy(p.Cookie[:], rest)
	case Refusal:
		ok = len(rest) >= 2
		if ok {
			p.Version = binary.LittleEndian.Uint16(rest)
		}
	case Handshake:
		ok = len(rest) > len(p.Cookie)
		p.Body = rest[copy(p.Cookie[:], rest):]
	default:
		ok = p.Type.allowsPayload(len(rest) - counterSize - tagSize)
		if ok {
			p.Counter = binary.LittleEndian.Uint64(rest) & MaxCounter
			p.Body = rest[counterSize:]
		}
	}
	return p, ok
}

// allowsPayload reports whether a sealed packet of this type may have a payload of this size.
func (t Type) allowsPayload(payload int) bool {
	switch t {
	case Datagram:
		return payload >= 0
	case Stream, Goodbye:
		return payload > 0
	case Ping, GoodbyeAck:
		return payload == 0
	case Challenge, Response:
		return payload == TokenSize
	}
	return false
}

// Append writes the packet after buffer.
func (p *Packet) Append(buffer []byte) []byte {
	start := len(buffer)
	buffer = binary.LittleEndian.AppendUint64(append(buffer, byte(p.Type)), p.ID)
	switch p.Type {
	case Hello:
		buffer = binary.LittleEndian.AppendUint16(append(buffer, magic...), p.Version)
		return append(buffer, make([]byte, start+helloSize-len(buffer))...)
	case Refusal:
		return binary.LittleEndian.AppendUint16(buffer, p.Version)
	case Retry, Handshake:
		buffer = append(buffer, p.Cookie[:]...)
	default:
		buffer = append(binary.LittleEndian.AppendUint32(buffer, uint32(p.Counter)), byte(p.Counter>>32))
	}
	return append(buffer, p.Body...)
}
