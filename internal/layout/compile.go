package layout

import (
	"fmt"
	"maps"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// maxUnrolled is the most leaves that an array may add to the fixed words. A longer one goes in the tail.
const maxUnrolled = 64

// Options tell [Compile] what a type's own tags cannot.
type Options struct {
	// Tags replace the net tags of the fields at these paths, which have no indices. The path "" is the whole type.
	Tags map[string]string
	// References are types of 8 bytes, without pointers, that name something outside the value.
	References []reflect.Type
	// Ignored are types whose fields are skipped.
	Ignored []reflect.Type
	// OwnCodec returns the codec that a type brings, or nil. Its error continues a sentence that names the field.
	OwnCodec func(reflect.Type) (OwnCodec, error)
}

type compiler struct {
	Options
	seen map[string]bool // paths that Tags could name
	open []reflect.Type  // slices being compiled: the only way to recurse without a pointer
}

// Compile builds the layout of t. An error names the field, the cause and the fix.
func Compile(t reflect.Type, options Options) (*Layout, error) {
	root := place{root: t.Name()}
	if root.root == "" {
		root.root = t.String()
	}
	for _, r := range options.References {
		if r.Size() != 8 || hasPointers(r) {
			return nil, root.errorf("cannot use %v as a reference: use a type of 8 bytes that holds no pointer", r)
		}
	}
	c := compiler{Options: options, seen: map[string]bool{}}
	l := &Layout{name: root.root, typ: t}
	if err := c.tagged(l, t, root, "", true); err != nil {
		return nil, err
	}
	for _, path := range slices.Sorted(maps.Keys(c.Tags)) {
		if !c.seen[path] {
			return nil, fmt.Errorf("%s is given a tag, but is not a field that can take one: use one of %q",
				join(l.name, path), slices.Sorted(maps.Keys(c.seen)))
		}
	}
	for _, f := range l.fields {
		if f.With != "" && !slices.ContainsFunc(l.fields, func(p Field) bool { return p.Pulse && p.Path == f.With }) {
			return nil, fmt.Errorf(`%s has with=%s, which names no pulse in %s: give the path of a bool tagged net:"pulse"`, f.Name, f.With, l.name)
		}
	}
	return l, nil
}

// tagged compiles a struct field, or the whole type, under its tag.
func (c *compiler) tagged(l *Layout, t reflect.Type, at place, tag string, visible bool) error {
	for _, path := range at.tagPaths() {
		c.seen[path] = true
		if given, ok := c.Tags[path]; ok {
			tag = given
		}
	}
	if tag = strings.TrimSpace(tag); tag == "-" || slices.Contains(c.Ignored, t) {
		return nil
	}
	if !visible {
		return at.errorf(`is unexported, so it cannot be sent: export it, tag it net:"-", or give its struct MarshalWire and UnmarshalWire methods`)
	}
	own, err := parseTag(tag)
	if err != nil {
		return at.errorf("%w", err)
	}
	for k, s := range own {
		if s != nil {
			s.depth, s.hides, at.tags[k] = at.depth, at.tags[k], s
		}
	}
	if err := c.value(l, t, at); err != nil {
		return err
	}
	for k, s := range own {
		if s != nil && !s.used {
			return at.errorf("has the tag %q, which applies to nothing in a %v: remove it, or put it on %s", s.item, t, keys[k].needs)
		}
	}
	return nil
}

func (c *compiler) value(l *Layout, t reflect.Type, at place) error {
	if slices.Contains(c.Ignored, t) {
		return nil
	}
	if c.isReference(t) {
		l.addReference(at)
		return nil
	}
	if c.OwnCodec != nil {
		codec, err := c.OwnCodec(t)
		if err != nil {
			return at.errorf("%w", err)
		}
		if codec != nil {
			return l.addPart(at, part{shape: opaque, codec: codec, memory: newMemory(t)})
		}
	}
	if c.isQuaternion(t, at) {
		l.addQuaternion(t, at)
		return nil
	}
	switch t.Kind() {
	case reflect.Bool:
		l.addBool(at)
		return nil
	case reflect.Int, reflect.Int8, reflect.Int16, reflect.Int32, reflect.Int64:
		return l.addInteger(Int, t, at)
	case reflect.Uint, reflect.Uint8, reflect.Uint16, reflect.Uint32, reflect.Uint64:
		return l.addInteger(Uint, t, at)
	case reflect.Float32:
		return l.addFloat(Float32, t, at)
	case reflect.Float64:
		return l.addFloat(Float64, t, at)
	case reflect.String:
		limit := defaultStringLength
		if s := at.tags[keyMaxLen]; s != nil && s != at.sliceLimit {
			limit = int(s.use().number)
		}
		return l.addPart(at, part{shape: text, limit: limit})
	case reflect.Struct:
		return c.structure(l, t, at)
	case reflect.Array:
		return c.array(l, t, at)
	case reflect.Slice:
		return c.slice(l, t, at)
	}
	return at.errorf(`%s, or tag it net:"-"`, refusal(t))
}

func refusal(t reflect.Type) string {
	switch t.Kind() {
	case reflect.Map:
		return `is a map, which has no fixed order on the wire: use a slice with net:"maxlen=N"`
	case reflect.Pointer, reflect.UnsafePointer, reflect.Uintptr:
		return "is a pointer, which means nothing to another process: hold the value itself or an entity"
	case reflect.Interface:
		return "is an interface, which has no fixed layout: use a concrete type"
	case reflect.Complex64, reflect.Complex128:
		return "is a complex number, which has no form on the wire: use two floats"
	}
	return fmt.Sprintf("is a %v, which is not data: move it elsewhere", t.Kind())
}

// isReference also accepts a type defined from a reference, if unexported fields prove that it was.
func (c *compiler) isReference(t reflect.Type) bool {
	return slices.ContainsFunc(c.References, func(r reflect.Type) bool {
		return t == r || r.Kind() == reflect.Struct && !r.Field(0).IsExported() && t.Kind() == reflect.Struct && t.ConvertibleTo(r)
	})
}

func (c *compiler) isQuaternion(t reflect.Type, at place) bool {
	quat, step := at.tags[keyQuat], at.tags[keyStep]
	switch {
	case quat == nil || step != nil && step.depth > quat.depth:
		return false
	case t.Kind() == reflect.Array:
		return t.Len() == 4 && t.Elem().Kind() == reflect.Float32
	case t.Kind() != reflect.Struct || t.NumField() != 4:
		return false
	}
	for i := range t.NumField() {
		f := t.Field(i)
		if f.Type.Kind() != reflect.Float32 || !f.IsExported() || f.Tag.Get("net") != "" {
			return false
		}
	}
	return true
}

// nearTag matches what was meant as a net tag, such as net:min=0 or Net: "min=0", which reflect passes over in silence.
var nearTag = regexp.MustCompile(`(?i)(^|["\s,;])net\s*[:=]`)

func (c *compiler) structure(l *Layout, t reflect.Type, at place) error {
	for i := range t.NumField() {
		f, inner := t.Field(i), at.field(t, i)
		if f.Name == "_" {
			continue
		}
		tag, ok := f.Tag.Lookup("net")
		if !ok && nearTag.MatchString(string(f.Tag)) {
			return inner.errorf("has the malformed tag `%s`: write net:\"...\", with a space between it and other tags", f.Tag)
		}
		// The exported fields of an embedded struct are visible even if its type is not.
		visible := f.IsExported() || f.Anonymous && f.Type.Kind() == reflect.Struct
		if err := c.tagged(l, f.Type, inner, tag, visible); err != nil {
			return err
		}
	}
	return nil
}

func (c *compiler) array(l *Layout, t reflect.Type, at place) error {
	p, err := c.sequence(t, at)
	if err != nil || p.element.leaves() == 0 {
		return err
	}
	if t.Len()*p.element.leaves() > maxUnrolled {
		p.shape, p.limit = array, t.Len()
		return l.addPart(at, p)
	}
	for i := range t.Len() {
		if err := c.value(l, t.Elem(), at.element(strconv.Itoa(i), at.offset+uintptr(i)*t.Elem().Size())); err != nil {
			return err
		}
	}
	return nil
}

func (c *compiler) slice(l *Layout, t reflect.Type, at place) error {
	if slices.Contains(c.open, t) {
		return at.errorf(`is recursive, so its size has no bound: use a flat slice with indices, or tag it net:"-"`)
	}
	if at.sliceLimit = at.tags[keyMaxLen].use(); at.sliceLimit == nil {
		return at.errorf(`is a slice with no bound on its length: tag it net:"maxlen=N", or net:"-"`)
	}
	c.open = append(c.open, t)
	p, err := c.sequence(t, at)
	c.open = c.open[:len(c.open)-1]
	if err != nil {
		return err
	}
	// Every element must cost a bit, so that a short packet cannot claim a long slice.
	if p.element.leaves() == 0 {
		return at.errorf(`is a slice whose elements send nothing: use a count, or tag it net:"-"`)
	}
	p.shape, p.limit = slice, int(at.sliceLimit.number)
	return l.addPart(at, p)
}

// sequence compiles the element of an array or a slice into a layout of its own.
func (c *compiler) sequence(t reflect.Type, at place) (part, error) {
	at = at.element("", 0)
	element := &Layout{name: at.name(), typ: t.Elem()}
	err := c.value(element, t.Elem(), at)
	bytes := t.Elem().Kind() == reflect.Uint8 && len(element.fields) == 1 && !element.fields[0].Ranged
	return part{typ: t, element: element, bytes: bytes, memory: newMemory(t.Elem())}, err
}

func (l *Layout) addPart(at place, p part) error {
	p.name, p.offset = at.name(), at.offset
	misplaced := at.tags[keyWith] != nil
	if p.element != nil {
		l.hasRefs = l.hasRefs || p.element.hasRefs
		misplaced = misplaced || slices.ContainsFunc(p.element.fields, func(f Field) bool { return f.Pulse || f.With != "" || f.Rate != "" })
	}
	if misplaced {
		return at.errorf("cannot hold a pulse, with or rate tag: use plain fields, or an array of at most %d values", maxUnrolled)
	}
	l.tail = append(l.tail, p)
	return nil
}
