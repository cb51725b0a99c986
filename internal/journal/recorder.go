package journal

import (
	"slices"

	"github.com/archenet/archenet/ecs"
	"github.com/archenet/archenet/inputlog"
	"github.com/archenet/archenet/internal/state"
	"github.com/archenet/archenet/replay"
	"github.com/archenet/archenet/replication"
)

const (
	// keySeconds is the time between key blocks, and so the most that a seek decodes.
	keySeconds = 10
	// fullBlockBytes ends a block before its second is up.
	fullBlockBytes = 4 << 20
)

// Recorder turns a server's ticks into blocks of about a second.
type Recorder struct {
	types   Types
	capture *replication.Capture
	watched *state.Selection
	// emit takes a block, whose content is valid during the call.
	emit       func(replay.Block)
	frameEvery int64

	level   string
	players []Player
	held    map[ecs.PlayerID][]uint64

	entries, block Writer
	isKey          bool
	// after is the tick before the open block, and keyed that before the last key block. framed has the last frame.
	after, tick, keyed, framed int64

	exact, frame, next List
	lastID             ecs.NetID
	digester           *Digester
	digest             Digest
	digests            digests
}

// NewRecorder starts from the world as it is after tick, and writes a frame every frameEvery ticks.
func NewRecorder(types Types, capture *replication.Capture, tick int64, level string, players []Player, frameEvery int, emit func(replay.Block)) *Recorder {
	r := &Recorder{
		types: types, capture: capture, watched: types.watched(), emit: emit, frameEvery: int64(frameEvery),
		level: level, players: players, held: map[ecs.PlayerID][]uint64{},
		after: tick, tick: tick, framed: tick, digester: NewDigester(types.World), lastID: capture.LastID(),
	}
	r.exact.Load(types.World.Everything, capture.Entities())
	r.frame.Load(r.watched, capture.Entities())
	r.writeKeyframe()
	return r
}

func (r *Recorder) tag(t Tag) *Writer {
	r.entries.Number(uint64(t))
	return &r.entries
}

func (r *Recorder) writeKeyframe() {
	r.isKey, r.keyed = true, r.tick
	clear(r.held)
	w := r.tag(Keyframe)
	w.Text(r.level)
	w.Number(uint64(len(r.players)))
	for _, p := range r.players {
		w.player(p)
	}
	w.Number(uint64(r.lastID))
	w.Patch(r.types.World, nil, r.exact, false)
	r.tag(Frame).Patch(r.types.World, nil, r.frame, false)
}

// Join notes a new player.
func (r *Recorder) Join(p Player) {
	r.players = append(r.players, p)
	r.tag(Join).player(p)
}

// Leave notes that a player has gone, and why.
func (r *Recorder) Leave(id ecs.PlayerID, reason string) {
	r.players = slices.DeleteFunc(r.players, func(p Player) bool { return p.ID == id })
	delete(r.held, id)
	w := r.tag(Leave)
	w.Number(uint64(id))
	w.Text(reason)
}

// Level notes a change of level.
func (r *Recorder) Level(name string) {
	r.level = name
	r.tag(Level).Text(name)
}

// Message notes a message from a player.
func (r *Recorder) Message(from ecs.PlayerID, kind int, words []uint64) {
	w := r.tag(Message)
	w.Number(uint64(from))
	w.typed(r.types.Messages, kind, words)
}

// Input notes a player's input for the coming tick, if it is news.
func (r *Recorder) Input(id ecs.PlayerID, input inputlog.Applied) {
	before, known := r.held[id]
	if known && input.Press.Number == 0 && slices.Equal(before, input.Held) {
		return
	}
	w := r.tag(Input)
	w.Number(uint64(id))
	w.input(r.tick+1, input, before)
	r.held[id] = append(before[:0], input.Held...)
}

// BeginTick notes what has changed since the last tick. Call it just before the systems.
func (r *Recorder) BeginTick() {
	r.next.Load(r.types.World.Everything, r.capture.Entities())
	if r.lastID != r.capture.LastID() || !r.next.Equal(r.exact) {
		w := r.tag(Outside)
		w.Number(uint64(r.capture.LastID()))
		w.Patch(r.types.World, r.exact, r.next, false)
	}
}

// EndTick notes the outcome of a tick.
func (r *Recorder) EndTick(emitted []ecs.Emitted) {
	world := r.types.World
	// The game's own codecs run in Load. If one panics, the block must still be whole.
	r.exact.Load(world.Everything, r.capture.Entities())
	r.tick++
	r.tag(Tick)
	r.lastID = r.capture.LastID()
	r.digester.Digest(&r.digest, r.exact)
	r.digests.add(r.digest)
	for _, e := range emitted {
		if !world.Events[e.Kind].Builtin {
			w := r.tag(Event)
			w.Number(uint64(e.SourceID))
			w.typed(world.Events, e.Kind, e.Words)
		}
	}
	full := r.tick-r.after >= int64(world.TickRate) || r.entries.BitLen() > 8*fullBlockBytes
	if full || r.tick-r.framed >= r.frameEvery {
		r.writeFrame()
	}
	if full {
		r.flush()
		if r.tick-r.keyed >= keySeconds*int64(world.TickRate) {
			r.writeKeyframe()
		}
	}
}

func (r *Recorder) writeFrame() {
	r.next.Load(r.watched, r.capture.Entities())
	r.tag(Frame).Patch(r.types.World, r.frame, r.next, true)
	r.frame, r.next, r.framed = r.next, r.frame, r.tick
}

func (r *Recorder) flush() {
	r.block.Reset()
	r.digests.write(&r.block, len(r.digester.Names))
	r.block.Append(&r.entries.Writer)
	r.emit(replay.Block{After: r.after, Ticks: int(r.tick - r.after), Key: r.isKey, Content: r.block.Bytes()})
	r.entries.Reset()
	r.after, r.isKey = r.tick, false
}

// Finish emits the last block. With the world still there, that ends on a frame.
func (r *Recorder) Finish(worldIntact bool) {
	if worldIntact && r.framed < r.tick {
		r.writeFrame()
	}
	if r.entries.BitLen() > 0 {
		r.flush()
	}
}
