package prediction

import (
	"slices"

	arche "github.com/mlange-42/arche/ecs"

	"github.com/archenet/archenet/ecs"
	"github.com/archenet/archenet/replication"
)

// releasedSeconds is how long a released spawn waits for a snapshot to have it.
const releasedSeconds = 2

// releasedSpawn is a predicted spawn that the server made and then handed over, before any snapshot had it.
// It keeps its handle, and stands still, until the server's entity comes.
type releasedSpawn struct {
	entity arche.Entity
	cause  uint32
	id     ecs.NetID
	tick   int64
}

// markHandovers flags the entities whose prediction the server has started or ended on purpose.
func (p *Predictor) markHandovers(snapshot *replication.Snapshot) {
	for _, h := range snapshot.Handovers {
		t := p.trackingOf(p.world.Directory.Entity(h.ID))
		if spawn := p.unmatchedSpawns[h.Cause]; t == nil && spawn != nil {
			t = spawn
			p.release(t, h, snapshot.Tick)
		}
		if t != nil && (t.server.Shape == nil || t.isNew) {
			t.handedOver = true
		}
	}
}

func (p *Predictor) release(t *trackedEntity, h replication.Handover, tick int64) {
	delete(p.unmatchedSpawns, t.cause)
	t.onServer = true
	p.released = append(p.released, releasedSpawn{t.entity, t.cause, h.ID, tick})
}

// takeReleased returns the released spawn with this cause, or zero.
func (p *Predictor) takeReleased(cause uint32) arche.Entity {
	at := slices.IndexFunc(p.released, func(r releasedSpawn) bool { return r.cause == cause && p.world.Alive(r.entity) })
	if at < 0 {
		return arche.Entity{}
	}
	e := p.released[at].entity
	p.released = slices.Delete(p.released, at, at+1)
	return e
}

// expireReleased removes the released spawns that this client is not going to see.
func (p *Predictor) expireReleased(tick int64) {
	p.released = slices.DeleteFunc(p.released, func(r releasedSpawn) bool {
		expired := tick-r.tick > releasedSeconds*int64(p.world.TickRate) || p.mirror.Absent(r.id, r.tick)
		if expired {
			p.roster.Remove(r.entity)
		}
		return expired
	})
}

// isGranted reports whether the server gave an entity to this client on purpose.
// The other way to start predicting one is a spawn that the client failed to predict.
func (p *Predictor) isGranted(predicted replication.Predicted) bool {
	origin, isSpawn := predicted.Value.Piece(p.origin)
	return predicted.WasWatched || !isSpawn || origin.Fixed[0] == 0
}
