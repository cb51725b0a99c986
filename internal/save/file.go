// Package save is a saved match: its file in file.go, what that holds in match.go, and the copy of a world that is taken between
// two ticks in world.go. docs/saving.md specifies the format.
package save

import (
	"bytes"
	"compress/flate"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"os"
	"path/filepath"
	"strings"
)

// Version is the format that is written. Every earlier one can be read.
const Version = 1

// maxContentBytes bounds what a save holds, before compression.
const maxContentBytes = 1 << 30

// The root package exports and documents these.
var (
	ErrNotSave   = errors.New("the file is not a saved match")
	ErrDamaged   = errors.New("the save is damaged")
	ErrNewer     = errors.New("the save is of a newer version")
	ErrOtherGame = errors.New("the save is of another game")
)

// The line ends and the high bit catch a transfer that treats the file as text.
const magic, recordingMagic = "\x89archesave\r\n\x1a", "\x89archenet\r\n\x1a"

// headBytes is the size of the version and the header, with their checksums.
const headBytes = len(magic) + 2 + 4 + 3*4 + 4

var (
	order      = binary.LittleEndian
	castagnoli = crc32.MakeTable(crc32.Castagnoli)
)

// File is a save as it is stored.
type File struct {
	// Restores counts the times that a server has been started from it.
	Restores uint32

	contentBytes uint32
	deflated     []byte
}

// NewFile compresses a save's content.
func NewFile(content []byte) (File, error) {
	if len(content) > maxContentBytes {
		return File{}, fmt.Errorf("the match takes %d bytes, and a save may hold %d", len(content), maxContentBytes)
	}
	// The level is valid and a buffer takes all that it is given, so nothing can fail.
	var deflated bytes.Buffer
	deflater, _ := flate.NewWriter(&deflated, flate.BestSpeed)
	_, _ = deflater.Write(content)
	_ = deflater.Close()
	return File{contentBytes: uint32(len(content)), deflated: deflated.Bytes()}, nil
}

// Bytes returns the whole file: the version, the sizes and the content, each with a checksum.
func (f File) Bytes() (all []byte) {
	sizes := order.AppendUint32(order.AppendUint32(order.AppendUint32(nil, f.Restores), f.contentBytes), uint32(len(f.deflated)))
	for _, part := range [][]byte{order.AppendUint16([]byte(magic), Version), sizes, f.deflated} {
		all = order.AppendUint32(append(all, part...), crc32.Checksum(part, castagnoli))
	}
	return all
}

// Read reads one file, and no byte beyond it.
func Read(in io.Reader) (f File, content []byte, err error) {
	preamble, err := readPart(in, len(magic)+2, "its version")
	switch start := string(preamble[:min(len(preamble), len(magic))]); {
	case start == "" && errors.Is(err, ErrDamaged):
		return f, nil, fmt.Errorf("%w: it is empty", ErrNotSave)
	case strings.HasPrefix(start, recordingMagic):
		return f, nil, fmt.Errorf("%w: it is a recording", ErrNotSave)
	case strings.HasPrefix(start, magic[:10]) && !strings.HasPrefix(magic, start):
		return f, nil, fmt.Errorf("%w: its line ends were changed, as by a transfer in text mode", ErrDamaged)
	case !strings.HasPrefix(magic, start):
		return f, nil, ErrNotSave
	case err != nil:
		return f, nil, err
	}
	if version := order.Uint16(preamble[len(magic):]); version > Version {
		return f, nil, fmt.Errorf("%w: it is version %d, and this program reads up to %d", ErrNewer, version, Version)
	}
	sizes, err := readPart(in, 3*4, "its header")
	if err != nil {
		return f, nil, err
	}
	f.Restores, f.contentBytes = order.Uint32(sizes), order.Uint32(sizes[4:])
	deflatedBytes := order.Uint32(sizes[8:])
	if f.contentBytes > maxContentBytes || deflatedBytes > maxContentBytes+maxContentBytes/2 {
		return f, nil, fmt.Errorf("%w: it claims to be larger than a save may be", ErrDamaged)
	}
	f.deflated, err = readPart(in, int(deflatedBytes), "its content")
	if err != nil {
		return f, nil, err
	}
	content, err = io.ReadAll(io.LimitReader(flate.NewReader(bytes.NewReader(f.deflated)), int64(f.contentBytes)+1))
	if err != nil || len(content) != int(f.contentBytes) {
		return f, nil, fmt.Errorf("%w: its content does not have the size that it claims", ErrDamaged)
	}
	return f, content, nil
}

// readPart reads so many bytes and their checksum. Its memory grows with what arrives, and never with what is claimed. After an
// error it returns what did arrive.
func readPart(in io.Reader, size int, name string) ([]byte, error) {
	part, err := io.ReadAll(io.LimitReader(in, int64(size)+4))
	switch {
	case err != nil:
		return part, fmt.Errorf("reading the save: %w", err)
	case len(part) < size+4:
		return part, fmt.Errorf("%w: it is cut short, in %s", ErrDamaged, name)
	case crc32.Checksum(part[:size], castagnoli) != order.Uint32(part[size:]):
		return part, fmt.Errorf("%w: %s has a wrong checksum", ErrDamaged, name)
	}
	return part[:size], nil
}

// MarkRestored counts one more restore in the header of the file at a path, and changes no other byte. It leaves alone a
// file that is gone, or holds another save by now.
func (f File) MarkRestored(path string) error {
	file, err := os.OpenFile(path, os.O_RDWR, 0)
	if errors.Is(err, os.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	defer file.Close()
	stored, _, err := Read(file)
	if err != nil || !bytes.Equal(stored.deflated, f.deflated) {
		return err
	}
	stored.Restores++
	// A write within a disk's first sector happens whole or not at all.
	_, err = file.WriteAt(stored.Bytes()[:headBytes], 0)
	return errors.Join(err, file.Sync())
}

// Replace gives a file new content, for its owner alone. Whenever it fails or is killed, the file is whole: old or new.
func Replace(path string, content []byte) error {
	if target, err := filepath.EvalSymlinks(path); err == nil {
		path = target
	}
	// The name is fixed, so that kills leave at most one behind.
	draft := path + ".tmp"
	_ = os.Remove(draft)
	out, err := os.OpenFile(draft, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	_, err = out.Write(content)
	err = errors.Join(err, out.Sync(), out.Close())
	if err == nil {
		err = os.Rename(draft, path)
	}
	if err != nil {
		_ = os.Remove(draft)
		return err
	}
	// This makes the new name outlast a power cut, where the system can sync a directory.
	if dir, err := os.Open(filepath.Dir(path)); err == nil {
		_ = dir.Sync()
		_ = dir.Close()
	}
	return nil
}
