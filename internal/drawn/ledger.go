// Package drawn lets a client say what each of its views claims to show, so that a test can hold it to that.
package drawn

import (
	arche "github.com/mlange-42/arche/ecs"
)

// Claim is what one entity's views show in a frame.
type Claim struct {
	// Predicted is whether the client predicts the entity. Otherwise it watches it.
	Predicted bool
	// Tick is the time that is shown, with its fraction. For a watched entity it is the client's view time, or
	// earlier if a tight budget sends the entity seldom.
	Tick float64
	// Newest is the tick of the newest snapshot that had the watched entity. Beyond it, the views are extrapolated.
	Newest int64
	// Ease is why the views are off their path on purpose, if they are.
	Ease Ease
}

// Ease is a reason to draw an entity away from where it was.
type Ease uint8

const (
	NotEased Ease = iota
	// Correction is a rollback or a blend that the view is hiding.
	Correction
	// Handover is a change between predicted and watched.
	Handover
	// Overshoot is an extrapolation that a later snapshot showed to be wrong.
	Overshoot
)

// Ledger is a resource that a test adds to a client's world. Each time that the views are updated, the client
// notes a claim for every entity that it has a timeline for, drawn or not. The test empties it between frames.
type Ledger map[arche.Entity]Claim

// LedgerOf returns the ledger that id names in w, or nil if the world has none.
func LedgerOf(w *arche.World, id arche.ResID) Ledger {
	if ledger, _ := w.Resources().Get(id).(*Ledger); ledger != nil {
		return *ledger
	}
	return nil
}
