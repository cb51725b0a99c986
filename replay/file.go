package replay

import (
	"bytes"
	"compress/flate"
	"fmt"
	"io"
	"sort"
	"strings"

	"github.com/pkg/errors"
)

// maxTick keeps a tick's fraction within a float64.
const maxTick = 1 << 46

// File is an open recording. It holds an index of the blocks, and reads each when it is asked for.
// Use it from one goroutine.
type File struct {
	source         io.ReadSeeker
	settings, game []byte
	index          []indexed
	cut            bool

	sealed   []byte
	inflater io.ReadCloser
	content  bytes.Buffer
}

type indexed struct {
	header
	offset int64
}

// Open reads a recording's header, and indexes its blocks without reading them.
// One that was cut short opens up to its last whole block; see [File.Cut].
func Open(source io.ReadSeeker) (*File, error) {
	size, err := source.Seek(0, io.SeekEnd)
	if err != nil {
		return nil, errors.Wrap(err, "reading the recording")
	}
	f := &File{source: source, inflater: flate.NewReader(nil)}
	if err := f.checkPreamble(size); err != nil {
		return nil, err
	}
	if err := f.scan(size); err != nil {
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

func (f *File) checkPreamble(size int64) error {
	if size == 0 {
		return ErrEmpty
	}
	b := make([]byte, min(size, int64(preambleBytes)))
	if err := f.readAt(b, 0); err != nil {
		return err
	}
	switch {
	case !strings.HasPrefix(magic, string(b[:min(len(b), len(magic))])):
		return ErrNotRecording
	case len(b) < preambleBytes:
		return ErrNoTicks
	case !intact(b):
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

func (f *File) scan(size int64) error {
	var b [headerBytes]byte
	for offset := int64(preambleBytes); ; {
		if f.cut = size-offset < headerBytes; f.cut {
			return nil
		}
		if err := f.readAt(b[:], offset); err != nil {
			return err
		}
		if !intact(b[:]) {
			return damagedAt(offset, "a block's header has a wrong checksum")
		}
		block := indexed{parseHeader(b[:]), offset}
		if problem := f.misplaced(block.header); problem != "" {
			return damagedAt(offset, problem)
		}
		offset += headerBytes + int64(block.deflated) + checksumBytes
		if f.cut = offset > size; f.cut {
			return nil
		}
		if block.kind == endBlock {
			if offset < size {
				return damagedAt(offset, "there are bytes after its end")
			}
			_, err := f.read(block)
			return err
		}
		f.index = append(f.index, block)
	}
}

// misplaced says why a header cannot come next, or returns "".
func (f *File) misplaced(h header) string {
	// Deflate grows nothing by more than a few bytes in a thousand, and shrinks nothing by more than this.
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

func (f *File) read(block indexed) ([]byte, error) {
	if need := int(block.deflated) + checksumBytes; cap(f.sealed) < need {
		f.sealed = make([]byte, need)
	} else {
		f.sealed = f.sealed[:need]
	}
	if err := f.readAt(f.sealed, block.offset+headerBytes); err != nil {
		return nil, err
	}
	if !intact(f.sealed) {
		return nil, damagedAt(block.offset, "a block has a wrong checksum")
	}
	// The buffer grows with what really comes out, never by what the header claims.
	f.content.Reset()
	err := f.inflater.(flate.Resetter).Reset(bytes.NewReader(f.sealed[:block.deflated]), nil)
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

// LastTick is the last that it holds.
func (f *File) LastTick() int64 {
	last := f.index[len(f.index)-1]
	return last.after + int64(last.ticks)
}

// Blocks is how many there are.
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
