package ownership

import (
	"fmt"
	"slices"

	arche "github.com/mlange-42/arche/ecs"

	"github.com/archenet/archenet/internal/audit"
	"github.com/archenet/archenet/internal/state"
)

type blendMistake uint8

const (
	noBlendMistake blendMistake = iota
	twoBlends
	blendedAndRolledBack
	nothingAdvanced
)

// blendMistake says why an entity with these components could be corrected neither by blending nor by rollback.
func (t *Table[I]) blendMistake(mask *arche.Mask) blendMistake {
	advanced := 0
	for _, blend := range t.sim.Blends {
		if mask.Get(blend.State().ID) {
			advanced++
		}
	}
	switch {
	case !mask.ContainsAny(&t.blended):
		return noBlendMistake
	case advanced > 1:
		return twoBlends
	case mask.ContainsAny(&t.rolledBack):
		return blendedAndRolledBack
	case advanced == 0:
		return nothingAdvanced
	}
	return noBlendMistake
}

// nameIn names the first component that is in both sets.
func (t *Table[I]) nameIn(a, b *arche.Mask) string {
	components := t.world.Components
	return components[slices.IndexFunc(components, func(c *state.Component) bool { return a.Get(c.ID) && b.Get(c.ID) })].Name
}

func (t *Table[I]) refusalOfGuests(mask *arche.Mask) error {
	return fmt.Errorf("only the owner can predict an entity with %s, which is OwnerOnly: mark it PredictorsOnly to allow others", t.nameIn(mask, &t.ownerOnly))
}

// reportRefusal logs, once, why an entity with these components is watched. A mistake in blending is also a finding of the audit.
func (t *Table[I]) reportRefusal(mask *arche.Mask) {
	f := audit.Finding{Kind: "unpredictable"}
	switch t.blendMistake(mask) {
	case noBlendMistake:
		t.sim.Log.WarnOnce("a grant of prediction is refused: " + t.refusalOfGuests(mask).Error())
		return
	case twoBlends:
		var names []string
		for _, blend := range t.sim.Blends {
			if mask.Get(blend.State().ID) {
				names = append(names, blend.State().Name)
			}
		}
		f.Type = names[0]
		f.Problem = fmt.Sprintf("one entity has %s and %s, which each have a Blend", names[0], names[1])
		f.Advice = "advance both in one, and mark the other with Blended"
	case blendedAndRolledBack:
		f.Type = t.nameIn(mask, &t.rolledBack)
		f.Problem = fmt.Sprintf("one entity has %s, which is blended, and %s, which is rolled back", t.nameIn(mask, &t.blended), f.Type)
		f.Advice = fmt.Sprintf("mark %s with Blended, or move it to another entity", f.Type)
	case nothingAdvanced:
		f.Type = t.nameIn(mask, &t.blended)
		f.Problem = fmt.Sprintf("an entity has %s, which is Blended, but no component that Blend advances", f.Type)
		f.Advice = "add that component, or Unpredict the entity"
	}
	message := "a grant of prediction is refused: " + f.Problem + ": " + f.Advice
	if t.sim.Log.IsFirst(message) {
		t.sim.Log.Warn(message)
		if t.Found != nil {
			t.Found(f)
		}
	}
}
