package layout

import (
	"fmt"
	"maps"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
)

// maxUnrolled is the most leaves that an array may have and still be flattened. A longer one goes in the tail.
const maxUnrolled = 64

// Options is what [Compile] needs to know besides the type and its own tags.
type Options struct {
	// Tags replace the net tags of the fields at these paths, which are written without array indexes.
	// The path "" is the whole type.
	Tags map[string]string
	// References are types of 8 bytes, without pointers, that name something outside the value.
	References []reflect.Type
	// Ignored are types that add no words, as if they were tagged net:"-".
	Ignored []reflect.Type
	// OwnCodec returns the codec that a type has of its own, or nil. Its error is put after the field's name, so it
	// should start with a verb.
	OwnCodec func(reflect.Type) (OwnCodec, error)
}

// compiler walks a type, and adds each leaf that it finds to a layout.
type compiler struct {
	Options
	// taggablePaths are the paths that Options.Tags may name.
	taggablePaths map[string]bool
	// enclosingSlices are the slices and maps being compiled. Pointers are refused, so a type can only contain itself through one.
	enclosingSlices []reflect.Type
	renames         []rename
}

// Compile builds the layout of t. An error names the field, the cause and the fix.
func Compile(t reflect.Type, options Options) (*Layout, error) {
	root := location{root: t.Name()}
	if root.root == "" {
		root.root = t.String()
	}
	for _, r := range options.References {
		if r.Size() != 8 || HasPointers(r) {
			return nil, root.errorf("cannot use %v as a reference: use a type of 8 bytes that holds no pointer", r)
		}
	}
	c := compiler{Options: options, taggablePaths: map[string]bool{}}
	l := &Layout{name: root.root, typ: t}
	if err := c.compileTagged(l, t, root, "", true); err != nil {
		return nil, err
	}
	for _, path := range slices.Sorted(maps.Keys(c.Tags)) {
		if !c.taggablePaths[path] {
			return nil, fmt.Errorf("%s is given a tag, but is not a field that can take one: use one of %q",
				joinPath(l.name, path), slices.Sorted(maps.Keys(c.taggablePaths)))
		}
	}
	for i := range l.fields {
		if f := &l.fields[i]; f.With != "" && !l.findPulse(f) {
			return nil, fmt.Errorf(`%s has with=%s, which names no pulse in %s: give the name or the path of a bool tagged net:"pulse"`, f.Name, f.With, l.name)
		}
	}
	l.shareRenames(c.renames)
	return l, nil
}

// findPulse gives f.With the whole path of the pulse that it names, and reports whether there is one.
func (l *Layout) findPulse(f *Field) bool {
	for _, path := range f.Resolve(f.With) {
		if slices.ContainsFunc(l.fields, func(p Field) bool { return p.Pulse && p.Path == path }) {
			f.With = path
			return true
		}
	}
	return false
}

// compileTagged compiles a struct field, or the whole type. Its tag applies to every leaf within it, and each item of
// the tag must suit at least one.
func (c *compiler) compileTagged(l *Layout, t reflect.Type, at location, tag string, exported bool) error {
	for _, path := range at.tagPaths() {
		c.taggablePaths[path] = true
		if given, ok := c.Tags[path]; ok {
			tag = given
		}
	}
	tag = strings.TrimSpace(tag)
	if tag == "-" || slices.Contains(c.Ignored, t) {
		return nil
	}
	if !exported {
		return at.errorf(`is unexported, so it cannot be sent: export it, tag it net:"-", or give its struct MarshalWire and UnmarshalWire methods`)
	}
	own, err := parseTag(tag)
	if err != nil {
		return at.errorf("%w", err)
	}
	if was := own[keyWas]; was != nil && at.depth > 0 && at.embedding == nil {
		c.renames = append(c.renames, rename{at.path, strings.Split(was.markUsed().text, "|")})
	}
	for k, s := range own {
		if s != nil {
			s.depth, s.overrides = at.depth, at.tags[k]
			at.tags[k] = s
		}
	}
	if err := c.compileValue(l, t, at); err != nil {
		return err
	}
	for k, s := range own {
		if s != nil && !s.used {
			return at.errorf("has the tag %q, which applies to nothing in a %v: remove it, or put it on %s", s.source, t, keys[k].needs)
		}
	}
	return nil
}

// compileValue adds the leaves of a value of type t to l.
func (c *compiler) compileValue(l *Layout, t reflect.Type, at location) error {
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
			return l.addTailField(at, tailField{kind: codecKind, codec: codec, memory: newTypedMemory(t)})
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
		if s := at.tags[keyMaxLen]; s != nil && s != at.sliceMaxLen {
			limit = int(s.markUsed().number)
		}
		return l.addString(at, limit)
	case reflect.Struct:
		return c.compileStruct(l, t, at)
	case reflect.Array:
		return c.compileArray(l, t, at)
	case reflect.Slice:
		return c.compileSlice(l, t, at)
	case reflect.Map:
		return c.compileMap(l, t, at)
	}
	return at.errorf(`%s, or tag it net:"-"`, whyUnsupported(t))
}

// whyUnsupported returns the text of an error that says why t cannot be sent, and what to use instead.
func whyUnsupported(t reflect.Type) string {
	switch t.Kind() {
	case reflect.Pointer, reflect.UnsafePointer, reflect.Uintptr:
		return "is a pointer, which means nothing to another process: hold the value itself or an entity"
	case reflect.Interface:
		return "is an interface, which has no fixed layout: use a concrete type"
	case reflect.Complex64, reflect.Complex128:
		return "is a complex number, which has no form on the wire: use two floats"
	}
	return fmt.Sprintf("is a %v, which is not data: move it elsewhere", t.Kind())
}

// isReference reports whether t is one of Options.References, or is defined from one, as in "type Target ecs.Entity".
// Only a struct with unexported fields can be recognised so, because no unrelated type converts to it.
func (c *compiler) isReference(t reflect.Type) bool {
	return slices.ContainsFunc(c.References, func(r reflect.Type) bool {
		return t == r || r.Kind() == reflect.Struct && !r.Field(0).IsExported() && t.Kind() == reflect.Struct && t.ConvertibleTo(r)
	})
}

// isQuaternion reports whether t is four float32 values under a quat tag, with no step tag further in.
func (c *compiler) isQuaternion(t reflect.Type, at location) bool {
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

// malformedTag matches what was meant as a net tag, such as net:min=0 or Net: "min=0". reflect would ignore those.
var malformedTag = regexp.MustCompile(`(?i)(^|["\s,;])net\s*[:=]`)

func (c *compiler) compileStruct(l *Layout, t reflect.Type, at location) error {
	for i := range t.NumField() {
		f, inner := t.Field(i), at.field(t, i)
		if f.Name == "_" {
			continue
		}
		tag, ok := f.Tag.Lookup("net")
		if !ok && malformedTag.MatchString(string(f.Tag)) {
			return inner.errorf("has the malformed tag `%s`: write net:\"...\", with a space between it and other tags", f.Tag)
		}
		// The exported fields of an embedded struct are visible even if its type is not.
		exported := f.IsExported() || f.Anonymous && f.Type.Kind() == reflect.Struct
		if err := c.compileTagged(l, f.Type, inner, tag, exported); err != nil {
			return err
		}
	}
	return nil
}

func (c *compiler) compileArray(l *Layout, t reflect.Type, at location) error {
	tf, err := c.compileElement(t, at)
	if err != nil || tf.element.leafCount() == 0 {
		return err
	}
	if t.Len()*tf.element.leafCount() > maxUnrolled {
		tf.kind, tf.limit = arrayKind, t.Len()
		return l.addTailField(at, tf)
	}
	for i := range t.Len() {
		if err := c.compileValue(l, t.Elem(), at.element(strconv.Itoa(i), at.offset+uintptr(i)*t.Elem().Size())); err != nil {
			return err
		}
	}
	return nil
}

func (c *compiler) compileSlice(l *Layout, t reflect.Type, at location) error {
	if slices.Contains(c.enclosingSlices, t) {
		return at.errorf(`is recursive, so its size has no bound: use a flat slice with indices, or tag it net:"-"`)
	}
	at.sliceMaxLen = at.tags[keyMaxLen].markUsed()
	if at.sliceMaxLen == nil {
		return at.unbounded("slice")
	}
	c.enclosingSlices = append(c.enclosingSlices, t)
	tf, err := c.compileElement(t, at)
	c.enclosingSlices = c.enclosingSlices[:len(c.enclosingSlices)-1]
	if err != nil {
		return err
	}
	// Every element must cost a bit, so that a short message cannot claim a long slice. Snapshots have runs, so an
	// EditReader counts memory instead.
	if tf.element.leafCount() == 0 {
		return at.errorf(`is a slice whose elements send nothing: use a count, or tag it net:"-"`)
	}
	tf.kind, tf.limit = sliceKind, int(at.sliceMaxLen.number)
	return l.addTailField(at, tf)
}

func (c *compiler) compileMap(l *Layout, t reflect.Type, at location) error {
	key := reflect.Zero(t.Key())
	if !key.CanInt() && !key.CanUint() && key.Kind() != reflect.String || key.Kind() == reflect.Uintptr {
		return at.errorf(`is a map with keys of type %v, which have no order on the wire: use integers or strings, or tag it net:"-"`, t.Key())
	}
	if slices.Contains(c.enclosingSlices, t) {
		return at.errorf(`is recursive, so its size has no bound: use a flat map with keys, or tag it net:"-"`)
	}
	at.sliceMaxLen = at.tags[keyMaxLen].markUsed()
	if at.sliceMaxLen == nil {
		return at.unbounded("map")
	}
	entry := reflect.StructOf([]reflect.StructField{{Name: "Key", Type: t.Key()}, {Name: "Value", Type: t.Elem()}})
	valueAt := at.element("", entry.Field(1).Offset)
	element := &Layout{name: valueAt.name(), typ: entry}

	// No tag reaches a key, since rounding or clamping could make two keys equal.
	keyAt := location{root: at.root, path: valueAt.path + keySuffix}
	var err error
	switch {
	case key.CanInt():
		err = element.addInteger(Int, t.Key(), keyAt)
	case key.CanUint():
		err = element.addInteger(Uint, t.Key(), keyAt)
	default:
		err = element.addString(keyAt, defaultStringLength)
	}
	if err != nil {
		return err
	}
	c.enclosingSlices = append(c.enclosingSlices, t)
	err = c.compileValue(element, t.Elem(), valueAt)
	c.enclosingSlices = c.enclosingSlices[:len(c.enclosingSlices)-1]
	if err != nil {
		return err
	}
	return l.addTailField(at, tailField{
		kind: mapKind, limit: int(at.sliceMaxLen.number), typ: t, element: element, memory: newTypedMemory(entry), gathered: new(sync.Pool),
	})
}

// byteLayout is that of a string's elements.
var byteLayout = &Layout{fields: []Field{newField(Uint, 8, location{})}}

func (l *Layout) addString(at location, limit int) error {
	return l.addTailField(at, tailField{kind: stringKind, limit: limit, element: byteLayout, bytes: true})
}

// compileElement returns the tail field of an array or a slice, whose element gets a layout of its own.
func (c *compiler) compileElement(t reflect.Type, at location) (tailField, error) {
	at = at.element("", 0)
	element := &Layout{name: at.name(), typ: t.Elem()}
	err := c.compileValue(element, t.Elem(), at)
	bytes := t.Elem().Kind() == reflect.Uint8 && len(element.fields) == 1 && !element.fields[0].Ranged
	return tailField{typ: t, element: element, bytes: bytes, memory: newTypedMemory(t.Elem())}, err
}

// addTailField appends tf to the tail. It refuses the tags that only work on fixed words.
func (l *Layout) addTailField(at location, tf tailField) error {
	tf.name, tf.path, tf.offset = at.name(), at.path, at.offset
	misplaced := at.tags[keyWith] != nil
	if tf.kind != stringKind && tf.kind != codecKind {
		tf.hasStringKeys = tf.kind == mapKind && tf.element.hasStringKey()
		tf.sizeUp()
		l.hasLarge = l.hasLarge || tf.isLarge(tf.limit) || tf.element.hasLarge
		l.hasRefs = l.hasRefs || tf.element.hasRefs
		misplaced = misplaced || slices.ContainsFunc(tf.element.fields, func(f Field) bool { return f.Pulse || f.With != "" || f.Rate != "" })
	}
	if misplaced {
		return at.errorf("cannot hold a pulse, with or rate tag: use plain fields, or an array of at most %d values", maxUnrolled)
	}
	l.tail = append(l.tail, tf)
	return nil
}
