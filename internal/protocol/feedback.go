package protocol

import (
	"errors"
	"math"
	"math/bits"
	"time"

	"github.com/archenet/archenet/ecs"
	"github.com/archenet/archenet/inputlog"
	"github.com/archenet/archenet/internal/timeline"
	"github.com/archenet/archenet/wire"
)

const (
	// MaxLag is the longest round trip at which a player's input is used.
	MaxLag = 6 * time.Second
	// InputSequenceBits number a client's input packets.
	InputSequenceBits = 16
	// SettledActionBits is how much of an action's number the feedback carries.
	SettledActionBits = 14
	// MaxLocalPlayers is the most players that one connection can have, the first included.
	MaxLocalPlayers = 8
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

	// The rest is in sections that only a match which uses them pays for.
	// Speed is the match's, if HasSpeed.
	HasSpeed bool
	Speed    timeline.Segment
	// SettledAction has the low bits of the number up to which the server has run every action, if HasActions.
	HasActions    bool
	SettledAction uint64
	// The first LocalCount of Locals are for the connection's other players.
	LocalCount int
	Locals     [MaxLocalPlayers - 1]LocalFeedback
}

// LocalFeedback is the newest press of a local player that the server has applied or dropped.
type LocalFeedback struct {
	Player       ecs.PlayerID
	SettledPress uint32
}

// The sections that may end a feedback. Each follows a set bit, so that the padding ends them.
const (
	speedSection = iota
	actionsSection
	localSection

	sectionBits = 2
)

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
	f.writeSections(w)
}

func (f *Feedback) writeSections(w *wire.Writer) {
	begin := func(section uint64) { w.Bits(section<<1|1, 1+sectionBits) }
	if f.HasSpeed {
		begin(speedSection)
		w.Uvarint(uint64(f.Speed.NetTick))
		w.Uvarint(uint64(f.Speed.Tick))
		w.Bits(math.Float64bits(f.Speed.Speed), 64)
	}
	if f.HasActions {
		begin(actionsSection)
		w.Bits(f.SettledAction, SettledActionBits)
	}
	for _, local := range f.Locals[:f.LocalCount] {
		begin(localSection)
		w.Uvarint(uint64(local.Player))
		w.Bits(uint64(local.SettledPress), inputlog.SettledBits)
	}
}

func (f *Feedback) readSections(r *wire.Reader) {
	for HasSection(r) {
		switch section := r.Bits(sectionBits); {
		case section == speedSection:
			netTick, tick, speed := r.Uvarint(), r.Uvarint(), math.Float64frombits(r.Bits(64))
			if max(netTick, tick) > MaxTick || timeline.CheckSpeed(speed) != nil {
				r.Fail(errors.New("the match's speed or its tick is out of range"))
			}
			f.HasSpeed, f.Speed = true, timeline.Segment{NetTick: int64(netTick), Tick: int64(tick), Speed: speed}
		case section == actionsSection:
			f.HasActions, f.SettledAction = true, r.Bits(SettledActionBits)
		case section == localSection && f.LocalCount < len(f.Locals):
			f.Locals[f.LocalCount] = LocalFeedback{ecs.PlayerID(r.Uvarint()), uint32(r.Bits(inputlog.SettledBits))}
			f.LocalCount++
		default:
			r.Fail(errors.New("the feedback has an unknown section, or too many players"))
		}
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
	f.readSections(&r)
	return f, r.Err()
}
