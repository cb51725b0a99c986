// Package judge compares what clients draw with what their server had, frame by frame.
//
// A [Judge] records the server's world on each tick, in truth.go. A [Viewer] records one client's views on each frame, in
// viewer.go. A frame waits until the server has passed every time that it claims to show. Then rules.go looks for its
// glitches, cause.go explains them, and verdict.go counts them.
package judge

import (
	"iter"
	"math"
	"slices"

	arche "github.com/mlange-42/arche/ecs"

	"github.com/archenet/archenet/ecs"
	"github.com/archenet/archenet/internal/state"
)

// keptSeconds is the most of the server's past that is kept for a client that has stalled.
const keptSeconds = 20

// Server is what a judge reads of a server.
type Server struct {
	World *state.World
	Tick  *ecs.Tick
	// Interval is the ticks from one snapshot to the next.
	Interval int
	Entities iter.Seq2[ecs.NetID, arche.Entity]
	// Sees is what the server's interest decided at the last snapshot.
	Sees func(player ecs.PlayerID, id ecs.NetID) bool
	// Owns and Predicts are about any player on that one's connection.
	Owns, Predicts func(player ecs.PlayerID, e arche.Entity) bool
}

// Judge judges the frames of a server's clients. They share its goroutine.
type Judge struct {
	server Server
	// components are those that have a view and are sent.
	components []*component
	viewers    []*Viewer

	// entities is in order of first record. Their pasts cover the ticks from oldest to newest.
	entities       []*entity
	byID           map[ecs.NetID]*entity
	bySpawnKey     map[uint32]*entity
	oldest, newest int64
	emitted        map[emission]bool
	// framesJudged counts the frames that have been judged.
	framesJudged int64
}

// emission says that the server emitted a kind of event on a tick.
type emission struct {
	tick int64
	kind int
}

// New returns a judge whose record starts with the server's next tick.
func New(server Server) *Judge {
	j := &Judge{
		server: server, oldest: ecs.NetTick(server.Tick) + 1, newest: ecs.NetTick(server.Tick),
		byID: map[ecs.NetID]*entity{}, bySpawnKey: map[uint32]*entity{}, emitted: map[emission]bool{},
	}
	for sent, c := range server.World.Sent {
		if c.HasView() {
			j.components = append(j.components, newComponent(c, sent))
		}
	}
	return j
}

// RecordWorld notes the world as it is about to be sent, and the tick's events.
func (j *Judge) RecordWorld(events []ecs.Emitted) {
	w := j.server.World
	for _, event := range events {
		j.emitted[emission{ecs.NetTick(j.server.Tick), event.Kind}] = true
	}
	if !w.Timeline.EndsNetTick(j.server.Tick) {
		return
	}
	j.newest = ecs.NetTick(j.server.Tick)
	sinceSnapshot := 1 + int((j.newest-1)%int64(j.server.Interval))
	for id, handle := range j.server.Entities {
		e := j.byID[id]
		if e == nil {
			e = &entity{id: id, born: j.newest, first: j.newest, paths: make([]path, len(j.components))}
			j.byID[id], j.entities = e, append(j.entities, e)
			if origin := (*ecs.Origin)(w.GetUnchecked(handle, w.IDs.Origin)); origin != nil && origin.Cause != 0 {
				e.spawnKey, j.bySpawnKey[origin.Cause] = origin.Cause, e
			}
		}
		e.handle, e.last = handle, j.newest
		for i, c := range j.components {
			e.paths[i].record(c, w, handle, sinceSnapshot)
		}
	}
}

// RecordSight notes who sees and predicts what, once the tick is sent. Then it judges the frames that waited for it.
func (j *Judge) RecordSight() {
	for _, e := range j.entities {
		if e.last != j.newest {
			continue
		}
		for _, v := range j.viewers {
			j.recordAccess(e, v)
		}
	}
	for _, v := range j.viewers {
		v.judgeDueFrames()
	}
	if j.newest%int64(j.server.World.TickRate) == 0 {
		j.forgetOldTicks()
	}
}

func (j *Judge) recordAccess(e *entity, v *Viewer) {
	w, player := j.server.World, v.client.Player()
	var now access
	if player != 0 && j.server.Sees(player, e.id) {
		now |= sees
	}
	if player != 0 && w.Alive(e.handle) {
		if j.server.Owns(player, e.handle) {
			now |= owns
		}
		if j.server.Predicts(player, e.handle) {
			now |= predicts
		}
	}
	past := e.recordAccess(v.index, now)
	// Sight is decided at snapshots. The first decision about an entity holds from its birth.
	if interval := int64(j.server.Interval); j.newest%interval == 0 && j.newest-e.born < interval {
		for i := range past {
			past[i] |= now & sees
		}
	}
}

// forgetOldTicks drops what is more than a second before every client's oldest claim.
func (j *Judge) forgetOldTicks() {
	second, needed := int64(j.server.World.TickRate), float64(j.newest)
	for _, v := range j.viewers {
		needed = min(needed, v.oldestClaim())
	}
	j.oldest = max(j.oldest, int64(math.Floor(needed))-second, j.newest-keptSeconds*second)
	j.entities = slices.DeleteFunc(j.entities, func(e *entity) bool {
		if e.last >= j.oldest {
			e.forgetBefore(j.oldest, j.components)
			return false
		}
		delete(j.byID, e.id)
		if j.bySpawnKey[e.spawnKey] == e {
			delete(j.bySpawnKey, e.spawnKey)
		}
		return true
	})
	for old := range j.emitted {
		if old.tick < j.oldest {
			delete(j.emitted, old)
		}
	}
}

// Verdict sums up the frames that have been judged.
func (j *Judge) Verdict() (sum Verdict) {
	for _, v := range j.viewers {
		sum.add(v.verdict)
	}
	return sum
}
