package replication

import (
	"errors"
	"slices"

	"github.com/archenet/archenet/ecs"
	"github.com/archenet/archenet/wire"
)

var errHandover = errors.New("a handover names a bad ID")

// Handover says that the server has taken an entity's prediction from a client, or given it a spawn's, on purpose.
// Without it, the client could not tell that from a removal or a spawn that it got wrong.
type Handover struct {
	ID ecs.NetID
	// Cause is nonzero for a spawn that is taken, which the client may not know by its ID yet.
	Cause uint32

	// tick is that of the first snapshot to carry it, or zero before that.
	tick int64
}

// HandOver tells the client, in each snapshot until it has acknowledged one, that it starts or stops predicting an entity.
func (p *Peer) HandOver(id ecs.NetID, cause uint32) {
	p.handovers = append(p.handovers, Handover{ID: id, Cause: cause})
}

// queueHandovers drops the handovers that the client has, and those of a client that has been silent for long.
func (p *Peer) queueHandovers(tick int64) {
	const maxHandovers = 1 << 16
	p.handovers = slices.DeleteFunc(p.handovers, func(h Handover) bool { return h.tick != 0 && h.tick <= p.privateBase.tick })
	p.handovers = slices.Delete(p.handovers, 0, max(0, len(p.handovers)-maxHandovers))
	for i := range p.handovers {
		if h := &p.handovers[i]; h.tick == 0 {
			h.tick = tick
		}
	}
}

// writeHandovers writes each as a new entity with a step of zero, so that a snapshot with none pays nothing.
func writeHandovers(w *wire.Writer, handovers []Handover) {
	for _, h := range handovers {
		w.Bool(true)
		w.Uvarint(0)
		w.Uvarint(uint64(h.ID))
		w.Bool(h.Cause != 0)
		if h.Cause != 0 {
			w.Bits(uint64(h.Cause), 32)
		}
	}
}

// readHandover reads what follows the step of zero.
func readHandover(r *wire.Reader) Handover {
	h := Handover{ID: ecs.NetID(r.Uvarint())}
	if h.ID == 0 || h.ID >= ecs.FirstProvisional {
		r.Fail(errHandover)
	}
	if r.Bool() {
		h.Cause = uint32(r.Bits(32))
	}
	return h
}
