package archenet

import (
	"fmt"
	"reflect"

	arche "github.com/mlange-42/arche/ecs"

	"github.com/archenet/archenet/ecs"
	"github.com/archenet/archenet/inputlog"
	"github.com/archenet/archenet/internal/drawn"
	"github.com/archenet/archenet/internal/pin"
	"github.com/archenet/archenet/internal/rewind"
	"github.com/archenet/archenet/internal/simulation"
	"github.com/archenet/archenet/prediction"
	"github.com/archenet/archenet/replication"
)

const (
	// maxComponentTypes is how many an arche world holds. Its masks have 256 bits, but past 240 an 8-bit count of
	// columns wraps, and a later call panics. With the build tag tiny, masks have 64 bits.
	maxComponentTypes = min(arche.MaskTotalBits, 240)
	maxResourceTypes  = arche.MaskTotalBits
)

// ownComponents lists the types that archenet needs in a side's world, apart from the marked ones in every registry.
// A game that fills a world must go on playing, so a new one may be needed only by games that use its feature.
func ownComponents[I any](where side) []reflect.Type {
	types := []reflect.Type{
		reflect.TypeFor[Networked](), reflect.TypeFor[Mine](), reflect.TypeFor[Simulated](), reflect.TypeFor[Exact](),
		reflect.TypeFor[ecs.Removed](), reflect.TypeFor[ecs.Globals](), reflect.TypeFor[ecs.Press](),
		reflect.TypeFor[I](), reflect.TypeFor[inputlog.Log[I]](),
	}
	switch where {
	case onServer:
		return append(types, reflect.TypeFor[replication.Predictors](), reflect.TypeFor[PredictedByAll](), reflect.TypeFor[AlwaysVisible]())
	case onClient:
		return append(types, reflect.TypeFor[History](), reflect.TypeFor[prediction.Blending]())
	}
	return types
}

func ownResources[I any](where side) []reflect.Type {
	types := []reflect.Type{
		reflect.TypeFor[Tick](), reflect.TypeFor[Frame](), reflect.TypeFor[Commands](), reflect.TypeFor[simulation.WorldClaim](), reflect.TypeFor[pin.Pins](),
	}
	switch where {
	case onServer:
		return append(types, reflect.TypeFor[rewind.Rewinder](), reflect.TypeFor[inputlog.Buffers[I]](), reflect.TypeFor[replication.Captured]())
	case onClient:
		return append(types, reflect.TypeFor[prediction.Predictor](), reflect.TypeFor[inputlog.Sampler[I]](), reflect.TypeFor[replication.Received](), reflect.TypeFor[drawn.Ledger]())
	}
	return types
}

// typeCount counts distinct types by where they come from.
type typeCount struct {
	seen                       map[reflect.Type]bool
	own, marked, views, others int
}

func (c *typeCount) add(share *int, types ...reflect.Type) {
	for _, t := range types {
		if !c.seen[t] {
			c.seen[t] = true
			*share++
		}
	}
}

// checkTypeCount refuses a game whose types, with those that w has already, are more than arche can hold.
func (g *Game[I]) checkTypeCount(w *arche.World, where side) error {
	components, resources := typeCount{seen: map[reflect.Type]bool{}}, typeCount{seen: map[reflect.Type]bool{}}
	components.add(&components.own, ownComponents[I](where)...)
	resources.add(&resources.own, ownResources[I](where)...)
	for _, t := range g.registry.Components() {
		switch {
		case t.Builtin:
			components.add(&components.own, t.Type)
		case t.Resource:
			resources.add(&resources.marked, t.Type)
		default:
			components.add(&components.marked, t.Type)
		}
		if t.HasView() {
			components.add(&components.views, t.ViewType)
		}
	}
	for _, id := range arche.ComponentIDs(w) {
		info, _ := arche.ComponentInfo(w, id)
		components.add(&components.others, info.Type)
	}
	for _, id := range arche.ResourceIDs(w) {
		t, _ := arche.ResourceType(w, id)
		resources.add(&resources.others, t)
	}

	if c := components; len(c.seen) > maxComponentTypes {
		return fmt.Errorf("archenet: the game needs %d component types, and an arche world holds %d: %d are marked, %d are their views, "+
			"%d are the game's others and %d are archenet's own: merge some, or drop Interpolate and Smooth from some",
			len(c.seen), maxComponentTypes, c.marked, c.views, c.others, c.own)
	}
	if r := resources; len(r.seen) > maxResourceTypes {
		return fmt.Errorf("archenet: the game needs %d resource types, and an arche world holds %d: %d are marked, "+
			"%d are the game's others and %d are archenet's own: merge some", len(r.seen), maxResourceTypes, r.marked, r.others, r.own)
	}
	return nil
}
