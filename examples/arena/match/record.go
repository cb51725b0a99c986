package match

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"

	"github.com/archenet/archenet"
	"github.com/archenet/archenet/examples/arena/rules"
	"github.com/archenet/archenet/replay"
)

// record starts to record the match, if Config asks for it. Beams are rewound, so it must come before anyone plays.
func (m *Match) record() error {
	if m.config.Record == "" {
		return nil
	}
	settings, err := json.Marshal(m.config.Rules)
	if err != nil {
		return err
	}
	file, err := create(m.config.Record, m.config.Overwrite)
	if err != nil {
		return err
	}
	recording, err := m.Server.Record(file, archenet.RecordConfig{Settings: settings, Inline: m.ticker == nil})
	if err != nil {
		return errors.Join(err, file.Close())
	}
	m.endRecording = func() error {
		if err := cmp.Or(recording.Close(), file.Close()); err != nil {
			return fmt.Errorf("the recording is incomplete: %w", err)
		}
		return nil
	}
	return nil
}

func create(path string, overwrite bool) (*os.File, error) {
	mode := os.O_EXCL
	// A pipe or a device has no contents to lose.
	if info, err := os.Stat(path); overwrite || err == nil && !info.Mode().IsRegular() {
		mode = os.O_TRUNC
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|mode, 0o666)
	if errors.Is(err, fs.ErrExist) {
		return nil, fmt.Errorf("%s exists: record to another file, or give -overwrite", path)
	}
	return file, err
}

// RecordedGame describes the game that a recording was made of.
func RecordedGame(file *replay.File) (*archenet.Game[rules.Input], error) {
	var settings rules.Settings
	if err := json.Unmarshal(file.Settings(), &settings); err != nil {
		return nil, fmt.Errorf("%w: its settings are not the arena's", replay.ErrOtherGame)
	}
	return rules.NewGame(settings), nil
}
