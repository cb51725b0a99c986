package journal

import (
	"errors"
	"math"
	"time"

	"github.com/archenet/archenet/ecs"
	"github.com/archenet/archenet/inputlog"
	"github.com/archenet/archenet/internal/drawn"
	"github.com/archenet/archenet/internal/layout"
	"github.com/archenet/archenet/internal/mark"
	"github.com/archenet/archenet/internal/state"
	"github.com/archenet/archenet/internal/timeline"
)

// Tag says what an entry is. The numbers are part of the format.
type Tag uint8

const (
	// Tick says that one tick's systems ran. The entries before it apply first.
	Tick Tag = iota
	// Keyframe is the level, the players and all exact state. It starts a key block.
	Keyframe
	// Outside is what code outside the systems has changed since the last tick.
	Outside
	// Frame is what a watcher would see after the last tick.
	Frame
	Input
	Join
	Leave
	Level
	Message
	Event
	// Predicted says that the coming tick rewinds an entity for a player who predicts it.
	Predicted
	// Speed is a change of the match's speed. Lag compensation counts network ticks, and needs it to find them.
	Speed
	// Action is one that the coming tick runs.
	Action
)

const (
	// MaxTick bounds the ticks of a recording whose speed changes.
	MaxTick = 1 << 46
	// maxPlayers bounds the players in a recording at one time.
	maxPlayers = 1 << 14
	// maxBlockTicks is above a second's worth at any tick rate.
	maxBlockTicks = 1024
	// seenSteps is how finely a tick is divided when a press's Seen is stored.
	seenSteps = 32
	// maxPredictions bounds the Predicted entries of one tick.
	maxPredictions = 1 << 20
)

// Prediction is a player, and an entity that they predict.
type Prediction struct {
	Player ecs.PlayerID
	ID     ecs.NetID
}

// Player is somebody in the recorded match.
type Player struct {
	ID        ecs.PlayerID
	Name      string
	Spectator bool
}

// Game is what a recording says of its game.
type Game struct {
	Seed      uint64
	MaxRewind time.Duration
	// Facts is the game's schema, as pairs of a subject and its description.
	Facts [][2]string
	// Version is that of the rules by which the match was simulated.
	Version uint64
	// IsPublic is that of the recorder's [Options].
	IsPublic bool
}

// Version is the [Game.Version] of new recordings. In version 1, all server-only systems drew the same random numbers,
// presses had no times, there were no Predicted entries, and a tail that changed was written whole.
const Version = 2

// Encode returns the content of the game's block.
func (g Game) Encode() []byte {
	var w Writer
	w.Number(g.Seed)
	w.Number(uint64(g.MaxRewind))
	w.Number(uint64(len(g.Facts)))
	for _, fact := range g.Facts {
		w.Text(fact[0])
		w.Text(fact[1])
	}
	w.Number(g.Version)
	if g.IsPublic {
		w.Number(1)
	}
	return w.Bytes()
}

// MaxRewind is the longest lag compensation that can be recorded.
const MaxRewind = time.Minute

// DecodeGame reads what [Game.Encode] wrote.
func DecodeGame(content []byte) (Game, error) {
	const maxFacts = 1 << 16
	var r Reader
	r.Reset(content)
	g := Game{Seed: r.Any(), MaxRewind: time.Duration(r.Number(uint64(MaxRewind)))}
	for range r.Number(maxFacts) {
		g.Facts = append(g.Facts, [2]string{r.Text(), r.Text()})
	}
	// Version 1 ends after the facts.
	g.Version = 1
	if r.BitsLeft() > 0 {
		g.Version = r.Any()
	}
	g.IsPublic = r.BitsLeft() > 0 && r.Any() == 1
	return g, r.Err()
}

// Types is what is needed to code a game's entries.
type Types struct {
	World             *state.World
	Messages, Actions []*mark.Type
	InputWords        int
}

// frameSelection selects what a frame holds.
func (t Types) frameSelection() *state.Selection {
	return t.World.Select(layout.Quantized, func(c *state.Component) bool { return c.Audience == mark.Everyone })
}

func (w *Writer) player(p Player) {
	w.Number(uint64(p.ID))
	w.Text(p.Name)
	w.Bool(p.Spectator)
	w.Align()
}

func (r *Reader) player() Player {
	p := Player{ID: ecs.PlayerID(r.Number(math.MaxUint32)), Name: r.Text(), Spectator: r.Bool()}
	r.Align()
	return p
}

func (w *Writer) messageOrEvent(types []*mark.Type, kind int, words []uint64) {
	w.Number(uint64(kind))
	types[kind].Layout.Write(&w.Writer, words, layout.Quantized)
	w.Align()
}

func (r *Reader) messageOrEvent(types []*mark.Type) (kind int, words []uint64) {
	kind = int(r.Number(mark.MaxTypes))
	if kind >= len(types) {
		r.Fail(errors.New("an unknown message or event"))
		return 0, nil
	}
	words, err := types[kind].Layout.Read(&r.Reader, nil, layout.Quantized)
	if err != nil {
		r.Fail(err)
	}
	r.Align()
	return kind, words
}

// input writes what the player holds, against what they held before, and then any press.
func (w *Writer) input(tick int64, now inputlog.Applied, before []uint64) {
	w.Changes(now.Held, before, fullWidth)
	w.Number(uint64(now.Press.Number))
	if now.Press.Number == 0 {
		return
	}
	w.Changes(now.Pressed, now.Held, fullWidth)
	now.Press.Drawn.Write(&w.Writer, tick)
	w.Align()
	// Seen is usually a whole number of steps before the tick. One that the server has clamped is not, and is written as a float.
	steps := (float64(tick) - now.Press.Seen) * seenSteps
	if steps >= 0 && steps < 1<<32 && float64(tick)-math.Floor(steps)/seenSteps == now.Press.Seen {
		w.Number(uint64(steps) + 1)
		return
	}
	w.Number(0)
	w.Bits(math.Float64bits(now.Press.Seen), 64)
}

func (r *Reader) input(version uint64, tick int64, in *inputlog.Applied) {
	r.Changes(in.Held, fullWidth)
	copy(in.Pressed, in.Held)
	in.Press = (ecs.Press{Number: uint32(r.Number(math.MaxUint32))})
	if in.Press.Number == 0 {
		return
	}
	r.Changes(in.Pressed, fullWidth)
	if version > 1 {
		in.Press.Drawn = drawn.ReadTimes(&r.Reader, tick)
		r.Align()
	}
	if steps := r.Number(1 << 32); steps > 0 {
		in.Press.Seen = float64(tick) - float64(steps-1)/seenSteps
	} else {
		in.Press.Seen = math.Float64frombits(r.Bits(64))
	}
}

func (w *Writer) speed(s timeline.Segment) {
	w.Number(uint64(s.NetTick))
	w.Number(uint64(s.Tick))
	w.Bits(math.Float64bits(s.Speed), 64)
}

func (r *Reader) speed() timeline.Segment {
	s := timeline.Segment{NetTick: int64(r.Number(MaxTick)), Tick: int64(r.Number(MaxTick)), Speed: math.Float64frombits(r.Bits(64))}
	if err := timeline.CheckSpeed(s.Speed); err != nil {
		r.Fail(err)
	}
	return s
}
