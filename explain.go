package archenet

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"text/tabwriter"

	arche "github.com/mlange-42/arche/ecs"

	"github.com/archenet/archenet/ecs"
	"github.com/archenet/archenet/inputlog"
	"github.com/archenet/archenet/internal/state"
	"github.com/archenet/archenet/prediction"
	"github.com/archenet/archenet/replication"
	"github.com/archenet/archenet/wire"
)

// Explain has a client keep a [Summary] of its mispredictions, and has the server send what it knows of their causes:
// two more bytes a snapshot, and the name of each server-only system that changes a predicted entity.
func Explain() GameOption { return func(s *settings) { s.explain = true } }

// Cause is why a prediction failed.
type Cause string

const (
	// CauseLateInput means that the server ran some tick without the input that the client predicted with.
	CauseLateInput Cause = "a late or missing input"
	// CauseServerChange means that server-only code changed this entity.
	CauseServerChange Cause = "a change by server-only code"
	// CauseKnockOn means that server-only code changed another entity that this client predicts.
	CauseKnockOn Cause = "a change by server-only code to another predicted entity"
	// CauseOtherInput means that another player, whom this client predicts, pressed or changed their input. No game can avoid it.
	CauseOtherInput Cause = "another player's input"
	// CauseUnknown means none of those, or a server without [Explain]. The [Audit] is the next thing to try.
	CauseUnknown Cause = "unknown"
)

// Misprediction is one field that the server disagreed about.
type Misprediction struct {
	Tick int64
	// Entity may be dead by now. ID is zero for one that the server does not have.
	Entity arche.Entity
	ID     NetID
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

// FieldSummary is how often one field was mispredicted.
type FieldSummary struct {
	Field string `json:"field"`
	Count int64  `json:"count"`
	// Causes splits the count, by a [Cause] with its system.
	Causes map[string]int64 `json:"causes"`
	// Example describes the first whose cause is unknown, or else the first.
	Example string `json:"example"`
}

func (f FieldSummary) unexplained() bool { return f.Causes[string(CauseUnknown)] > 0 }

// Summary ranks fields by how often they were mispredicted, most first.
type Summary []FieldSummary

// Merge returns the sum of two summaries, such as those of two clients.
func (s Summary) Merge(other Summary) Summary {
	var sum Summary
	for _, f := range slices.Concat(s, other) {
		total := sum.entry(f.Field, f.Example)
		if total.Count += f.Count; f.unexplained() && !total.unexplained() {
			total.Example = f.Example
		}
		for cause, count := range f.Causes {
			total.Causes[cause] += count
		}
	}
	slices.SortFunc(sum, func(a, b FieldSummary) int {
		return cmp.Or(cmp.Compare(b.Count, a.Count), cmp.Compare(a.Field, b.Field))
	})
	return sum
}

func (s *Summary) entry(field, example string) *FieldSummary {
	at := slices.IndexFunc(*s, func(f FieldSummary) bool { return f.Field == field })
	if at < 0 {
		at, *s = len(*s), append(*s, FieldSummary{Field: field, Causes: map[string]int64{}, Example: example})
	}
	return &(*s)[at]
}

// String is a table of the fields and their causes, then an example: one with no known cause, if there is any.
func (s Summary) String() string {
	if len(s) == 0 {
		return "no mispredictions\n"
	}
	var out strings.Builder
	table := tabwriter.NewWriter(&out, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "field\tmispredicted\tcauses")
	for _, f := range s {
		causes := slices.Sorted(maps.Keys(f.Causes))
		slices.SortStableFunc(causes, func(a, b string) int { return cmp.Compare(f.Causes[b], f.Causes[a]) })
		for i, cause := range causes {
			causes[i] = fmt.Sprintf("%s (%d)", cause, f.Causes[cause])
		}
		fmt.Fprintf(table, "%s\t%d\t%s\n", f.Field, f.Count, strings.Join(causes, "; "))
	}
	table.Flush()
	return out.String() + "for example, " + s[max(0, slices.IndexFunc(s, FieldSummary.unexplained))].Example + "\n"
}

// OnMisprediction has explain called for each field that a snapshot disagrees about, after the rollback.
// Causes are only known if the server's game has [Explain].
func (c *Client[I]) OnMisprediction(explain func(Misprediction)) {
	c.startExplaining()
	c.explainer.hooks = append(c.explainer.hooks, explain)
}

// Summary ranks the fields that have been mispredicted. It needs [Explain] or [Client.OnMisprediction].
func (c *Client[I]) Summary() Summary {
	if c.explainer == nil {
		return nil
	}
	return c.explainer.summary.Merge(nil)
}

// explainer is the client's half of [Explain].
type explainer[I any] struct {
	hooks      []func(Misprediction)
	summary    Summary
	hasher     *inputHasher[I]
	changeKind int
	readChange func([]uint64) serverChange

	// last is the previous snapshot's feedback, at lastTick.
	last     feedback
	lastTick int64
	// The rest is about the snapshot being reconciled.
	snapshot     *replication.Snapshot
	changes      []serverChange
	inputsDiffer bool
	mispredicted []Misprediction
}

func (c *Client[I]) startExplaining() {
	if c.explainer != nil {
		return
	}
	x := &explainer[I]{hasher: newInputHasher(c.game)}
	x.changeKind, x.readChange = decoder[serverChange](c.game.registry.Events(), "Event", c.world.Context)
	c.explainer, c.predictor.OnMismatch = x, c.explainMismatch
	c.OnReconcile(func(int64) { x.announce() })
}

// beforeReconcile gathers what the server has said of causes, while the log still holds the inputs that were predicted with.
func (c *Client[I]) beforeReconcile(snapshot *replication.Snapshot) {
	x := c.explainer
	if x == nil {
		return
	}
	x.snapshot, x.changes = snapshot, x.changes[:0]
	for _, e := range snapshot.Events {
		if e.Kind == x.changeKind {
			x.changes = append(x.changes, x.readChange(e.Words))
		}
	}
	now, _ := readFeedback(wire.NewReader(snapshot.Note))
	known, sum := now.hasDigest && x.last.hasDigest, x.last.digest
	for tick := x.lastTick + 1; known && tick <= snapshot.Tick; tick++ {
		hash, logged := x.hasher.hash(c.sampler.Log(), tick)
		known, sum = logged, sum+hash
	}
	x.inputsDiffer, x.last, x.lastTick = known && sum != now.digest, now, snapshot.Tick
}

func (c *Client[I]) explainMismatch(mismatch prediction.Mismatch) {
	x := c.explainer
	m := Misprediction{Tick: mismatch.Tick, Entity: mismatch.Entity}
	if m.ID = c.world.Directory.ID(m.Entity); m.ID >= ecs.FirstProvisional {
		m.ID = 0
	}
	m.Cause, m.System = c.causeOf(m)
	guess, guessed := state.ComponentOf[inputlog.Guess](c.world).Layout.Name()+".", false
	for _, d := range mismatch.Differences {
		if strings.HasPrefix(d.Field, guess) {
			// A player's own spawn has a guess too, which differs only when an input was late.
			guessed = !ecs.Has[Mine](c.world.World, m.Entity)
			continue
		}
		m.Field, m.Predicted, m.Server = d.Field, PlainText(d.A), PlainText(d.B)
		x.mispredicted = append(x.mispredicted, m)
	}
	if guessed {
		m.Field, m.Predicted, m.Server, m.Cause, m.System = "(its owner's input)", "unchanged", "another", CauseOtherInput, ""
		x.mispredicted = append(x.mispredicted, m)
	}
}

func (c *Client[I]) causeOf(m Misprediction) (cause Cause, system string) {
	x, w := c.explainer, c.world
	var knockOn *serverChange
	origin, otherInput := ecs.Get[ecs.Origin](w.World, m.Entity), false
	for i, change := range x.changes {
		e := w.Directory.Entity(change.ID)
		predicted := slices.ContainsFunc(x.snapshot.Predicted, func(p replication.Predicted) bool { return p.ID == change.ID })
		switch {
		case change.ByInput:
			otherInput = otherInput || predicted && !ecs.Has[Mine](w.World, e)
		// An entity that the server has removed is gone from this world too, and has no ID to match.
		case change.ID == m.ID || !w.Alive(m.Entity) && e.IsZero(), origin != nil && origin.Cause != 0 && origin.Cause == change.Cause:
			return CauseServerChange, PlainText(change.System)
		case predicted:
			knockOn = &x.changes[i]
		}
	}
	switch {
	case x.inputsDiffer:
		return CauseLateInput, ""
	case otherInput:
		return CauseOtherInput, ""
	case knockOn != nil:
		return CauseKnockOn, PlainText(knockOn.System)
	}
	return CauseUnknown, ""
}

func (x *explainer[I]) announce() {
	// A server could name any number of systems, and a slice any number of fields.
	const most = 1024
	for _, m := range x.mispredicted {
		if len(x.summary) < most {
			f := x.summary.entry(m.Field, m.String())
			if m.Cause == CauseUnknown && !f.unexplained() {
				f.Example = m.String()
			}
			if f.Count++; len(f.Causes) < most {
				f.Causes[m.why()]++
			}
		}
		for _, explain := range x.hooks {
			explain(m)
		}
	}
	x.mispredicted = x.mispredicted[:0]
}
