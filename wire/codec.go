package wire

import (
	"maps"
	"reflect"
	"sync"
	"unsafe"

	"github.com/archenet/archenet/internal/layout"
)

// Codec writes and reads values of T as their net tags describe. It is safe for concurrent use.
// It allocates only to read a string or a slice that differs from the one already there.
type Codec[T any] layout.Layout

// Option tells [Compile] something that a type's own tags cannot.
type Option func(*options)

type options layout.Options

// Tags gives net tags by field path, such as "X" or "Body.Pos", in place of the fields' own.
// The path "" is the whole type. A path has no indices: "Points.X" is the X of every point.
// An unknown path is an error.
func Tags(tags map[string]string) Option {
	tags = maps.Clone(tags)
	return func(o *options) { maps.Copy(o.Tags, tags) }
}

// Reference declares that R, a type of 8 bytes with no pointers, is a handle to something outside the value.
// A [Codec] sends its raw bytes as a varint.
func Reference[R any]() Option {
	return func(o *options) { o.References = append(o.References, reflect.TypeFor[R]()) }
}

// Ignore skips every field of type R, embedded or not.
func Ignore[R any]() Option {
	return func(o *options) { o.Ignored = append(o.Ignored, reflect.TypeFor[R]()) }
}

// Compile builds the codec for T. If T cannot be sent or has a bad tag, the error names the field and the fix.
func Compile[T any](opts ...Option) (*Codec[T], error) {
	o := options{Tags: map[string]string{}, OwnCodec: findMarshaler}
	for _, apply := range opts {
		apply(&o)
	}
	l, err := layout.Compile(reflect.TypeFor[T](), layout.Options(o))
	return (*Codec[T])(l), err
}

// Write writes v, quantised by its tags. Each clamp counts in w, at the bit where v starts.
func (c *Codec[T]) Write(w *Writer, v *T) {
	writeValue((*layout.Layout)(c), w, unsafe.Pointer(v), layout.Quantized)
}

// WriteExact writes v without quantising it. Strings and slices are still cut at their maxlen.
func (c *Codec[T]) WriteExact(w *Writer, v *T) {
	writeValue((*layout.Layout)(c), w, unsafe.Pointer(v), layout.Exact)
}

// Read reads what Write wrote. An error leaves v untouched, and sticks in r.
func (c *Codec[T]) Read(r *Reader, v *T) error {
	return readValue((*layout.Layout)(c), r, unsafe.Pointer(v), layout.Quantized)
}

// ReadExact reads what WriteExact wrote. An error leaves v untouched, and sticks in r.
func (c *Codec[T]) ReadExact(r *Reader, v *T) error {
	return readValue((*layout.Layout)(c), r, unsafe.Pointer(v), layout.Exact)
}

// A wordBuffer holds a value's words on their way between memory and bits.
type wordBuffer struct {
	words   []uint64
	writer  *Writer
	context layout.Context
}

var wordBuffers = sync.Pool{New: func() any {
	s := &wordBuffer{}
	s.context.Clamped = func(string) { s.writer.countClamp() }
	return s
}}

func writeValue(l *layout.Layout, w *Writer, p unsafe.Pointer, form layout.Form) {
	s := wordBuffers.Get().(*wordBuffer)
	s.writer = w
	s.words = l.Append(s.words[:0], p, form, &s.context)
	l.Write(w, s.words, form)
	s.writer = nil
	wordBuffers.Put(s)
}

func readValue(l *layout.Layout, r *Reader, p unsafe.Pointer, form layout.Form) (err error) {
	s := wordBuffers.Get().(*wordBuffer)
	s.words, err = l.Read(r, s.words[:0], form)
	if err == nil {
		l.StoreAll(p, s.words, form, nil)
	}
	wordBuffers.Put(s)
	r.Fail(err)
	return err
}
