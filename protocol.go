package archenet

import (
	"errors"
	"fmt"

	"github.com/archenet/archenet/transport"
	"github.com/archenet/archenet/wire"
)

// protocolVersion changes with any change to the bytes between a server and a client.
const protocolVersion = 2

// maxTick is the highest that a client accepts.
const maxTick = 1 << 46

// kind is the low three bits of a packet's first byte. The other five are the level's epoch.
type kind uint8

const (
	snapshotKind kind = iota
	inputKind
	messageKind
	receiptKind
	helloKind
	welcomeKind
	levelKind
	readyKind

	epochMask = 31
)

func prefix(k kind, epoch uint32) byte { return byte(k) | byte(epoch&epochMask)<<3 }

// splitPrefix returns a packet's kind, and whether it belongs to the epoch.
func splitPrefix(packet []byte, epoch uint32) (k kind, current bool, err error) {
	if len(packet) == 0 {
		return 0, false, errors.New("an empty packet")
	}
	return kind(packet[0] & 7), uint32(packet[0]>>3) == epoch&epochMask, nil
}

// secret is a random value that cannot be guessed.
type secret [16]byte

// hello is a client's first message on a connection. The protocol's version comes before it, as 16 bits.
type hello struct {
	Name      string `net:"maxlen=64"`
	Token     []byte `net:"maxlen=8192"`
	Spectator bool
	// Match and Resume are zero for a new player. With Probe, the client only asks whether the match still runs.
	Match, Resume secret
	Probe         bool
	Game          []fact `net:"maxlen=16384"`
}

// welcome admits a player, or takes one back.
type welcome struct {
	Player        PlayerID
	Match, Resume secret
	Seed          uint64
	// ResumeMillis is how long the player's place is kept after their link times out.
	ResumeMillis int64 `net:"min=0,max=86400000"`
	// MessageRate is the server's MaxMessageRate.
	MessageRate uint64
	Receipt     receipt
	Level       level
}

// level tells a client to drop the server's entities, load, and say when it is ready.
type level struct {
	Epoch uint32
	Name  string
	Tick  int64
}

// ready says that a client has loaded the level of an epoch.
type ready struct{ Epoch uint32 }

// receipt says how many reliable messages have come, so that they need not be kept for a resume.
// From a server it also gives Credit: how many more may follow those without breaking its MaxMessageRate.
type receipt struct{ Count, Credit uint64 }

// control is the codec of one of the messages above.
type control[M any] struct {
	kind  kind
	codec *wire.Codec[M]
}

var (
	helloControl   = newControl[hello](helloKind)
	welcomeControl = newControl[welcome](welcomeKind)
	levelControl   = newControl[level](levelKind)
	readyControl   = newControl[ready](readyKind)
	receiptControl = newControl[receipt](receiptKind)
)

func newControl[M any](k kind) control[M] {
	codec, err := wire.Compile[M]()
	if err != nil {
		panic(err)
	}
	return control[M]{k, codec}
}

func (c control[M]) encode(m M) []byte {
	var w wire.Writer
	if w.Bits(uint64(c.kind), 8); c.kind == helloKind {
		w.Bits(protocolVersion, 16)
	}
	c.codec.Write(&w, &m)
	return w.Bytes()
}

// send leaves a failure to show in the connection's Err.
func (c control[M]) send(conn transport.Conn, m M) { _ = conn.Send(transport.Stream, c.encode(m)) }

func (c control[M]) decode(packet []byte) (m M, err error) {
	r := wire.NewReader(packet)
	if r.Bits(8); c.kind == helloKind {
		if version := r.Bits(16); r.Err() == nil && version != protocolVersion {
			return m, ended(ErrMismatch, fmt.Sprintf("the client speaks protocol version %d, and the server version %d", version, protocolVersion))
		}
	}
	if err := c.codec.Read(r, &m); err != nil {
		return m, err
	}
	return m, atEnd(r)
}

func atEnd(r *wire.Reader) error {
	if r.BitsLeft() >= 8 {
		r.Fail(errors.New("bytes after the end of a packet"))
	}
	return r.Err()
}
