package archenet

import (
	"errors"
	"maps"
	"reflect"
	"time"

	"github.com/archenet/archenet/inputlog"
	"github.com/archenet/archenet/prediction"
	"github.com/archenet/archenet/replication"
	"github.com/archenet/archenet/transport"
)

type (
	// PredictionStats counts a client's predicted ticks, and what became of each snapshot.
	PredictionStats = prediction.Stats
	// ReceiveStats counts the chunks of snapshots that a client got.
	ReceiveStats = replication.ReceiverStats
	// InputStats counts what became of players' inputs on the server.
	InputStats = inputlog.Stats
	// SnapshotStats counts the snapshots that the server sent.
	SnapshotStats = replication.PeerStats
)

// Traffic counts payload, before the transport's headers. Sent covers snapshots and inputs, and Received everything.
type Traffic struct {
	PacketsSent, PacketsReceived int64
	BytesSent, BytesReceived     int64
	// BadPackets did not parse, and OldLevelPackets belonged to another level. Both were dropped.
	BadPackets, OldLevelPackets int64
}

func (t *Traffic) countSent(packet []byte) {
	t.PacketsSent, t.BytesSent = t.PacketsSent+1, t.BytesSent+int64(len(packet))
}

func (t *Traffic) countReceived(packet []byte) {
	t.PacketsReceived, t.BytesReceived = t.PacketsReceived+1, t.BytesReceived+int64(len(packet))
}

// ClientStats is a client's counts since it was made, and its link as it is now.
type ClientStats struct {
	PredictionStats
	ReceiveStats
	Traffic
	// Presses is how many the player has made.
	Presses int64
	// Recovered counts the networked entities that the game removed directly, and that were made again.
	Recovered int64
	// Clamped counts the values that did not fit their range, by field.
	Clamped map[string]int64

	RoundTrip time.Duration
	// UpLoss and DownLoss are the recent shares of packets lost.
	UpLoss, DownLoss float64
	// InterpolationDelay is how far watched entities are drawn behind a snapshot that is arriving.
	InterpolationDelay time.Duration
	// Lead is how many ticks the prediction is ahead of the last snapshot: the length of a rollback.
	Lead int64
}

// Stats returns the counts so far.
func (c *Client[I]) Stats() ClientStats {
	return ClientStats{
		PredictionStats: c.predictor.Stats, ReceiveStats: c.receiver.Stats, Traffic: c.traffic,
		Presses: int64(c.sampler.Presses()), Recovered: c.recovered + c.mirror.Recovered, Clamped: cloneCounts(c.world.Clamped),
		RoundTrip: c.inTime(c.uplink.roundTrip), UpLoss: c.clock.UpLoss, DownLoss: c.clock.DownLoss,
		InterpolationDelay: c.inTime(c.clock.Delay()), Lead: c.tick.Number - c.snapshotTick,
	}
}

func cloneCounts(counts map[string]int64) map[string]int64 {
	if len(counts) == 0 {
		return nil
	}
	return maps.Clone(counts)
}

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

func (s *seat[I]) stats() Counts {
	counts := Counts{InputStats: s.inputs.Stats, SnapshotStats: s.sent, Traffic: s.traffic}
	if s.peer != nil {
		counts.SnapshotStats = s.peer.Stats
	}
	return counts
}

// PlayerStats is one player's counts, and their link as it is now.
type PlayerStats struct {
	Player
	Counts
	// Away players have timed out, and may yet resume.
	Away      bool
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
	// kicked, protocol, restarted, expired, timeout, backlog, limit or other.
	Ends map[string]int64
	// Clamped counts the values that did not fit their range, by field.
	Clamped map[string]int64
	// Bits is what has been sent for each field, since [Server.MeterBandwidth].
	Bits map[string]int64
	// Listeners has each transport's own counts, with the packets that it dropped.
	Listeners []transport.ListenerStats
}

type serverCounts struct {
	ticks, skippedTicks, cappedRewinds int64
	leavers                            Counts
	ends                               map[string]int64
}

// Stats returns the counts so far. It allocates, so call it now and then and not on every tick.
func (s *Server[I]) Stats() ServerStats {
	stats := ServerStats{
		Counts: s.counts.leavers, Ticks: s.counts.ticks, SkippedTicks: s.counts.skippedTicks, CappedRewinds: s.counts.cappedRewinds,
		Ends: cloneCounts(s.counts.ends), Clamped: cloneCounts(s.world.Clamped), Bits: cloneCounts(s.sender.Meter),
	}
	for _, seat := range s.seats {
		player := PlayerStats{Player: seat.Player, Counts: seat.stats(), Away: seat.conn == nil, UpLoss: seat.loss.Share()}
		if seat.peer != nil {
			player.RoundTrip, _ = seat.peer.RoundTrip()
			player.Rate = seat.peer.Rate()
		}
		stats.add(player.Counts)
		stats.Players = append(stats.Players, player)
	}
	for _, listener := range s.listeners {
		stats.Listeners = append(stats.Listeners, listener.Stats())
	}
	return stats
}

// MeterBandwidth starts [ServerStats.Bits] from zero, or stops it. While it is on, no encoding is shared between clients.
func (s *Server[I]) MeterBandwidth(on bool) {
	if s.sender.Meter = nil; on {
		s.sender.Meter = map[string]int64{}
	}
}

var endLabels = []struct {
	cause error
	label string
}{
	{ErrLeft, "left"}, {ErrShutdown, "shutdown"}, {ErrMismatch, "mismatch"}, {ErrRefused, "refused"}, {ErrFull, "full"},
	{ErrKicked, "kicked"}, {ErrProtocol, "protocol"}, {ErrServerRestarted, "restarted"}, {ErrResumeExpired, "expired"},
	{transport.ErrTimeout, "timeout"}, {transport.ErrBacklog, "backlog"}, {transport.ErrLimit, "limit"},
}

func endLabel(err error) string {
	for _, end := range endLabels {
		if errors.Is(err, end.cause) {
			return end.label
		}
	}
	return "other"
}
