package layout

import (
	"reflect"
	"sync"
	"unsafe"
)

// sliceHeader is any slice. Its data is a real pointer, so the collector sees writes to it.
type sliceHeader struct {
	data     unsafe.Pointer
	len, cap int
}

// memory copies, clears and lends values of one type, without hiding their pointers from the collector.
type memory struct {
	typ      reflect.Type
	size     uintptr
	pointers bool
	spare    sync.Pool // of unsafe.Pointer, each to a zero value
}

func newMemory(t reflect.Type) *memory {
	m := &memory{typ: t, size: t.Size(), pointers: hasPointers(t)}
	m.spare.New = func() any { return reflect.New(t).UnsafePointer() }
	return m
}

func (m *memory) index(first unsafe.Pointer, i int) unsafe.Pointer {
	return unsafe.Add(first, uintptr(i)*m.size)
}

func (m *memory) bytes(p unsafe.Pointer) []byte { return unsafe.Slice((*byte)(p), m.size) }

func (m *memory) copy(dst, src unsafe.Pointer) {
	if m.pointers {
		reflect.NewAt(m.typ, dst).Elem().Set(reflect.NewAt(m.typ, src).Elem())
	} else {
		copy(m.bytes(dst), m.bytes(src))
	}
}

func (m *memory) clear(p unsafe.Pointer) {
	if m.pointers {
		reflect.NewAt(m.typ, p).Elem().SetZero()
	} else {
		clear(m.bytes(p))
	}
}

func (m *memory) borrow() unsafe.Pointer { return m.spare.Get().(unsafe.Pointer) }

func (m *memory) release(p unsafe.Pointer) {
	m.clear(p)
	m.spare.Put(p)
}

func hasPointers(t reflect.Type) bool {
	switch t.Kind() {
	case reflect.Array:
		return hasPointers(t.Elem())
	case reflect.Struct:
		for i := range t.NumField() {
			f := t.Field(i)
			if hasPointers(f.Type) {
				return true
			}
		}
		return false
	}
	return t.Kind() > reflect.Complex128 // the kinds up to here are bools and numbers
}
