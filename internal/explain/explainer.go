package explain

import (
	"iter"
	"slices"
	"strings"

	arche "github.com/mlange-42/arche/ecs"

	"github.com/archenet/archenet/ecs"
	"github.com/archenet/archenet/inputlog"
	"github.com/archenet/archenet/internal/mark"
	"github.com/archenet/archenet/internal/protocol"
	"github.com/archenet/archenet/internal/state"
	"github.com/archenet/archenet/prediction"
	"github.com/archenet/archenet/replication"
)

// Explainer gives each of a client's mispredictions a cause. Its parts are a system before the stage "reconcile",
// the predictor's OnMismatch during it, and a system after it.
type Explainer[I any] struct {
	Hooks   []func(Misprediction)
	Summary Summary
	// IsLocal reports whether a player is one of this client's, and ActionWasLate whether the snapshot shows a late action.
	IsLocal       func(ecs.PlayerID) bool
	ActionWasLate func() bool
	// OtherLogs walks the input logs of the client's other players.
	OtherLogs iter.Seq[inputlog.Log[I]]

	world      *state.World
	inputs     inputlog.Log[I]
	hasher     *inputHasher[I]
	changeKind int
	readChange func([]uint64) serverChange

	// lastFeedback is the previous snapshot's, at lastTick.
	lastFeedback protocol.Feedback
	lastTick     int64

	// The rest is about the snapshot being reconciled.
	snapshot     *replication.Snapshot
	changes      []serverChange
	inputsDiffer bool
	mispredicted []Misprediction
}

// NewExplainer returns the explainer of a client that logs its input in inputs.
func NewExplainer[I any](w *state.World, inputs inputlog.Log[I], inputTags map[string]string) *Explainer[I] {
	x := &Explainer[I]{world: w, inputs: inputs, hasher: newInputHasher[I](inputTags)}
	x.changeKind, x.readChange = mark.Decoder[serverChange](w.Events, "Event", w.Context)
	return x
}

// BeforeReconcile gathers what the server has said of causes, while the log still holds the inputs that were predicted with.
func (x *Explainer[I]) BeforeReconcile(w *arche.World) {
	snapshot := arche.GetResource[replication.Received](w).Snapshot
	if snapshot == nil {
		return
	}
	x.snapshot, x.changes = snapshot, x.changes[:0]
	for _, e := range snapshot.Events {
		if e.Kind == x.changeKind {
			x.changes = append(x.changes, x.readChange(e.Words))
		}
	}
	feedback, _ := protocol.ReadFeedback(snapshot.Note, x.world.TickRate)
	canTell, digest := feedback.HasDigest && x.lastFeedback.HasDigest, x.lastFeedback.Digest
	for tick := x.lastTick + 1; canTell && tick <= snapshot.Tick; tick++ {
		hash, logged := x.hasher.hash(x.inputs, tick)
		canTell, digest = logged, digest+hash
		for log := range x.OtherLogs {
			hash, logged := x.hasher.hash(log, tick)
			canTell, digest = canTell && logged, digest+hash
		}
	}
	x.inputsDiffer = canTell && digest != feedback.Digest
	x.lastFeedback, x.lastTick = feedback, snapshot.Tick
}

// OnMismatch notes each field of an entity that the snapshot disagrees about.
func (x *Explainer[I]) OnMismatch(mismatch prediction.Mismatch) {
	// A client that starts to explain in the middle of a frame has gathered nothing.
	if x.snapshot == nil {
		return
	}
	m := Misprediction{Tick: x.world.Timeline.TickAt(mismatch.Tick), Entity: mismatch.Entity}
	if id := x.world.Directory.ID(m.Entity); id < ecs.FirstProvisional {
		m.ID = id
	}
	m.Cause, m.System = x.causeOf(m)
	if mismatch.IsTouch && m.Cause == CauseUnknown {
		m.Cause = CauseContested
	}
	guessFields, guessedWrong := state.ComponentOf[inputlog.Guess](x.world).Layout.Name()+".", false
	for _, d := range mismatch.Differences {
		if strings.HasPrefix(d.Field, guessFields) {
			// A player's own spawn has a guess too, which differs only when an input was late.
			guessedWrong = !ecs.Has[ecs.Mine](x.world.World, m.Entity)
			continue
		}
		m.Field, m.Predicted, m.Server = d.Field, protocol.PlainText(d.A), protocol.PlainText(d.B)
		x.mispredicted = append(x.mispredicted, m)
	}
	if guessedWrong {
		m.Field, m.Predicted, m.Server, m.Cause, m.System = "(its owner's input)", "unchanged", "another", CauseOtherInput, ""
		x.mispredicted = append(x.mispredicted, m)
	}
}

func (x *Explainer[I]) causeOf(m Misprediction) (cause Cause, system string) {
	w := x.world
	var knockOn *serverChange
	otherInput, isOfResource := false, w.Alive(m.Entity) && w.Has(m.Entity, w.IDs.Globals)
	for i, change := range x.changes {
		isPredicted := slices.ContainsFunc(x.snapshot.Predicted, func(p replication.Predicted) bool { return p.ID == change.ID })
		switch {
		case change.Actor != 0:
			otherInput = otherInput || !x.IsLocal(change.Actor)
		case change.ByInput:
			otherInput = otherInput || (isPredicted || change.InResource && isOfResource) && !ecs.Has[ecs.Mine](w.World, w.Directory.Entity(change.ID))
		case x.isAbout(change, m):
			return CauseServerChange, protocol.PlainText(change.System)
		case isPredicted:
			knockOn = &x.changes[i]
		}
	}
	switch {
	case x.inputsDiffer:
		return CauseLateInput, ""
	case x.ActionWasLate():
		return CauseLateAction, ""
	case otherInput:
		return CauseOtherInput, ""
	case knockOn != nil:
		return CauseKnockOn, protocol.PlainText(knockOn.System)
	}
	return CauseUnknown, ""
}

// isAbout reports whether a change on the server is to the entity that was mispredicted.
func (x *Explainer[I]) isAbout(change serverChange, m Misprediction) bool {
	w := x.world
	// An entity that the server has removed is gone from this world too, and has no ID to match.
	bothGone := !w.Alive(m.Entity) && w.Directory.Entity(change.ID).IsZero()
	origin := ecs.Get[ecs.Origin](w.World, m.Entity)
	sameSpawn := origin != nil && origin.Cause != 0 && origin.Cause == change.Cause
	return change.ID == m.ID || bothGone || sameSpawn
}

// AfterReconcile adds the snapshot's mispredictions to the summary, and tells the hooks.
func (x *Explainer[I]) AfterReconcile(*arche.World) {
	for _, m := range x.mispredicted {
		x.Summary.add(m)
		for _, explain := range x.Hooks {
			explain(m)
		}
	}
	x.mispredicted = x.mispredicted[:0]
}
