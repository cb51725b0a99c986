// Package recording connects a server to a recording. What is written is package journal's, in package replay's container.
package recording

import (
	"bytes"
	"io"

	arche "github.com/mlange-42/arche/ecs"

	"github.com/archenet/archenet/ecs"
	"github.com/archenet/archenet/internal/journal"
	"github.com/archenet/archenet/internal/server"
	"github.com/archenet/archenet/internal/simulation"
	"github.com/archenet/archenet/replay"
	"github.com/archenet/archenet/replication"
)

// A recording has a key block every keySeconds. A clip must start with one, so it has more.
const keySeconds, clipKeySeconds = 10, 1

// Config describes one recording.
type Config struct {
	Settings []byte
	Game     journal.Game
	// FrameEvery is the ticks from one frame for watching to the next.
	FrameEvery int
	Inline     bool
}

// Recorder makes a server's recordings, one at a time. Between them its systems and hooks do nothing.
type Recorder[I any] struct {
	sim      *simulation.Simulation
	capture  *replication.Capture
	sessions *server.Sessions[I]
	types    journal.Types

	// Both are nil while nothing is being recorded.
	recording *Recording
	journal   *journal.Recorder
	// isWhole is true while one is made that is not public.
	isWhole bool
	clips   *Clips
}

// NewRecorder adds its hooks to the sessions. Call it before the game adds its own, which may act on what is recorded.
func NewRecorder[I any](sim *simulation.Simulation, capture *replication.Capture, sessions *server.Sessions[I], types journal.Types) *Recorder[I] {
	r := &Recorder[I]{sim: sim, capture: capture, sessions: sessions, types: types}
	hooks := &sessions.Hooks
	hooks.Join = append(hooks.Join, func(p server.Player) {
		for j := range r.journals {
			j.Join(journal.Player(p))
		}
	})
	hooks.Leave = append(hooks.Leave, func(p server.Player, why error) {
		for j := range r.journals {
			j.Leave(p.ID, why.Error())
		}
	})
	for kind := range types.Messages {
		hooks.Messages[kind] = append(hooks.Messages[kind], func(from server.Player, words []uint64) {
			if r.isWhole {
				r.journal.Message(from.ID, kind, words)
			}
		})
	}
	return r
}

// IsRecording reports whether a recording has been started and not finished.
func (r *Recorder[I]) IsRecording() bool { return r.recording != nil }

// IsKeepingClips reports whether clips have been started and not closed.
func (r *Recorder[I]) IsKeepingClips() bool { return r.clips != nil && r.clips.journal != nil }

// journals walks that of the recording and that of the clips, as far as there are any.
func (r *Recorder[I]) journals(yield func(*journal.Recorder) bool) {
	if r.IsRecording() && !yield(r.journal) {
		return
	}
	if r.IsKeepingClips() {
		yield(r.clips.journal)
	}
}

// newJournal starts with the world as it is.
func (r *Recorder[I]) newJournal(config Config, keySeconds int, emit func(replay.Block)) *journal.Recorder {
	var players []journal.Player
	for _, s := range r.sessions.All {
		players = append(players, journal.Player(s.Player))
	}
	r.capture.Prepare()
	options := journal.Options{FrameEvery: config.FrameEvery, KeySeconds: keySeconds, IsPublic: config.Game.IsPublic}
	return journal.NewRecorder(r.types, r.capture, r.sim.Tick.Number, r.sessions.Level.Name, players, options, emit)
}

// KeepClips starts to keep so many ticks of a public recording.
func (r *Recorder[I]) KeepClips(ticks int64, config Config) *Clips {
	config.Game.IsPublic = true
	r.clips = &Clips{settings: bytes.Clone(config.Settings), game: config.Game.Encode(), keptTicks: ticks}
	r.clips.journal = r.newJournal(config, clipKeySeconds, r.clips.add)
	return r.clips
}

// Start begins a recording.
func (r *Recorder[I]) Start(out io.Writer, config Config) *Recording {
	recording := newRecording(out, bytes.Clone(config.Settings), config.Game.Encode(), config.Inline)
	r.journal = r.newJournal(config, keySeconds, recording.add)
	r.recording, r.isWhole = recording, !config.Game.IsPublic
	if r.sim.World.Timeline.Changes > 0 {
		r.ChangeSpeed()
	}
	recording.finish = func() {
		if r.recording == recording {
			r.Finish()
		}
	}
	return recording
}

// AfterApplyInput is the system that notes the tick's inputs and actions, and whatever has changed since the last capture.
func (r *Recorder[I]) AfterApplyInput(*arche.World) {
	if !r.isWhole {
		return
	}
	for _, s := range r.sessions.All {
		r.journal.Input(s.ID, s.Inputs.Applied())
	}
	actions := ecs.ActionsOf(r.sim.Commands).All
	for i := range actions {
		r.journal.Action(&actions[i])
	}
	r.journal.BeginTick()
}

// Predicted notes that lag compensation has found a player to predict a living entity.
func (r *Recorder[I]) Predicted(player ecs.PlayerID, e arche.Entity) {
	if r.isWhole {
		r.journal.Predicted(journal.Prediction{Player: player, ID: r.sim.World.Directory.ID(e)})
	}
}

// AfterCapture is the system that notes the tick's outcome.
func (r *Recorder[I]) AfterCapture(w *arche.World) {
	for j := range r.journals {
		j.EndTick(arche.GetResource[replication.Captured](w).Events)
	}
	if !r.IsRecording() {
		return
	}
	if err := r.recording.Err(); err != nil {
		r.sim.Log.Error("the recording has stopped, and the match goes on", "error", err.Error())
		r.Finish()
	}
}

// ChangeLevel notes a change of level.
func (r *Recorder[I]) ChangeLevel(name string) {
	for j := range r.journals {
		j.Level(name)
	}
}

// ChangeSpeed notes the match's present speed.
func (r *Recorder[I]) ChangeSpeed() {
	if r.isWhole {
		r.journal.Speed(r.sim.World.Timeline.Current())
	}
}

// Finish ends the recording, if there is one.
func (r *Recorder[I]) Finish() {
	if !r.IsRecording() {
		return
	}
	recording, entries := r.recording, r.journal
	r.recording, r.journal, r.isWhole = nil, nil, false
	defer recording.seal()
	worldIsWhole := !r.sim.WasReset() && !r.sim.Panicked
	entries.Flush(worldIsWhole)
}

// Close ends the recording and the clips.
func (r *Recorder[I]) Close() {
	if r.IsKeepingClips() {
		r.clips.Close()
	}
	r.Finish()
}
