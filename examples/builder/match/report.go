package match

import (
	"fmt"

	"github.com/mlange-42/arche/ecs"

	"github.com/archenet/archenet"
	"github.com/archenet/archenet/examples/builder/bot"
	"github.com/archenet/archenet/examples/builder/host"
	"github.com/archenet/archenet/examples/builder/rules"
	shared "github.com/archenet/archenet/examples/internal/match"
)

// Report is the shared report with the builder's own keys, which cover the whole match. docs/builder.md explains each.
type Report struct {
	ActionsSent int64 `json:"actions_sent"`
	*ServerCounts
	shared.Report
}

// ServerCounts is the part of a report that needs the server.
type ServerCounts struct {
	ActionsApplied int64 `json:"actions_applied"`
	ActionsRefused int64 `json:"actions_refused"`
	RefusedTaken   int64 `json:"refused_taken"`
	RefusedNoStock int64 `json:"refused_no_stock"`
	Deliveries     int64 `json:"deliveries"`
	JoinBytes      int64 `json:"join_bytes"`
}

// simMeter counts the actions that the bots send, and adds a server's system that counts their answers.
func simMeter(m *shared.Match[rules.Input]) shared.Meter {
	counts := &ServerCounts{}
	m.Game.RunOnServer(func() archenet.System {
		return archenet.SystemFunc(func(w *ecs.World) {
			commands := ecs.GetResource[archenet.Commands](w)
			countAnswers[rules.Bulldoze](counts, commands)
			countAnswers[rules.Pave](counts, commands)
			countAnswers[rules.Place](counts, commands)
		})
	})
	return shared.Meter{
		LateJoin: func(bytes int64) { counts.JoinBytes = bytes },
		Pending: func() error {
			if sent, answered := botCounts(m); answered < sent {
				return fmt.Errorf("%d of the bots' actions have no answer", sent-answered)
			}
			return nil
		},
		Report: func(r shared.Report) any {
			sent, _ := botCounts(m)
			counts.Deliveries = (ecs.GetResource[rules.Stock](m.World).Earned - host.FirstStock) / rules.Load
			return Report{sent, counts, r}
		},
	}
}

// visitMeter measures the bots alone.
func visitMeter(m *shared.Match[rules.Input]) shared.Meter {
	return shared.Meter{Linger: true, Report: func(r shared.Report) any {
		sent, _ := botCounts(m)
		return Report{sent, nil, r}
	}}
}

func countAnswers[A any](counts *ServerCounts, commands *archenet.Commands) {
	for answer := range archenet.Answers[A, rules.Reason](commands) {
		if answer.Status == archenet.Accepted {
			counts.ActionsApplied++
			continue
		}
		counts.ActionsRefused++
		switch answer.Reply {
		case rules.Taken:
			counts.RefusedTaken++
		case rules.NoStock:
			counts.RefusedNoStock++
		}
	}
}

func botCounts(m *shared.Match[rules.Input]) (sent, answered int64) {
	for _, b := range m.Bots() {
		sent += b.(*bot.Bot).Sent
		answered += b.(*bot.Bot).Answered
	}
	return sent, answered
}
