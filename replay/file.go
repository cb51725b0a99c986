package replay

import (
	"bytes"
	"compress/flate"
	"fmt"
	"io"
	"slices"
	"sort"
	"strings"

	"github.com/pkg/errors"
)

// maxTick is the highest tick that a recording may have. Up to it, a float64 holds a tick and a fraction of one.
const maxTick = 1 << 46

// File is an open recording. It holds an index of the blocks, and reads each when it is asked for.
// Use it from one goroutine.
type File struct {
	source         io.ReadSeeker
	settings, game []byte
	index          []indexEntry
	cut            bool

	body     []byte
	inflater io.ReadCloser
	content  bytes.Buffer
}

// indexEntry is a block's header, and where in the file the block starts.
type indexEntry struct {
	header
	offset int64
}

// Open reads a recording's header, and indexes its blocks without reading them.
// One that was cut short opens up to its last whole block; see [File.Cut]. So does one whose end was
// filled with zeros, as a file system may leave it after a power cut.
func Open(source io.ReadSeeker) (*File, error) {
	size, err := source.Seek(0, io.SeekEnd)
	if err != nil {
		return nil, errors.Wrap(err, "reading the recording")
	}
	f := &File{source: source, inflater: flate.NewReader(nil)}
	zerosAt, err := f.findTrailingZeros(size)
	if err != nil {
		return nil, err
	}
	if err := f.checkPreamble(size, zerosAt); err != nil {
		return nil, err
	}
	if err := f.scan(size, zerosAt); err != nil {
		return nil, err
	}
	if len(f.index) < 3 {
		return nil, ErrNoTicks
	}
	for i, kept := range []*[]byte{&f.settings, &f.game} {
		content, err := f.read(f.index[i])
		if err != nil {
			return nil, err
		}
		*kept = bytes.Clone(content)
	}
	f.index = f.index[2:]
	return f, nil
}

func (f *File) readAt(b []byte, offset int64) error {
	_, err := f.source.Seek(offset, io.SeekStart)
	if err == nil {
		_, err = io.ReadFull(f.source, b)
	}
	return errors.Wrap(err, "reading the recording")
}

// findTrailingZeros returns the offset from which the file holds only zeros. That is its size if it ends with another byte.
func (f *File) findTrailingZeros(size int64) (int64, error) {
	buffer := make([]byte, 32<<10)
	// Most files end with no zeros, so the reads start small.
	for end, step := size, 16; end > 0; step = min(2*step, len(buffer)) {
		start := max(0, end-int64(step))
		chunk := buffer[:end-start]
		if err := f.readAt(chunk, start); err != nil {
			return 0, err
		}
		if data := bytes.TrimRight(chunk, "\x00"); len(data) > 0 {
			return start + int64(len(data)), nil
		}
		end = start
	}
	return 0, nil
}

// lostToZeros reports whether the file's trailing zeros explain a wrong checksum at the end of part, whose first
// kept bytes come before those zeros. They do not if they start inside the checksum, and what is left of it is wrong.
func lostToZeros(part []byte, kept int64) bool {
	if kept >= int64(len(part)) || checksumMatches(part) {
		return false
	}
	checksumAt := len(part) - checksumBytes
	if kept <= int64(checksumAt) {
		return true
	}
	return bytes.HasPrefix(appendChecksum(bytes.Clone(part[:checksumAt]), 0), part[:kept])
}

func (f *File) checkPreamble(size, zerosAt int64) error {
	if size == 0 {
		return ErrEmpty
	}
	if zerosAt == 0 {
		return fmt.Errorf("%w: it holds only zeros", ErrEmpty)
	}
	b := make([]byte, min(size, int64(preambleBytes)))
	if err := f.readAt(b, 0); err != nil {
		return err
	}
	switch {
	case !strings.HasPrefix(magic, string(b[:min(zerosAt, int64(len(magic)))])):
		return ErrNotRecording
	case len(b) < preambleBytes || lostToZeros(b, zerosAt):
		return ErrNoTicks
	case !checksumMatches(b):
		return damagedAt(0, "its version has a wrong checksum")
	}
	switch version := order.Uint16(b[len(magic):]); {
	case version > Version:
		return fmt.Errorf("%w: it is version %d, and this program reads up to %d", ErrNewer, version, Version)
	case version == 0:
		return damagedAt(0, "it has no version")
	}
	return nil
}

func damagedAt(offset int64, what string) error {
	return fmt.Errorf("%w at byte %d: %s", ErrDamaged, offset, what)
}

// scan indexes the whole blocks, and notes whether the recording was cut.
func (f *File) scan(size, zerosAt int64) error {
	f.cut = true // until the end block is found
	var b [headerBytes]byte
	for offset := int64(preambleBytes); offset+headerBytes <= size; {
		if err := f.readAt(b[:], offset); err != nil {
			return err
		}
		if lostToZeros(b[:], zerosAt-offset) {
			return nil
		}
		if !checksumMatches(b[:]) {
			return damagedAt(offset, "a block's header has a wrong checksum")
		}
		block := indexEntry{parseHeader(b[:]), offset}
		if problem := f.headerProblem(block.header); problem != "" {
			return damagedAt(offset, problem)
		}
		bodyAt := offset + headerBytes
		offset = bodyAt + int64(block.deflated) + checksumBytes
		if offset > size || bodyAt >= zerosAt {
			return nil
		}
		if offset > zerosAt {
			// The zeros reach into this block, but its checksum may end with some by chance.
			body, err := f.readBody(block)
			if err != nil || lostToZeros(body, zerosAt-bodyAt) {
				return err
			}
		}
		if block.kind == endBlock {
			if offset < zerosAt {
				return damagedAt(offset, "there are bytes after its end")
			}
			f.cut = false
			_, err := f.read(block)
			return err
		}
		f.index = append(f.index, block)
	}
	return nil
}

// headerProblem says why a header cannot come next, or returns "".
func (f *File) headerProblem(h header) string {
	// Deflate grows nothing by more than a few bytes in a thousand, and shrinks nothing by more than this factor.
	const bestRatio = 1032
	content, deflated, n := int64(h.content), int64(h.deflated), len(f.index)
	switch {
	case content > MaxBlockBytes || content > bestRatio*deflated || deflated > content+content/100+64:
		return "a block's size is impossible"
	case n < 3 && h.kind != [...]blockKind{settingsBlock, gameBlock, keyBlock}[n], n >= 3 && (h.kind < keyBlock || h.kind > endBlock):
		return "a block is of the wrong kind"
	case h.after < 0 || h.after > maxTick || h.ticks > h.content || n >= 3 && h.after != f.LastTick():
		return "a block is missing or out of order"
	}
	return ""
}

// readBody returns a block's deflated content and its checksum, valid until the next call.
func (f *File) readBody(block indexEntry) ([]byte, error) {
	size := int(block.deflated) + checksumBytes
	f.body = slices.Grow(f.body[:0], size)[:size]
	return f.body, f.readAt(f.body, block.offset+headerBytes)
}

// read checks and inflates a block. The content is valid until the next call.
func (f *File) read(block indexEntry) ([]byte, error) {
	body, err := f.readBody(block)
	if err != nil {
		return nil, err
	}
	if !checksumMatches(body) {
		return nil, damagedAt(block.offset, "a block has a wrong checksum")
	}
	// The buffer grows with what really comes out, never by what the header claims.
	f.content.Reset()
	err = f.inflater.(flate.Resetter).Reset(bytes.NewReader(body[:block.deflated]), nil)
	if err == nil {
		_, err = f.content.ReadFrom(io.LimitReader(f.inflater, int64(block.content)+1))
	}
	if err != nil || f.content.Len() != int(block.content) {
		return nil, damagedAt(block.offset, "a block does not inflate to its size")
	}
	return f.content.Bytes(), nil
}

// Settings returns what the game stored with the recording, such as how to describe that game again.
func (f *File) Settings() []byte { return f.settings }

// Game returns archenet's description of the recorded game.
func (f *File) Game() []byte { return f.game }

// Cut reports whether the recording ends early, as when its server was killed.
func (f *File) Cut() bool { return f.cut }

// FirstTick is the tick whose state the recording starts from.
func (f *File) FirstTick() int64 { return f.index[0].after }

// LastTick is the last tick that the recording holds.
func (f *File) LastTick() int64 {
	last := f.index[len(f.index)-1]
	return last.after + int64(last.ticks)
}

// Blocks returns how many blocks of ticks the recording holds.
func (f *File) Blocks() int { return len(f.index) }

// Block reads and checks one block. Its content is valid until the next call.
func (f *File) Block(i int) (Block, error) {
	block := f.index[i]
	content, err := f.read(block)
	return Block{After: block.after, Ticks: int(block.ticks), Key: block.kind == keyBlock, Content: content}, err
}

// KeyBlock returns the last key block that starts at or before tick, or the first.
func (f *File) KeyBlock(tick int64) int {
	i := max(0, sort.Search(len(f.index), func(i int) bool { return f.index[i].after > tick })-1)
	for f.index[i].kind != keyBlock {
		i--
	}
	return i
}
