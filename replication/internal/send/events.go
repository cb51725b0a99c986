package send

import (
	"github.com/archenet/archenet/ecs"
	"github.com/archenet/archenet/replication/internal/codec"
	"github.com/archenet/archenet/replication/internal/interest"
	"github.com/archenet/archenet/replication/internal/store"
)

// eventSeconds is how long an event is repeated.
const eventSeconds = 5

// Announce queues a tick's events for the next snapshot.
func (s *Sender) Announce(tick int64, emitted []ecs.Emitted) {
	for _, e := range emitted {
		s.events.Push(codec.Event{Tick: tick, Kind: e.Kind, Cause: e.Cause, Source: e.SourceID, Words: e.Words})
		s.eventOwners = append(s.eventOwners, e.Owner)
	}
}

// queueEvents gives the peer the new events whose source it sees or has just seen.
func (s *Sender) queueEvents(peer *Peer, private *store.Page, tick int64) {
	for i, e := range s.events {
		if s.eventOwners[i] != peer.player && private.Find(e.Source) == nil && peer.lastPrivate.Page.Find(e.Source) == nil {
			e.Cause = 0
			if e.Source != 0 && interest.Filters(&s.Interest) && !peer.saw(e.Source) {
				continue
			}
		}
		peer.events.Push(e)
	}
	if len(peer.events) == 0 {
		return
	}
	excess, oldest := len(peer.events)-codec.MaxEvents, tick-eventSeconds*int64(s.world.TickRate)
	peer.events.Keep(func(e *codec.Event) bool {
		acknowledged := peer.privateBase.Serial != 0 && e.Tick <= peer.privateBase.Tick
		excess--
		if !acknowledged && (excess >= 0 || e.Tick < oldest) {
			peer.Stats.DroppedEvents++
			return false
		}
		return !acknowledged
	})
}
