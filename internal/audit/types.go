package audit

import (
	"reflect"
	"slices"
	"strings"
	"unsafe"

	arche "github.com/mlange-42/arche/ecs"

	"github.com/archenet/archenet/ecs"
	"github.com/archenet/archenet/internal/state"
)

// typeInfo is a component or a resource of the live world, marked or not.
type typeInfo struct {
	reflected reflect.Type
	// index is the type's position in Auditor.components or Auditor.resources.
	index int
	// id is a component's ID in the live world, and resourceID a resource's.
	id         arche.ID
	resourceID arche.ResID
	// marked is nil unless the game has marked the type.
	marked *state.Component

	isResource, isRelation bool
	// flat types hold no pointers, so they are copied and compared as bytes.
	flat bool
	// builtin types are archenet's own, and local ones are declared Local. A write to either is no finding.
	builtin, local bool
}

var module = strings.TrimSuffix(reflect.TypeFor[ecs.Tick]().PkgPath(), "/ecs")

func (a *Auditor) newTypeInfo(t reflect.Type, isResource bool) *typeInfo {
	folder, inModule := strings.CutPrefix(t.PkgPath(), module)
	// A type that a package defines under its own internal folder counts as that package's.
	if owner, _, _ := strings.Cut(folder, "/internal/"); owner != "" {
		folder = owner
	}
	info := &typeInfo{
		reflected: t, isResource: isResource, flat: isFlat(t), local: a.config.Local[t],
		builtin: inModule && slices.Contains([]string{"", "/ecs", "/inputlog", "/replication", "/prediction", "/internal/pin", "/internal/drawn", "/internal/simulation", "/internal/ownership"}, folder),
	}
	for _, c := range a.live.Components {
		if c.Type.Type == t && c.Resource == isResource {
			info.marked = c
		}
	}
	return info
}

func (t *typeInfo) name() string {
	if t.reflected.Name() == "" {
		return t.reflected.String()
	}
	return t.reflected.Name()
}

func (t *typeInfo) valueAt(p unsafe.Pointer) reflect.Value {
	return reflect.NewAt(t.reflected, p).Elem()
}

// differences calls found with each field in which two values differ. If one is nil, it names the type as a whole.
func (t *typeInfo) differences(a, b unsafe.Pointer, found func(field subject)) {
	switch {
	case a == nil || b == nil:
		if a != b {
			found(subject{t.name(), ""})
		}
	case !t.flat || !sameBytes(a, b, int(t.reflected.Size())):
		newWalker(t.reflected).differences(t.valueAt(a), t.valueAt(b), "", 0, func(path string) { found(subject{t.name(), path}) })
	}
}

// listTypes adds the types that the live world has registered since the last call.
func (a *Auditor) listTypes() {
	w := a.live.World
	for _, id := range arche.ComponentIDs(w)[len(a.components):] {
		info, _ := arche.ComponentInfo(w, id)
		t := a.newTypeInfo(info.Type, false)
		t.index, t.id, t.isRelation = len(a.components), id, info.IsRelation
		a.components = append(a.components, t)
	}
	for _, id := range arche.ResourceIDs(w)[len(a.resources):] {
		reflected, _ := arche.ResourceType(w, id)
		t := a.newTypeInfo(reflected, true)
		t.index, t.resourceID = len(a.resources), id
		a.resources = append(a.resources, t)
		a.resourceBlocks = append(a.resourceBlocks, &block{typeInfo: t})
	}
	for _, b := range a.resourceBlocks {
		if live := a.liveResource(b.typeInfo); live != b.live {
			*b = block{typeInfo: b.typeInfo, live: live}
		}
	}
}

// liveResource returns the resource's address, or nil if the live world lacks it.
func (a *Auditor) liveResource(t *typeInfo) unsafe.Pointer {
	return t.unbox(a.live.Resources().Get(t.resourceID))
}

// unbox returns the pointer in a resource as arche stores it, or nil if that is not a pointer to t.
func (t *typeInfo) unbox(resource any) unsafe.Pointer {
	v := reflect.ValueOf(resource)
	if v.Kind() != reflect.Pointer || v.Type().Elem() != t.reflected {
		return nil
	}
	return v.UnsafePointer()
}
