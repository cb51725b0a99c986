package match

import (
	"slices"
	"time"

	"github.com/archenet/archenet"
	"github.com/archenet/archenet/examples/arena/bot"
)

// Report is what happened during a match's Duration, summed over the bots. docs/arena.md explains each key.
type Report struct {
	ClientSide
	*ServerSide
}

// ClientSide is what the bots can tell by themselves.
type ClientSide struct {
	Snapshots         int64   `json:"snapshots"`
	Confirmed         int64   `json:"confirmed"`
	Mispredictions    int64   `json:"mispredictions"`
	LostHistory       int64   `json:"lost_history"`
	PredictedTicks    int64   `json:"predicted_ticks"`
	ResimulatedTicks  int64   `json:"resimulated_ticks"`
	DelayMillis       float64 `json:"interpolation_delay_ms"`
	SnapshotBytes     float64 `json:"down_payload_bytes_per_snapshot"`
	UpBytes           float64 `json:"up_payload_bytes_per_second"`
	UpPackets         float64 `json:"up_packets_per_second"`
	BeamsOnTarget     int64   `json:"beams_on_target"`
	BeamsHit          int64   `json:"beams_hit"`
	BeamsHitOffTarget int64   `json:"beams_hit_off_target"`
	PulsesSent        int64   `json:"pulses_sent"`

	// Audit and Explain are nil unless Config asked for them. They cover the warm-up too.
	Audit   []archenet.Finding `json:"audit,omitzero"`
	Explain archenet.Summary   `json:"explain,omitzero"`
}

// ServerSide is the part of a report that needs the server's own counts.
type ServerSide struct {
	PulsesApplied   int64   `json:"pulses_applied"`
	Ticks           int64   `json:"ticks"`
	LateInputs      int64   `json:"late_inputs"`
	MissingInputs   int64   `json:"missing_inputs"`
	InputWaitTicks  float64 `json:"input_wait_ticks"`
	DistanceMoved   float64 `json:"distance_moved"`
	SprintTicks     int64   `json:"sprint_ticks"`
	OwnErrorTicks   float64 `json:"own_error_ticks"`
	AgeMedianMillis float64 `json:"snapshot_age_median_ms"`
	AgeP99Millis    float64 `json:"snapshot_age_p99_ms"`
	ViewFrames      int64   `json:"view_frames"`
	ViewGlitches    int64   `json:"view_glitches"`
	Converged       bool    `json:"converged"`
	StateHash       string  `json:"state_hash"`
	// Bandwidth is the mean bits of a snapshot that each field takes, if Config asked for it.
	Bandwidth map[string]float64 `json:"bandwidth,omitempty"`
	// Views ranks the glitches and their causes, if Config asked to explain.
	Views *archenet.Verdict `json:"explain_views,omitempty"`
	// Difference says why the match did not converge.
	Difference error `json:"-"`
	// RecordingError says why the recording stopped early.
	RecordingError error `json:"-"`
}

func (m *Match) clientStats() (stats []archenet.ClientStats) {
	for _, s := range m.bots {
		stats = append(stats, s.Stats())
	}
	return stats
}

func (m *Match) botCounts() (total bot.Counts) {
	for _, s := range m.bots {
		counts := s.bot.Counts()
		total.Jumps += counts.Jumps
		total.BeamsOnTarget += counts.BeamsOnTarget
		total.BeamsHit += counts.BeamsHit
		total.BeamsHitOffTarget += counts.BeamsHitOffTarget
	}
	return total
}

// addTools adds what the audit found on any side, each once, and the ranking of mispredicted fields.
func (m *Match) addTools(r *ClientSide) {
	var findings []archenet.Finding
	var summary archenet.Summary
	if m.Server != nil {
		findings = m.Server.Findings()
	}
	for _, s := range m.bots {
		findings, summary = slices.Concat(findings, s.Findings()), summary.Merge(s.Summary())
	}
	if m.config.Explain {
		r.Explain = append(archenet.Summary{}, summary...)
	}
	if m.config.Audit {
		r.Audit = []archenet.Finding{}
	}
	for _, f := range findings {
		same := func(g archenet.Finding) bool {
			return g.Kind == f.Kind && g.Type == f.Type && g.Field == f.Field && g.System == f.System
		}
		if !slices.ContainsFunc(r.Audit, same) {
			r.Audit = append(r.Audit, f)
		}
	}
}

func newClientSide(before, after []archenet.ClientStats, length time.Duration, delaySeconds float64) ClientSide {
	increase := func(count func(archenet.ClientStats) int64) (sum int64) {
		for i := range after {
			sum += count(after[i]) - count(before[i])
		}
		return sum
	}
	type stats = archenet.ClientStats
	clientSeconds := length.Seconds() * float64(len(after))
	return ClientSide{
		Snapshots:        increase(func(s stats) int64 { return s.Snapshots }),
		Confirmed:        increase(func(s stats) int64 { return s.Confirmed }),
		Mispredictions:   increase(func(s stats) int64 { return s.Mispredictions }),
		LostHistory:      increase(func(s stats) int64 { return s.LostHistory }),
		PredictedTicks:   increase(func(s stats) int64 { return s.PredictedTicks }),
		ResimulatedTicks: increase(func(s stats) int64 { return s.ResimulatedTicks }),
		DelayMillis:      1000 * delaySeconds,
		// An arena's snapshot fits one packet, and little else comes down.
		SnapshotBytes: ratio(increase(func(s stats) int64 { return s.BytesReceived }), increase(func(s stats) int64 { return s.PacketsReceived })),
		UpBytes:       ratio(increase(func(s stats) int64 { return s.BytesSent }), clientSeconds),
		UpPackets:     ratio(increase(func(s stats) int64 { return s.PacketsSent }), clientSeconds),
	}
}

func (r *Report) addBots(counts bot.Counts) {
	r.PulsesSent, r.BeamsOnTarget, r.BeamsHit = counts.Jumps, counts.BeamsOnTarget, counts.BeamsHit
	r.BeamsHitOffTarget = counts.BeamsHitOffTarget
}

func (r *Report) addVerdict(verdict archenet.Verdict, explain bool) {
	r.ViewFrames, r.ViewGlitches = verdict.Frames, verdict.Glitched
	if explain {
		r.Views = &verdict
	}
}

func (r *Report) addServer(before, after archenet.ServerStats) {
	snapshots := after.SnapshotsSent - before.SnapshotsSent
	r.Ticks = after.Ticks - before.Ticks
	r.LateInputs = after.LateInputs - before.LateInputs
	r.MissingInputs = after.MissingInputs - before.MissingInputs
	r.InputWaitTicks = ratio(after.InputWaitTicks-before.InputWaitTicks, after.UsedInputs-before.UsedInputs)
	r.SnapshotBytes = ratio(after.SnapshotBytes-before.SnapshotBytes, snapshots)
	r.Bandwidth = map[string]float64{}
	for field, bits := range after.Bits {
		r.Bandwidth[field] = ratio(bits, snapshots)
	}
}
