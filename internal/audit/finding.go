package audit

import (
	"fmt"
	"reflect"
	"strings"

	"github.com/archenet/archenet/internal/layout"
	"github.com/archenet/archenet/internal/mark"
	"github.com/archenet/archenet/internal/rewind"
)

// The kinds of finding.
const (
	unreconciled   = "unreconciled"
	unsent         = "unsent"
	unrepeatable   = "unrepeatable"
	orderDependent = "order"
	lossyRebuild   = "rebuild"
	watchedWrite   = "watched"
	clamped        = "clamped"
	coarse         = "coarse"
	unaudited      = "unaudited"
)

// Finding is one mistake.
type Finding struct{ Kind, Type, Field, System, Problem, Advice string }

// subject is what a finding is about: a field such as "Stamina.Value", or a whole type.
type subject struct{ typeName, field string }

func (s subject) String() string {
	if s.field == "" || s.field[0] == '[' {
		return s.typeName + s.field
	}
	return s.typeName + "." + s.field
}

// parseSubject splits a name such as "Position.X".
func parseSubject(name string) subject {
	prefix := ""
	if rest, builtin := strings.CutPrefix(name, "archenet."); builtin {
		prefix, name = "archenet.", rest
	}
	typeName, field, _ := strings.Cut(name, ".")
	return subject{prefix + typeName, field}
}

type findingKey struct {
	kind string
	subject
	system string
}

// maxFindings bounds a client's memory, since the server's dependencies could name any number of types.
const maxFindings = 1024

// isConfirmed is [Auditor.confirmed] for one finding. One that has been reported needs no confirming again.
func (a *Auditor) isConfirmed(kind string, about subject, system string) bool {
	return a.reported[findingKey{kind, about, system}] || a.confirmed()
}

// report adds a finding, unless it has been made before.
func (a *Auditor) report(kind string, about subject, system, problem, advice string) {
	key := findingKey{kind, about, system}
	if a.reported[key] || len(a.reported) == maxFindings {
		return
	}
	a.reported[key] = true
	a.config.Found(Finding{Kind: kind, Type: about.typeName, Field: about.field, System: system, Problem: problem, Advice: advice})
}

func (a *Auditor) reportUnreconciled(about subject, system string, t *typeInfo, networked bool) {
	reconcile, touch := "Reconcile", "Commands.Touch"
	if t.isResource {
		reconcile, touch = "ReconcileResource", "TouchResource or TouchCell"
	}
	problem := fmt.Sprintf("%s writes %v, which a rollback does not put back", system, about)
	advice := fmt.Sprintf("mark it with archenet.%s[%s](game), or with archenet.Local[%[2]s](game) if each side keeps its own on purpose", reconcile, about.typeName)
	switch {
	case t.reflected == reflect.TypeFor[rewind.Rewinder]():
		about = subject{typeName: "Rewind"}
		problem, advice = system+" calls Rewind, which fails on a client", "add that system with RunOnServer"
	case !networked && !t.isResource:
		problem += ", as its entity is not networked"
		advice = fmt.Sprintf("reconcile %s, network the entity and let clients predict it; or declare archenet.Local[%[1]s](game)", about.typeName)
	case t.marked != nil && t.marked.Audience == mark.Nobody:
		advice = "write it from a system added with RunOnServer, since no client has it"
	case t.marked != nil:
		advice = fmt.Sprintf("mark it with archenet.%s instead, call %s before the write, or write it from a system added with RunOnServer", reconcile, touch)
	}
	a.unreconciledTypes[t.reflected] = true
	a.report(unreconciled, about, system, problem, advice)
}

func (a *Auditor) reportWatched(about subject, system string) {
	a.report(watchedWrite, about, system,
		fmt.Sprintf("%s writes %v on an entity that this client only watches, and the write is undone", system, about),
		"write only to entities with archenet.Simulated, Touch this one first, or have the server grant it with Predict")
}

func (a *Auditor) reportIgnoredCommand(system string) {
	a.report(watchedWrite, subject{typeName: "Commands"}, system,
		system+" gives a command, for an action, about an entity that this client only watches, so the player does not see it at once",
		"Touch the entity first, or handle the action in a system added with RunOnServer")
}

func (a *Auditor) reportDirectChange(system string) {
	a.report(unreconciled, subject{typeName: "archenet.Networked"}, system,
		system+" makes or removes a networked entity directly, which a rollback does not undo", "use Commands.Spawn and Commands.Remove")
}

func (a *Auditor) reportUnrepeatable(d divergence) {
	about, system := d.about, d.system
	if !a.isConfirmed(unrepeatable, about, system) {
		return
	}
	a.unrepeatableSystems[system] = true
	a.report(unrepeatable, about, system,
		fmt.Sprintf("%s gave another %v when it ran again on the same state", system, about),
		"keep its state in reconciled components and not in its fields or a global, read archenet.Tick and not the wall clock, draw from Commands.Random and not math/rand, and do not range over a map")
}

func (a *Auditor) reportOrder(d divergence) {
	about, system := d.about, d.system
	a.report(orderDependent, about, system,
		fmt.Sprintf("%s gives another %v when its query meets the entities in another order, as it will on a client", system, about),
		"walk them with archenet.Ordered")
}

func (a *Auditor) reportLossyRebuild(system string, about subject) {
	a.lossyRebuilders[system] = true
	a.report(lossyRebuild, about, system,
		fmt.Sprintf("a tick gives another %v if %s's Rebuild runs before it, as it does on a client and not on the server", about, system),
		"move what it carries from one tick to the next into a reconciled component or resource, and keep in the system only what Rebuild can work out from the world")
}

func (a *Auditor) reportPanic(system string, cause any) {
	if a.isConfirmed(unaudited, subject{}, system) {
		a.report(unaudited, subject{}, system, fmt.Sprintf("%s panicked on a copy of the world (%v)", system, cause),
			"have its factory return a new system that reaches the world only through its arguments")
	}
}

func (a *Auditor) reportClamped(about subject, system string) {
	writer := "code outside the shared systems"
	if system != "" {
		writer = system
	}
	a.report(clamped, about, system,
		fmt.Sprintf("%s keeps taking %v out of its range, so what is sent is clamped", writer, about),
		"widen min and max (or maxlen) in its net tag, or keep the value within them")
}

func (a *Auditor) reportStuck(f *layout.Field, system string) {
	about := parseSubject(f.Name)
	a.report(coarse, about, system,
		fmt.Sprintf("%s moves %v by under half its step of %v in a tick, so rounding has held it in place for a second", system, about, f.Step),
		"give it a smaller step, or stop it on purpose below some speed, or drop Rounded")
}

// reportUnsent adds the finding that this client lacks what a [Dependency] names, or has another value.
func (a *Auditor) reportUnsent(d Dependency) {
	about := subject{d.Type, d.Field}
	advice := fmt.Sprintf("mark it with archenet.Replicate[%s](game), or give it the same value on both sides", d.Type)
	switch {
	case d.Resource:
		advice = fmt.Sprintf("mark it with archenet.ReplicateResource[%s](game), or give it the same value on both sides", d.Type)
	case d.Private:
		advice = "send it to everyone, let this client predict the entity, or read it only in a system added with RunOnServer"
	}
	a.report(unsent, about, d.System, fmt.Sprintf("%s's prediction depends on %v, which this client is never sent", d.System, about), advice)
}
