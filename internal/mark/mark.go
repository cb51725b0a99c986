// Package mark describes a type that a game has marked for the network.
package mark

import (
	"fmt"
	"math"
	"reflect"
	"slices"
	"strings"
	"time"
	"unsafe"

	"github.com/archenet/archenet/internal/layout"
)

// MaxTypes is the most components that a game can mark, archenet's own included. Events and messages each have the same
// limit.
const MaxTypes = 192

// Audience is who is sent a component.
type Audience uint8

const (
	Everyone Audience = iota
	OwnerOnly
	// Predictors are the owner and whoever else predicts the entity.
	Predictors
	// Guests are those who predict the entity without owning it.
	Guests
	// Nobody is for the server's own state, which only recordings hold.
	Nobody
)

func (a Audience) String() string {
	return [...]string{"everyone", "the owner", "predictors", "other predictors", "nobody"}[a]
}

// Options is what the game chose when it marked a type.
type Options struct {
	Name string
	Tags map[string]string
	// FormerNames and Default are for reading what an earlier build has stored. Default points to a value of the type.
	FormerNames []string
	Default     any
	Audience    Audience

	Builtin, Resource   bool
	Reconciled, Blended bool
	// Rounded is true if both sides round the fixed fields to their tags after each tick.
	Rounded             bool
	Interpolate, Smooth bool

	// HalfLife is how fast Smooth's offset decays. SnapBeyond, if positive, is the largest correction that it hides.
	HalfLife   time.Duration
	SnapBeyond float64
	// Unreliable is for messages.
	Unreliable bool
	// NeverStale is for events.
	NeverStale bool

	// ServerOnly and Verdict are for actions. Verdict is the type of the message that answers one.
	ServerOnly bool
	Verdict    reflect.Type
	// IsParent is for a relation whose entity follows its target.
	IsParent bool
	// Tolerance replaces every float field's own, if set.
	Tolerance *float64
	// Mix replaces the field-by-field interpolation. MixType is the type that it was written for.
	Mix     func(dst, a, b unsafe.Pointer, t float32)
	MixType reflect.Type
}

// Type is a marked component, resource or event.
type Type struct {
	Options
	Layout         *layout.Layout
	Type, ViewType reflect.Type
	Relation       bool
	// Address returns the pointer in an interface that holds a pointer to the type.
	Address func(boxed any) unsafe.Pointer
}

// DefaultWords returns the exact words of the type's default, or nil if it has none.
func (t *Type) DefaultWords() []uint64 {
	if t.Default == nil {
		return nil
	}
	return t.Layout.Append([]uint64{}, t.Address(t.Default), layout.Exact, nil)
}

// HasView reports whether entities with this component get a view of it.
func (t *Type) HasView() bool { return t.Interpolate || t.Smooth }

// IsStale reports whether an event of this type is not worth hearing when it is so many ticks late: over a second.
func (t *Type) IsStale(late float64, tickRate int) bool {
	return !t.NeverStale && late > float64(tickRate)
}

// Check refuses options that cannot work together.
func (t *Type) Check() error {
	problem := ""
	switch {
	case t.Smooth && !t.Reconciled:
		problem = "has Smooth, but only predicted state is corrected: use Reconcile, or drop Smooth"
	case t.Blended && !t.Reconciled:
		problem = "has Blended, but only predicted state is corrected: use Reconcile, or drop Blended"
	case t.Rounded && (!t.Reconciled || t.Blended):
		problem = "has Rounded, which is for state that is rolled back: use Reconcile without Blended, or drop Rounded"
	case t.Rounded && !slices.ContainsFunc(t.Layout.Fields(), func(f layout.Field) bool { return f.Step > 0 || f.Quaternion > 0 }):
		problem = "has Rounded, but no float to round outside its slices, maps and long arrays: tag one with min, max and step, or drop Rounded"
	case t.Smooth && t.Blended:
		problem = "has Smooth and Blended, but blending already eases what is drawn: drop Smooth"
	case t.Smooth && t.HalfLife <= 0:
		problem = fmt.Sprintf("has the half-life %v: give a positive one", t.HalfLife)
	case t.SnapBeyond != 0 && (!t.Smooth || !(t.SnapBeyond > 0)):
		problem = "has SnapBeyond, which needs Smooth and a positive distance"
	case slices.ContainsFunc(t.Layout.Fields(), func(f layout.Field) bool { return f.Pulse }):
		problem = "has a field tagged pulse, which is only for the game's input: drop the tag"
	case t.Unreliable:
		problem = "has Unreliable, which is only for messages: drop it"
	case t.NeverStale:
		problem = "has NeverStale, which is only for events: drop it"
	case t.Tolerance != nil && (*t.Tolerance < 0 || math.IsNaN(*t.Tolerance)):
		problem = fmt.Sprintf("has the tolerance %v: give zero or more", *t.Tolerance)
	case t.Resource && (t.HasView() || t.Blended || t.Relation || t.Audience != Everyone):
		problem = "is a resource, which has no view, owner, relation or blend: drop the option, or use a component"
	case t.IsParent && (!t.Relation || t.Audience != Everyone):
		problem = "has Parent, which is for a relation that everyone is sent: embed ecs.Relation as its first field, and drop any audience"
	case t.HasView() && t.Relation:
		problem = "is a relation, which has no view: move what you draw to another component"
	case t.Mix != nil && t.MixType != t.Type:
		problem = fmt.Sprintf("has an InterpolateWith function for %v: give it one for %v", t.MixType, t.Type)
	default:
		return nil
	}
	return fmt.Errorf("%s %s", t.Name, problem)
}

// Describe lists all that both sides must agree on, as pairs of a subject and what holds for it.
func (t *Type) Describe(kind string) [][2]string {
	how := "replicated"
	switch {
	case t.Blended:
		how = "blended"
	case t.Reconciled:
		how = "reconciled"
	}
	if t.Rounded {
		how += " rounded"
	}
	if t.Resource {
		how += " resource"
	}
	if t.Unreliable {
		how += " unreliable"
	}
	if t.Relation {
		how += " relation"
	}
	if t.IsParent {
		how += " parent"
	}
	if t.ServerOnly {
		how += " alone"
	}
	lines := [][2]string{{kind + " " + t.Name, fmt.Sprintf("%s for %v", how, t.Audience)}}
	if t.NeverStale {
		lines = append(lines, [2]string{kind + " " + t.Name + " goes stale", "never"})
	}
	for i, line := range t.Layout.Describe() {
		// The Go name of a generic type has the paths of packages in it, which the two sides need not share.
		if rest, found := strings.CutPrefix(line, t.Layout.Name()); found && (!t.Builtin || strings.HasSuffix(t.Layout.Name(), "]")) {
			line = t.Name + rest
		}
		lines = append(lines, [2]string{fmt.Sprintf("%s %s field %d", kind, t.Name, i+1), line})
	}
	return lines
}

// IndexOf finds T among a game's marked events or messages. marker is the call that would have marked it.
func IndexOf[T any](types []*Type, marker string) (int, error) {
	wanted := reflect.TypeFor[T]()
	if at := slices.IndexFunc(types, func(t *Type) bool { return t.Type == wanted }); at >= 0 {
		return at, nil
	}
	if wanted.Kind() == reflect.Pointer {
		return 0, fmt.Errorf("archenet: %v is a pointer: pass the value", wanted)
	}
	call, hint := fmt.Sprintf("%s[%v]", marker, wanted), ""
	switch marker {
	case "Action":
		call = fmt.Sprintf("Action[%v, Reason]", wanted)
	case "Message":
		hint = ", or use Submit if it is an action"
	}
	return 0, fmt.Errorf("archenet: %v is not marked: call archenet.%s(game) before a server or a client is made from the game%s", wanted, call, hint)
}

// Decoder returns T's index, and a function that turns its quantised words into a value. It panics if T is not marked.
func Decoder[T any](types []*Type, marker string, context *layout.Context) (int, func([]uint64) T) {
	at, err := IndexOf[T](types, marker)
	if err != nil {
		panic(err.Error())
	}
	value := new(T)
	return at, func(words []uint64) T {
		*value = *new(T)
		types[at].Layout.StoreAll(unsafe.Pointer(value), words, layout.Quantized, context)
		return *value
	}
}
