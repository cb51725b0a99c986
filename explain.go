package archenet

import (
	"github.com/archenet/archenet/internal/explain"
)

// Explain has a client keep a [Summary] of its mispredictions, and has the server send what it knows of their causes:
// two more bytes a snapshot, and the name of each server-only system that changes a predicted entity.
func Explain() GameOption { return func(s *settings) { s.explain = true } }

type (
	// Cause is why a prediction failed. It is a string that can be shown.
	Cause = explain.Cause

	// Misprediction is one field that the server disagreed about. Its String says all of it.
	//
	//   - Tick is the snapshot's.
	//   - Entity may be dead by now. ID is zero for one that the server does not have.
	//   - Field is such as "Position.X". It is a component's name, or "(entity)", if that was only there on one side.
	//   - Predicted and Server are the two values, as text.
	//   - Cause is a [Cause]. System is the server-only system behind it, and is empty for code between ticks.
	Misprediction = explain.Misprediction

	// Summary is a slice that ranks fields by how often they were mispredicted, most first.
	// Its String is a table, and Merge adds two of them up, such as those of two clients.
	Summary = explain.Summary

	// FieldSummary is how often one Field was mispredicted. Causes splits its Count, by a [Cause] with its system.
	// Example describes the first whose cause is unknown, or else the first.
	FieldSummary = explain.FieldSummary
)

const (
	// CauseLateInput means that the server ran some tick without the input that the client predicted with.
	CauseLateInput = explain.CauseLateInput
	// CauseServerChange means that server-only code changed this entity.
	CauseServerChange = explain.CauseServerChange
	// CauseKnockOn means that server-only code changed another entity that this client predicts.
	CauseKnockOn = explain.CauseKnockOn
	// CauseOtherInput means that another player pressed or changed their input, and this client predicts them or a resource that
	// changed with it, or that they took an action. No game can avoid it.
	CauseOtherInput = explain.CauseOtherInput
	// CauseLateAction means that the server ran an action on a later tick than the client predicted it on.
	CauseLateAction = explain.CauseLateAction
	// CauseContested means that the server changed what a shared system had touched, before or instead of that system.
	CauseContested = explain.CauseContested
	// CauseUnknown means none of those, or a server without [Explain]. The [Audit] is the next thing to try.
	CauseUnknown = explain.CauseUnknown
)

// OnMisprediction has explain called for each field that a snapshot disagrees about, after the rollback.
// Causes are only known if the server's game has [Explain].
func (c *Client[I]) OnMisprediction(explain func(Misprediction)) {
	c.attachExplainer()
	c.explainer.Hooks = append(c.explainer.Hooks, explain)
}

// Summary ranks the fields that have been mispredicted. It needs [Explain] or [Client.OnMisprediction].
func (c *Client[I]) Summary() Summary {
	if c.explainer == nil {
		return nil
	}
	return c.explainer.Summary.Merge(nil)
}

func (c *Client[I]) attachExplainer() {
	if c.explainer != nil {
		return
	}
	c.explainer = explain.NewExplainer(c.sim.World, c.sampler.Log(), c.game.inputTags)
	c.explainer.IsLocal, c.explainer.OtherLogs, c.explainer.ActionWasLate = c.locals.Has, c.locals.Logs, c.actions.WasLate
	c.level.Predictor.OnMismatch = c.explainer.OnMismatch
	c.attach(Before(StageReconcile), SystemFunc(c.explainer.BeforeReconcile))
	c.attach(After(StageReconcile), SystemFunc(c.explainer.AfterReconcile))
}

func (s *Server[I]) attachTracer(traced []*explain.Traced[I]) {
	tracer := explain.NewTracer(s.sim, s.capture, s.sessions, s.ownership, s.game.inputTags)
	for _, system := range traced {
		system.Tracer = tracer
	}
	s.attach(Before(StageSimulate), SystemFunc(tracer.BeforeSimulate))
	s.attach(After(StageSimulate), SystemFunc(tracer.AfterSimulate))
}
