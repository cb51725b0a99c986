package archenet

import (
	"reflect"
	"time"

	"github.com/archenet/archenet/internal/protocol"
	"github.com/archenet/archenet/internal/server"
	"github.com/archenet/archenet/transport"
)

// Counts is what the server counts for each player.
type Counts struct {
	InputStats
	SnapshotStats
	Traffic
}

// add sums every field, so that a new count cannot be left out.
func (c *Counts) add(other Counts) { addFields(reflect.ValueOf(c).Elem(), reflect.ValueOf(other)) }

func addFields(sum, other reflect.Value) {
	for i := range sum.NumField() {
		switch field := sum.Field(i); field.Kind() {
		case reflect.Struct:
			addFields(field, other.Field(i))
		case reflect.Float64:
			field.SetFloat(field.Float() + other.Field(i).Float())
		default:
			field.SetInt(field.Int() + other.Field(i).Int())
		}
	}
}

func countsOf[I any](session *server.Session[I]) Counts {
	return Counts{InputStats: session.Inputs.Stats, SnapshotStats: session.SnapshotStats(), Traffic: Traffic(session.Meter.Traffic)}
}

// PlayerStats is one player's counts, and their link as it is now.
type PlayerStats struct {
	Player
	Counts
	// Away players have timed out, and may yet resume.
	Away bool
	// RoundTrip is smoothed. While the player does not answer, it is how long they have not.
	RoundTrip time.Duration
	// UpLoss is the recent share of their packets that were lost.
	UpLoss float64
	// Rate is the bytes a second that they may be sent: their budget, or less while their link is congested.
	Rate int
}

// ServerStats is a server's counts since it was made.
type ServerStats struct {
	// Counts is summed over every player, past and present.
	Counts
	// Ticks were run. SkippedTicks is the time lost, in ticks, when Update was not called for over 250 ms.
	Ticks, SkippedTicks int64
	// CappedRewinds are presses that looked further back than MaxRewind.
	CappedRewinds int64
	Players       []PlayerStats
	// Ends counts the players who left or were refused, by cause: left, shutdown, mismatch, refused, full,
	// kicked, protocol, restarted, expired, timeout, backlog, limit, taken over or other.
	Ends map[string]int64
	// Clamped counts the values that did not fit their range, by field.
	Clamped map[string]int64
	// Bits is what has been sent for each field, since [Server.MeterBandwidth].
	Bits map[string]int64
	// Listeners has each transport's own counts, with the packets that it dropped.
	Listeners []transport.ListenerStats
}

// serverCounts is what no part of the server counts for itself.
type serverCounts struct {
	cappedRewinds int64
	leavers       Counts
	ends          map[string]int64
}

func (s *Server[I]) countLeaver(session *server.Session[I]) {
	s.counts.leavers.add(countsOf(session))
	s.counts.ends[protocol.EndLabel(session.End)]++
}

// Stats returns the counts so far. It allocates, so call it now and then and not on every tick.
func (s *Server[I]) Stats() ServerStats {
	stats := ServerStats{
		Counts: s.counts.leavers, Ticks: s.clock.Ticks, SkippedTicks: s.clock.Skipped, CappedRewinds: s.counts.cappedRewinds,
		Ends: cloneCounts(s.counts.ends), Clamped: cloneCounts(s.sim.World.Clamped), Bits: cloneCounts(s.sender.Meter),
	}
	for _, session := range s.sessions.All {
		player := PlayerStats{Player: Player(session.Player), Counts: countsOf(session), Away: session.Link().Conn == nil, UpLoss: session.Link().UpLoss()}
		player.RoundTrip = s.sessions.RoundTrip(session)
		if session.Peer != nil {
			player.Rate = session.Peer.Rate()
		}
		stats.add(player.Counts)
		stats.Players = append(stats.Players, player)
	}
	for _, listener := range s.admissions.Listeners {
		stats.Listeners = append(stats.Listeners, listener.Stats())
	}
	return stats
}

// MeterBandwidth starts [ServerStats.Bits] from zero, or stops it. While it is on, no encoding is shared between clients.
func (s *Server[I]) MeterBandwidth(on bool) {
	s.sender.Meter = nil
	if on {
		s.sender.Meter = map[string]int64{}
	}
}
