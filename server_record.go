package archenet

import (
	"cmp"
	"errors"
	"fmt"
	"io"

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
	const maxSettings = 1 << 20
	c, err := only(config)
	switch {
	case err != nil:
		return nil, err
	case s.err != nil:
		return nil, s.err
	case out == nil || s.running || s.stages.InFrame() || s.recorder.IsRecording():
		return nil, errors.New("archenet: Record needs a writer, must be called outside Update, and makes one recording at a time")
	case c.FrameRate < 0 || len(c.Settings) > maxSettings || s.config.MaxRewind > journal.MaxRewind:
		return nil, fmt.Errorf("archenet: to record, FrameRate must not be negative, Settings over %d bytes, or MaxRewind over %v", maxSettings, journal.MaxRewind)
	}
	game := journal.Game{Seed: s.config.Seed, MaxRewind: s.config.MaxRewind, Version: journal.Version}
	for _, entry := range s.game.recordedSchema() {
		game.Facts = append(game.Facts, [2]string{entry.Subject, entry.Value})
	}
	frameEvery := max(1, s.game.tickRate/cmp.Or(c.FrameRate, 10))
	return &Recording{s.recorder.Start(out, recording.Config{Settings: c.Settings, Game: game, FrameEvery: frameEvery, Inline: c.Inline})}, nil
}
