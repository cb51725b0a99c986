package match

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/archenet/archenet"
	"github.com/archenet/archenet/examples/arena/rules"
)

const (
	joinLimit = time.Minute
	warmUp    = 2 * time.Second
	// In the cool-down the bots give no input for settle, so that their last presses arrive, and then every body is halted.
	coolDown, settle = 10 * time.Second, 2 * time.Second
)

// Simulate plays a server and its bots through the warm-up, Duration and the cool-down.
// A match that does not converge is not an error: see [ServerSide.Difference].
// Nor is one whose recording fails: see [ServerSide.RecordingError].
func Simulate(ctx context.Context, config Config) (Report, error) {
	m := newMatch(config, config.KCP)
	report, err := m.simulate(ctx)
	if recordingError := m.Close(); err == nil {
		report.RecordingError = recordingError
	}
	return report, err
}

func (m *Match) simulate(ctx context.Context) (Report, error) {
	meter := newMeter(m.game)
	serve := m.serveMemory
	if m.config.KCP {
		serve = func() error { return m.serveKCP("127.0.0.1:0") }
	}
	if err := serve(); err != nil {
		return Report{}, err
	}
	m.judgeFromNow()
	if err := m.warmUp(ctx); err != nil {
		return Report{}, err
	}

	m.judgeFromNow()
	m.Server.MeterBandwidth(m.config.Bandwidth)
	before, earlyJumps := m.Server.Stats(), m.botCounts().Jumps
	meter.on = true
	var ages snapshotAges
	clients, err := m.measure(ctx, func() error {
		ages.sample(m)
		return nil
	})
	if err != nil {
		return Report{}, err
	}
	meter.on = false
	after, verdict := m.Server.Stats(), m.Server.Verdict()

	difference, err := m.coolDown(ctx)
	if err != nil {
		return Report{}, err
	}
	report := Report{ClientSide: clients, ServerSide: meter.report(earlyJumps)}
	report.addBots(m.botCounts())
	report.addServer(before, after)
	report.addVerdict(verdict, m.config.Explain)
	report.AgeMedianMillis, report.AgeP99Millis = ages.millis(0.5, m.game.TickLength()), ages.millis(0.99, m.game.TickLength())
	report.Converged, report.Difference, report.StateHash = difference == nil, difference, m.Server.StateHash()
	return report, nil
}

// judgeFromNow has the server judge every bot's frames, and forget any so far.
func (m *Match) judgeFromNow() {
	for _, s := range m.bots {
		m.Server.Judge(s.Client)
	}
}

// Visit plays bots on the server at an address, through the warm-up and Duration. The report has no [ServerSide].
// It fails if a bot cannot join or is dropped.
func Visit(ctx context.Context, address string, config Config) (Report, error) {
	m := newMatch(config, true)
	defer m.Close()
	if err := m.dialKCP(address); err != nil {
		return Report{}, err
	}
	if err := m.warmUp(ctx); err != nil {
		return Report{}, err
	}
	clients, err := m.measure(ctx, m.dropped)
	if err != nil {
		return Report{}, err
	}
	// The server's result for the last beam is still on its way.
	m.resting = true
	if stats := m.bots[0].Stats(); !config.Rules.Calm {
		err = m.pass(ctx, min(settle, 2*(stats.RoundTrip+stats.InterpolationDelay)), noCheck)
	}
	report := Report{ClientSide: clients}
	report.addBots(m.botCounts())
	return report, err
}

// pass lets a length of time pass, and calls each after every frame.
func (m *Match) pass(ctx context.Context, length time.Duration, each func() error) error {
	for end := m.elapsed + length; m.elapsed+m.frame()/2 < end; {
		if err := cmp.Or(m.step(), each(), ctx.Err()); err != nil {
			return err
		}
	}
	return nil
}

func noCheck() error { return nil }

func (m *Match) warmUp(ctx context.Context) error {
	for slices.ContainsFunc(m.bots, func(s *botClient) bool { return s.State() != archenet.Playing }) {
		if m.elapsed > joinLimit {
			return fmt.Errorf("the bots had not all joined after %v", joinLimit)
		}
		if err := m.pass(ctx, m.frame(), m.dropped); err != nil {
			return err
		}
	}
	return m.pass(ctx, warmUp, m.dropped)
}

// measure lets Duration pass, and returns what the clients counted meanwhile. An error from check ends it.
func (m *Match) measure(ctx context.Context, check func() error) (ClientSide, error) {
	for _, s := range m.bots {
		s.bot.ResetCounts()
	}
	began, before := m.elapsed, m.clientStats()
	m.halfway = began + m.config.Duration/2
	var delay mean
	err := m.pass(ctx, m.config.Duration, func() error {
		// One bot on each frame, in turn.
		delay.add(m.bots[delay.count%len(m.bots)].Stats().InterpolationDelay.Seconds())
		if m.config.Progress != nil {
			m.config.Progress(m.elapsed - began)
		}
		return check()
	})
	counted := newClientSide(before, m.clientStats(), m.elapsed-began, delay.value())
	m.addTools(&counted)
	return counted, err
}

// coolDown brings the match to rest, and returns how a client still differs from the server, or nil.
func (m *Match) coolDown(ctx context.Context) (difference, err error) {
	const checkInterval = 100 * time.Millisecond
	end := m.elapsed + coolDown
	m.resting = true
	if err := m.pass(ctx, settle, noCheck); err != nil {
		return nil, err
	}
	rules.Halt(m.world)
	for {
		if err := m.pass(ctx, checkInterval, noCheck); err != nil {
			return nil, err
		}
		difference = m.difference()
		if difference == nil || m.elapsed+checkInterval > end {
			return difference, nil
		}
	}
}

func (m *Match) difference() error {
	for i, s := range m.bots {
		if err := m.Server.Compare(s.Client); err != nil {
			if i == 0 && m.isDuring(m.config.Stall) {
				err = errors.New("its stall outlasted the match")
			}
			if m.isDuring(m.config.Hitch) {
				err = errors.New("the server's hitch outlasted the match")
			}
			return cmp.Or(m.dropped(), fmt.Errorf("bot %d: %w", i+1, err))
		}
	}
	return nil
}
