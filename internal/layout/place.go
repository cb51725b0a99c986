package layout

import (
	"fmt"
	"reflect"
	"regexp"
	"slices"
)

// A place is where the compiler stands in a type, with the tags in force there.
type place struct {
	root     string // the name of the whole type
	path     string // the shortest selector
	fullPath string // the selector that spells out embedded structs
	offset   uintptr
	depth    int // how many struct fields lead here
	tags     settings
	// sliceLimit is the maxlen of the slice around this place, which says nothing about the strings in it.
	sliceLimit *setting
	// host is set while the place is an embedded struct, whose fields may be promoted.
	host *host
}

// A host is the outermost struct of a chain of embedded ones.
type host struct {
	typ   reflect.Type
	path  string
	index []int // from typ to the embedded struct
}

func (at place) name() string { return join(at.root, at.path) }

func (at place) errorf(format string, args ...any) error {
	return fmt.Errorf("%s %w", at.name(), fmt.Errorf(format, args...))
}

// owns reports whether s was written on this very field, not on a struct around it.
func (at place) owns(s *setting) bool { return s != nil && s.depth == at.depth }

// field steps into field i of the struct t.
func (at place) field(t reflect.Type, i int) place {
	f := t.Field(i)
	h := host{typ: t, path: at.path}
	if at.host != nil {
		h = *at.host
	}
	h.index = append(slices.Clone(h.index), i)
	if promoted, ok := h.typ.FieldByName(f.Name); ok && slices.Equal(promoted.Index, h.index) {
		at.path = h.path
	}
	at.path, at.fullPath = join(at.path, f.Name), join(at.fullPath, f.Name)
	at.offset += f.Offset
	at.depth++
	at.host = nil
	if f.Anonymous {
		at.host = &h
	}
	return at
}

// element steps into an array or a slice. The index is empty if the place stands for every element.
func (at place) element(index string, offset uintptr) place {
	at.path += "[" + index + "]"
	at.fullPath += "[" + index + "]"
	at.offset, at.host = offset, nil
	return at
}

var indexPattern = regexp.MustCompile(`^(\[\d*\])+\.|\[\d*\]`)

// tagPaths returns the keys under which a tag for this place can be given at registration.
func (at place) tagPaths() []string {
	return slices.Compact([]string{indexPattern.ReplaceAllString(at.path, ""), indexPattern.ReplaceAllString(at.fullPath, "")})
}

func join(outer, inner string) string {
	if outer == "" || inner == "" || inner[0] == '[' {
		return outer + inner
	}
	return outer + "." + inner
}
