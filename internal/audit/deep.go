package audit

import (
	"fmt"
	"hash/fnv"
	"math"
	"reflect"
	"strings"
	"unsafe"

	arche "github.com/mlange-42/arche/ecs"
)

// maxDepth stops a walk of a long or cyclic chain of pointers.
const maxDepth = 64

var entityType = reflect.TypeFor[arche.Entity]()

// isFlat reports whether a value of t is just its own bytes.
func isFlat(t reflect.Type) bool {
	switch t.Kind() {
	case reflect.Array:
		return isFlat(t.Elem())
	case reflect.Struct:
		for i := range t.NumField() {
			if !isFlat(t.Field(i).Type) {
				return false
			}
		}
		return true
	}
	return t.Kind() <= reflect.Complex128
}

func bytesAt(p unsafe.Pointer, t reflect.Type) []byte { return unsafe.Slice((*byte)(p), t.Size()) }

// walker copies and compares values of one root type, unexported fields included. It follows a pointer only to
// the game's own data: anything else may be a socket, a lock or the world itself, and stays shared.
type walker struct {
	home string
	seen map[unsafe.Pointer]reflect.Value
}

func newWalker(root reflect.Type) *walker { return &walker{home: root.PkgPath()} }

func (w *walker) follows(pointer reflect.Value) bool {
	pkg := pointer.Type().Elem().PkgPath()
	return !pointer.IsNil() && (pkg == "" || pkg == w.home || strings.HasPrefix(pkg, "math/"))
}

// visit notes a pointer, and returns what was noted with it before.
func (w *walker) visit(pointer, with reflect.Value) (reflect.Value, bool) {
	if before, found := w.seen[pointer.UnsafePointer()]; found && before.Type() == with.Type() {
		return before, true
	}
	if w.seen == nil {
		w.seen = map[unsafe.Pointer]reflect.Value{}
	}
	w.seen[pointer.UnsafePointer()] = with
	return with, false
}

// field returns a field of an addressable struct as if it were exported.
func field(v reflect.Value, i int) reflect.Value {
	f := v.Field(i)
	return reflect.NewAt(f.Type(), f.Addr().UnsafePointer()).Elem()
}

func addressable(v reflect.Value) reflect.Value {
	held := reflect.New(v.Type()).Elem()
	held.Set(v)
	return held
}

// unshare gives v, a shallow copy, memory of its own.
func (w *walker) unshare(v reflect.Value, depth int) {
	if depth++; depth > maxDepth || isFlat(v.Type()) {
		return
	}
	switch v.Kind() {
	case reflect.Struct:
		for i := range v.NumField() {
			w.unshare(field(v, i), depth)
		}
	case reflect.Slice, reflect.Array:
		if v.Kind() == reflect.Slice && !v.IsNil() {
			own := reflect.MakeSlice(v.Type(), v.Len(), v.Len())
			reflect.Copy(own, v)
			v.Set(own)
		}
		for i := 0; i < v.Len() && !isFlat(v.Type().Elem()); i++ {
			w.unshare(v.Index(i), depth)
		}
	case reflect.Map:
		if v.IsNil() {
			return
		}
		own := reflect.MakeMapWithSize(v.Type(), v.Len())
		for key, value := range v.Seq2() {
			value = addressable(value)
			w.unshare(value, depth)
			own.SetMapIndex(key, value)
		}
		v.Set(own)
	case reflect.Pointer:
		if !w.follows(v) {
			return
		}
		own, again := w.visit(v, reflect.New(v.Type().Elem()))
		if !again {
			own.Elem().Set(v.Elem())
			w.unshare(own.Elem(), depth)
		}
		v.Set(own)
	case reflect.Interface:
		if !v.IsNil() {
			own := addressable(v.Elem())
			w.unshare(own, depth)
			v.Set(own)
		}
	}
}

func join(path, name string) string {
	if path == "" {
		return name
	}
	return path + "." + name
}

// differences calls found with the path of each field in which the addressable a and b differ. Elements are not told apart.
func (w *walker) differences(a, b reflect.Value, path string, depth int, found func(path string)) {
	if depth++; depth > maxDepth {
		return
	}
	same := true
	switch a.Kind() {
	case reflect.Struct:
		if a.Type() == entityType {
			same = a.Equal(b)
			break
		}
		for i := range a.NumField() {
			w.differences(field(a, i), field(b, i), join(path, a.Type().Field(i).Name), depth, found)
		}
	case reflect.Slice, reflect.Array:
		same = a.Len() == b.Len()
		for i := 0; same && i < a.Len(); i++ {
			w.differences(a.Index(i), b.Index(i), path, depth, found)
		}
	case reflect.Map:
		same = a.Len() == b.Len()
		for key, value := range a.Seq2() {
			other := b.MapIndex(key)
			if same = same && other.IsValid(); same {
				w.differences(addressable(value), addressable(other), path, depth, found)
			}
		}
	case reflect.Pointer:
		if !w.follows(a) || b.IsNil() {
			same = a.UnsafePointer() == b.UnsafePointer()
		} else if _, again := w.visit(a, a); !again {
			w.differences(a.Elem(), b.Elem(), path, depth, found)
		}
	case reflect.Interface:
		if same = a.IsNil() == b.IsNil() && (a.IsNil() || a.Elem().Type() == b.Elem().Type()); same && !a.IsNil() {
			w.differences(addressable(a.Elem()), addressable(b.Elem()), path, depth, found)
		}
	case reflect.Float32, reflect.Float64:
		same = math.Float64bits(a.Float()) == math.Float64bits(b.Float())
	case reflect.Func:
	default:
		same = a.Equal(b)
	}
	if !same {
		found(path)
	}
}

// fingerprint hashes a value so that two processes agree on it. Entity handles differ between worlds, and are left out.
func (w *walker) fingerprint(v reflect.Value, depth int) (sum uint64) {
	if depth++; depth > maxDepth || v.Type() == entityType {
		return 0
	}
	const prime = 1099511628211
	switch v.Kind() {
	case reflect.Struct:
		for i := range v.NumField() {
			sum = sum*prime + w.fingerprint(v.Field(i), depth)
		}
	case reflect.Slice, reflect.Array:
		for i := range v.Len() {
			sum = sum*prime + w.fingerprint(v.Index(i), depth)
		}
	case reflect.Map:
		for key, value := range v.Seq2() {
			sum += (w.fingerprint(key, depth) | 1) * (w.fingerprint(value, depth) | 1)
		}
	case reflect.Pointer:
		if w.follows(v) {
			if _, again := w.visit(v, v); !again {
				sum = w.fingerprint(v.Elem(), depth)
			}
		}
	case reflect.Interface:
		if !v.IsNil() {
			sum = w.fingerprint(v.Elem(), depth)
		}
	case reflect.Func, reflect.Chan, reflect.UnsafePointer:
	default:
		hash := fnv.New64a()
		fmt.Fprint(hash, v)
		sum = hash.Sum64()
	}
	return sum
}

// eachField visits the fields of a struct, and those of the structs within it. Any other value is its own one field.
func eachField(v reflect.Value, path string, visit func(path string, v reflect.Value)) {
	if v.Kind() != reflect.Struct || v.Type() == entityType {
		visit(path, v)
		return
	}
	for i := range v.NumField() {
		eachField(field(v, i), join(path, v.Type().Field(i).Name), visit)
	}
}
