package send

import (
	"math"

	"github.com/archenet/archenet/replication/internal/bitset"
)

const (
	// wantedDelivery is the share of fragmented packets that parity is to get through.
	wantedDelivery = 0.95
	// lossMemory is over about how many packets the share of lost datagrams is taken.
	lossMemory = 64
	// Losses after the first longestRun in a row are an outage, which no parity helps with.
	longestRun = 2
)

// fragmentLoss is what a peer's acks say of the loss of its datagrams.
type fragmentLoss struct {
	share float64
	// inARow counts the fragmented packets that have been lost since one arrived, and run does so for all packets.
	inARow, run int
}

// settle takes the fate of a packet. An ack does not say how many fragments were lost, so the share moves by how much better or
// worse the packet did than was expected.
func (l *fragmentLoss) settle(sent *sentPacket) {
	l.run++
	if sent.acked {
		l.run = 0
	}
	if l.run <= longestRun {
		l.share = max(0, min(0.75, l.share+(sent.chance-float64(bitset.OneIf(sent.acked)))/lossMemory))
	}
	if sent.fragmented && sent.acked {
		l.inARow = 0
	} else if sent.fragmented {
		l.inARow++
	}
}

// parityFor returns how many fragments of parity should follow so many others, up to a limit, and the packet's chance then.
func (l *fragmentLoss) parityFor(count, most int) (parity int, chance float64) {
	// exactly is the chance that the last fragment is the one that completes the packet.
	exactly := math.Pow(1-l.share, float64(count))
	for chance = exactly; chance < wantedDelivery && parity < most; chance += exactly {
		parity++
		exactly *= l.share * float64(count+parity-1) / float64(parity)
	}
	return parity, chance
}
