package audit_test

import (
	"reflect"
	"runtime"
	"testing"
	"time"

	"github.com/mlange-42/arche/ecs"
	"github.com/mlange-42/arche/generic"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/archenet/archenet"
	"github.com/archenet/archenet/internal/runner"
	"github.com/archenet/archenet/nettest"
)

const (
	gridSide  = 1024
	gridCells = gridSide * gridSide
	wallCount = 10_000
)

type (
	ArrayGrid struct{ Cells [gridCells]uint8 }
	SliceGrid struct{ Cells []uint8 }
	SentGrid  struct{ Cells [128 * 128]uint8 }
	Wall      struct{ Cells [8]uint8 }
)

// level is one way to keep a large level in a world.
type level struct {
	name string
	mark func(*game)
	load func(*ecs.World)
	// cells finds the part of the level that a shared system reads.
	cells func(*ecs.World) []uint8
}

func first[T any](w *ecs.World) *T {
	filter := ecs.All(ecs.ComponentID[T](w))
	query := w.Query(&filter)
	defer query.Close()
	return archenet.Get[T](w, query.EntityAt(0))
}

func loadWalls(w *ecs.World) {
	builder := generic.NewMap2[Wall, runner.Position](w)
	builder.NewBatch(wallCount)
}

var (
	arrayResource = level{
		"array resource", archenet.Local[ArrayGrid, runner.Input],
		func(w *ecs.World) { ecs.AddResource(w, &ArrayGrid{}) },
		func(w *ecs.World) []uint8 { return ecs.GetResource[ArrayGrid](w).Cells[:] },
	}
	sliceResource = level{
		"slice resource", archenet.Local[SliceGrid, runner.Input],
		func(w *ecs.World) { ecs.AddResource(w, &SliceGrid{make([]uint8, gridCells)}) },
		func(w *ecs.World) []uint8 { return ecs.GetResource[SliceGrid](w).Cells },
	}
	arrayComponent = level{
		"array component", archenet.Local[ArrayGrid, runner.Input],
		func(w *ecs.World) { w.NewEntity(ecs.ComponentID[ArrayGrid](w)) },
		func(w *ecs.World) []uint8 { return first[ArrayGrid](w).Cells[:] },
	}
	sliceComponent = level{
		"slice component", archenet.Local[SliceGrid, runner.Input],
		func(w *ecs.World) { archenet.Set(w, w.NewEntity(), SliceGrid{make([]uint8, gridCells)}) },
		func(w *ecs.World) []uint8 { return first[SliceGrid](w).Cells },
	}
	localGrids = []level{arrayResource, sliceResource, arrayComponent, sliceComponent}

	noLevel = level{"no level", func(*game) {}, nil, func(*ecs.World) []uint8 { return make([]uint8, 1) }}

	unmarkedGrid  = level{"unmarked grid", func(*game) {}, sliceResource.load, sliceResource.cells}
	unmarkedWalls = level{"unmarked walls", func(*game) {}, loadWalls, func(w *ecs.World) []uint8 { return first[Wall](w).Cells[:] }}
	localWalls    = level{"local walls", archenet.Local[Wall, runner.Input], loadWalls, unmarkedWalls.cells}
	sentGrid      = level{
		"replicated grid", func(g *game) { archenet.ReplicateResource[SentGrid](g) }, nil,
		func(w *ecs.World) []uint8 { return ecs.GetResource[SentGrid](w).Cells[:] },
	}
)

// withSpawns adds a server-only system that replaces an entity ten times a second.
func (l level) withSpawns() level {
	mark := l.mark
	l.name += " with spawns"
	l.mark = func(g *game) {
		mark(g)
		g.RunOnServer(func() archenet.System {
			var e ecs.Entity
			return archenet.SystemFunc(func(w *ecs.World) {
				if ecs.GetResource[archenet.Tick](w).Number%6 != 0 {
					return
				}
				if !e.IsZero() {
					w.RemoveEntity(e)
				}
				e = w.NewEntity(ecs.ComponentID[archenet.Networked](w), ecs.ComponentID[runner.Position](w))
			})
		})
	}
	return l
}

// start returns a match of two wandering players, each of whom is pushed by the cell that they stand on.
func (l level) start(t testing.TB, g *game) *runner.Match {
	l.mark(g)
	addRule(g, func(_ *Rule, w *ecs.World, _ ecs.Entity, p *runner.Position) {
		if cells := l.cells(w); len(cells) > 0 {
			p.Y += float32(cells[uint(int(p.X))%uint(len(cells))])
		}
	})
	m := runner.Start(t, g, nettest.Config{Link: nettest.Good, Load: l.load}, 2)
	for i, c := range m.Clients {
		c.Script = runner.Wander(uint64(i))
	}
	return m
}

// bytesPerTick returns how many bytes an auditor copies or compares on a steady tick of a world with this level.
func (l level) bytesPerTick(t *testing.T, local ...reflect.Type) int64 {
	const ticks = 256
	w, runs := ecs.NewWorld(1), 0
	l.load(&w)
	auditor := newAuditor(t, &w, func(w *ecs.World) { runs += min(1, len(l.cells(w))) }, local...)
	auditor.Check()
	before := auditor.BytesVisited()
	for range ticks {
		require.True(t, auditor.Check())
	}
	require.Equal(t, 3*(ticks+1), runs)
	return (auditor.BytesVisited() - before) / ticks
}

func TestALocalGridIsRarelyCopiedOrCompared(t *testing.T) {
	for _, l := range localGrids {
		assert.Less(t, l.bytesPerTick(t, reflect.TypeFor[ArrayGrid](), reflect.TypeFor[SliceGrid]()), int64(gridCells/30), l.name)
	}
}

func TestAnUnmarkedGridIsComparedButNotCopied(t *testing.T) {
	// Once before the run, once after the rebuilders, and once after the one system.
	assert.InEpsilon(t, 3*gridCells, unmarkedGrid.bytesPerTick(t), 0.01)
}

func TestALargeLevelAddsLittleToWhatTheAuditAllocates(t *testing.T) {
	allocated := func(l level) uint64 {
		m := l.start(t, newAuditedGame())
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		m.Play(2 * time.Second)
		runtime.ReadMemStats(&after)
		assert.Empty(t, m.Report().Findings)
		return after.TotalAlloc - before.TotalAlloc
	}
	usual := allocated(noLevel)
	for _, l := range []level{sliceResource, sliceComponent, sliceComponent.withSpawns(), localWalls, unmarkedWalls} {
		assert.Less(t, allocated(l), 2*usual, l.name)
	}
}

// BenchmarkAudit plays a second of a match with the audit and a second without, and reports how many times slower it is.
func BenchmarkAudit(b *testing.B) {
	for _, l := range append(localGrids,
		noLevel, sentGrid, unmarkedGrid, localWalls, unmarkedWalls,
		sliceComponent.withSpawns(), arrayComponent.withSpawns(), unmarkedWalls.withSpawns(),
	) {
		b.Run(l.name, func(b *testing.B) {
			matches := [2]*runner.Match{l.start(b, runner.NewGame()), l.start(b, newAuditedGame())}
			var took [2]time.Duration
			for b.Loop() {
				for i, m := range matches {
					began := time.Now()
					m.Play(time.Second)
					took[i] += time.Since(began)
				}
			}
			require.Empty(b, matches[1].Report().Findings)
			b.ReportMetric(float64(took[1])/float64(took[0]), "times-slower")
		})
	}
}
