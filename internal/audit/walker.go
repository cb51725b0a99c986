package audit

import (
	"bytes"
	"fmt"
	"hash/fnv"
	"math"
	"reflect"
	"strings"
	"sync"
	"unsafe"

	arche "github.com/mlange-42/arche/ecs"
)

// maxDepth stops a walk of a long or cyclic chain of pointers.
const maxDepth = 64

var entityType = reflect.TypeFor[arche.Entity]()

// flatStructs caches isFlat, by struct type.
var flatStructs sync.Map

// isFlat reports whether a value of t holds no pointers, so that its bytes are all there is to it.
func isFlat(t reflect.Type) bool {
	switch t.Kind() {
	case reflect.Array:
		return isFlat(t.Elem())
	case reflect.Struct:
		if flat, ok := flatStructs.Load(t); ok {
			return flat.(bool)
		}
		flat := true
		for i := range t.NumField() {
			flat = flat && isFlat(t.Field(i).Type)
		}
		flatStructs.Store(t, flat)
		return flat
	}
	return t.Kind() <= reflect.Complex128
}

func bytesAt(p unsafe.Pointer, size int) []byte { return unsafe.Slice((*byte)(p), size) }

func sameBytes(a, b unsafe.Pointer, size int) bool {
	return bytes.Equal(bytesAt(a, size), bytesAt(b, size))
}

// stepCost is the number of bytes that could be copied in the time that a walker takes to visit one value.
const stepCost = 64

// walker copies, compares and hashes values of one root type, unexported fields included. It follows a pointer only to
// a type of the root's package, an unnamed or basic type, or one such as math/rand's. Any other may be a socket, a
// lock or the world itself, so a copy shares it with the original.
type walker struct {
	// rootPackage is the package of the root type.
	rootPackage string
	// seen has the pointers that have been followed, so that a cycle ends.
	seen map[unsafe.Pointer]reflect.Value
	// cost is the bytes that unshare has copied, plus stepCost for each value that it has visited.
	cost int
}

func newWalker(root reflect.Type) *walker { return &walker{rootPackage: root.PkgPath()} }

func (w *walker) follows(pointer reflect.Value) bool {
	pkg := pointer.Type().Elem().PkgPath()
	return !pointer.IsNil() && (pkg == "" || pkg == w.rootPackage || strings.HasPrefix(pkg, "math/"))
}

// remember stores a value for a pointer, and returns it. If the pointer has one already, it returns that and true.
func (w *walker) remember(pointer, with reflect.Value) (reflect.Value, bool) {
	if before, found := w.seen[pointer.UnsafePointer()]; found && before.Type() == with.Type() {
		return before, true
	}
	if w.seen == nil {
		w.seen = map[unsafe.Pointer]reflect.Value{}
	}
	w.seen[pointer.UnsafePointer()] = with
	return with, false
}

// settableField returns a field of an addressable struct as if it were exported.
func settableField(v reflect.Value, i int) reflect.Value {
	f := v.Field(i)
	return reflect.NewAt(f.Type(), f.Addr().UnsafePointer()).Elem()
}

// addressable returns a shallow copy of v whose address can be taken.
func addressable(v reflect.Value) reflect.Value {
	held := reflect.New(v.Type()).Elem()
	held.Set(v)
	return held
}

// unshare turns the shallow copy v into a deep one.
func (w *walker) unshare(v reflect.Value, depth int) {
	w.cost += stepCost
	depth++
	if depth > maxDepth || isFlat(v.Type()) {
		return
	}
	switch v.Kind() {
	case reflect.Struct:
		for i := range v.NumField() {
			w.unshare(settableField(v, i), depth)
		}
	case reflect.Slice, reflect.Array:
		if v.Kind() == reflect.Slice && !v.IsNil() {
			own := reflect.MakeSlice(v.Type(), v.Len(), v.Len())
			reflect.Copy(own, v)
			v.Set(own)
			w.cost += v.Len() * int(v.Type().Elem().Size())
		}
		if isFlat(v.Type().Elem()) {
			return
		}
		for i := range v.Len() {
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
			w.cost += int(value.Type().Size())
		}
		v.Set(own)
	case reflect.Pointer:
		if !w.follows(v) {
			return
		}
		own, again := w.remember(v, reflect.New(v.Type().Elem()))
		if !again {
			own.Elem().Set(v.Elem())
			w.cost += int(v.Type().Elem().Size())
			w.unshare(own.Elem(), depth)
		}
		v.Set(own)
	case reflect.Interface:
		if !v.IsNil() {
			own := addressable(v.Elem())
			w.cost += int(own.Type().Size())
			w.unshare(own, depth)
			v.Set(own)
		}
	}
}

func joinPath(path, name string) string {
	if path == "" {
		return name
	}
	return path + "." + name
}

// differences calls found with the path of each field in which a and b differ. Both must be addressable.
// A path has no indexes or keys, so a change to any element is named by its slice, array or map.
func (w *walker) differences(a, b reflect.Value, path string, depth int, found func(path string)) {
	depth++
	if depth > maxDepth {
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
			w.differences(settableField(a, i), settableField(b, i), joinPath(path, a.Type().Field(i).Name), depth, found)
		}
	case reflect.Slice, reflect.Array:
		same = a.Len() == b.Len()
		if same {
			w.elementDifferences(a, b, path, depth, found)
		}
	case reflect.Map:
		same = a.Len() == b.Len()
		for key, value := range a.Seq2() {
			other := b.MapIndex(key)
			same = same && other.IsValid()
			if same {
				w.differences(addressable(value), addressable(other), path, depth, found)
			}
		}
	case reflect.Pointer:
		if !w.follows(a) || b.IsNil() {
			same = a.UnsafePointer() == b.UnsafePointer()
		} else if _, again := w.remember(a, a); !again {
			w.differences(a.Elem(), b.Elem(), path, depth, found)
		}
	case reflect.Interface:
		same = a.IsNil() == b.IsNil() && (a.IsNil() || a.Elem().Type() == b.Elem().Type())
		if same && !a.IsNil() {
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

// elementDifferences is differences for two slices or arrays of one length. It skips the stretches whose bytes are equal.
func (w *walker) elementDifferences(a, b reflect.Value, path string, depth int, found func(path string)) {
	const stretchBytes = 4096
	flat, size := isFlat(a.Type().Elem()), int(a.Type().Elem().Size())
	stretch := max(1, stretchBytes/max(1, size))
	for from := 0; from < a.Len(); from += stretch {
		to := min(from+stretch, a.Len())
		if flat && sameBytes(a.Index(from).Addr().UnsafePointer(), b.Index(from).Addr().UnsafePointer(), (to-from)*size) {
			continue
		}
		for i := from; i < to; i++ {
			w.differences(a.Index(i), b.Index(i), path, depth, found)
		}
	}
}

// fingerprint hashes a value so that two processes agree on it. Entity handles differ between worlds, and are left out.
func (w *walker) fingerprint(v reflect.Value, depth int) (sum uint64) {
	depth++
	if depth > maxDepth || v.Type() == entityType {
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
			if _, again := w.remember(v, v); !again {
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
		eachField(settableField(v, i), joinPath(path, v.Type().Field(i).Name), visit)
	}
}
