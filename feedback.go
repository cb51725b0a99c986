package archenet

import (
	"errors"
	"math"

	"github.com/archenet/archenet/inputlog"
	"github.com/archenet/archenet/wire"
)

const (
	// inputSequenceBits number a client's packets, and echoBits of them come back.
	inputSequenceBits = 16
	echoBits          = 10
	// holdSteps is how finely an arrival is timed, within a tick.
	holdSteps = 4
	lossBits  = 5
	lossStep  = 0.02
)

// feedback is what each snapshot tells a client about its own packets.
type feedback struct {
	// echo is the last packet to come since the previous snapshot, if any did, hold ticks before this one.
	hasEcho bool
	echo    uint64
	hold    float64
	// settled is the newest press that has been applied or dropped.
	settled uint32
	loss    float64
	// digest sums the inputs that the server has run, when it explains mispredictions.
	hasDigest bool
	digest    uint16
}

func (f feedback) write(w *wire.Writer) {
	if w.Bool(f.hasEcho); f.hasEcho {
		w.Bits(f.echo, echoBits)
		w.Gamma(uint64(max(0, f.hold) * holdSteps))
	}
	w.Bits(uint64(f.settled), inputlog.SettledBits)
	w.Bits(uint64(min(math.Round(f.loss/lossStep), 1<<lossBits-1)), lossBits)
	if w.Bool(f.hasDigest); f.hasDigest {
		w.Bits(uint64(f.digest), 16)
	}
}

func readFeedback(r *wire.Reader) (f feedback, err error) {
	if f.hasEcho = r.Bool(); f.hasEcho {
		f.echo, f.hold = r.Bits(echoBits), float64(r.Gamma())/holdSteps
	}
	if f.hold > 2*maxTickRate {
		r.Fail(errors.New("a packet was held for longer than a snapshot's interval"))
	}
	f.settled = uint32(r.Bits(inputlog.SettledBits))
	f.loss = float64(r.Bits(lossBits)) * lossStep
	if f.hasDigest = r.Bool(); f.hasDigest {
		f.digest = uint16(r.Bits(16))
	}
	return f, r.Err()
}
