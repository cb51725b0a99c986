package recording

import (
	"bytes"
	"errors"
	"io"
	"slices"

	"github.com/archenet/archenet/internal/journal"
	"github.com/archenet/archenet/replay"
)

// Clips keeps the last few seconds of a public recording in memory.
type Clips struct {
	settings, game []byte
	// journal is nil once it has stopped.
	journal *journal.Recorder
	// blocks starts with a key block, and covers at least the last keptTicks.
	blocks    []replay.Block
	keptTicks int64
}

func (c *Clips) add(block replay.Block) {
	block.Content = bytes.Clone(block.Content)
	c.blocks = append(c.blocks, block)
	c.blocks = slices.Delete(c.blocks, 0, c.startOfLast(c.keptTicks))
}

// startOfLast returns the index of the newest key block from which the blocks cover so many ticks, or else of the first.
func (c *Clips) startOfLast(ticks int64) int {
	newest := c.blocks[len(c.blocks)-1]
	for i, block := range slices.Backward(c.blocks) {
		if block.Key && block.After <= newest.After+int64(newest.Ticks)-ticks {
			return i
		}
	}
	return 0
}

// Write writes a whole recording of at least the last so many ticks, as far as they are kept.
func (c *Clips) Write(out io.Writer, ticks int64) error {
	if c.journal == nil {
		return errors.New("archenet: the clips have been closed, or their server has")
	}
	c.journal.Flush(true)
	w := replay.NewWriter(out)
	if err := w.Begin(c.settings, c.game); err != nil {
		return err
	}
	for _, block := range c.blocks[c.startOfLast(ticks):] {
		if err := w.Write(block); err != nil {
			return err
		}
	}
	return w.End()
}

// Close stops the keeping, and frees what was kept.
func (c *Clips) Close() { c.journal, c.blocks = nil, nil }
