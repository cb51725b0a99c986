package metrics

import (
	"strconv"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/archenet/archenet/rooms"
)

// NewRooms returns a collector to register for a host of rooms. It has a [Collector]'s series, summed over the rooms,
// and some for each open room. A scrape never waits for a room.
func NewRooms(host *rooms.Host) prometheus.Collector {
	c := &roomsCollector{host, newTickTime()}
	host.OnTicks(func(ran rooms.Ticks) { c.tickTime.observeUpdate(ran.Count, ran.Took) })
	return c
}

type roomsCollector struct {
	host     *rooms.Host
	tickTime tickTime
}

func (c *roomsCollector) Describe(descriptions chan<- *prometheus.Desc) {
	c.tickTime.Describe(descriptions)
	serverFamilies.describe(descriptions)
	hostFamilies.describe(descriptions)
}

func (c *roomsCollector) Collect(metrics chan<- prometheus.Metric) {
	stats := hostSample{c.host.Stats(), c.host.FreeRooms(), c.host.Draining()}
	c.tickTime.Collect(metrics)
	serverFamilies.collect(&stats.Total, metrics)
	hostFamilies.collect(&stats, metrics)
}

type hostSample struct {
	rooms.Stats
	freeRooms int
	draining  bool
}

// Players choose the names of rooms, so a room's label is its slot, of which there are at most MaxRooms.
var hostFamilies = families[hostSample]{
	labelled("rooms", "state", "Rooms that are open, that have hung, and that can still be opened.", func(s *hostSample) values {
		return values{"open": float64(len(s.Rooms)), "hung": float64(s.Hung), "free": float64(s.freeRooms)}
	}),
	unlabelled("draining", "1 if the host opens no more rooms.", func(s *hostSample) int64 {
		if s.draining {
			return 1
		}
		return 0
	}),
	unlabelled("rooms_opened_total", "Rooms opened.", func(s *hostSample) int64 { return s.Opened }),
	labelled("room_ends_total", "reason", "Rooms that have ended.", func(s *hostSample) values { return byReason(s.Ends) }),
	unlabelled("due_ticks_total", "Ticks that have fallen due by the real clock.", func(s *hostSample) int64 { return s.DueTicks }),
	unlabelled("late_ticks_total", "Ticks that were not over when the next fell due.", func(s *hostSample) int64 { return s.LateTicks }),

	bySlot("room_players", "Players in the room.", func(r *rooms.RoomStats) float64 { return float64(r.Players) }),
	bySlot("room_ticks_total", "Ticks that the room has run.", func(r *rooms.RoomStats) float64 { return float64(r.Server.Ticks) }),
	bySlot("room_late_ticks_total", "The room's late ticks.", func(r *rooms.RoomStats) float64 { return float64(r.LateTicks) }),
	bySlot("room_busy_seconds_total", "Time spent in the room's updates.", func(r *rooms.RoomStats) float64 { return r.Busy.Seconds() }),
	bySlot("room_snapshot_bytes_total", "Payload of the room's snapshots.", func(r *rooms.RoomStats) float64 { return float64(r.Server.SnapshotBytes) }),
}

func bySlot(name, help string, read func(*rooms.RoomStats) float64) family[hostSample] {
	return labelled(name, "slot", help, func(s *hostSample) values {
		series := values{}
		for i := range s.Rooms {
			series[strconv.Itoa(s.Rooms[i].Slot)] = read(&s.Rooms[i])
		}
		return series
	})
}
