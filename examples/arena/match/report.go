package match

import (
	"github.com/archenet/archenet/examples/arena/bot"
	"github.com/archenet/archenet/examples/arena/rules"
	shared "github.com/archenet/archenet/examples/internal/match"
)

// Report is the shared report with the arena's own keys, in the order that they are printed. docs/arena.md explains each.
type Report struct {
	shared.ClientSide
	BotCounts
	shared.Tools
	*ServerSide
}

// BotCounts is what the bots did, summed.
type BotCounts struct {
	BeamsOnTarget     int64 `json:"beams_on_target"`
	BeamsHit          int64 `json:"beams_hit"`
	BeamsHitOffTarget int64 `json:"beams_hit_off_target"`
	PulsesSent        int64 `json:"pulses_sent"`
}

// ServerSide is the part of a report that needs the server.
type ServerSide struct {
	PulsesApplied int64 `json:"pulses_applied"`
	shared.ServerCounts
	DistanceMoved float64 `json:"distance_moved"`
	SprintTicks   int64   `json:"sprint_ticks"`
	OwnErrorTicks float64 `json:"own_error_ticks"`
	shared.Outcome
}

// simMeter measures the bots and the server's world.
func simMeter(m *shared.Match[rules.Input]) shared.Meter {
	players := newMeter(m.Game)
	// earlyJumps were pressed during the warm-up.
	var earlyJumps int64
	return shared.Meter{
		Start: func() {
			earlyJumps, players.on = botCounts(m).PulsesSent, true
			resetBots(m)
		},
		Stop: func() { players.on = false },
		Report: func(r shared.Report) any {
			return Report{r.ClientSide, botCounts(m), r.Tools, &ServerSide{
				PulsesApplied: players.jumps - earlyJumps,
				ServerCounts:  r.ServerCounts,
				DistanceMoved: players.stepLength.Sum,
				SprintTicks:   players.sprintTicks,
				OwnErrorTicks: shared.Ratio(players.ownError.Value(), players.stepLength.Value()),
				Outcome:       r.Outcome,
			}}
		},
	}
}

// visitMeter measures the bots alone. Unless they are calm, it waits for the server's result for their last beams.
func visitMeter(m *shared.Match[rules.Input], calm bool) shared.Meter {
	return shared.Meter{
		Start:  func() { resetBots(m) },
		Linger: !calm,
		Report: func(r shared.Report) any { return Report{r.ClientSide, botCounts(m), r.Tools, nil} },
	}
}

func resetBots(m *shared.Match[rules.Input]) {
	for _, b := range m.Bots() {
		b.(*bot.Bot).ResetCounts()
	}
}

func botCounts(m *shared.Match[rules.Input]) (total BotCounts) {
	for _, b := range m.Bots() {
		counts := b.(*bot.Bot).Counts()
		total.PulsesSent += counts.Jumps
		total.BeamsOnTarget += counts.BeamsOnTarget
		total.BeamsHit += counts.BeamsHit
		total.BeamsHitOffTarget += counts.BeamsHitOffTarget
	}
	return total
}
