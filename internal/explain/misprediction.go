// Package explain says why a prediction failed. The server's [Tracer] sends what it knows of the causes, and a
// client's [Explainer] matches that with each field that a snapshot disagrees about.
package explain

import (
	"fmt"

	arche "github.com/mlange-42/arche/ecs"

	"github.com/archenet/archenet/ecs"
)

// Cause is why a prediction failed.
type Cause string

const (
	// CauseLateInput means that the server ran some tick without the input that the client predicted with.
	CauseLateInput Cause = "a late or missing input"
	// CauseServerChange means that server-only code changed this entity.
	CauseServerChange Cause = "a change by server-only code"
	// CauseKnockOn means that server-only code changed another entity that this client predicts.
	CauseKnockOn Cause = "a change by server-only code to another predicted entity"
	// CauseOtherInput means that another player pressed or changed their input, and this client predicts them or a resource that
	// changed with it, or that they took an action. No game can avoid it.
	CauseOtherInput Cause = "another player's input"
	// CauseLateAction means that the server ran an action on a later tick than the client predicted it on.
	CauseLateAction Cause = "a late action"
	// CauseContested means that the server changed what a shared system had touched, before or instead of that system.
	CauseContested Cause = "a change on the server to what was touched"
	// CauseUnknown means none of those, or a server without Explain. The audit is the next thing to try.
	CauseUnknown Cause = "unknown"
)

// Misprediction is one field that the server disagreed about.
type Misprediction struct {
	Tick int64
	// Entity may be dead by now. ID is zero for one that the server does not have.
	Entity arche.Entity
	ID     ecs.NetID
	// Field is such as "Position.X". It is a component's name, or "(entity)", if that was only there on one side.
	Field             string
	Predicted, Server string
	Cause             Cause
	// System is the server-only system behind the cause. It is empty for code between ticks.
	System string
}

func (m Misprediction) String() string {
	subject := fmt.Sprintf("%s of entity %d", m.Field, m.ID)
	if m.ID == 0 {
		subject = "an entity"
	}
	return fmt.Sprintf("tick %d: %s was predicted as %s, but the server has %s (cause: %s)", m.Tick, subject, m.Predicted, m.Server, m.why())
}

func (m Misprediction) why() string {
	switch {
	case m.Cause != CauseServerChange && m.Cause != CauseKnockOn:
		return string(m.Cause)
	case m.System == "":
		return string(m.Cause) + ", between ticks"
	}
	return string(m.Cause) + ", in " + m.System
}
