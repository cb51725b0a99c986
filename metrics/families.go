package metrics

import (
	"strings"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/archenet/archenet"
	"github.com/archenet/archenet/transport"
)

type (
	sample = archenet.ServerStats
	// values holds a family's series by the value of its label, which is "" if it has none.
	values = map[string]float64
)

// family is the series that share a name. They are read from statistics of type S.
type family[S any] struct {
	description *prometheus.Desc
	kind        prometheus.ValueType
	read        func(*S) values
}

type families[S any] []family[S]

func (fs families[S]) describe(descriptions chan<- *prometheus.Desc) {
	for _, f := range fs {
		descriptions <- f.description
	}
}

func (fs families[S]) collect(stats *S, metrics chan<- prometheus.Metric) {
	for _, f := range fs {
		for label, value := range f.read(stats) {
			metrics <- f.metric(label, value)
		}
	}
}

// No label holds a player's name, ID or address, so the number of series is fixed.
var serverFamilies = families[sample]{
	unlabelled("ticks_total", "Ticks run.", func(s *sample) int64 { return s.Ticks }),
	unlabelled("skipped_ticks_total", "Ticks lost because the server was not updated in time.", func(s *sample) int64 { return s.SkippedTicks }),
	labelled("players", "state", "Players in the match.", playersByState),
	labelled("player_ends_total", "reason", "Players who left, were dropped or were refused.", func(s *sample) values { return byReason(s.Ends) }),
	labelled("round_trip_seconds", "stat", "Round trip, over the connected players.",
		overPlayers(func(p archenet.PlayerStats) float64 { return p.RoundTrip.Seconds() })),
	labelled("loss_ratio", "stat", "Recent share of a player's packets that were lost on the way here, over the connected players.",
		overPlayers(func(p archenet.PlayerStats) float64 { return p.UpLoss })),
	labelled("bytes_total", "direction", "Bytes, with the transport's headers.",
		byDirection(func(l transport.ListenerStats) (uint64, uint64) { return l.BytesSent, l.BytesReceived })),
	labelled("packets_total", "direction", "Packets.",
		byDirection(func(l transport.ListenerStats) (uint64, uint64) { return l.PacketsSent, l.PacketsReceived })),
	labelled("drops_total", "reason", "Packets and connections thrown away.", drops),
	unlabelled("snapshots_total", "Snapshots sent.", func(s *sample) int64 { return s.SnapshotsSent }),
	unlabelled("snapshot_bytes_total", "Payload of the snapshots sent.", func(s *sample) int64 { return s.SnapshotBytes }),
	unlabelled("held_back_total", "Times that an entity's change waited for a player's budget.", func(s *sample) int64 { return s.HeldBack }),
	unlabelled("used_inputs_total", "Inputs that came in time.", func(s *sample) int64 { return s.UsedInputs }),
	unlabelled("late_inputs_total", "Inputs that came after their tick.", func(s *sample) int64 { return s.LateInputs }),
	unlabelled("missing_inputs_total", "Ticks that ran without a player's input.", func(s *sample) int64 { return s.MissingInputs }),
}

func unlabelled[S any](name, help string, read func(*S) int64) family[S] {
	return newFamily(name, help, nil, func(s *S) values { return values{"": float64(read(s))} })
}

func labelled[S any](name, label, help string, read func(*S) values) family[S] {
	return newFamily(name, help, []string{label}, read)
}

// newFamily follows Prometheus' convention that counters, and nothing else, end in _total.
func newFamily[S any](name, help string, labels []string, read func(*S) values) family[S] {
	kind := prometheus.GaugeValue
	if strings.HasSuffix(name, "_total") {
		kind = prometheus.CounterValue
	}
	return family[S]{prometheus.NewDesc("archenet_"+name, help, labels, nil), kind, read}
}

func (f family[S]) metric(label string, value float64) prometheus.Metric {
	if label == "" {
		return prometheus.MustNewConstMetric(f.description, f.kind, value)
	}
	return prometheus.MustNewConstMetric(f.description, f.kind, value, label)
}

func playersByState(s *sample) values {
	counts := values{"playing": 0, "spectating": 0, "away": 0}
	for _, p := range s.Players {
		switch {
		case p.Away:
			counts["away"]++
		case p.Spectator:
			counts["spectating"]++
		default:
			counts["playing"]++
		}
	}
	return counts
}

func byReason(ends map[string]int64) values {
	counts := values{}
	for reason, count := range ends {
		counts[reason] = float64(count)
	}
	return counts
}

func drops(s *sample) values {
	counts := values{"bad_payload": float64(s.BadPackets), "old_level": float64(s.OldLevelPackets)}
	for _, listener := range s.Listeners {
		for reason, count := range listener.Drops {
			counts[reason] += float64(count)
		}
	}
	return counts
}

func overPlayers(measure func(archenet.PlayerStats) float64) func(*sample) values {
	return func(s *sample) values {
		var sum, highest, count float64
		for _, p := range s.Players {
			if !p.Away {
				sum += measure(p)
				highest = max(highest, measure(p))
				count++
			}
		}
		return values{"mean": sum / max(count, 1), "max": highest}
	}
}

func byDirection(count func(transport.ListenerStats) (sent, received uint64)) func(*sample) values {
	return func(s *sample) values {
		var sent, received uint64
		for _, listener := range s.Listeners {
			out, in := count(listener)
			sent, received = sent+out, received+in
		}
		return values{"sent": float64(sent), "received": float64(received)}
	}
}
