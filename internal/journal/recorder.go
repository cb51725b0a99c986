package journal

import (
	"slices"

	"github.com/archenet/archenet/ecs"
	"github.com/archenet/archenet/inputlog"
	"github.com/archenet/archenet/internal/action"
	"github.com/archenet/archenet/internal/state"
	"github.com/archenet/archenet/internal/timeline"
	"github.com/archenet/archenet/replay"
	"github.com/archenet/archenet/replication"
)

const (

	// fullBlockBytes is the size at which a block ends, even if it covers less than a second.
	fullBlockBytes = 4 << 20
)

// Options says what a [Recorder] writes.
type Options struct {
	// FrameEvery is the ticks from one frame for watching to the next.
	FrameEvery int
	// KeySeconds is the time between key blocks, and so the most that a seek decodes.
	KeySeconds int
	// IsPublic leaves out all that a spectator is not sent, and so all that verifying needs.
	IsPublic bool
}

// Recorder turns a server's ticks into blocks of about a second.
type Recorder struct {
	types          Types
	capture        *replication.Capture
	frameSelection *state.Selection
	// emit takes a block, whose content is valid during the call.
	emit    func(replay.Block)
	options Options

	level      string
	players    []Player
	heldInputs map[ecs.PlayerID][]uint64
	// predictions are those that have been written for the coming tick.
	predictions map[Prediction]bool

	entries, block Writer
	isKey          bool
	// blockAfter is the tick before the open block. keyframeTick and frameTick are those of the last keyframe and frame.
	blockAfter, tick, keyframeTick, frameTick int64

	// exact is all state after the last tick, and frame what the last frame held. scratch is for loading their successors.
	exact, frame, scratch List
	written               exactBaselines
	lastID                ecs.NetID
	digester              *Digester
	digest                Digest
	digests               blockDigests
}

// NewRecorder starts from the world as it is after tick.
func NewRecorder(types Types, capture *replication.Capture, tick int64, level string, players []Player, options Options, emit func(replay.Block)) *Recorder {
	r := &Recorder{
		types: types, capture: capture, frameSelection: types.frameSelection(), emit: emit, options: options,
		level: level, players: players, heldInputs: map[ecs.PlayerID][]uint64{}, predictions: map[Prediction]bool{},
		blockAfter: tick, tick: tick, frameTick: tick, digester: NewDigester(types.World), lastID: capture.LastID(),
	}
	r.loadExact()
	r.frame.Load(r.frameSelection, capture.Entities())
	r.writeKeyframe()
	return r
}

// loadExact leaves the exact state of a public recording empty, so that not even its digests tell of a secret.
func (r *Recorder) loadExact() {
	if !r.options.IsPublic {
		r.exact.Load(r.types.World.Everything, r.capture.Entities())
	}
}

func (r *Recorder) beginEntry(t Tag) *Writer {
	r.entries.Number(uint64(t))
	return &r.entries
}

func (r *Recorder) writeKeyframe() {
	r.isKey, r.keyframeTick = true, r.tick
	clear(r.heldInputs)
	w := r.beginEntry(Keyframe)
	w.Text(r.level)
	w.Number(uint64(len(r.players)))
	for _, p := range r.players {
		w.player(p)
	}
	w.Number(uint64(r.lastID))
	w.patch(r.types.World, nil, r.exact, List(nil))
	r.written.restart(r.exact)
	r.beginEntry(Frame).patch(r.types.World, nil, r.frame, List(nil))
}

// Join notes a new player.
func (r *Recorder) Join(p Player) {
	r.players = append(r.players, p)
	r.beginEntry(Join).player(p)
}

// Leave notes that a player has gone, and why.
func (r *Recorder) Leave(id ecs.PlayerID, reason string) {
	r.players = slices.DeleteFunc(r.players, func(p Player) bool { return p.ID == id })
	delete(r.heldInputs, id)
	w := r.beginEntry(Leave)
	w.Number(uint64(id))
	if r.options.IsPublic {
		reason = ""
	}
	w.Text(reason)
}

// Level notes a change of level.
func (r *Recorder) Level(name string) {
	r.level = name
	r.beginEntry(Level).Text(name)
}

// Speed notes a change of speed.
func (r *Recorder) Speed(s timeline.Segment) { r.beginEntry(Speed).speed(s) }

// Message notes a message from a player.
func (r *Recorder) Message(from ecs.PlayerID, kind int, words []uint64) {
	w := r.beginEntry(Message)
	w.Number(uint64(from))
	w.messageOrEvent(r.types.Messages, kind, words)
}

// Action notes one that the coming tick's systems see.
func (r *Recorder) Action(a *action.Action) {
	w := r.beginEntry(Action)
	w.Number(uint64(a.Player))
	w.Number(a.Number)
	w.messageOrEvent(r.types.Actions, a.Kind, a.Words)
}

// Input notes a player's input for the coming tick, if it has a press or has changed.
func (r *Recorder) Input(id ecs.PlayerID, input inputlog.Applied) {
	before, known := r.heldInputs[id]
	if known && input.Press.Number == 0 && slices.Equal(before, input.Held) {
		return
	}
	w := r.beginEntry(Input)
	w.Number(uint64(id))
	w.input(r.tick+1, input, before)
	r.heldInputs[id] = append(before[:0], input.Held...)
}

// Predicted notes that a system of this tick has rewound an entity for a player who predicts it.
// Who predicts what is no part of the recorded state, and a resimulation must rewind in the same way.
func (r *Recorder) Predicted(p Prediction) {
	if r.predictions[p] {
		return
	}
	r.predictions[p] = true
	w := r.beginEntry(Predicted)
	w.Number(uint64(p.Player))
	w.Number(uint64(p.ID))
}

// BeginTick notes what has changed since the last tick. Call it just before the systems.
func (r *Recorder) BeginTick() {
	r.scratch.Load(r.types.World.Everything, r.capture.Entities())
	if r.lastID == r.capture.LastID() && r.scratch.Equal(r.exact) {
		return
	}
	w := r.beginEntry(Outside)
	w.Number(uint64(r.capture.LastID()))
	w.patch(r.types.World, r.exact, r.scratch, &r.written)
	Pairs(r.exact, r.scratch, func(id ecs.NetID, before, now state.Value) {
		if !equalValues(before, now) {
			r.written.note(id, now)
		}
	})
}

// EndTick notes the outcome of a tick.
func (r *Recorder) EndTick(emitted []ecs.Emitted) {
	world := r.types.World
	// The game's own codecs run in Load. If one panics, the block must not have half an entry, so load first.
	r.loadExact()
	r.tick++
	r.beginEntry(Tick)
	clear(r.predictions)
	r.lastID = r.capture.LastID()
	r.digester.Digest(&r.digest, r.exact)
	r.digests.add(r.digest)
	for _, e := range emitted {
		if !world.Events[e.Kind].Builtin {
			w := r.beginEntry(Event)
			w.Number(uint64(e.SourceID))
			w.messageOrEvent(world.Events, e.Kind, e.Words)
		}
	}
	isKeyDue := r.tick-r.keyframeTick >= int64(r.options.KeySeconds*world.TickRate)
	full := isKeyDue || r.tick-r.blockAfter >= int64(world.TickRate) || r.entries.BitLen() > 8*fullBlockBytes
	if full || r.tick-r.frameTick >= int64(r.options.FrameEvery) {
		r.writeFrame()
	}
	if full {
		r.flush()
		if isKeyDue {
			r.writeKeyframe()
		}
	}
}

func (r *Recorder) writeFrame() {
	r.scratch.Load(r.frameSelection, r.capture.Entities())
	r.beginEntry(Frame).patch(r.types.World, r.frame, r.scratch, r.frame)
	r.frame, r.scratch = r.scratch, r.frame
	r.frameTick = r.tick
}

func (r *Recorder) flush() {
	r.block.Reset()
	r.digests.write(&r.block, len(r.digester.Names))
	r.block.Append(&r.entries.Writer)
	r.emit(replay.Block{After: r.blockAfter, Ticks: int(r.tick - r.blockAfter), Key: r.isKey, Content: r.block.Bytes()})
	r.entries.Reset()
	r.blockAfter, r.isKey = r.tick, false
}

// Flush emits the open block. If worldIntact is set, the block ends with a frame of the last tick.
func (r *Recorder) Flush(worldIntact bool) {
	if worldIntact && r.frameTick < r.tick {
		r.writeFrame()
	}
	if r.entries.BitLen() > 0 {
		r.flush()
	}
}
