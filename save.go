package archenet

import (
	"errors"
	"fmt"
	"io"
	"os"
	"sync"

	"github.com/archenet/archenet/internal/save"
)

// Why a save cannot be read or restored. Match them with errors.Is; their text has the detail.
var (
	// ErrNotSave is for a file that is empty, or of another kind.
	ErrNotSave = save.ErrNotSave
	// ErrSaveDamaged is for one that is cut short, or has been changed.
	ErrSaveDamaged = save.ErrDamaged
	// ErrSaveNewer is for one that a later release of archenet has written.
	ErrSaveNewer = save.ErrNewer
	// ErrSaveOtherGame is for one that has none of this game's components, or a field that cannot be converted.
	ErrSaveOtherGame = save.ErrOtherGame
)

// Save is a match as it was between two ticks: see [Server.Save] and [ServerConfig.Restore]. Any goroutine may use it.
type Save struct {
	// match lacks its entities until file has been called, if the save was taken from a server.
	match *save.Match
	file  func() (save.File, error)

	// number counts the saves of one server, which share files.
	number uint64
	files  *savedFiles
	// restores counts the servers that have run on from this value.
	restores uint32
}

// savedFiles keeps one server's saves from overtaking each other on their way to a file.
type savedFiles struct {
	sync.Mutex
	// newest has the number of the save that each file holds.
	newest map[string]uint64
}

// ReadSave reads what [Save.WriteTo] wrote, and no further.
func ReadSave(in io.Reader) (*Save, error) {
	file, content, err := save.Read(in)
	if err != nil {
		return nil, err
	}
	match, err := save.Decode(content)
	if err != nil {
		return nil, err
	}
	return &Save{match: match, file: func() (save.File, error) { return file, nil }, files: new(savedFiles)}, nil
}

// OpenSave reads a save from a file. If there is none, the error matches [os.ErrNotExist].
// A server that restores it notes that in the file's header, in its first Update, since a hand-over is good for one restore.
func OpenSave(path string) (*Save, error) {
	in, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer in.Close()
	s, err := ReadSave(in)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	s.files.newest = map[string]uint64{path: s.number}
	return s, nil
}

// Tick is the last that the match had run.
func (s *Save) Tick() int64 { return s.match.Tick }

// Level is the name of the match's level, which the world must hold before the save is restored in it.
func (s *Save) Level() string { return s.match.Level }

// WriteTo writes the save. That is most of the work of saving, so call it on another goroutine than the server's.
func (s *Save) WriteTo(out io.Writer) (int64, error) {
	s.files.Lock()
	file, err := s.currentFile()
	s.files.Unlock()
	if err != nil {
		return 0, err
	}
	n, err := out.Write(file.Bytes())
	return int64(n), err
}

// WriteFile is [Save.WriteTo] for a file, which only its owner may read. It replaces the file at once or not at all, so a
// full disk or a kill leaves the last save whole. If a later save of the same server is there already, it does nothing.
func (s *Save) WriteFile(path string) error {
	s.files.Lock()
	defer s.files.Unlock()
	if s.files.newest[path] > s.number {
		return nil
	}
	file, err := s.currentFile()
	if err == nil {
		err = save.Replace(path, file.Bytes())
	}
	if err != nil {
		return fmt.Errorf("archenet: saving the match: %w", err)
	}
	// Only the last few paths are remembered, for a game that gives each save a new one.
	if s.files.newest == nil || len(s.files.newest) > 64 {
		s.files.newest = map[string]uint64{}
	}
	s.files.newest[path] = s.number
	return nil
}

// currentFile returns the file, with every restore so far counted. The caller holds the lock.
func (s *Save) currentFile() (save.File, error) {
	file, err := s.file()
	file.Restores += s.restores
	return file, err
}

// spend notes that a server runs on from the save, in each file that is known to hold it too.
func (s *Save) spend() error {
	s.files.Lock()
	defer s.files.Unlock()
	s.restores++
	file, err := s.file()
	for path, number := range s.files.newest {
		if number == s.number {
			err = errors.Join(err, file.MarkRestored(path))
		}
	}
	return err
}
