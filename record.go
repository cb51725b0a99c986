package archenet

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/archenet/archenet/ecs"
	"github.com/archenet/archenet/internal/journal"
)

// RecordConfig holds a recording's settings.
type RecordConfig struct {
	// Settings is stored as it is, for the game to read back before it describes itself. At most 1 MiB.
	Settings []byte
	// FrameRate is how often a second the state is stored for watching. Views interpolate between. Default: 10.
	FrameRate int
	// Inline compresses and writes inside Update, for a match on virtual time, which would outrun a writer of its own.
	Inline bool
}

// Record starts to record the match to out, from a goroutine of its own: inputs, joins, leaves, players' messages,
// events and keyframes. A write that fails or falls far behind stops the recording and is logged, and the match goes on.
// Call it outside Update. To verify the recording of a game that uses [Rewind], start it before anyone plays.
func (s *Server[I]) Record(out io.Writer, config ...RecordConfig) (*Recording, error) {
	const maxSettings = 1 << 20
	c, err := only(config)
	switch {
	case err != nil:
		return nil, err
	case s.err != nil:
		return nil, s.err
	case out == nil || s.updating || s.recorder != nil:
		return nil, errors.New("archenet: Record needs a writer, must be called outside Update, and makes one recording at a time")
	case c.FrameRate < 0 || len(c.Settings) > maxSettings || s.config.MaxRewind > journal.MaxRewind:
		return nil, fmt.Errorf("archenet: to record, FrameRate must not be negative, Settings over %d bytes, or MaxRewind over %v", maxSettings, journal.MaxRewind)
	}
	game := journal.Game{Seed: s.config.Seed, MaxRewind: s.config.MaxRewind, Version: journal.Version}
	for _, f := range recordedFacts(s.game.describe()) {
		game.Facts = append(game.Facts, [2]string{f.Subject, f.Value})
	}
	var players []journal.Player
	for _, seat := range s.seats {
		players = append(players, journal.Player(seat.Player))
	}
	s.capture.Prepare()
	s.hookRecorder()
	r := &recorder[I]{server: s, recording: newRecording(out, bytes.Clone(c.Settings), game.Encode(), c.Inline)}
	frameEvery := max(1, s.game.tickRate/cmp.Or(c.FrameRate, 10))
	r.journal = journal.NewRecorder(s.journalTypes(), s.capture, s.tick.Number, s.level.Name, players, frameEvery, r.recording.add)
	s.recorder, r.recording.finish = r, r.finish
	return r.recording, nil
}

// recordedFacts leaves out how a game uses the network, which a recording does not depend on.
func recordedFacts(facts []fact) []fact {
	return slices.DeleteFunc(slices.Clone(facts), func(f fact) bool {
		return f.Subject == "ticks per snapshot" || f.Subject == "input sending" || strings.HasPrefix(f.Subject, "event archenet.")
	})
}

func (s *stage[I]) journalTypes() journal.Types {
	return journal.Types{World: s.world, Messages: s.game.registry.Messages(), InputWords: s.game.format.Words()}
}

// hookRecorder has every recording told of players and their messages, ahead of the game's own hooks.
func (s *Server[I]) hookRecorder() {
	if s.hooks.recorded {
		return
	}
	s.hooks.recorded = true
	with := func(note func(*journal.Recorder)) {
		if s.recorder != nil {
			note(s.recorder.journal)
		}
	}
	s.hooks.join = slices.Insert(s.hooks.join, 0, func(p Player) {
		with(func(j *journal.Recorder) { j.Join(journal.Player(p)) })
	})
	s.hooks.leave = slices.Insert(s.hooks.leave, 0, func(p Player, why error) {
		with(func(j *journal.Recorder) { j.Leave(p.ID, why.Error()) })
	})
	for kind, hooks := range s.hooks.messages {
		s.hooks.messages[kind] = slices.Insert(hooks, 0, func(from Player, words []uint64) {
			with(func(j *journal.Recorder) { j.Message(from.ID, kind, words) })
		})
	}
}

// recorder joins a server to its recording. A nil one does nothing.
type recorder[I any] struct {
	server    *Server[I]
	recording *Recording
	journal   *journal.Recorder
}

func (r *recorder[I]) beginTick() {
	if r == nil {
		return
	}
	for _, seat := range r.server.seats {
		r.journal.Input(seat.ID, seat.inputs.Applied())
	}
	r.journal.BeginTick()
}

func (r *recorder[I]) endTick(emitted []ecs.Emitted) {
	if r == nil {
		return
	}
	r.journal.EndTick(emitted)
	if err := r.recording.Err(); err != nil {
		r.server.log.Error("the recording has stopped, and the match goes on", "error", err.Error())
		r.finish()
	}
}

func (r *recorder[I]) changeLevel(name string) {
	if r != nil {
		r.journal.Level(name)
	}
}

func (r *recorder[I]) finish() {
	if r != nil && r.server.recorder == r {
		r.server.recorder = nil
		defer r.recording.seal()
		r.journal.Finish(!r.server.wasReset() && !r.server.panicked)
	}
}
