package match

import (
	"slices"
	"time"

	"github.com/archenet/archenet"
)

// Result is how a measured match ended.
type Result struct {
	Report
	// Full is the report with the game's own keys: what [Meter.Report] returned, or else Report.
	Full any
	// RecordingError says why the recording stopped early.
	RecordingError error
}

// Report is what happened during a match's Duration, summed over the bots. docs/arena.md explains each key.
type Report struct {
	ClientSide
	Tools
	*ServerSide
}

// ClientSide is what the bots can tell by themselves.
type ClientSide struct {
	Snapshots        int64   `json:"snapshots"`
	Confirmed        int64   `json:"confirmed"`
	Mispredictions   int64   `json:"mispredictions"`
	LostHistory      int64   `json:"lost_history"`
	PredictedTicks   int64   `json:"predicted_ticks"`
	ResimulatedTicks int64   `json:"resimulated_ticks"`
	DelayMillis      float64 `json:"interpolation_delay_ms"`
	SnapshotBytes    float64 `json:"down_payload_bytes_per_snapshot"`
	UpBytes          float64 `json:"up_payload_bytes_per_second"`
	UpPackets        float64 `json:"up_packets_per_second"`
	// Rooms is how many the bots were put in, if they asked a lobby.
	Rooms int `json:"rooms,omitzero"`
}

// Tools is what the library's tools found.
type Tools struct {
	// Audit and Explain are nil unless Config asked for them. They cover the warm-up too.
	Audit   []archenet.Finding `json:"audit,omitzero"`
	Explain archenet.Summary   `json:"explain,omitzero"`
}

// ServerSide is the part of a report that needs the server's own counts.
type ServerSide struct {
	ServerCounts
	Outcome
}

// ServerCounts is the server's ticks, and how the inputs arrived for them.
type ServerCounts struct {
	Ticks          int64   `json:"ticks"`
	LateInputs     int64   `json:"late_inputs"`
	MissingInputs  int64   `json:"missing_inputs"`
	InputWaitTicks float64 `json:"input_wait_ticks"`
}

// Outcome is how the bots' worlds compared with the server's.
type Outcome struct {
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
}

func (m *Match[I]) clientStats() (stats []archenet.ClientStats) {
	for _, s := range m.bots {
		stats = append(stats, s.Stats())
	}
	return stats
}

// tools returns what the audit found on any side, each once, and the ranking of mispredicted fields.
func (m *Match[I]) tools() (r Tools) {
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
	return r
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
		// This estimate holds while a snapshot fits one packet and little else comes down. A server's own count replaces it.
		SnapshotBytes: Ratio(increase(func(s stats) int64 { return s.BytesReceived }), increase(func(s stats) int64 { return s.PacketsReceived })),
		UpBytes:       Ratio(increase(func(s stats) int64 { return s.BytesSent }), clientSeconds),
		UpPackets:     Ratio(increase(func(s stats) int64 { return s.PacketsSent }), clientSeconds),
	}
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
	r.InputWaitTicks = Ratio(after.InputWaitTicks-before.InputWaitTicks, after.UsedInputs-before.UsedInputs)
	r.SnapshotBytes = Ratio(after.SnapshotBytes-before.SnapshotBytes, snapshots)
	r.Bandwidth = map[string]float64{}
	for field, bits := range after.Bits {
		r.Bandwidth[field] = Ratio(bits, snapshots)
	}
}
