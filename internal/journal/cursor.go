package journal

import (
	"errors"
	"fmt"
	"io"
	"math"
	"slices"

	"github.com/archenet/archenet/ecs"
	"github.com/archenet/archenet/inputlog"
	"github.com/archenet/archenet/internal/layout"
	"github.com/archenet/archenet/internal/timeline"
	"github.com/archenet/archenet/replay"
)

// Entry is one thing that a recording holds. Which fields are set depends on its tag.
type Entry struct {
	Tag Tag
	// Tick is the last tick that had run when the entry was written.
	Tick   int64
	Digest Digest
	// Entities is everything for a keyframe or a frame, and a patch for an outside change.
	Entities List
	LastID   ecs.NetID
	Players  []Player
	Player   Player
	// Text is a level's name, or why a player left.
	Text string
	// Kind, Words and Source describe a message or an event.
	Kind   int
	Words  []uint64
	Source ecs.NetID
	Speed  timeline.Segment
	// Number is an action's. Its other fields are Player, Kind and Words.
	Number uint64
}

// Cursor reads a recording's entries in order.
type Cursor struct {
	Digester *Digester
	// Migrate, if set, converts each entry, or reports false for one to leave out.
	Migrate func(*Entry) (isKept bool, err error)
	// Inputs has what each player held and pressed, for the coming tick.
	Inputs map[ecs.PlayerID]*inputlog.Applied

	file        *replay.File
	version     uint64
	types       Types
	nextBlock   int
	block       replay.Block
	r           Reader
	digests     blockDigests
	tick        int64
	frame       List
	exact       exactBaselines
	edits       layout.EditReader
	playerCount int
	// expectsKeyframe is true at the start of a key block.
	expectsKeyframe bool
	// predictions are those of the tick predictionsTick.
	predictions     map[Prediction]bool
	predictionsTick int64
}

// NewCursor returns a cursor at the start of a file whose game the caller has checked.
func NewCursor(file *replay.File, types Types) *Cursor {
	game, _ := DecodeGame(file.Game())
	return &Cursor{
		file: file, version: game.Version, types: types, Digester: NewDigester(types.World),
		Inputs: map[ecs.PlayerID]*inputlog.Applied{}, predictions: map[Prediction]bool{},
	}
}

// JumpTo goes to the start of a key block.
func (c *Cursor) JumpTo(block int) {
	c.nextBlock, c.block, c.tick = block, replay.Block{}, 0
	c.r.Reset(nil)
}

func (c *Cursor) damaged(err error) error {
	return fmt.Errorf("%w after tick %d: %w", replay.ErrDamaged, c.tick, err)
}

// Next returns the next entry, or io.EOF after the last.
func (c *Cursor) Next() (Entry, error) {
	for {
		entry, err := c.next()
		if err != nil || c.Migrate == nil {
			return entry, err
		}
		if isKept, err := c.Migrate(&entry); err != nil {
			return Entry{}, c.damaged(err)
		} else if isKept {
			return entry, nil
		}
	}
}

func (c *Cursor) next() (Entry, error) {
	for c.r.Err() == nil && c.r.BitsLeft() == 0 {
		if c.tick != c.block.After+int64(c.block.Ticks) {
			return Entry{}, c.damaged(errors.New("a block lacks some of its ticks"))
		}
		if c.nextBlock == c.file.Blocks() {
			return Entry{}, io.EOF
		}
		if err := c.openNextBlock(); err != nil {
			return Entry{}, err
		}
	}
	entry := c.read()
	if err := c.r.Err(); err != nil {
		return Entry{}, c.damaged(err)
	}
	return entry, nil
}

func (c *Cursor) openNextBlock() error {
	block, err := c.file.Block(c.nextBlock)
	if err != nil {
		return err
	}
	// The file reuses its memory for whoever reads it next.
	block.Content = append(c.block.Content[:0], block.Content...)
	c.block = block
	c.tick = block.After
	c.expectsKeyframe = block.Key
	c.nextBlock++
	c.r.Reset(block.Content)
	if block.Ticks > maxBlockTicks {
		c.r.Fail(errors.New("a block has too many ticks"))
		return nil
	}
	c.digests.read(&c.r, block.Ticks, len(c.Digester.Names))
	if c.r.BitsLeft() == 0 {
		c.r.Fail(errors.New("a block has no entries"))
	}
	return nil
}

func (c *Cursor) read() (e Entry) {
	r, world := &c.r, c.types.World
	e.Tag = Tag(r.Number(uint64(Action)))
	if (e.Tag == Keyframe) != c.expectsKeyframe {
		r.Fail(errors.New("a keyframe is missing or out of place"))
	}
	c.expectsKeyframe = false
	if r.Err() != nil {
		return e
	}
	switch e.Tag {
	case Tick:
		if c.tick == c.block.After+int64(c.block.Ticks) {
			r.Fail(errors.New("a block has more ticks than it says"))
			return e
		}
		e.Digest = c.digests.at(int(c.tick - c.block.After))
		c.tick++
	case Keyframe:
		c.readKeyframe(&e)
	case Outside:
		c.readOutside(&e)
	case Frame:
		c.frame = c.readPatched(c.frame, layout.Quantized)
		e.Entities = c.frame
	case Input:
		c.readInput()
	case Join:
		e.Player = r.player()
		c.playerCount++
		if c.playerCount > maxPlayers {
			r.Fail(ErrTooLarge)
		}
	case Leave:
		e.Player.ID = c.readPlayerID()
		e.Text = r.Text()
		c.playerCount = max(0, c.playerCount-1)
		delete(c.Inputs, e.Player.ID)
	case Level:
		e.Text = r.Text()
	case Message:
		e.Player.ID = c.readPlayerID()
		e.Kind, e.Words = r.messageOrEvent(c.types.Messages)
	case Event:
		e.Source = c.readID()
		e.Kind, e.Words = r.messageOrEvent(world.Events)
	case Predicted:
		c.readPrediction()
	case Speed:
		e.Speed = r.speed()
	case Action:
		e.Player.ID, e.Number = c.readPlayerID(), r.Any()
		e.Kind, e.Words = r.messageOrEvent(c.types.Actions)
	}
	e.Tick = c.tick
	return e
}

func (c *Cursor) readID() ecs.NetID { return ecs.NetID(c.r.Number(uint64(ecs.FirstProvisional - 1))) }

func (c *Cursor) readPlayerID() ecs.PlayerID { return ecs.PlayerID(c.r.Number(math.MaxUint32)) }

func (c *Cursor) readPatched(before List, form layout.Form) List {
	patch := c.readPatch(before, form)
	if c.r.Err() != nil {
		return nil
	}
	list, err := before.Patched(patch)
	if err != nil {
		c.r.Fail(err)
	}
	return list
}

func (c *Cursor) readKeyframe(e *Entry) {
	c.frame = nil
	clear(c.Inputs)
	e.Text = c.r.Text()
	c.playerCount = int(c.r.Number(maxPlayers))
	for range c.playerCount {
		e.Players = append(e.Players, c.r.player())
	}
	e.LastID = c.readID()
	e.Entities = c.readPatched(nil, layout.Exact)
	c.exact.restart(e.Entities)
}

func (c *Cursor) readOutside(e *Entry) {
	e.LastID = c.readID()
	e.Entities = c.readPatch(&c.exact, layout.Exact)
	for _, entity := range e.Entities {
		c.exact.note(entity.ID, entity.Value)
	}
	if len(c.exact.values) > maxEntities || c.exact.bytes > MaxBytes {
		c.r.Fail(ErrTooLarge)
	}
}

// Conform gives a list that was loaded from the world the words that it has in this recording, and in its digests.
// In version 1, the words hold every element of a large collection.
func (c *Cursor) Conform(l List) {
	for i := 0; c.version == 1 && i < len(l); i++ {
		l[i].Flatten()
	}
}

func (c *Cursor) readPrediction() {
	if c.predictionsTick != c.tick+1 {
		clear(c.predictions)
		c.predictionsTick = c.tick + 1
	}
	if len(c.predictions) == maxPredictions {
		c.r.Fail(ErrTooLarge)
		return
	}
	c.predictions[Prediction{c.readPlayerID(), c.readID()}] = true
}

// Predicts reports whether the tick that was just read rewound an entity for a player who predicted it.
func (c *Cursor) Predicts(p Prediction) bool { return c.predictionsTick == c.tick && c.predictions[p] }

func (c *Cursor) readInput() {
	id := c.readPlayerID()
	if c.Inputs[id] == nil {
		if len(c.Inputs) == maxPlayers {
			c.r.Fail(ErrTooLarge)
			return
		}
		words := make([]uint64, c.types.InputWords)
		c.Inputs[id] = &inputlog.Applied{Held: words, Pressed: slices.Clone(words)}
	}
	c.r.input(c.version, c.tick+1, c.Inputs[id])
}
