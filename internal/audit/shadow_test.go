package audit_test

import (
	"fmt"
	"reflect"
	"slices"
	"testing"

	"github.com/mlange-42/arche/ecs"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/archenet/archenet"
	netecs "github.com/archenet/archenet/ecs"
	"github.com/archenet/archenet/internal/audit"
	_ "github.com/archenet/archenet/internal/seeded"
	"github.com/archenet/archenet/internal/state"
)

// newAuditor returns a server's auditor of a bare world with one shared system.
func newAuditor(t require.TestingT, w *ecs.World, system archenet.SystemFunc, local ...reflect.Type) *audit.Auditor {
	registry := netecs.NewRegistry()
	world, err := state.Bind(w, registry, 60)
	require.NoError(t, err)
	ecs.AddResource(w, &archenet.Tick{})
	config := audit.Config{
		Registry: registry, Local: map[reflect.Type]bool{}, Found: func(audit.Finding) {},
		NewSystems: func(*state.World) []archenet.System { return []archenet.System{system} },
	}
	for _, t := range local {
		config.Local[t] = true
	}
	return audit.New(world, config)
}

type (
	Label  struct{ Text []byte }
	Bulk   struct{ Values [300]int32 }
	Parent struct{ ecs.Relation }
)

func entitiesOf(w *ecs.World) (entities []ecs.Entity) {
	all := ecs.All()
	for query := w.Query(&all); query.Next(); {
		entities = append(entities, query.Entity())
	}
	slices.SortFunc(entities, func(a, b ecs.Entity) int { return int(a.ID()) - int(b.ID()) })
	return entities
}

// contentsOf lists every entity's handle, values and living parent.
func contentsOf(w *ecs.World) (lines []string) {
	for _, e := range entitiesOf(w) {
		line := fmt.Sprint(e, archenet.Get[Label](w, e), archenet.Get[Heat](w, e))
		if bulk := archenet.Get[Bulk](w, e); bulk != nil {
			line += fmt.Sprint(" bulk ", bulk.Values[299])
		}
		if archenet.Get[Parent](w, e) != nil {
			parent := w.Relations().Get(e, ecs.ComponentID[Parent](w))
			if !w.Alive(parent) {
				parent = ecs.Entity{}
			}
			line += fmt.Sprint(" parent ", parent)
		}
		lines = append(lines, line)
	}
	return lines
}

// change is one random edit of a world.
type change struct{ Kind, Entity, Value uint8 }

func (c change) apply(w *ecs.World) {
	entities := entitiesOf(w)
	if len(entities) == 0 {
		w.NewEntity()
		return
	}
	e := entities[int(c.Entity)%len(entities)]
	switch c.Kind % 9 {
	case 0:
		archenet.Set(w, w.NewEntity(), Heat{Level: float32(c.Value)})
	case 1:
		netecs.Remove(w, e)
	case 2:
		archenet.Set(w, e, Label{[]byte{c.Value}})
	case 3:
		netecs.Unset[Label](w, e)
	case 4:
		netecs.Ensure[Bulk](w, e).Values[299] = int32(c.Value)
	case 5:
		netecs.Unset[Heat](w, e)
	case 6:
		netecs.Relate[Parent](w, e, entities[int(c.Value)%len(entities)])
	default:
		if label := archenet.Get[Label](w, e); label != nil {
			label.Text[0]++
		}
	}
}

func TestEveryRunStartsFromACopyOfTheLiveWorld(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		live := ecs.NewWorld()
		for i := range rapid.SampledFrom([]int{0, 5, 40, 260}).Draw(t, "entities") {
			archenet.Set(&live, live.NewEntity(), Label{[]byte{byte(i)}})
		}
		changes := rapid.SliceOfN(rapid.Make[change](), 0, 3)
		var systemChanges []change
		var seen [][]string
		auditor := newAuditor(t, &live, func(w *ecs.World) {
			seen = append(seen, contentsOf(w))
			for _, c := range systemChanges {
				c.apply(w)
			}
		})
		for range 6 {
			for _, c := range changes.Draw(t, "live") {
				c.apply(&live)
			}
			systemChanges, seen = changes.Draw(t, "system"), nil
			before := contentsOf(&live)
			require.True(t, auditor.Check())
			require.Equal(t, [][]string{before, before, before}, seen)
			require.Equal(t, before, contentsOf(&live))
		}
	})
}
