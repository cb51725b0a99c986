package match

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"

	"github.com/archenet/archenet"
)

// record starts to record the match, if Config asks for it. It comes before anyone plays, as a game that rewinds needs.
func (m *Match[I]) record() error {
	if m.config.Record == "" {
		return nil
	}
	settings, err := json.Marshal(m.description.Settings)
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
