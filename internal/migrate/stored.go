// Package migrate reads what another build of a game has stored or sends. stored.go makes that build's types from its facts,
// migration.go turns their values into this build's, by name, and build.go does that for the other side of a connection.
package migrate

import (
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/archenet/archenet/internal/layout"
	"github.com/archenet/archenet/internal/mark"
)

// These are above any game's.
const maxTickRate, maxInputWords = 1 << 12, 2048

// storedGame is a game as its facts describe it. Its types have no Go type.
type storedGame struct {
	tickRate, inputWords int
	// types has those of each kind, such as "component", in order of name.
	types map[string][]*mark.Type
	// facts has those that each type was made from.
	facts map[*mark.Type][][2]string
}

// parseGame reads the facts that [mark.Type.Describe] and the root package give.
func parseGame(facts [][2]string) (storedGame, error) {
	g := storedGame{types: map[string][]*mark.Type{}, facts: map[*mark.Type][][2]string{}}
	for len(facts) > 0 {
		subject, value, from := facts[0][0], facts[0][1], facts
		facts = facts[1:]
		switch kind, name, _ := strings.Cut(subject, " "); {
		case subject == "tick rate":
			g.tickRate, _ = strconv.Atoi(value)
		case strings.HasPrefix(subject, "input field "):
			g.inputWords++
		case slices.Contains([]string{"component", "event", "message", "action"}, kind):
			isNeverStale := len(facts) > 0 && facts[0][0] == subject+" goes stale"
			if isNeverStale {
				facts = facts[1:]
			}
			var lines []string
			for len(facts) > 0 && facts[0][0] == fmt.Sprintf("%s field %d", subject, len(lines)+1) {
				lines, facts = append(lines, facts[0][1]), facts[1:]
			}
			t, err := parseType(name, value, lines)
			if err != nil {
				return g, err
			}
			t.NeverStale, g.facts[t] = isNeverStale, from[:len(from)-len(facts)]
			g.types[kind] = append(g.types[kind], t)
			if len(g.types[kind]) > mark.MaxTypes {
				return g, fmt.Errorf("it has over %d types of one kind", mark.MaxTypes)
			}
		}
	}
	if g.tickRate < 1 || g.tickRate > maxTickRate || g.inputWords > maxInputWords {
		return g, fmt.Errorf("its tick rate is %d, and its input has %d fields", g.tickRate, g.inputWords)
	}
	return g, nil
}

// isSame reports whether a stored type is described as one of this build's is.
func (g storedGame) isSame(kind string, stored, present *mark.Type) bool {
	return slices.Equal(g.facts[stored], present.Describe(kind))
}

func parseType(name, how string, lines []string) (*mark.Type, error) {
	t := &mark.Type{Options: mark.Options{Name: name}, Type: reflect.TypeFor[struct{}]()}
	traits := strings.Fields(how)
	t.Resource, t.Relation = slices.Contains(traits, "resource"), slices.Contains(traits, "relation")
	t.Rounded, t.Unreliable = slices.Contains(traits, "rounded"), slices.Contains(traits, "unreliable")
	// The lines of archenet's own types mostly start with the Go name alone.
	t.Builtin = strings.HasPrefix(name, "archenet.")
	if t.Builtin && len(lines) > 0 && !strings.HasPrefix(lines[0], name) {
		name, _, _ = strings.Cut(lines[0], ".")
	}
	var err error
	t.Layout, err = layout.Parse(name, lines)
	return t, err
}
