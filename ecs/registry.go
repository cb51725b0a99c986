package ecs

import (
	"cmp"
	"errors"
	"fmt"
	"path"
	"reflect"
	"slices"
	"strings"
	"unsafe"

	arche "github.com/mlange-42/arche/ecs"

	"github.com/archenet/archenet/internal/action"
	"github.com/archenet/archenet/internal/layout"
	"github.com/archenet/archenet/internal/mark"
	"github.com/archenet/archenet/wire"
)

// Registry lists the types that a game sends. Its order does not depend on the order of marking.
// Copying the struct gives an independent registry.
//
// Internal: games do not need this. Use archenet.Game.
type Registry struct {
	components []*mark.Type
	events     []*mark.Type
	messages   []*mark.Type
	actions    []*mark.Type
	errs       []error
}

// NewRegistry returns a registry that holds archenet's own components.
//
// Internal: games do not need this. Use archenet.NewGame.
func NewRegistry() *Registry {
	r := &Registry{}
	Mark[Owner](r, mark.Options{Builtin: true})
	Mark[Key](r, mark.Options{Builtin: true})
	// Everyone gets the origin, since a predicted spawn may stop being predicted while it is on its way.
	Mark[Origin](r, mark.Options{Builtin: true})
	Mark[Frozen](r, mark.Options{Builtin: true, Reconciled: true})
	Mark[Teleports](r, mark.Options{Builtin: true, Reconciled: true})
	return r
}

// Mark adds a component or a resource. A mistake is kept for [Registry.Err].
//
// Internal: games do not need this. Use archenet.Reconcile, archenet.Replicate and their forms for resources.
func Mark[T any](r *Registry, options mark.Options) {
	if t := reflect.TypeFor[T](); !options.Builtin && isLibraryType(t) {
		r.Fail(fmt.Errorf("%s is archenet's own, and is kept up to date on every side: do not mark it", t.Name()))
		return
	}
	t, err := describe[T](options)
	if err == nil {
		err = t.Check()
	}
	r.insert(&r.components, t, err)
}

// MarkEvent adds a type that systems may [Emit].
//
// Internal: games do not need this. Use archenet.Event.
func MarkEvent[E any](r *Registry, options mark.Options) {
	t, err := describe[E](options)
	if err == nil && (hasComponentOption(options) || options.Unreliable) {
		err = fmt.Errorf("%s is an event, which takes only Named, Formerly, Default, Tags and NeverStale: drop its other options", t.Name)
	}
	r.insert(&r.events, t, err)
}

// MarkMessage adds a type that the game may send as a message.
//
// Internal: games do not need this. Use archenet.Message.
func MarkMessage[M any](r *Registry, options mark.Options) {
	t, err := describe[M](options)
	if err == nil && (hasComponentOption(options) || options.NeverStale) {
		err = fmt.Errorf("%s is a message, which takes only Named, Formerly, Default, Tags and Unreliable: drop its other options", t.Name)
	}
	r.insert(&r.messages, t, err)
}

// MarkAction adds a type that players may submit, and the message that answers it with an R.
//
// Internal: games do not need this. Use archenet.Action.
func MarkAction[A, R any](r *Registry, options mark.Options) {
	options.Verdict = reflect.TypeFor[action.Verdict[A, R]]()
	t, err := describe[A](options)
	if err == nil && (hasComponentOption(options) || options.NeverStale || options.Unreliable) {
		err = fmt.Errorf("%s is an action, which takes only Named and Tags: drop its other options", t.Name)
	}
	if err == nil {
		// The reply is compiled alone first, so that a mistake in it is told by its own name.
		_, err = Compile[R](nil)
	}
	had := len(r.actions)
	r.insert(&r.actions, t, err)
	if len(r.actions) > had {
		MarkMessage[action.Verdict[A, R]](r, mark.Options{Builtin: true, Name: "answer to " + t.Name})
	}
}

// isLibraryType reports whether t is one of the components or resources that archenet keeps itself.
func isLibraryType(t reflect.Type) bool {
	module := path.Dir(reflect.TypeFor[Registry]().PkgPath())
	folder, inModule := strings.CutPrefix(t.PkgPath(), module+"/")
	// A type that a package defines under its own internal folder counts as that package's.
	folder, _, _ = strings.Cut(folder, "/internal/")
	return inModule && t.Kind() == reflect.Struct && slices.Contains([]string{"ecs", "inputlog", "replication", "prediction"}, folder)
}

func hasComponentOption(o mark.Options) bool {
	return o.Audience != mark.Everyone || o.IsParent || o.Blended || o.Interpolate || o.Smooth || o.SnapBeyond != 0 || o.Tolerance != nil
}

// Compile lays out T with entities as references.
//
// Internal: games do not need this.
func Compile[T any](tags map[string]string) (*wire.Codec[T], error) {
	return wire.Compile[T](wire.Tags(tags), wire.Reference[arche.Entity](), wire.Ignore[arche.Relation]())
}

func describe[T any](options mark.Options) (*mark.Type, error) {
	codec, err := Compile[T](options.Tags)
	if err != nil {
		return nil, err
	}
	t := &mark.Type{
		Options:  options,
		Layout:   (*layout.Layout)(codec),
		Type:     reflect.TypeFor[T](),
		ViewType: reflect.TypeFor[View[T]](),
		Address:  func(boxed any) unsafe.Pointer { return unsafe.Pointer(boxed.(*T)) },
	}
	t.Name = cmp.Or(options.Name, t.Layout.Name())
	if _, isT := options.Default.(*T); options.Default != nil && !isT {
		return nil, fmt.Errorf("%s has a Default of the type %v: give it a %v", t.Name, reflect.TypeOf(options.Default).Elem(), t.Type)
	}
	if options.Builtin {
		t.Name = "archenet." + t.Name
	}
	if t.Type.Kind() == reflect.Struct && t.Type.NumField() > 0 {
		first := t.Type.Field(0)
		t.Relation = first.Anonymous && first.Type == reflect.TypeFor[arche.Relation]()
	}
	return t, nil
}

func (r *Registry) insert(list *[]*mark.Type, t *mark.Type, err error) {
	if err != nil {
		r.Fail(err)
		return
	}
	if slices.ContainsFunc(*list, func(other *mark.Type) bool { return other.Type == t.Type }) {
		r.Fail(fmt.Errorf("%s is marked twice: mark it once, with all of its options", t.Name))
		return
	}
	at, taken := slices.BinarySearchFunc(*list, t.Name, func(other *mark.Type, name string) int {
		return strings.Compare(other.Name, name)
	})
	switch {
	case taken:
		r.Fail(fmt.Errorf("%v and %v share the name %s: give one the option Named", (*list)[at].Type, t.Type, t.Name))
	case len(*list) == mark.MaxTypes:
		r.Fail(fmt.Errorf("%s is one more than the %d types of its kind that a game can mark: merge some", t.Name, mark.MaxTypes-countBuiltin(*list)))
	default:
		// The list is never changed in place, so a copy of the registry is independent of it.
		*list = slices.Insert(slices.Clip(*list), at, t)
	}
}

func countBuiltin(types []*mark.Type) (n int) {
	for _, t := range types {
		if t.Builtin {
			n++
		}
	}
	return n
}

// Fail records a mistake in the game's description.
func (r *Registry) Fail(err error) {
	r.errs = append(slices.Clip(r.errs), fmt.Errorf("archenet: %w", err))
}

// Err returns every mistake so far, or nil.
func (r *Registry) Err() error { return errors.Join(r.errs...) }

// Components returns the marked components and resources, by name.
func (r *Registry) Components() []*mark.Type { return r.components }

// Events returns the marked events, by name.
func (r *Registry) Events() []*mark.Type { return r.events }

// Messages returns the marked messages, by name.
func (r *Registry) Messages() []*mark.Type { return r.messages }

// Actions returns the marked actions, by name.
func (r *Registry) Actions() []*mark.Type { return r.actions }
