package nettest

import (
	"cmp"
	"errors"
	"fmt"
	"runtime/debug"
	"slices"
	"strings"
	"time"

	"github.com/mlange-42/arche/ecs"

	"github.com/archenet/archenet"
	"github.com/archenet/archenet/transport"
)

// TB is the part of testing.TB that [Check] uses.
type TB interface {
	Helper()
	Fatalf(format string, args ...any)
}

// Scenario is a scripted match of your own game. Game, Serve and Script are required.
type Scenario[I any] struct {
	Game *archenet.Game[I]
	// Serve sets the server up as your game does: its OnJoin, and its first entities.
	Serve func(server *archenet.Server[I], world *ecs.World)
	// Script gives a player's input at each frame. Players count from 0, and time from when all have joined.
	Script func(player int, elapsed time.Duration) I

	// Link is every player's. Default: a perfect one.
	Link transport.Link
	Seed uint64
	// Players and Duration default to 2 and 10 s.
	Players  int
	Duration time.Duration
	// MaxMispredictions is the share of snapshots that may be mispredicted. Those that only another player's
	// input explains are not counted, since no game can avoid them. Negative is none. Default: 0.01.
	MaxMispredictions float64

	// Load, if set, builds the level in each world, and Play sets each client up.
	Load func(world *ecs.World)
	Play func(client *archenet.Client[I], world *ecs.World)
	// Rest, if set, is called when the script ends. Use it to stop what would move for ever in the server's world.
	Rest func(world *ecs.World)

	// MaxGlitches is the share of frames that may have a glitch while the script runs. Negative is none.
	// Default: any, so that they are only reported.
	MaxGlitches float64
}

// Report is what a match's tools have to say, summed over the server and its clients.
type Report struct {
	// Mispredictions includes the snapshots that were outside the history. [Check] leaves out those that another player's input explains.
	Snapshots, Mispredictions int64
	Findings                  []archenet.Finding
	Summary                   archenet.Summary
	// Verdict is what the judge found in the clients' frames.
	Verdict archenet.Verdict
}

// Report gathers the counts so far. Findings need the game to have the audit on, and Summary its explanations.
// Verdict needs [Config.Judge].
func (m *Match[I]) Report() Report {
	r := Report{Findings: m.Server.Findings(), Verdict: m.Server.Verdict()}
	for _, c := range m.Clients {
		stats := c.Stats()
		r.Snapshots += stats.Snapshots
		r.Mispredictions += stats.Mispredictions + stats.LostHistory
		r.Summary = r.Summary.Merge(c.Summary())
		for _, f := range c.Findings() {
			if !slices.ContainsFunc(r.Findings, func(known archenet.Finding) bool {
				return known.Kind == f.Kind && known.Type == f.Type && known.Field == f.Field && known.System == f.System
			}) {
				r.Findings = append(r.Findings, f)
			}
		}
	}
	return r
}

// Check plays the scenario with the audit, explanations and the judge on, lets go of every input, and waits for the match to
// converge. It fails the test, with the explanations and the seed, if the audit finds anything, too many snapshots
// are mispredicted, more frames have a glitch than MaxGlitches allows, the match does not converge, or the script changes nothing.
func Check[I any](t TB, s Scenario[I]) Report {
	t.Helper()
	report, err := s.run()
	if err != nil {
		t.Fatalf("nettest: the match failed on seed %d, with the link %+v:\n%v\n%v", s.Seed, s.Link, err, strings.TrimSpace(report.Summary.String()))
	}
	return report
}

func (s Scenario[I]) run() (report Report, err error) {
	if s.Game == nil || s.Serve == nil || s.Script == nil || s.Players < 0 || s.Duration < 0 {
		return report, errors.New("a Scenario needs Game, Serve and Script, and neither Players nor Duration may be negative")
	}
	m, err := New(s.Game.With(archenet.Audit(), archenet.Explain()), Config{Link: s.Link, Seed: s.Seed, Load: s.Load, Judge: true})
	if err != nil {
		return report, err
	}
	defer func() {
		// The findings so far usually say why, such as a component that no client was sent.
		if cause := recover(); cause != nil {
			report, err = m.Report(), fmt.Errorf("a panic at the server's tick %d: %v\n%s", m.Server.Tick(), cause, debug.Stack())
		}
		for _, f := range report.Findings {
			err = errors.Join(err, fmt.Errorf("audit: %v", f))
		}
	}()
	s.Serve(m.Server, m.World)
	avoidable := map[[2]int64]bool{}
	for i := range int64(cmp.Or(s.Players, 2)) {
		c, err := m.Join()
		if err != nil {
			return report, err
		}
		c.OnMisprediction(func(miss archenet.Misprediction) {
			at := [2]int64{i, miss.Tick}
			avoidable[at] = avoidable[at] || miss.Cause != archenet.CauseOtherInput
		})
		if s.Play != nil {
			s.Play(c.Client, c.World)
		}
	}
	// The clocks need a moment to learn the link.
	if err := errors.Join(m.Start(), m.Run(2*time.Second)); err != nil {
		return m.Report(), err
	}
	clear(avoidable)
	for _, c := range m.Clients {
		m.Server.Judge(c.Client)
	}
	before := m.Report()
	err = s.play(m)
	played := m.Report()
	for _, could := range avoidable {
		if !could {
			played.Mispredictions--
		}
	}
	err = errors.Join(err, s.rest(m))

	report = m.Report()
	report.Snapshots, report.Mispredictions = played.Snapshots-before.Snapshots, played.Mispredictions-before.Mispredictions
	if limit := max(0, cmp.Or(s.MaxMispredictions, 0.01)); float64(report.Mispredictions) > limit*float64(report.Snapshots) {
		err = errors.Join(err, fmt.Errorf("%d of %d snapshots were mispredicted, and MaxMispredictions is %g", report.Mispredictions, report.Snapshots, limit))
	}
	report.Verdict = played.Verdict
	return report, errors.Join(err, s.checkFrames(report.Verdict), m.Server.Close())
}

func (s Scenario[I]) checkFrames(verdict archenet.Verdict) error {
	switch {
	case s.MaxGlitches == 0:
	case verdict.Frames == 0:
		return errors.New("no frame was judged, so MaxGlitches proves nothing: mark a component with Interpolate() or Smooth(), and give a Duration of several round trips")
	case float64(verdict.Glitched) > max(0, s.MaxGlitches)*float64(verdict.Frames):
		return fmt.Errorf("MaxGlitches allows %g%% of frames, and %s", 100*max(0, s.MaxGlitches), strings.TrimSpace(verdict.String()))
	}
	return nil
}

// play runs the script.
func (s Scenario[I]) play(m *Match[I]) error {
	began, still, changed := m.Elapsed(), m.Server.StateHash(), false
	for i, c := range m.Clients {
		c.Script = func(elapsed time.Duration) I { return s.Script(i, elapsed-began) }
	}
	for end := began + cmp.Or(s.Duration, 10*time.Second); m.Elapsed() < end; {
		if err := m.Step(); err != nil {
			return err
		}
		changed = changed || m.Server.StateHash() != still
	}
	if !changed {
		return errors.New("the script changed nothing on the server, so the match proves nothing: does Serve give each player an entity?")
	}
	return nil
}

// rest lets go, and waits for everyone to agree.
func (s Scenario[I]) rest(m *Match[I]) error {
	for _, c := range m.Clients {
		c.Script = nil
		c.SetInput(*new(I))
	}
	if s.Rest != nil {
		s.Rest(m.World)
	}
	return m.Converge(15 * time.Second)
}
