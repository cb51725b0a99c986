package save

import (
	"cmp"
	"reflect"
	"slices"

	arche "github.com/mlange-42/arche/ecs"

	"github.com/archenet/archenet/ecs"
	"github.com/archenet/archenet/internal/journal"
	"github.com/archenet/archenet/internal/state"
)

// MarkerCount is how many markers a save has a list for.
const MarkerCount = 5

// Markers are the types of the server's own markers, in the order of [Match.Marked].
type Markers [MarkerCount]reflect.Type

// World is a copy of a server's networked entities, which any goroutine may encode.
type World struct {
	types  *state.World
	tables []state.Table
	// markers has the mask of each marker, which is empty if the world has no use for it.
	markers [MarkerCount]arche.Mask
}

// CopyWorld copies a world in which every networked entity has its ID.
func CopyWorld(w *state.World, markers Markers) World {
	copied := World{types: w, tables: w.CopyTables()}
	// To ask for a marker's ID would take room in the world.
	for _, id := range arche.ComponentIDs(w.World) {
		info, _ := arche.ComponentInfo(w.World, id)
		if at := slices.Index(markers[:], info.Type); at >= 0 {
			copied.markers[at] = arche.All(id)
		}
	}
	return copied
}

// Encode gives a match its entities and their markers.
func (w World) Encode(m *Match) (err error) {
	var entities journal.List
	for _, table := range w.tables {
		for id, value := range table.Values() {
			entities = append(entities, journal.Entity{ID: id, Value: value})
		}
		for i := range w.markers {
			if table.Mask.ContainsAny(&w.markers[i]) {
				m.Marked[i] = append(m.Marked[i], table.IDs...)
			}
		}
	}
	slices.SortFunc(entities, func(a, b journal.Entity) int { return cmp.Compare(a.ID, b.ID) })
	m.Entities, err = journal.EncodeEntities(w.types, entities)
	return err
}

// Restore replaces a world's networked entities by the saved ones. bind gives each its ID.
func Restore(w *state.World, m *Match, entities journal.List, markers Markers, bind func(ecs.NetID, arche.Entity)) {
	networked := arche.All(w.IDs.Networked)
	ofLevel := slices.Clone(w.Matches(&networked))
	journal.DropNetworked(w)
	journal.Applier{World: w, Bind: bind}.Apply(entities)
	for _, e := range ofLevel {
		// The match had removed it.
		if w.Alive(e) && w.Directory.ID(e) == 0 {
			w.RemoveEntity(e)
		}
	}
	for i, ids := range m.Marked {
		for _, id := range ids {
			if e := w.Directory.Entity(id); !e.IsZero() {
				w.Toggle(e, arche.TypeID(w.World, markers[i]), true)
			}
		}
	}
}
