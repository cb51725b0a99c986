package protocol

import (
	"crypto/rand"
	"crypto/sha256"
	"fmt"
	"time"

	"github.com/archenet/archenet/ecs"
	"github.com/archenet/archenet/transport"
	"github.com/archenet/archenet/wire"
)

// Secret is a random value that cannot be guessed.
type Secret [16]byte

// NewSecret returns a random secret.
func NewSecret() (s Secret) {
	rand.Read(s[:])
	return s
}

// IsZero reports whether there is no secret.
func (s Secret) IsZero() bool { return s == Secret{} }

// Hash is all that a server keeps of a player's secret. No secret has the zero hash.
type Hash [sha256.Size]byte

// Hash returns the secret's hash.
func (s Secret) Hash() Hash { return sha256.Sum256(s[:]) }

// DefaultResumeWindow is how long a place is kept, unless the server says otherwise.
const DefaultResumeWindow = 30 * time.Second

// RestartGrace is how long a restored match waits for a player before they count as away. A client that was told to wait does so
// for this long beyond the resume window.
const RestartGrace = 10 * time.Second

// MaxRoomBytes bounds the name of a room.
const MaxRoomBytes = 64

// Hello is a client's first message on a connection. The protocol's version comes before it, as 16 bits.
type Hello struct {
	Name      string `net:"maxlen=64"`
	Token     []byte `net:"maxlen=8192"`
	Spectator bool
	// Match and Resume are zero for a new player. With Probe, the client only asks whether the match still runs.
	Match, Resume Secret
	Probe         bool
	// Run is that of the client's last welcome, and Actions the number of its newest action. Both are zero for a new player.
	Run, Actions uint64
	// ResumeToken, unless it is zero, asks for the place that an earlier client had.
	ResumeToken Secret
	Room        string        `net:"maxlen=64"`
	Schema      []SchemaEntry `net:"maxlen=16384"`
}

// Welcome admits a player, or takes one back.
type Welcome struct {
	Player ecs.PlayerID
	Match  Secret
	// Resume and ResumeToken are zero for a client that has them already.
	Resume, ResumeToken Secret
	// Run is random for each process that runs the match.
	Run uint64
	// WentBack says that the match has been restored to a time before what the client has seen.
	WentBack bool
	// Presses and Actions are the numbers that the player's count on from, in a first welcome or if WentBack.
	Presses uint32
	Actions uint64
	Seed    uint64
	// ResumeMillis is how long the player's place is kept after their link times out.
	ResumeMillis int64 `net:"min=0,max=86400000"`
	// MessageRate is the server's MaxMessageRate.
	MessageRate uint64
	Receipt     Receipt
	Level       Level
	// Schema is the server's, if it differs from the client's.
	Schema []SchemaEntry `net:"maxlen=16384"`
}

// Level tells a client to drop the server's entities, load a level, and say when it is ready.
type Level struct {
	// Epoch counts the changes of level, so that a late packet from an earlier one is known as such.
	Epoch uint32
	Name  string
	Tick  int64
}

// Ready says that a client has loaded the level of an epoch. It is sent again when Missed has grown.
type Ready struct {
	Epoch uint32
	// HeardEarlier counts the server's events that were heard in earlier levels, and Missed those of this level that never will be.
	HeardEarlier, Missed uint64
	// Inputs numbers the newest input packet that was sent before. Its acks, and those before it, were of other snapshots.
	Inputs uint64
}

// Receipt says how many reliable messages have come, so that they need not be kept for a resume.
// From a server it also gives Credit: how many more may follow those without breaking its MaxMessageRate.
type Receipt struct{ Count, Credit uint64 }

// Codec encodes and decodes one of the messages above, all of which travel on the stream.
type Codec[M any] struct {
	kind   Kind
	fields *wire.Codec[M]
}

var (
	HelloCodec   = newCodec[Hello](KindHello)
	WelcomeCodec = newCodec[Welcome](KindWelcome)
	LevelCodec   = newCodec[Level](KindLevel)
	ReadyCodec   = newCodec[Ready](KindReady)
	ReceiptCodec = newCodec[Receipt](KindReceipt)
)

func newCodec[M any](kind Kind) Codec[M] {
	fields, err := wire.Compile[M]()
	if err != nil {
		panic(err)
	}
	return Codec[M]{kind, fields}
}

// Encode returns the whole packet.
func (c Codec[M]) Encode(message M) []byte {
	var w wire.Writer
	w.Bits(uint64(c.kind), 8)
	if c.kind == KindHello {
		w.Bits(Version, 16)
	}
	c.fields.Write(&w, &message)
	return w.Bytes()
}

// Send sends the message. A failure shows in the connection's Err.
func (c Codec[M]) Send(conn transport.Conn, message M) {
	_ = conn.Send(transport.Stream, c.Encode(message))
}

// Decode reads a whole packet. A hello of another version is an [*EndError].
func (c Codec[M]) Decode(packet []byte) (message M, err error) {
	r := wire.NewReader(packet)
	r.Bits(8)
	if c.kind == KindHello {
		if version := r.Bits(16); r.Err() == nil && version != Version {
			return message, Ended(ErrMismatch, fmt.Sprintf("the client speaks protocol version %d, and the server version %d", version, Version))
		}
	}
	if err := c.fields.Read(r, &message); err != nil {
		return message, err
	}
	return message, ExpectEnd(r)
}
