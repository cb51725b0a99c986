package ecs

import (
	"maps"

	arche "github.com/mlange-42/arche/ecs"
)

// Directory finds entities by [NetID] or [Key], and turns references into words that mean the same on every side.
//
// Internal: games do not need this. Use archenet.Client.Entity.
type Directory struct {
	world                   *arche.World
	networked, key, removed arche.ID
	keyed                   arche.Mask
	byID                    map[NetID]arche.Entity
	byKey                   map[uint32]arche.Entity
	// keysIndexed is whether byKey has been rebuilt since the last ExpireKeys.
	keysIndexed bool
	// mostIDs is the most entries that byID has had.
	mostIDs int
}

// initialCapacity is enough entities for most games, so that the map does not grow when many come into view at once.
const initialCapacity = 512

// NewDirectory returns an empty directory of w.
//
// Internal: games do not need this.
func NewDirectory(w *arche.World) *Directory {
	key := arche.ComponentID[Key](w)
	return &Directory{
		world:     w,
		networked: arche.ComponentID[Networked](w),
		key:       key,
		keyed:     arche.All(key),
		removed:   arche.ComponentID[Removed](w),
		byID:      make(map[NetID]arche.Entity, initialCapacity),
		byKey:     map[uint32]arche.Entity{},
	}
}

// Bind gives e, which has [Networked], the ID. An earlier ID of e still finds it until it is forgotten.
func (d *Directory) Bind(id NetID, e arche.Entity) {
	(*Networked)(d.world.Get(e, d.networked)).ID = id
	d.byID[id] = e
	d.mostIDs = max(d.mostIDs, len(d.byID))
}

// Forget drops an ID.
func (d *Directory) Forget(id NetID) {
	delete(d.byID, id)
	if d.mostIDs > 8*len(d.byID)+4*initialCapacity {
		// A map never gives memory back.
		smaller := make(map[NetID]arche.Entity, max(len(d.byID), initialCapacity))
		maps.Copy(smaller, d.byID)
		d.byID, d.mostIDs = smaller, len(smaller)
	}
}

// Entity returns the entity with this ID, or zero. It includes one whose removal is predicted.
func (d *Directory) Entity(id NetID) arche.Entity {
	if e := d.byID[id]; d.world.Alive(e) {
		return e
	}
	return arche.Entity{}
}

// ID returns e's ID, or zero if e is dead or not networked.
func (d *Directory) ID(e arche.Entity) NetID {
	if !d.world.Alive(e) {
		return 0
	}
	if n := (*Networked)(d.world.GetUnchecked(e, d.networked)); n != nil {
		return n.ID
	}
	return 0
}

// Alive reports whether e exists and its removal is not predicted.
func (d *Directory) Alive(e arche.Entity) bool {
	return d.world.Alive(e) && !d.world.HasUnchecked(e, d.removed)
}

// ExpireKeys lets the next lookup of an unknown key search the world again.
func (d *Directory) ExpireKeys() { d.keysIndexed = false }

// Keyed returns the entity with this [Key], or zero.
func (d *Directory) Keyed(value uint32) arche.Entity {
	if e := d.byKey[value]; d.world.Alive(e) {
		if key := (*Key)(d.world.GetUnchecked(e, d.key)); key != nil && key.Value == value {
			return e
		}
	}
	if d.keysIndexed {
		return arche.Entity{}
	}
	d.keysIndexed = true
	clear(d.byKey)
	for query := d.world.Query(&d.keyed); query.Next(); {
		d.byKey[(*Key)(query.Get(d.key)).Value] = query.Entity()
	}
	return d.byKey[value]
}

// Word encodes a reference: zero for none, odd for a key, even for an ID.
func (d *Directory) Word(e arche.Entity) uint64 {
	if !d.Alive(e) {
		return 0
	}
	if key := (*Key)(d.world.GetUnchecked(e, d.key)); key != nil {
		return uint64(key.Value)<<1 | 1
	}
	return uint64(d.ID(e)) << 1
}

// Resolve decodes a [Directory.Word]. It returns zero for an entity that this side does not have.
func (d *Directory) Resolve(word uint64) arche.Entity {
	switch {
	case word == 0:
		return arche.Entity{}
	case word&1 == 1:
		return d.Keyed(uint32(word >> 1))
	}
	return d.Entity(NetID(word >> 1))
}
