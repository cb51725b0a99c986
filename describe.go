package archenet

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/archenet/archenet/internal/mark"
)

// fact is one thing that both sides must agree on.
type fact struct{ Subject, Value string }

// describe lists the facts of a game.
func (g *Game[I]) describe() []fact {
	lines := [][2]string{
		{"version", strconv.Quote(g.version)},
		{"tick rate", strconv.Itoa(g.tickRate)},
		{"ticks per snapshot", strconv.Itoa(g.snapshotInterval())},
		{"input correction", map[bool]string{false: "rollback", true: "blend"}[g.blends]},
	}
	lines = append(lines, g.format.Describe()...)
	for i, types := range [][]*mark.Type{g.registry.Components(), g.registry.Events(), g.registry.Messages()} {
		for _, t := range types {
			lines = append(lines, t.Describe([]string{"component", "event", "message"}[i])...)
		}
	}
	facts := make([]fact, len(lines))
	for i, line := range lines {
		facts[i] = fact{line[0], line[1]}
	}
	return facts
}

// sentFacts leaves out the components that are never sent, which only one side need have.
func (g *Game[I]) sentFacts() []fact {
	unsent := map[string]bool{}
	for _, t := range g.registry.Components() {
		for _, line := range t.Describe("component") {
			unsent[line[0]] = t.Audience == mark.Nobody
		}
	}
	return slices.DeleteFunc(g.describe(), func(f fact) bool { return unsent[f.Subject] })
}

// differences says how two games differ, or returns "" if they do not.
func differences(ours, theirs []fact, we, they string) string {
	const mostShown = 4
	var found []string
	missing := ""
	report := func(from, in []fact, where string, compare bool) {
		values := make(map[string]string, len(in))
		for _, f := range in {
			values[f.Subject] = f.Value
		}
		for _, f := range from {
			value, present := values[f.Subject]
			switch {
			case !present && (missing == "" || !strings.HasPrefix(f.Subject, missing)):
				// A missing type's fields go without saying.
				missing = f.Subject + " field"
				found = append(found, fmt.Sprintf("%s (%s) is only on %s", f.Subject, f.Value, where))
			case present && compare && value != f.Value:
				found = append(found, fmt.Sprintf("%s is %s on %s, but %s on %s", f.Subject, f.Value, we, value, they))
			}
		}
	}
	report(ours, theirs, we, true)
	report(theirs, ours, they, false)
	if len(found) > mostShown {
		found = append(found[:mostShown], fmt.Sprintf("and %d more", len(found)-mostShown))
	}
	return strings.Join(found, "; ")
}
