package migrate

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/archenet/archenet/internal/journal"
	"github.com/archenet/archenet/internal/mark"
	"github.com/archenet/archenet/internal/protocol"
	"github.com/archenet/archenet/internal/state"
)

// Build is the other side of a connection, when its game differs from this one's only in what can be converted or skipped.
// It is a [state.Foreign] and a [mailbox.Build].
type Build struct{ *Migration }

// NewBuild returns an error that names the difference, unless two games can play together. The names are for its text.
func NewBuild(ours, theirs []protocol.SchemaEntry, ourName, theirName string, present journal.Types) (*Build, error) {
	if differences := protocol.Differences(binding(ours, theirs), binding(theirs, ours), ourName, theirName); differences != "" {
		return nil, errors.New(differences)
	}
	facts := make([][2]string, len(theirs))
	for i, entry := range theirs {
		facts[i] = [2]string{entry.Subject, entry.Value}
	}
	game, err := parseGame(facts)
	if err != nil {
		return nil, fmt.Errorf("%s's description of its game cannot be read: %w", theirName, err)
	}
	// This build's own types read what has not changed, so most words need no converting.
	sent := slices.DeleteFunc(componentsOf(present.World), func(t *mark.Type) bool { return t.Audience == mark.Nobody })
	for kind, types := range map[string][]*mark.Type{"component": sent, "event": present.World.Events, "message": present.Messages} {
		for i, stored := range game.types[kind] {
			if at := slices.IndexFunc(types, func(t *mark.Type) bool { return t.Name == stored.Name }); at >= 0 && game.isSame(kind, stored, types[at]) {
				game.types[kind][i] = types[at]
			} else if stored.Rounded {
				return nil, fmt.Errorf("%s is rounded on %s alone", stored.Name, theirName)
			}
		}
	}
	m, err := newMigration(game, present)
	if err != nil {
		return nil, err
	}
	for i, c := range m.components {
		// No peer may write to what is the server's alone, or give a former name to what is reconciled.
		if c.Converter != nil && !c.isSame && (c.to.Audience == mark.Nobody || c.to.Reconciled) {
			m.components[i] = conversion{}
		}
	}
	return &Build{m}, m.Stored.World.DecodeFor(present.World)
}

// binding returns the facts of a game that another must share: all but those of messages, events and components that are only
// replicated. Of such a type, it keeps how it is sent if the other game has it too.
func binding(game, other []protocol.SchemaEntry) (kept []protocol.SchemaEntry) {
	inOther := map[string]string{}
	for _, entry := range other {
		inOther[entry.Subject] = entry.Value
	}
	// free is the subject of the last type that may differ.
	free := ""
	for _, entry := range game {
		if rest, isOfType := strings.CutPrefix(entry.Subject, free); free != "" && isOfType && (strings.HasPrefix(rest, " field ") || rest == " goes stale") {
			continue
		}
		kind, name, _ := strings.Cut(entry.Subject, " ")
		isOwn := strings.HasPrefix(name, "archenet.") && kind != "message"
		isFree := !isOwn && (kind == "message" || kind == "event" || kind == "component") && strings.HasPrefix(entry.Value, "replicated ")
		theirs, isShared := inOther[entry.Subject]
		if isFree && (!isShared || theirs == entry.Value) {
			free = entry.Subject
		}
		if !isFree || isShared {
			kept = append(kept, entry)
		}
	}
	return kept
}

// Types is the world of the other side's types.
func (b *Build) Types() *state.World { return b.Stored.World }

// Value returns one of the other side's values in this one's types, in the same form.
func (b *Build) Value(theirs state.Value) (state.Value, error) {
	return b.entity(theirs, theirs.Shape.Form, journal.MaxBytes/8)
}

// Event converts an event's words, or reports false if this build lacks its type.
func (b *Build) Event(kind int, words []uint64) (int, []uint64, bool) {
	kind, words, isKnown, _ := b.events[kind].convertMessage(words)
	return kind, words, isKnown
}
