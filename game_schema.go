package archenet

import (
	"slices"
	"strconv"
	"strings"

	"github.com/archenet/archenet/internal/mark"
	"github.com/archenet/archenet/internal/protocol"
)

// schema lists all that describes a game to another side or to a recording. Types for which keep is false are left out.
func (g *Game[I]) schema(keep func(*mark.Type) bool) []protocol.SchemaEntry {
	lines := [][2]string{
		{"version", strconv.Quote(g.version)},
		{"tick rate", strconv.Itoa(g.tickRate)},
		{"ticks per snapshot", strconv.Itoa(g.snapshotInterval())},
		{"input correction", map[bool]string{false: "rollback", true: "blend"}[g.blends]},
	}
	lines = append(lines, g.format.Describe()...)
	describe := func(kind string, types []*mark.Type) {
		for _, t := range types {
			if keep(t) {
				lines = append(lines, t.Describe(kind)...)
			}
		}
	}
	describe("component", g.registry.Components())
	describe("event", g.registry.Events())
	describe("message", g.registry.Messages())
	describe("action", g.registry.Actions())
	entries := make([]protocol.SchemaEntry, len(lines))
	for i, line := range lines {
		entries[i] = protocol.SchemaEntry{Subject: line[0], Value: line[1]}
	}
	return entries
}

// sentSchema leaves out the components that are never sent, which only one side need have.
func (g *Game[I]) sentSchema() []protocol.SchemaEntry {
	return g.schema(func(t *mark.Type) bool { return t.Audience != mark.Nobody })
}

// recordedSchema leaves out how a game uses the network, which a recording does not depend on.
func (g *Game[I]) recordedSchema() []protocol.SchemaEntry {
	return slices.DeleteFunc(g.schema(func(*mark.Type) bool { return true }), func(entry protocol.SchemaEntry) bool {
		return entry.Subject == "ticks per snapshot" || entry.Subject == "input sending" || strings.HasPrefix(entry.Subject, "event archenet.") ||
			strings.HasSuffix(entry.Subject, " goes stale") && entry.Value == "never"
	})
}
