package replay

import (
	"bytes"
	"compress/flate"
	"fmt"
	"io"

	"github.com/pkg/errors"
)

// Block is some consecutive ticks.
type Block struct {
	// After is the tick before its first.
	After int64
	// Ticks is how many it holds.
	Ticks int
	// Key blocks can be played without those before them.
	Key bool
	// Content is the ticks, encoded as docs/replay.md specifies.
	Content []byte
}

// Writer writes a recording, each block with one Write.
type Writer struct {
	out      io.Writer
	deflater *flate.Writer
	deflated bytes.Buffer
	buffer   []byte
	last     int64
}

// NewWriter returns a writer that has written nothing.
func NewWriter(out io.Writer) *Writer {
	// The level is valid, so this cannot fail.
	deflater, _ := flate.NewWriter(nil, flate.DefaultCompression)
	return &Writer{out: out, deflater: deflater}
}

// Begin writes the author's settings and the description of the game.
func (w *Writer) Begin(settings, game []byte) error {
	w.buffer = appendChecksum(order.AppendUint16([]byte(magic), Version), 0)
	if err := w.write(header{kind: settingsBlock}, settings); err != nil {
		return err
	}
	return w.write(header{kind: gameBlock}, game)
}

// Write adds the next block.
func (w *Writer) Write(b Block) error {
	h := header{kind: deltaBlock, after: b.After, ticks: uint32(b.Ticks)}
	w.last = b.After + int64(b.Ticks)
	if b.Key {
		h.kind = keyBlock
	}
	return w.write(h, b.Content)
}

// End marks the recording as whole.
func (w *Writer) End() error { return w.write(header{kind: endBlock, after: w.last}, nil) }

func (w *Writer) write(h header, content []byte) error {
	if len(content) > MaxBlockBytes {
		return fmt.Errorf("a block of %d bytes is over the limit of %d", len(content), MaxBlockBytes)
	}
	// Writing to a bytes.Buffer cannot fail.
	w.deflated.Reset()
	w.deflater.Reset(&w.deflated)
	_, _ = w.deflater.Write(content)
	_ = w.deflater.Close()

	h.content, h.deflated = uint32(len(content)), uint32(w.deflated.Len())
	w.buffer = h.append(w.buffer)
	w.buffer = appendChecksum(append(w.buffer, w.deflated.Bytes()...), len(w.buffer))
	n, err := w.out.Write(w.buffer)
	if err == nil && n < len(w.buffer) {
		err = io.ErrShortWrite
	}
	w.buffer = w.buffer[:0]
	return errors.Wrap(err, "writing the recording")
}
