package audit_test

import (
	"testing"
	"time"

	"github.com/mlange-42/arche/ecs"
	"github.com/mlange-42/arche/generic"
	"github.com/stretchr/testify/assert"

	"github.com/archenet/archenet"
	"github.com/archenet/archenet/internal/runner"
	"github.com/archenet/archenet/nettest"
)

func tickOf(w *ecs.World) int64 { return ecs.GetResource[archenet.Tick](w).Number }

func TestASharedSystemMayWriteALargeLocalValue(t *testing.T) {
	for _, l := range []level{arrayResource, sliceComponent} {
		for _, every := range []int64{1, 47} {
			outcome := func(g *game) (uint8, string) {
				l.mark(g)
				g.Simulate(func() archenet.System {
					return archenet.SystemFunc(func(w *ecs.World) {
						cells := l.cells(w)
						if tickOf(w)%every == 0 {
							cells[0]++
						}
						eachRunner(w, func(_ ecs.Entity, p *runner.Position) { p.Y = float32(cells[0]) })
					})
				})
				m := runner.Start(t, g, nettest.Config{Load: l.load}, 1)
				assert.Empty(t, m.Report().Findings, l.name)
				return l.cells(m.World)[0], m.Server.StateHash()
			}
			wantedCell, wantedHash := outcome(runner.NewGame())
			cell, hash := outcome(newAuditedGame())
			assert.NotZero(t, cell)
			assert.Equal(t, wantedCell, cell, "the audit's own runs must not reach the live %s", l.name)
			assert.Equal(t, wantedHash, hash)
		}
	}
}

// Handles is a large Local value that refers to an entity.
type Handles struct {
	Newest ecs.Entity
	_      [gridCells]byte
}

func TestAnOutOfDateCopyOfALocalValueIsNoFinding(t *testing.T) {
	g := newAuditedGame()
	archenet.Local[Handles](g)
	g.RunOnServer(func() archenet.System {
		return archenet.SystemFunc(func(w *ecs.World) {
			if handles := ecs.GetResource[Handles](w); tickOf(w)%20 == 0 {
				w.RemoveEntity(handles.Newest)
				handles.Newest = w.NewEntity()
			}
		})
	})
	g.Simulate(func() archenet.System {
		// Mask panics for a dead entity.
		return archenet.SystemFunc(func(w *ecs.World) { w.Mask(ecs.GetResource[Handles](w).Newest) })
	})
	assert.Empty(t, play(t, g, func(w *ecs.World) { ecs.AddResource(w, &Handles{Newest: w.NewEntity()}) }, nil, false))
}

func TestTheAuditCatchesUpWithAChangeToALargeLocalValue(t *testing.T) {
	g := newAuditedGame()
	archenet.Local[SliceGrid](g)
	addRule(g, func(_ *Rule, w *ecs.World, _ ecs.Entity, _ *runner.Position) {
		ecs.GetResource[Heat](w).Level += float32(sliceResource.cells(w)[gridCells-1])
	})
	m := runner.Start(t, g, nettest.Config{Load: func(w *ecs.World) {
		sliceResource.load(w)
		ecs.AddResource(w, &Heat{})
	}}, 1)
	assert.Empty(t, m.Report().Findings)
	sliceResource.cells(m.World)[gridCells-1] = 1
	m.Play(1100 * time.Millisecond)
	assert.Len(t, m.Server.Findings(), 1)
}

func TestOneWriteToALargeValueIsFound(t *testing.T) {
	for wanted, l := range map[string]level{"SliceGrid": unmarkedGrid, "Wall": unmarkedWalls, "SentGrid": sentGrid} {
		g := newAuditedGame()
		l.mark(g)
		addRule(g, func(_ *Rule, w *ecs.World, _ ecs.Entity, _ *runner.Position) {
			if tickOf(w) == 77 {
				l.cells(w)[7]++
			}
		})
		assert.Equal(t, []finding{{"unreconciled", wanted, "Cells", "Rule"}}, play(t, g, l.load, nil, false))
	}
}

func TestADependenceOnTheOrderOfALargeLevelIsFound(t *testing.T) {
	g := newAuditedGame()
	archenet.Local[Wall](g)
	addRule(g, func(_ *Rule, w *ecs.World, _ ecs.Entity, p *runner.Position) { p.Y += float32(first[Wall](w).Cells[0]) })
	found := play(t, g, func(w *ecs.World) {
		loadWalls(w)
		first[Wall](w).Cells[0] = 1
	}, nil, false)
	assert.Equal(t, []finding{{"order", "Position", "Y", "Rule"}}, found)
}

func TestALargeValueThatTheClientLacksIsFound(t *testing.T) {
	g := newAuditedGame()
	addRule(g, func(_ *Rule, w *ecs.World, e ecs.Entity, p *runner.Position) {
		for query := generic.NewFilter1[Bulk]().Query(w); query.Next(); {
			p.Y += float32(query.Get().Values[0])
		}
	})
	found := play(t, g, nil, func(w *ecs.World, e ecs.Entity) { archenet.Set(w, e, Bulk{Values: [300]int32{1}}) }, false)
	assert.Equal(t, []finding{{"unsent", "Bulk", "Values", "Rule"}}, found)
}
