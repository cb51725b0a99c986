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
	"github.com/archenet/archenet/internal/mailbox"
	"github.com/archenet/archenet/internal/mark"
	"github.com/archenet/archenet/internal/protocol"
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
	storedMessages               mailbox.Types
	components, events, messages []conversion
	// lastStored is the list that Entities was last given, and lastResult what it returned.
	lastStored, lastResult journal.List
	pieces                 []state.Piece
}

// conversion says what becomes of one stored type. Its Converter is nil if the type is gone.
type conversion struct {
	*layout.Converter
	to *mark.Type
	// index is that of to in its list, and fallback has the exact words of its default, or is nil.
	index    int
	fallback []uint64
	// isSame is true if the words need no converting.
	isSame bool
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
	stored.types["event"] = events
	m, err := newMigration(stored, present)
	if err != nil {
		return nil, Mismatch{err}
	}
	isOwn := func(t *mark.Type) bool { return t != nil && !t.Builtin }
	if slices.ContainsFunc(stored.types["component"], isOwn) && !slices.ContainsFunc(m.components, func(c conversion) bool { return isOwn(c.to) }) {
		return nil, Mismatch{errors.New("it has none of this game's components")}
	}
	return m, nil
}

func newMigration(stored storedGame, present journal.Types) (*Migration, error) {
	m := &Migration{present: present, storedMessages: protocol.WithOwnMessages(stored.types["message"]), Stored: journal.Types{
		World:    state.NewEmptyWorld(stored.types["component"], stored.types["event"], stored.tickRate),
		Messages: stored.types["message"], Actions: stored.types["action"], InputWords: stored.inputWords,
	}}
	var errs [3]error
	m.components, errs[0] = m.match("component", stored.types["component"], componentsOf(present.World))
	m.events, errs[1] = m.match("event", stored.types["event"], present.World.Events)
	m.messages, errs[2] = m.match("message", m.storedMessages, protocol.WithOwnMessages(present.Messages))
	return m, cmp.Or(errs[:]...)
}

func componentsOf(w *state.World) (types []*mark.Type) {
	for _, c := range w.Components {
		types = append(types, c.Type)
	}
	return types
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
		if from.Resource != to.Resource {
			return nil, fmt.Errorf("%s was stored as a resource or as a component, and is now the other: give it a new name", to.Name)
		}
		converter, err := layout.NewConverter(from.Layout, to.Layout)
		if err != nil && to.Builtin && kind == "message" {
			// The answer to an action is in no recording, and a client that waits for one has the stored action too.
			continue
		} else if err != nil {
			return nil, err
		}
		conversions[source] = conversion{converter, to, i, to.DefaultWords(), from == to}
		if !to.Builtin {
			m.Differences = append(m.Differences, converter.Differences...)
		}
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
		e.Kind, e.Words, isKept, err = m.events[e.Kind].convertMessage(e.Words)
		return isKept, err
	case journal.Message:
		e.Kind, e.Words, isKept, err = m.messages[e.Kind].convertMessage(e.Words)
		return isKept, err
	}
	return true, err
}

// Messages are the other build's types, with archenet's own.
func (m *Migration) Messages() mailbox.Types { return m.storedMessages }

// Message converts one of the other build's messages, or reports false if this one lacks the type.
func (m *Migration) Message(theirs mailbox.Message) (ours mailbox.Message, isKnown bool, err error) {
	ours = theirs
	ours.Kind, ours.Words, isKnown, err = m.messages[theirs.Kind].convertMessage(theirs.Words)
	return ours, isKnown, err
}

// convertMessage converts the quantised value of a message or an event.
func (c *conversion) convertMessage(words []uint64) (kind int, converted []uint64, isKept bool, err error) {
	if c.Converter == nil || c.isSame {
		return c.index, words, c.isSame, nil
	}
	converted, err = c.convert(words, layout.Quantized, layout.Quantized, journal.MaxBytes/8)
	return c.index, converted, err == nil, err
}

// convert turns a stored value with no rope in it into this build's, in at most so many words.
func (c *conversion) convert(words []uint64, from, to layout.Form, room int) ([]uint64, error) {
	exact, err := c.Convert(nil, words, from, c.fallback, room)
	if len(exact) > room {
		err = journal.ErrTooLarge
	}
	if err != nil || to == layout.Exact {
		return exact, err
	}
	value := reflect.New(c.to.Type).UnsafePointer()
	c.to.Layout.StoreAll(value, exact, layout.Exact, nil)
	return c.to.Layout.Append(make([]uint64, 0, len(exact)), value, layout.Quantized, nil), nil
}

// Entities converts a list of stored entities to exact values. Those that are as in the last list are not converted again.
func (m *Migration) Entities(stored journal.List) (journal.List, error) {
	result, room := make(journal.List, len(stored)), journal.MaxBytes/8
	for i, e := range stored {
		value := m.lastResult.Find(e.ID)
		if last := m.lastStored.Find(e.ID); last.Shape != e.Shape || !slices.Equal(last.Words, e.Words) {
			var err error
			value, err = m.entity(e.Value, layout.Exact, room)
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

// entity converts one entity to a form, in at most so many words.
func (m *Migration) entity(stored state.Value, form layout.Form, room int) (state.Value, error) {
	w := m.present.World
	var set state.Set
	m.pieces = m.pieces[:0]
	for piece := range stored.Pieces() {
		c := &m.components[piece.Index]
		if c.Converter == nil {
			continue
		}
		converted := state.Piece{Component: w.Components[c.index], Fixed: piece.Fixed, Tail: piece.Tail}
		if !c.isSame {
			var err error
			converted.Fixed, converted.Tail, err = c.convertPiece(piece, stored.Shape, form, room)
			if err != nil {
				return state.Value{}, err
			}
		}
		room -= len(converted.Fixed) + len(converted.Tail)
		if room < 0 {
			return state.Value{}, journal.ErrTooLarge
		}
		set.Add(c.index)
		m.pieces = append(m.pieces, converted)
	}
	shape, err := w.CheckedShape(set, form)
	if err != nil {
		return state.Value{}, err
	}
	if stored.Shape.IsPacked {
		shape = shape.Packed()
	}
	slices.SortFunc(m.pieces, func(a, b state.Piece) int { return a.Index - b.Index })
	return state.Join(shape, m.pieces), nil
}

// convertPiece converts one component of a value that has a shape.
func (c *conversion) convertPiece(piece state.Piece, shape *state.Shape, form layout.Form, room int) (fixed, tail []uint64, err error) {
	storedFields, fields := len(piece.Layout.Fields()), len(c.to.Layout.Fields())
	flat := piece.Layout.Flatten(slices.Clone(piece.Fixed[:storedFields]), piece.Tail, shape.Form, shape.Ropes)
	words, err := c.convert(flat, shape.Form, form, room)
	if err != nil {
		return nil, nil, err
	}
	fixed, tail = words[:fields:fields], words[fields:]
	if c.to.Relation {
		// The target follows the fields, and is none if the stored type was no relation.
		fixed = append(append(fixed, piece.Fixed[storedFields:]...), 0)[:fields+1]
	}
	return fixed, tail, nil
}
