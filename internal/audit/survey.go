package audit

import (
	"bytes"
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
	index     int
	id        arche.ID
	resource  arche.ResID
	marked    *state.Component

	isResource, isRelation, flat bool
	// ours are archenet's own, and local those that the author has declared so. Neither is a finding.
	ours, local bool
}

type liveEntity struct {
	handle arche.Entity
	types  []*typeInfo
}

var module = strings.TrimSuffix(reflect.TypeFor[ecs.Tick]().PkgPath(), "/ecs")

func (a *Auditor) describe(t reflect.Type, isResource bool) *typeInfo {
	folder, inModule := strings.CutPrefix(t.PkgPath(), module)
	info := &typeInfo{
		reflected: t, isResource: isResource, flat: isFlat(t), local: a.config.Local[t],
		ours: inModule && slices.Contains([]string{"", "/ecs", "/inputlog", "/replication", "/prediction", "/internal/pin"}, folder),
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

func (t *typeInfo) at(p unsafe.Pointer) reflect.Value { return reflect.NewAt(t.reflected, p).Elem() }

func (t *typeInfo) copy(dst, src unsafe.Pointer) {
	if t.flat {
		copy(bytesAt(dst, t.reflected), bytesAt(src, t.reflected))
		return
	}
	t.at(dst).Set(t.at(src))
	// The input log and the history are only read, and are large.
	if !t.ours || t.marked != nil {
		newWalker(t.reflected).unshare(t.at(dst), 0)
	}
}

// differences names the fields in which two values differ. If only one is there, that is the type as a whole.
func (t *typeInfo) differences(a, b unsafe.Pointer, found func(about subject)) {
	switch {
	case a == nil || b == nil:
		if a != b {
			found(subject{t.name(), ""})
		}
	case !t.flat || !bytes.Equal(bytesAt(a, t.reflected), bytesAt(b, t.reflected)):
		newWalker(t.reflected).differences(t.at(a), t.at(b), "", 0, func(path string) { found(subject{t.name(), path}) })
	}
}

// survey lists the live world's types and entities.
func (a *Auditor) survey() {
	w := a.live.World
	for _, id := range arche.ComponentIDs(w)[len(a.components):] {
		info, _ := arche.ComponentInfo(w, id)
		t := a.describe(info.Type, false)
		t.index, t.id, t.isRelation = len(a.components), id, info.IsRelation
		a.components = append(a.components, t)
	}
	for _, id := range arche.ResourceIDs(w)[len(a.resources):] {
		reflected, _ := arche.ResourceType(w, id)
		t := a.describe(reflected, true)
		t.resource = id
		a.resources = append(a.resources, t)
	}
	a.dump, a.entities = w.DumpEntities(), a.entities[:0]
	everything := arche.All()
	for query := w.Query(&everything); query.Next(); {
		mask := query.Mask()
		types, known := a.typesOf[mask]
		if !known {
			types = slices.DeleteFunc(slices.Clone(a.components), func(t *typeInfo) bool { return !mask.Get(t.id) })
			a.typesOf[mask] = types
		}
		a.entities = append(a.entities, liveEntity{query.Entity(), types})
	}
}

// liveResource returns the resource's address, or nil if the world lacks it.
func (a *Auditor) liveResource(t *typeInfo) unsafe.Pointer {
	return pointerIn(a.live.Resources().Get(t.resource), t)
}

func pointerIn(boxed any, t *typeInfo) unsafe.Pointer {
	if reflect.TypeOf(boxed) != reflect.PointerTo(t.reflected) {
		return nil
	}
	return reflect.ValueOf(boxed).UnsafePointer()
}
