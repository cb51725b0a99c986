package layout

import (
	"reflect"
	"sync"
	"unsafe"
)

// sliceHeader has the memory layout of any slice. Unlike in reflect.SliceHeader, data is a pointer, so the garbage
// collector sees writes to it.
type sliceHeader struct {
	data     unsafe.Pointer
	len, cap int
}

// typedMemory copies, clears and pools values of one type, given their addresses. For a type with pointers it uses
// reflect, so that the garbage collector sees the writes.
type typedMemory struct {
	typ      reflect.Type
	size     uintptr
	pointers bool
	// pool holds unsafe.Pointers to zero values.
	pool sync.Pool
}

func newTypedMemory(t reflect.Type) *typedMemory {
	m := &typedMemory{typ: t, size: t.Size(), pointers: HasPointers(t)}
	m.pool.New = func() any { return reflect.New(t).UnsafePointer() }
	return m
}

// element returns the address of value i of an array that starts at first.
func (m *typedMemory) element(first unsafe.Pointer, i int) unsafe.Pointer {
	return unsafe.Add(first, uintptr(i)*m.size)
}

func (m *typedMemory) bytes(p unsafe.Pointer) []byte { return unsafe.Slice((*byte)(p), m.size) }

func (m *typedMemory) copy(dst, src unsafe.Pointer) {
	if m.pointers {
		reflect.NewAt(m.typ, dst).Elem().Set(reflect.NewAt(m.typ, src).Elem())
	} else {
		copy(m.bytes(dst), m.bytes(src))
	}
}

func (m *typedMemory) clear(p unsafe.Pointer) {
	if m.pointers {
		reflect.NewAt(m.typ, p).Elem().SetZero()
	} else {
		clear(m.bytes(p))
	}
}

// borrow returns a zero value to use as scratch space. Give it back with release.
func (m *typedMemory) borrow() unsafe.Pointer { return m.pool.Get().(unsafe.Pointer) }

func (m *typedMemory) release(p unsafe.Pointer) {
	m.clear(p)
	m.pool.Put(p)
}

// HasPointers reports whether the memory of a type holds any.
func HasPointers(t reflect.Type) bool {
	switch t.Kind() {
	case reflect.Array:
		return HasPointers(t.Elem())
	case reflect.Struct:
		for i := range t.NumField() {
			f := t.Field(i)
			if HasPointers(f.Type) {
				return true
			}
		}
		return false
	}
	return t.Kind() > reflect.Complex128 // the kinds up to here are bools and numbers
}
