package playback

import (
	"errors"
	"fmt"
	"io"
	"maps"
	"strings"

	arche "github.com/mlange-42/arche/ecs"

	"github.com/archenet/archenet/ecs"
	"github.com/archenet/archenet/inputlog"
	"github.com/archenet/archenet/internal/action"
	"github.com/archenet/archenet/internal/journal"
	"github.com/archenet/archenet/internal/simulation"
	"github.com/archenet/archenet/internal/state"
	"github.com/archenet/archenet/internal/timeline"
	"github.com/archenet/archenet/replay"
	"github.com/archenet/archenet/replication"
)

// Divergence is the error of a resimulation that does not match its recording.
type Divergence struct {
	// Tick is the first whose outcome differs.
	Tick int64
	// Fields are those that differ, such as "Position.X". A component's bare name means its strings and slices,
	// or which entities have it.
	Fields []string
}

func (d *Divergence) Error() string {
	return fmt.Sprintf("the resimulation first differs from the recording at tick %d, in %s", d.Tick, strings.Join(d.Fields, ", "))
}

// Verifier runs a recording's inputs through a server's tick again, and checks each outcome.
type Verifier[I any] struct {
	Sim       *simulation.Simulation
	Capture   *replication.Capture
	Format    *inputlog.Format[I]
	Steering  *inputlog.Steering[I]
	Cursor    *journal.Cursor
	LoadLevel func(name string)
	// FinishTick runs all that follows the stage "apply input", up to the stage "capture".
	FinishTick func()
	// RewindTicks is at least how many ticks the capture keeps.
	RewindTicks int64

	inputs              map[ecs.PlayerID]*inputlog.Playback[I]
	started, isCaptured bool

	exact    journal.List
	digest   journal.Digest
	diverged *Divergence
}

// Run plays the whole recording. A mismatch is a [*Divergence].
func (v *Verifier[I]) Run() error {
	v.inputs = map[ecs.PlayerID]*inputlog.Playback[I]{}
	for {
		entry, err := v.Cursor.Next()
		if err == nil {
			err = v.play(entry)
		}
		switch {
		case err == nil:
		case v.diverged != nil:
			return v.diverged
		case errors.Is(err, io.EOF):
			return nil
		default:
			return err
		}
	}
}

func (v *Verifier[I]) play(entry journal.Entry) error {
	if !v.isCaptured && (entry.Tag == journal.Tick || entry.Tag == journal.Outside) {
		v.captureStart()
	}
	switch {
	case entry.Tag == journal.Speed:
		v.Sim.World.Timeline.Add(entry.Speed)
	case entry.Tag == journal.Tick:
		return v.runTick(entry.Digest)
	case entry.Tag == journal.Keyframe && v.started:
		return v.checkKeyframe(entry.Entities)
	case entry.Tag == journal.Keyframe:
		v.start(entry)
	case entry.Tag == journal.Outside:
		v.restore(entry)
	case entry.Tag == journal.Action:
		return v.addAction(entry)
	case entry.Tag == journal.Level:
		v.LoadLevel(entry.Text)
	}
	return nil
}

func (v *Verifier[I]) addAction(entry journal.Entry) error {
	const mostInTick = 1 << 20
	tick := ecs.ActionsOf(v.Sim.Commands)
	if len(tick.All) == mostInTick {
		return fmt.Errorf("%w after tick %d: a tick has too many actions", replay.ErrDamaged, entry.Tick)
	}
	tick.All = append(tick.All, action.Action{Number: entry.Number, Kind: entry.Kind, Player: uint32(entry.Player.ID), Words: entry.Words})
	return nil
}

// start replaces whatever networked entities the level came with by the recorded ones.
func (v *Verifier[I]) start(keyframe journal.Entry) {
	v.started = true
	v.LoadLevel(keyframe.Text)
	journal.DropNetworked(v.Sim.World)
	v.restore(keyframe)
}

// captureStart captures the first keyframe, once the entries after it have said which network tick it is in.
func (v *Verifier[I]) captureStart() {
	netTick := max(0, min(v.Sim.World.Timeline.NetTickOf(v.Sim.Tick.Number), timeline.Never))
	ecs.SetNetTick(v.Sim.Tick, netTick)
	v.Capture.Update(netTick)
	v.isCaptured = true
}

// beginTick moves on to the next tick, and captures the network ticks of a pause before it.
func (v *Verifier[I]) beginTick() error {
	tick, speeds := v.Sim.Tick, v.Sim.World.Timeline
	from, to := ecs.NetTick(tick), speeds.NetTickOf(tick.Number+1)
	if to < from || speeds.Changes > 0 && to > journal.MaxTick {
		return fmt.Errorf("%w after tick %d: its changes of speed do not lead to the next", replay.ErrDamaged, tick.Number)
	}
	for idle := max(from+1, to-v.RewindTicks); idle < to; idle++ {
		v.Capture.Update(idle)
	}
	tick.Number++
	ecs.SetNetTick(tick, to)
	speeds.Repeats = to == from
	return nil
}

func (v *Verifier[I]) restore(entry journal.Entry) {
	w := v.Sim.World
	applier := journal.Applier{World: w, Bind: v.Capture.Restore, Remove: func(_ ecs.NetID, e arche.Entity) { w.RemoveEntity(e) }}
	applier.Apply(entry.Entities)
	lastID := entry.LastID
	if n := len(entry.Entities); n > 0 {
		lastID = max(lastID, entry.Entities[n-1].ID)
	}
	v.Capture.RestoreLastID(lastID)
	v.Sim.Schedule.Rebuild()
}

func (v *Verifier[I]) runTick(recorded journal.Digest) error {
	if err := v.beginTick(); err != nil {
		return err
	}
	v.Capture.Prepare()
	v.applyInputs()
	v.FinishTick()
	ecs.ActionsOf(v.Sim.Commands).Clear()
	v.exact.Load(v.Sim.World.Everything, v.Capture.Entities())
	v.Cursor.Conform(v.exact)
	v.Cursor.Digester.Digest(&v.digest, v.exact)
	fields := v.Cursor.Digester.Differing(v.digest, recorded)
	if v.diverged == nil && (len(fields) > 0 || v.digest.Whole != recorded.Whole) {
		v.diverged = &Divergence{Tick: v.Sim.Tick.Number, Fields: []string{"a field whose short hash is the same"}}
	}
	// A field's hash misses one difference in 16. The run then goes on, until a later tick names the field.
	if len(fields) == 0 {
		return nil
	}
	v.diverged.Fields = fields
	return v.diverged
}

func (v *Verifier[I]) applyInputs() {
	recorded := v.Cursor.Inputs
	maps.DeleteFunc(v.inputs, func(id ecs.PlayerID, _ *inputlog.Playback[I]) bool { return recorded[id] == nil })
	for id, input := range recorded {
		if v.inputs[id] == nil {
			v.inputs[id] = inputlog.NewPlayback(v.Format, v.Sim.World)
		}
		v.inputs[id].Next(ecs.NetTick(v.Sim.Tick), *input)
		// What is held carries over to the next tick, and a press does not.
		input.Press.Number = 0
	}
	v.Steering.Follow(func(id ecs.PlayerID) (log inputlog.Log[I], found bool) {
		if player := v.inputs[id]; player != nil {
			return player.Log(), true
		}
		return log, false
	})
	v.Steering.Update()
}

// checkKeyframe compares all of the state, and so finds a difference that the hashes have missed.
func (v *Verifier[I]) checkKeyframe(recorded journal.List) error {
	var fields []string
	journal.Pairs(v.exact, recorded, func(_ ecs.NetID, ours, theirs state.Value) {
		switch {
		case len(fields) > 0:
		case ours.Shape == nil || theirs.Shape == nil:
			fields = []string{"(entities)"}
		default:
			for _, d := range v.Sim.World.Everything.Differences(ours, theirs) {
				fields = append(fields, d.Field)
			}
		}
	})
	if len(fields) == 0 {
		return nil
	}
	if v.diverged == nil {
		v.diverged = &Divergence{Tick: v.Sim.Tick.Number}
	}
	v.diverged.Fields = fields
	return v.diverged
}
