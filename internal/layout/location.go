package layout

import (
	"fmt"
	"reflect"
	"regexp"
	"slices"
	"strings"
)

// location is a position within the type that is being compiled, with the tags that apply there.
type location struct {
	// root is the name of the whole type.
	root string
	// path is the shortest Go selector for the position. fullPath also names the embedded structs on the way.
	path, fullPath string
	offset         uintptr
	// depth is the number of struct fields on the way.
	depth int
	tags  tagItems
	// sliceMaxLen is the maxlen that a slice or a map around this position has taken. It does not also limit the strings in it.
	sliceMaxLen *tagItem
	// embedding is set if the position is an embedded struct, whose fields may be promoted.
	embedding *embedding
}

// embedding says how an embedded struct is reached from the outermost struct that its fields can be promoted to.
type embedding struct {
	// typ and path are the outermost struct's.
	typ  reflect.Type
	path string
	// index leads from typ to the embedded struct, as in reflect.StructField.
	index []int
}

func (at location) name() string { return joinPath(at.root, at.path) }

// errorf returns an error that starts with the name of the field.
func (at location) errorf(format string, args ...any) error {
	return fmt.Errorf("%s %w", at.name(), fmt.Errorf(format, args...))
}

// unbounded returns the error for a slice or a map that has no maxlen. Outside any struct, there is no field to tag.
func (at location) unbounded(kind string) error {
	if at.depth == 0 {
		return at.errorf(`is a %s with no bound on its length: give it the option Tags(map[string]string{"": "maxlen=N"})`, kind)
	}
	return at.errorf(`is a %s with no bound on its length: tag it net:"maxlen=N", or net:"-"`, kind)
}

// isOwn reports whether the item is in this field's own tag, and not in that of a struct around it.
func (at location) isOwn(s *tagItem) bool { return s != nil && s.depth == at.depth }

// field returns the location of field i of the struct t, which is here.
func (at location) field(t reflect.Type, i int) location {
	f := t.Field(i)
	outer := embedding{typ: t, path: at.path}
	if at.embedding != nil {
		outer = *at.embedding
	}
	outer.index = append(slices.Clone(outer.index), i)
	if promoted, ok := outer.typ.FieldByName(f.Name); ok && slices.Equal(promoted.Index, outer.index) {
		at.path = outer.path
	}
	at.path, at.fullPath = joinPath(at.path, f.Name), joinPath(at.fullPath, f.Name)
	at.offset += f.Offset
	at.depth++
	at.embedding = nil
	if f.Anonymous {
		at.embedding = &outer
	}
	return at
}

// element returns the location of an element of the array or slice that is here. An empty index means every element.
func (at location) element(index string, offset uintptr) location {
	at.path += "[" + index + "]"
	at.fullPath += "[" + index + "]"
	at.offset, at.embedding = offset, nil
	return at
}

// indexPattern matches the array indexes in a path.
var indexPattern = regexp.MustCompile(`^(\[\d*\])+\.|\[\d*\]`)

// tagPaths returns the keys of Options.Tags that name this location.
func (at location) tagPaths() []string {
	return slices.Compact([]string{indexPattern.ReplaceAllString(at.path, ""), indexPattern.ReplaceAllString(at.fullPath, "")})
}

func joinPath(outer, inner string) string {
	if outer == "" || inner == "" || inner[0] == '[' {
		return outer + inner
	}
	return outer + "." + inner
}

// Resolve returns the paths that a name in the field's tag may stand for, in order: the name as a whole path, and then as one
// within each struct around the field, from the innermost. The name may start with that struct's path without its indexes.
func (f *Field) Resolve(name string) []string {
	paths := []string{name}
	for end := len(f.Path); end > 0; {
		end = strings.LastIndexByte(f.Path[:end], '.')
		if end > 0 {
			around := f.Path[:end+1]
			paths = append(paths, around+strings.TrimPrefix(name, indexPattern.ReplaceAllString(around, "")))
		}
	}
	return paths
}
