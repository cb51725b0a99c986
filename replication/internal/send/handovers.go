package send

import (
	"slices"

	"github.com/archenet/archenet/ecs"
	"github.com/archenet/archenet/replication/internal/codec"
)

// pendingHandover is a handover that the client has yet to acknowledge.
type pendingHandover struct {
	codec.Handover
	// tick is that of the first snapshot to carry it, or zero before that.
	tick int64
}

// HandOver tells the client, in each snapshot until it has acknowledged one, that it starts or stops predicting an entity.
func (p *Peer) HandOver(id ecs.NetID, cause uint32) {
	p.handovers = append(p.handovers, pendingHandover{Handover: codec.Handover{ID: id, Cause: cause}})
}

// queueHandovers drops the handovers that the client has, and those of a client that has been silent for long.
func (p *Peer) queueHandovers(tick int64) {
	const maxHandovers = 1 << 16
	p.handovers = slices.DeleteFunc(p.handovers, func(h pendingHandover) bool { return h.tick != 0 && h.tick <= p.privateBase.Tick })
	p.handovers = slices.Delete(p.handovers, 0, max(0, len(p.handovers)-maxHandovers))
	for i := range p.handovers {
		if h := &p.handovers[i]; h.tick == 0 {
			h.tick = tick
		}
	}
}
