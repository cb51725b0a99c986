package migrate

import (
	"cmp"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"

	arche "github.com/mlange-42/arche/ecs"

	"github.com/archenet/archenet/internal/journal"
	"github.com/archenet/archenet/internal/layout"
	"github.com/archenet/archenet/internal/mark"
	"github.com/archenet/archenet/internal/state"
)

// Mismatch is an error that is about the two games, and not about facts that cannot be read.
type Mismatch struct{ error }

// Migration turns what one build has stored into what another has.
type Migration struct {
	// Stored is for reading the stored entries.
	Stored journal.Types
	// Differences lists the types and fields that are not as they were stored.
	Differences []string

	present                      journal.Types
	components, events, messages []conversion
	// lastStored is the list that Entities was last given, and lastResult what it returned.
	lastStored, lastResult journal.List
}

// conversion says what becomes of one stored type. Its Converter is nil if the type is gone.
type conversion struct {
	*layout.Converter
	to *mark.Type
	// index is that of to in its list, and fallback has the exact words of its default, or is nil.
	index    int
	fallback []uint64
}

// New returns the migration from a game with these facts.
func New(facts [][2]string, present journal.Types) (*Migration, error) {
	stored, err := parseGame(facts)
	if err != nil {
		return nil, err
	}
	// The facts leave out archenet's own events, which are never stored but take their places in the list.
	events := stored.types["event"]
	for _, t := range present.World.Events {
		if t.Builtin {
			events = append(events, t)
		}
	}
	slices.SortStableFunc(events, func(a, b *mark.Type) int { return strings.Compare(a.Name, b.Name) })
	m := &Migration{present: present, Stored: journal.Types{
		World:    state.NewEmptyWorld(stored.types["component"], events, stored.tickRate),
		Messages: stored.types["message"], Actions: stored.types["action"], InputWords: stored.inputWords,
	}}
	var components []*mark.Type
	for _, c := range present.World.Components {
		components = append(components, c.Type)
	}
	var errs [3]error
	m.components, errs[0] = m.match("component", stored.types["component"], components)
	m.events, errs[1] = m.match("event", events, present.World.Events)
	m.messages, errs[2] = m.match("message", m.Stored.Messages, present.Messages)
	if err := cmp.Or(errs[:]...); err != nil {
		return nil, Mismatch{err}
	}
	isOwn := func(t *mark.Type) bool { return t != nil && !t.Builtin }
	if slices.ContainsFunc(stored.types["component"], isOwn) && !slices.ContainsFunc(m.components, func(c conversion) bool { return isOwn(c.to) }) {
		return nil, Mismatch{errors.New("it has none of this game's components")}
	}
	return m, nil
}

// match returns the conversion of each stored type of a kind, and notes the differences.
func (m *Migration) match(kind string, stored, present []*mark.Type) ([]conversion, error) {
	note := func(t *mark.Type, format string, args ...any) {
		if !t.Builtin {
			m.Differences = append(m.Differences, kind+" "+t.Name+fmt.Sprintf(format, args...))
		}
	}
	conversions := make([]conversion, len(stored))
	for i, source := range layout.Match(namesOf(stored), namesOf(present), func(i int) []string { return present[i].FormerNames }) {
		to := present[i]
		if source < 0 {
			note(to, " is new")
			continue
		}
		from := stored[source]
		if from.Name != to.Name {
			note(to, " was %s", from.Name)
		}
		// The answers to actions are never stored, and the guess of an input is in no frame.
		if to.Builtin && (to.Audience != mark.Everyone || kind == "message") {
			continue
		}
		if from.Resource != to.Resource {
			return nil, fmt.Errorf("%s was stored as a resource or as a component, and is now the other: give it a new name", to.Name)
		}
		converter, err := layout.NewConverter(from.Layout, to.Layout)
		if err != nil {
			return nil, err
		}
		conversions[source] = conversion{converter, to, i, to.DefaultWords()}
		m.Differences = append(m.Differences, converter.Differences...)
	}
	for i, from := range stored {
		if conversions[i].Converter == nil {
			note(from, " is gone")
		}
	}
	return conversions, nil
}

func namesOf(types []*mark.Type) (names []string) {
	for _, t := range types {
		names = append(names, t.Name)
	}
	return names
}

// SetNewResources gives each resource that was not stored its default, if it has one.
func (m *Migration) SetNewResources() {
	for _, c := range m.present.World.Components {
		isStored := slices.ContainsFunc(m.components, func(stored conversion) bool { return stored.to == c.Type })
		if words := c.DefaultWords(); c.Resource && words != nil && !isStored {
			c.Layout.StoreAll(m.present.World.Pointer(arche.Entity{}, c), words, layout.Exact, nil)
		}
	}
}

// Entry converts an entry for watching: a frame, an event or a message. It reports false for one whose type is gone.
func (m *Migration) Entry(e *journal.Entry) (isKept bool, err error) {
	switch e.Tag {
	case journal.Frame:
		e.Entities, err = m.Entities(e.Entities)
	case journal.Event:
		return m.events[e.Kind].convertMessage(e)
	case journal.Message:
		return m.messages[e.Kind].convertMessage(e)
	}
	return true, err
}

// convertMessage converts the quantised value of a message or an event.
func (c *conversion) convertMessage(e *journal.Entry) (isKept bool, err error) {
	if c.Converter == nil {
		return false, nil
	}
	exact := c.Convert(nil, e.Words, layout.Quantized, c.fallback, journal.MaxBytes/8)
	if len(exact) > journal.MaxBytes/8 {
		return false, journal.ErrTooLarge
	}
	value := reflect.New(c.to.Type).UnsafePointer()
	c.to.Layout.StoreAll(value, exact, layout.Exact, nil)
	e.Kind, e.Words = c.index, c.to.Layout.Append(nil, value, layout.Quantized, nil)
	return true, nil
}

// Entities converts a list of stored entities to exact values. Those that are as in the last list are not converted again.
func (m *Migration) Entities(stored journal.List) (journal.List, error) {
	result, room := make(journal.List, len(stored)), journal.MaxBytes/8
	for i, e := range stored {
		value := m.lastResult.Find(e.ID)
		if last := m.lastStored.Find(e.ID); last.Shape != e.Shape || !slices.Equal(last.Words, e.Words) {
			var err error
			value, err = m.entity(e.Value, room)
			if err != nil {
				return nil, err
			}
		}
		result[i], room = journal.Entity{ID: e.ID, Value: value}, room-len(value.Words)
		if room < 0 {
			return nil, journal.ErrTooLarge
		}
	}
	m.lastStored, m.lastResult = stored, result
	return result, nil
}

// entity converts one entity, into at most so many words.
func (m *Migration) entity(stored state.Value, room int) (state.Value, error) {
	stored.Flatten()
	w := m.present.World
	var set state.Set
	var pieces []state.Piece
	for piece := range stored.Pieces() {
		c := &m.components[piece.Index]
		if c.Converter == nil {
			continue
		}
		storedFields, fields := len(piece.Layout.Fields()), len(c.to.Layout.Fields())
		words := c.Convert(nil, slices.Concat(piece.Fixed[:storedFields], piece.Tail), stored.Shape.Form, c.fallback, room)
		room -= len(words)
		if room < 0 {
			return state.Value{}, journal.ErrTooLarge
		}
		converted := state.Piece{Component: w.Components[c.index], Fixed: words[:fields:fields], Tail: words[fields:]}
		if c.to.Relation {
			// The target follows the fields, and is none if the stored type was no relation.
			converted.Fixed = append(append(converted.Fixed, piece.Fixed[storedFields:]...), 0)[:fields+1]
		}
		set.Add(c.index)
		pieces = append(pieces, converted)
	}
	shape, err := w.CheckedShape(set, layout.Exact)
	if err != nil {
		return state.Value{}, err
	}
	slices.SortFunc(pieces, func(a, b state.Piece) int { return a.Index - b.Index })
	return state.Join(shape, pieces), nil
}
