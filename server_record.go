package archenet

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/archenet/archenet/internal/journal"
	"github.com/archenet/archenet/internal/recording"
)

// RecordConfig holds a recording's settings.
type RecordConfig struct {
	// Settings is stored as it is, for the game to read back before it describes itself. At most 1 MiB.
	Settings []byte
	// FrameRate is how often a second the state is stored for watching. Views interpolate between. Default: 10.
	FrameRate int
	// Inline compresses and writes inside Update, for a match on virtual time, which would outrun a writer of its own.
	Inline bool
	// Public keeps only what a spectator who sees everything is sent: no messages, inputs, or state that is for owners, predictors or
	// recordings. Such a recording can be watched, but not verified.
	Public bool
}

// Recording is a match that is being recorded.
type Recording struct{ writer *recording.Recording }

// Err is why the recording has stopped early, or nil. The match goes on regardless. Any goroutine may call it.
func (r *Recording) Err() error { return r.writer.Err() }

// Close ends the recording, waits up to ten seconds for the writer, and returns [Recording.Err]. Call it from the
// server's goroutine, outside Update; the server may have closed already. It does not close the io.Writer.
func (r *Recording) Close() error { return r.writer.Close() }

// Record starts to record the match to out, from a goroutine of its own: inputs, joins, leaves, players' messages,
// events and keyframes. A write that fails or falls far behind stops the recording and is logged, and the match goes on.
// Call it outside Update. To verify the recording of a game that uses [Rewind], start it before anyone plays.
func (s *Server[I]) Record(out io.Writer, config ...RecordConfig) (*Recording, error) {
	c, err := s.recordingConfig(config)
	if err != nil {
		return nil, err
	}
	if out == nil || s.running || s.stages.InFrame() || s.recorder.IsRecording() {
		return nil, errors.New("archenet: Record needs a writer, must be called outside Update, and makes one recording at a time")
	}
	return &Recording{s.recorder.Start(out, c)}, nil
}

func (s *Server[I]) recordingConfig(config []RecordConfig) (recording.Config, error) {
	const maxSettings = 1 << 20
	c, err := only(config)
	if err := cmp.Or(err, s.err); err != nil {
		return recording.Config{}, err
	}
	if c.FrameRate < 0 || len(c.Settings) > maxSettings || s.config.MaxRewind > journal.MaxRewind {
		return recording.Config{}, fmt.Errorf("archenet: to record, FrameRate must not be negative, Settings over %d bytes, or MaxRewind over %v", maxSettings, journal.MaxRewind)
	}
	game := journal.Game{Seed: s.config.Seed, MaxRewind: s.config.MaxRewind, Facts: s.storedFacts(), Version: journal.Version, IsPublic: c.Public}
	return recording.Config{Settings: c.Settings, Game: game, FrameEvery: max(1, s.game.tickRate/cmp.Or(c.FrameRate, 10)), Inline: c.Inline}, nil
}

// storedFacts describe the game in a recording or a save.
func (s *Server[I]) storedFacts() [][2]string {
	if s.facts == nil {
		for _, entry := range s.game.recordedSchema() {
			s.facts = append(s.facts, [2]string{entry.Subject, entry.Value})
		}
	}
	return s.facts
}

// Clips keeps the last few seconds of a match, as for a kill-cam. Use it from the server's goroutine.
type Clips struct {
	kept       *recording.Clips
	tickLength time.Duration
}

// KeepClips starts to keep the last stretch of the match in memory, up to ten minutes, beside any recording. Clips are always
// [RecordConfig.Public]. Call it outside Update.
func (s *Server[I]) KeepClips(longest time.Duration, config ...RecordConfig) (*Clips, error) {
	c, err := s.recordingConfig(config)
	if err != nil {
		return nil, err
	}
	if longest <= 0 || longest > 10*time.Minute || s.running || s.stages.InFrame() || s.recorder.IsKeepingClips() {
		return nil, errors.New("archenet: KeepClips needs a length of up to ten minutes, must be called outside Update, and keeps one stretch at a time")
	}
	length := s.sim.Tick.Length
	return &Clips{s.recorder.KeepClips(int64(longest/length), c), length}, nil
}

// Write writes a recording that ends with the newest tick, for [Watch]. It is up to a second longer than asked, or as long as
// has been kept. Call it outside Update, or from a hook that runs between ticks.
func (c *Clips) Write(out io.Writer, last time.Duration) error {
	return c.kept.Write(out, int64(last/c.tickLength))
}

// Close stops keeping clips. Closing the server does so too.
func (c *Clips) Close() { c.kept.Close() }
