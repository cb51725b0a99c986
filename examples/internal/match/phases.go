package match

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/archenet/archenet"
)

const (
	joinLimit = time.Minute
	warmUp    = 2 * time.Second
	// In the cool-down the bots give no input for settle, so that their last presses arrive, and then the world is brought to rest.
	coolDown, settle = 10 * time.Second, 2 * time.Second
	// A visit cannot bring the server's world to rest, so it waits longer.
	visitCoolDown = 20 * time.Second
)

// Simulate plays a server and its bots through the warm-up, Duration and the cool-down.
// A match that does not converge is not an error: see [Outcome.Difference].
// Nor is one whose recording fails: see [Result.RecordingError].
func Simulate[I any](ctx context.Context, description Description[I], config Config) (Result, error) {
	m := newMatch(description, config, config.KCP)
	result, err := m.simulate(ctx)
	if recordingError := m.Close(); err == nil {
		result.RecordingError = recordingError
	}
	return result, err
}

func (m *Match[I]) simulate(ctx context.Context) (Result, error) {
	meter := m.meter(m.description.SimMeter)
	if meter.LateJoin != nil && m.config.Server.MaxPlayers > 0 {
		m.config.Server.MaxPlayers++ // The bots may take every other place.
	}
	serve := m.serveMemory
	if m.config.KCP {
		serve = func() error { return m.serveKCP("127.0.0.1:0") }
	}
	if err := serve(); err != nil {
		return Result{}, err
	}
	m.judgeFromNow()
	if err := m.warmUp(ctx); err != nil {
		return Result{}, err
	}

	m.judgeFromNow()
	m.Server.MeterBandwidth(m.config.Bandwidth)
	before := m.Server.Stats()
	var ages snapshotAges
	report, err := m.measure(ctx, meter, func() error {
		// One bot on each frame, in turn.
		bot := m.bots[ages.samples%len(m.bots)]
		newest := bot.Tick() - bot.Stats().Lead
		ages.add(m.Server.Tick() - newest)
		return nil
	})
	if err != nil {
		return Result{}, err
	}
	after, verdict := m.Server.Stats(), m.Server.Verdict()

	difference, err := m.coolDown(ctx, meter)
	if err != nil {
		return Result{}, err
	}
	report.ServerSide = &ServerSide{}
	report.addServer(before, after)
	report.addVerdict(verdict, m.config.Explain)
	report.AgeMedianMillis, report.AgeP99Millis = ages.millis(0.5, m.Game.TickLength()), ages.millis(0.99, m.Game.TickLength())
	report.Converged, report.Difference, report.StateHash = difference == nil, difference, m.Server.StateHash()
	return meter.result(report), nil
}

// judgeFromNow has the server judge every bot's frames, and forget any so far.
func (m *Match[I]) judgeFromNow() {
	for _, s := range m.bots {
		m.Server.Judge(s.Client)
	}
}

// Visit plays bots on the server at an address, or wherever the lobby at a URL puts them, through the warm-up and Duration.
// The report has no [ServerSide]. It fails if a bot cannot join or is dropped.
func Visit[I any](ctx context.Context, address string, description Description[I], config Config) (Result, error) {
	m := newMatch(description, config, true)
	defer m.Close()
	meter := m.meter(m.description.VisitMeter)
	if err := m.joinAt(ctx, address); err != nil {
		return Result{}, err
	}
	if err := m.warmUp(ctx); err != nil {
		return Result{}, err
	}
	report, err := m.measure(ctx, meter, m.dropped)
	if err != nil {
		return Result{}, err
	}
	if IsLobby(address) {
		report.Rooms = m.countRooms()
	}
	if meter.Linger {
		m.resting = true
		stats := m.bots[0].Stats()
		err = m.pass(ctx, min(settle, 2*(stats.RoundTrip+stats.InterpolationDelay)), noCheck)
	}
	if meter.Pending != nil && err == nil {
		m.resting = true
		for end := m.elapsed + visitCoolDown; err == nil && m.elapsed < end && meter.Pending() != nil; {
			err = m.pass(ctx, m.frame(), m.dropped)
		}
	}
	return meter.result(report), err
}

// pass lets a length of time pass, and calls each after every frame.
func (m *Match[I]) pass(ctx context.Context, length time.Duration, each func() error) error {
	for end := m.elapsed + length; m.elapsed+m.frame()/2 < end; {
		if err := cmp.Or(m.step(), each(), ctx.Err()); err != nil {
			return err
		}
	}
	return nil
}

func noCheck() error { return nil }

func (m *Match[I]) warmUp(ctx context.Context) error {
	for slices.ContainsFunc(m.bots, func(s *botClient[I]) bool { return s.State() != archenet.Playing }) {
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
func (m *Match[I]) measure(ctx context.Context, meter Meter, check func() error) (Report, error) {
	if meter.Start != nil {
		meter.Start()
	}
	began, before := m.elapsed, m.clientStats()
	m.halfway = began + m.config.Duration/2
	var delay Mean
	err := m.pass(ctx, m.config.Duration, func() error {
		// One bot on each frame, in turn.
		delay.Add(m.bots[delay.Count%len(m.bots)].Stats().InterpolationDelay.Seconds())
		if m.config.Progress != nil {
			m.config.Progress(m.elapsed - began)
		}
		return check()
	})
	if meter.Stop != nil {
		meter.Stop()
	}
	clients := newClientSide(before, m.clientStats(), m.elapsed-began, delay.Value())
	return Report{ClientSide: clients, Tools: m.tools()}, err
}

// coolDown brings the match to rest, and returns how a client still differs from the server, or nil.
func (m *Match[I]) coolDown(ctx context.Context, meter Meter) (difference, err error) {
	const checkInterval = 100 * time.Millisecond
	end := m.elapsed + coolDown
	m.resting = true
	if err := m.pass(ctx, settle, noCheck); err != nil {
		return nil, err
	}
	if meter.LateJoin != nil {
		began := m.elapsed
		bytes, err := m.joinLate(ctx)
		if err != nil {
			return nil, err
		}
		meter.LateJoin(bytes)
		end += m.elapsed - began
	}
	if m.description.Rest != nil {
		m.description.Rest(m.World)
	}
	for {
		if err := m.pass(ctx, checkInterval, noCheck); err != nil {
			return nil, err
		}
		difference = m.difference()
		if difference == nil && meter.Pending != nil {
			difference = meter.Pending()
		}
		if difference == nil || m.elapsed+checkInterval > end {
			return difference, nil
		}
	}
}

func (m *Match[I]) difference() error {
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
