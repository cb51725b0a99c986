package protocol

import (
	"errors"
	"math"
	"math/bits"
	"time"

	"github.com/archenet/archenet/inputlog"
	"github.com/archenet/archenet/wire"
)

const (
	// MaxLag is the longest round trip at which a player's input is used.
	MaxLag = 6 * time.Second
	// InputSequenceBits number a client's input packets.
	InputSequenceBits = 16
	// waitSteps is how finely an arrival is timed, within a tick.
	waitSteps    = 4
	lossBits     = 5
	lossStep     = 0.02
	progressBits = 8
)

// EchoBits is how many low bits of an input packet's number come back in the feedback: enough for 16 s of packets.
func EchoBits(tickRate int) int { return max(10, bits.Len(uint(16*tickRate-1))) }

// Feedback is what each snapshot tells a client about its own input packets, and about how much of the world it has.
type Feedback struct {
	// Echo numbers the last packet to come since the previous snapshot, if one did.
	// Wait is how many ticks before this snapshot it came.
	HasEcho bool
	Echo    uint64
	Wait    float64
	// SettledPress is the newest press that the server has applied or dropped.
	SettledPress uint32
	// Loss is the recent share of the client's packets that never came.
	Loss float64
	// Lagging is whether the server ignores the client's input, because the round trip is over MaxLag.
	Lagging bool
	// Syncing is true until the client has its first world. SyncProgress is the share of that which it has, under 1.
	Syncing      bool
	SyncProgress float64
	// Digest is a hash of the inputs that the server has run. Only a server that explains mispredictions sends it.
	HasDigest bool
	Digest    uint16
}

// Write appends the feedback to w.
func (f Feedback) Write(w *wire.Writer, tickRate int) {
	w.Bool(f.HasEcho)
	if f.HasEcho {
		w.Bits(f.Echo, EchoBits(tickRate))
		w.Gamma(uint64(max(0, f.Wait) * waitSteps))
	}
	w.Bits(uint64(f.SettledPress), inputlog.SettledBits)
	w.Bits(uint64(min(math.Round(f.Loss/lossStep), 1<<lossBits-1)), lossBits)
	hasFlags := f.Lagging || f.HasDigest || f.Syncing
	w.Bool(hasFlags)
	if hasFlags {
		w.Bool(f.Lagging)
		w.Bool(f.HasDigest)
		w.Bool(f.Syncing)
	}
	if f.HasDigest {
		w.Bits(uint64(f.Digest), 16)
	}
	if f.Syncing {
		w.Bits(uint64(f.SyncProgress*(1<<progressBits)), progressBits)
	}
}

// ReadFeedback decodes a snapshot's note.
func ReadFeedback(note []byte, tickRate int) (f Feedback, err error) {
	var r wire.Reader
	r.Reset(note)
	f.HasEcho = r.Bool()
	if f.HasEcho {
		f.Echo, f.Wait = r.Bits(EchoBits(tickRate)), float64(r.Gamma())/waitSteps
	}
	if f.Wait > 2*MaxTickRate {
		r.Fail(errors.New("a packet was held for longer than a snapshot's interval"))
	}
	f.SettledPress = uint32(r.Bits(inputlog.SettledBits))
	f.Loss = float64(r.Bits(lossBits)) * lossStep
	hasFlags := r.Bool()
	if hasFlags {
		f.Lagging = r.Bool()
		f.HasDigest = r.Bool()
		f.Syncing = r.Bool()
	}
	if f.HasDigest {
		f.Digest = uint16(r.Bits(16))
	}
	if f.Syncing {
		f.SyncProgress = float64(r.Bits(progressBits)) / (1 << progressBits)
	}
	return f, r.Err()
}
