package match_test

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/mlange-42/arche/ecs"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/archenet/archenet/examples/internal/match"
	"github.com/archenet/archenet/examples/internal/walker"
)

func TestAGameWithNoMeterGetsTheSharedReport(t *testing.T) {
	description := walker.Describe()
	description.SimMeter = nil
	r, err := match.Simulate(t.Context(), description, match.Config{Bots: 2, Duration: time.Second})
	require.NoError(t, err)
	assert.True(t, r.Converged)
	assert.EqualValues(t, 60, r.Ticks)
	assert.Equal(t, r.Report, r.Full)
}

func TestAMeterSpansTheDurationAndReportsOnceTheWorldIsAtRest(t *testing.T) {
	var calls []string
	var started, stopped int64
	description := walker.Describe()
	description.Rest = func(*ecs.World) { calls = append(calls, "rest") }
	description.SimMeter = func(m *match.Match[walker.Input]) match.Meter {
		return match.Meter{
			Start: func() { calls, started = append(calls, "start"), m.Server.Tick() },
			Stop:  func() { calls, stopped = append(calls, "stop"), m.Server.Tick() },
			Report: func(shared match.Report) any {
				calls = append(calls, "report")
				return walker.Report{Report: shared, Walkers: len(m.Bots())}
			},
		}
	}
	r, err := match.Simulate(t.Context(), description, match.Config{Bots: 2, Duration: time.Second})
	require.NoError(t, err)
	assert.Equal(t, []string{"start", "stop", "rest", "report"}, calls)
	assert.EqualValues(t, 60, stopped-started)
	assert.Equal(t, walker.Report{Report: r.Report, Walkers: 2}, r.Full)
}

func TestAnOutageThatOutlastsTheCoolDownDoesNotConverge(t *testing.T) {
	r, err := match.Simulate(t.Context(), walker.Describe(), match.Config{Bots: 2, Duration: 2 * time.Second, Outage: time.Minute})
	require.NoError(t, err)
	assert.False(t, r.Converged)
	assert.ErrorContains(t, r.Difference, "bot 1")
}

func TestSimulateStopsWhenItsContextEnds(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	_, err := match.Simulate(ctx, walker.Describe(), match.Config{Bots: 1, Duration: time.Hour, Progress: func(time.Duration) { cancel() }})
	assert.ErrorIs(t, err, context.Canceled)
}

func TestALateJoinerIsMeasuredBeforeTheRestEvenInAFullMatch(t *testing.T) {
	var joinBytes int64
	description := walker.Describe()
	description.Rest = func(*ecs.World) { assert.Positive(t, joinBytes) }
	description.SimMeter = func(m *match.Match[walker.Input]) match.Meter {
		return match.Meter{
			LateJoin: func(bytes int64) { joinBytes = bytes },
			Report:   func(match.Report) any { return len(m.Server.Players()) },
		}
	}
	config := match.Config{Bots: 2, Duration: time.Second}
	config.Server.MaxPlayers = 2
	r, err := match.Simulate(t.Context(), description, config)
	require.NoError(t, err)
	assert.True(t, r.Converged)
	assert.Equal(t, 2, r.Full, "the late joiner has left")
}

func TestAMatchWhoseBotsStillWaitDoesNotConverge(t *testing.T) {
	waiting := errors.New("an answer is missing")
	description := walker.Describe()
	description.SimMeter = func(*match.Match[walker.Input]) match.Meter {
		return match.Meter{Pending: func() error { return waiting }}
	}
	r, err := match.Simulate(t.Context(), description, match.Config{Bots: 1, Duration: time.Second})
	require.NoError(t, err)
	assert.False(t, r.Converged)
	assert.ErrorIs(t, r.Difference, waiting)
}

func TestAVisitWaitsForWhatIsPendingBeforeItReports(t *testing.T) {
	if testing.Short() {
		t.Skip("a visit runs in real time")
	}
	host, err := match.Listen("127.0.0.1:0", walker.Describe(), match.Config{})
	require.NoError(t, err)
	defer host.Close()
	address := host.Server.Address()
	serving, stop := context.WithCancel(t.Context())
	stopped := make(chan error)
	go func() { stopped <- host.Run(serving) }()

	waits := 5
	description := walker.Describe()
	description.VisitMeter = func(*match.Match[walker.Input]) match.Meter {
		return match.Meter{
			Pending: func() error {
				if waits == 0 {
					return nil
				}
				waits--
				return errors.New("not yet")
			},
			Report: func(match.Report) any { return waits },
		}
	}
	r, err := match.Visit(t.Context(), address, description, match.Config{Bots: 1})
	stop()
	require.NoError(t, errors.Join(err, <-stopped))
	assert.Equal(t, 0, r.Full)
}
