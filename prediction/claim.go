package prediction

import (
	"github.com/archenet/archenet/ecs"
	"github.com/archenet/archenet/internal/state"
	"github.com/archenet/archenet/replication"
)

// Claim gives a receiver the history of the player's own entities at a tick, so that the server need not send it if it is right.
// Other predicted entities are left out, since one wrong guess of another player's input would spoil the whole claim.
//
// Internal: games do not need this.
func (p *Predictor) Claim(receiver *replication.Receiver, tick int64) {
	w := p.world
	receiver.Claim(tick, func(id ecs.NetID) (predicted state.Value) {
		if t := p.trackingOf(w.Directory.Entity(id)); t != nil && t.blend == nil && w.HasUnchecked(t.entity, w.IDs.Mine) {
			predicted, _ = t.stateAt(tick)
		}
		return predicted
	})
}
