package integration_test

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"runtime"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/mlange-42/arche/ecs"
	"github.com/mlange-42/arche/generic"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/archenet/archenet"
	"github.com/archenet/archenet/internal/runner"
	"github.com/archenet/archenet/internal/seeded"
	"github.com/archenet/archenet/nettest"
	"github.com/archenet/archenet/replay"
	"github.com/archenet/archenet/transport"
)

// Stock has a slice, an array and a map of each sort.
type Stock struct {
	Cells  []uint8 `net:"maxlen=1048576"`
	Crates []Crate `net:"maxlen=100"`
	Marks  [300]int16
	Counts map[string]int32 `net:"maxlen=100"`
	Shelf  map[int8][]uint8 `net:"maxlen=3000"`
}

type Crate struct {
	Label  string
	Weight int32
}

type (
	// Backpack is a player's, and Quarry a resource. A shared system edits both.
	Backpack struct{ Stock }
	Quarry   struct{ Stock }
	// Depot is a watched entity's, and Market a resource. Only the server edits them.
	Depot  struct{ Stock }
	Market struct{ Stock }
)

func newStock(cells int) Stock {
	return Stock{Cells: make([]uint8, cells), Crates: make([]Crate, 22), Counts: map[string]int32{}, Shelf: map[int8][]uint8{}}
}

// edit changes, adds or removes something. The lengths wander across those at which a collection counts as large.
func (s *Stock) edit(intN func(int) int) {
	switch cell, crate := intN(len(s.Cells)+1), intN(len(s.Crates)+1); intN(10) {
	case 0:
		s.Cells = slices.Insert(s.Cells, cell, uint8(intN(256)))
	case 1:
		s.Cells = slices.Delete(s.Cells, cell, min(cell+intN(4), len(s.Cells)))
	case 2:
		for i := cell; i < min(cell+1<<intN(12), len(s.Cells)); i++ {
			s.Cells[i] = uint8(intN(256))
		}
	case 3:
		s.Crates = slices.Insert(s.Crates, crate, Crate{strconv.Itoa(intN(99)), 1}, Crate{})
		s.Crates = s.Crates[:min(len(s.Crates), 100)]
	case 4:
		s.Crates = slices.Delete(s.Crates, crate, min(crate+1, len(s.Crates)))
	case 5:
		s.Marks[intN(len(s.Marks))]--
	case 6:
		for range 12 {
			s.Counts[strconv.Itoa(intN(40))]++
		}
	case 7:
		for range 12 {
			delete(s.Counts, strconv.Itoa(intN(40)))
		}
	case 8:
		s.Shelf[int8(intN(4)-2)] = make([]uint8, intN(3000))
	case 9:
		delete(s.Shelf, int8(intN(4)-2))
	}
}

// fingerprint is the same for equal stocks. An empty slice and a nil one are equal.
func (s *Stock) fingerprint() string {
	shelf := map[int8]string{}
	for key, goods := range s.Shelf {
		shelf[key] = string(goods)
	}
	return string(s.Cells) + fmt.Sprint(s.Crates, s.Marks, s.Counts, shelf)
}

// mine is a shared system, in which each jump edits the player's backpack and the quarry.
type mine struct {
	miners ecs.Filter
	order  archenet.Ordered
}

func (s *mine) Initialize(w *ecs.World) {
	s.miners = generic.NewFilter2[Backpack, runner.Input]().With(generic.T[archenet.Simulated]()).Filter(w)
}

func (*mine) Finalize(*ecs.World) {}

func (s *mine) Update(w *ecs.World) {
	for _, e := range s.order.Entities(w, s.miners) {
		if archenet.Get[runner.Input](w, e).Jump {
			random := ecs.GetResource[archenet.Commands](w).Random(e)
			archenet.Get[Backpack](w, e).edit(random.IntN)
			ecs.GetResource[Quarry](w).edit(random.IntN)
		}
	}
}

func miningGame(options ...archenet.GameOption) *runnerGame {
	g := runner.NewGame(options...)
	archenet.Reconcile[Backpack](g)
	archenet.ReconcileResource[Quarry](g)
	archenet.Replicate[Depot](g)
	archenet.Replicate[Paving](g)
	archenet.ReplicateResource[Market](g)
	g.Simulate(func() archenet.System { return &mine{} })
	return g
}

// startMining returns a match whose players run about and jump ten times a second.
func startMining(t *testing.T, g *runnerGame, config nettest.Config, players, quarryCells int) *runner.Match {
	config.Load = func(w *ecs.World) {
		ecs.AddResource(w, &Quarry{newStock(quarryCells)})
		ecs.AddResource(w, &Market{newStock(20_000)})
	}
	m := runner.Start(t, g, config, players)
	for i, c := range m.Clients {
		archenet.Set(m.World, m.Body(c), Backpack{newStock(2048)})
		wander := runner.Wander(config.Seed + uint64(i))
		c.Script = func(elapsed time.Duration) runner.Input {
			input := wander(elapsed)
			input.Jump = elapsed%(100*time.Millisecond) < 50*time.Millisecond
			return input
		}
	}
	return m
}

// copyByRanges returns a copy of a resource's cells, which only the ranges of an OnChange hook are written to.
func copyByRanges[T any](c *nettest.Client[runner.Input], stockOf func(*T) *Stock) *[]uint8 {
	var copied []uint8
	archenet.OnChange(c.Client, func(change archenet.Change[T]) {
		cells := stockOf(change.Value).Cells
		copied = append(copied, make([]uint8, max(0, len(cells)-len(copied)))...)[:len(cells)]
		for from, to := range change.Ranges("Cells") {
			copy(copied[from:to], cells[from:to])
		}
	})
	return &copied
}

func TestEditsToCollectionsArriveUnderLossBudgetsInterestAndRollback(t *testing.T) {
	for seed := range uint64(4) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			config := nettest.Config{
				Link: []transport.Link{nettest.Good, nettest.Poor, nettest.Awful}[seed%3], Seed: seed,
				Server: archenet.ServerConfig{Budget: []int{0, 20_000}[seed%2], SnapshotsOnStream: seed == 3},
			}
			m, random := startMining(t, miningGame(), config, 2, 20_000), rand.New(rand.NewPCG(seed, 2))
			seeWithin(t, m, 12)
			var recorded bytes.Buffer
			recording, err := m.Server.Record(&recorded, archenet.RecordConfig{Inline: true})
			require.NoError(t, err)
			c, market := m.Clients[0], ecs.GetResource[Market](m.World)
			copied := copyByRanges(c, func(q *Quarry) *Stock { return &q.Stock })

			// A client may lag, but all that it watches must be a value that the server has had.
			existed := map[string]bool{market.fingerprint(): true}
			var depots []ecs.Entity
			for i := range 6 {
				depots = append(depots, spawnPaving(m.World, float32(8*i-20), 0))
				archenet.Set(m.World, depots[i], Depot{newStock(17_000 >> i)})
				existed[archenet.Get[Depot](m.World, depots[i]).fingerprint()] = true
			}
			for frame := range 240 {
				e := depots[random.IntN(len(depots))]
				stock := []*Stock{&market.Stock, &archenet.Get[Depot](m.World, e).Stock}[frame%2]
				stock.edit(random.IntN)
				existed[stock.fingerprint()] = true
				switch random.IntN(20) {
				case 0:
					archenet.Unset[Paving](m.World, e)
				case 1:
					archenet.Set(m.World, e, Paving{1})
				case 2:
					archenet.Get[runner.Position](m.World, e).X = float32(random.IntN(40) - 20)
				case 3:
					// This frees any version of a collection that is still needed but that nothing keeps.
					runtime.GC()
				}
				require.NoError(t, m.Step())
				require.True(t, existed[ecs.GetResource[Market](c.World).fingerprint()])
				if depot := archenet.Get[Depot](c.World, m.Copy(c, e)); depot != nil {
					require.True(t, existed[depot.fingerprint()])
				}
				require.True(t, bytes.Equal(*copied, ecs.GetResource[Quarry](c.World).Cells))
			}
			m.Rest()
			assert.Positive(t, c.Stats().Mispredictions, "the other player's edits roll the quarry back")

			require.NoError(t, recording.Close())
			file, err := replay.Open(bytes.NewReader(recorded.Bytes()))
			require.NoError(t, err)
			world := ecs.NewWorld()
			verified, err := archenet.Verify(file, miningGame(), &world)
			require.NoError(t, err)
			assert.Equal(t, m.Server.StateHash(), verified.StateHash)
		})
	}
}

func TestEditsArePredictedAndTheAuditFindsNothingInThem(t *testing.T) {
	m := startMining(t, miningGame(archenet.Audit(), archenet.Explain()), nettest.Config{Link: nettest.Good, Judge: true}, 1, 20_000)
	m.Play(time.Second)
	before, quarry := m.Clients[0].Stats().Mispredictions, ecs.GetResource[Quarry](m.World).fingerprint()
	m.Play(3 * time.Second)
	assert.True(t, quarry != ecs.GetResource[Quarry](m.World).fingerprint())
	assert.Equal(t, before, m.Clients[0].Stats().Mispredictions)
	assert.Empty(t, m.Report().Findings)
}

func TestTheAuditAndExplanationsNameALargeCollection(t *testing.T) {
	g, runs := miningGame(archenet.Audit(), archenet.Explain()), uint8(0)
	g.Simulate(func() archenet.System {
		return archenet.SystemFunc(func(w *ecs.World) {
			runs++
			ecs.GetResource[Quarry](w).Cells[12345] = runs
		})
	})
	m := startMining(t, g, nettest.Config{Link: nettest.Good}, 1, 20_000)
	m.Clients[0].Script = nil
	var told string
	m.Clients[0].OnMisprediction(func(miss archenet.Misprediction) { told = fmt.Sprint(miss) })
	m.Play(time.Second)
	assert.Contains(t, told, "Quarry.Cells[12345]")
	assert.Contains(t, fmt.Sprint(m.Report().Findings), "Quarry.Cells")
}

// Ground is a resource of 1024 by 1024 cells.
type Ground struct {
	Cells []uint8 `net:"maxlen=1048576"`
}

type GroundArray struct{ Rows [1024][1024]uint8 }

func TestAnAlmostEmptyGridIsSmallAtTheJoin(t *testing.T) {
	g := runner.NewGame()
	archenet.ReplicateResource[Ground](g)
	archenet.ReconcileResource[GroundArray](g)
	m, random := runner.Start(t, g, nettest.Config{Link: nettest.Good}, 0), rand.New(rand.NewPCG(1, 1))
	ground, array := ecs.GetResource[Ground](m.World), ecs.GetResource[GroundArray](m.World)
	ground.Cells = make([]uint8, 1<<20)
	for range 1000 {
		ground.Cells[random.IntN(1<<20)] = uint8(1 + random.IntN(255))
		array.Rows[random.IntN(1024)][random.IntN(1024)] = uint8(1 + random.IntN(255))
	}
	_, err := m.Join()
	require.NoError(t, err)
	require.NoError(t, m.Start())
	m.Play(time.Second)
	require.NoError(t, m.Difference())
	assert.Less(t, m.Server.Stats().SnapshotBytes, int64(12_000))
}

func TestACopyOfAReplicatedGridKeepsItsOldCells(t *testing.T) {
	g := runner.NewGame()
	archenet.ReplicateResource[Ground](g)
	m := runner.Start(t, g, nettest.Config{Link: nettest.Good}, 1)
	ground, drawn := ecs.GetResource[Ground](m.World), ecs.GetResource[Ground](m.Clients[0].World)
	ground.Cells = make([]uint8, 1<<20)
	m.Play(time.Second)
	before := *drawn
	m.Play(time.Second)
	assert.Same(t, &before.Cells[0], &drawn.Cells[0], "it is not copied while it does not change")

	ground.Cells[1000] = 7
	m.Play(time.Second)
	assert.EqualValues(t, 7, drawn.Cells[1000])
	assert.Zero(t, before.Cells[1000])
	require.NoError(t, m.Difference())
}

func TestAReconciledGridIsNeverCopiedWhole(t *testing.T) {
	if seeded.UnderRace() {
		t.Skip("the race detector empties pools")
	}
	g := runner.NewGame()
	archenet.ReconcileResource[Ground](g)
	g.Simulate(func() archenet.System {
		return archenet.SystemFunc(func(w *ecs.World) {
			if cells := ecs.GetResource[Ground](w).Cells; cells != nil {
				cells[ecs.GetResource[archenet.Tick](w).Number*7919%(1<<20)]++
			}
		})
	})
	m := runner.Start(t, g, nettest.Config{Link: nettest.Good}, 1)
	c, cells := m.Clients[0], make([]uint8, 1<<20)
	ecs.GetResource[Ground](m.World).Cells = cells
	m.Play(time.Second)

	const ticks = 120
	var before, after runtime.MemStats
	first, mispredictions := &ecs.GetResource[Ground](c.World).Cells[0], c.Stats().Mispredictions
	runtime.ReadMemStats(&before)
	for tick := range ticks {
		cells[tick]++
		require.NoError(t, m.Step())
	}
	runtime.ReadMemStats(&after)
	require.Greater(t, c.Stats().Mispredictions-mispredictions, int64(ticks/3))
	assert.Less(t, (after.TotalAlloc-before.TotalAlloc)/ticks, uint64(24<<10), "bytes a tick, on both sides, with the resimulated ticks")
	assert.Same(t, first, &ecs.GetResource[Ground](c.World).Cells[0], "a rollback writes only the cells that differ")
}

func TestCollectionsAtRestAllocateNothing(t *testing.T) {
	if seeded.UnderRace() {
		t.Skip("the race detector empties pools")
	}
	m := startMining(t, miningGame(), nettest.Config{}, 1, 20_000)
	m.Clients[0].Script = nil
	depot, random := Depot{newStock(20_000)}, rand.New(rand.NewPCG(1, 1))
	for range 200 {
		depot.edit(random.IntN)
	}
	archenet.Set(m.World, spawnPaving(m.World, 0, 0), depot)
	m.Play(3 * time.Second)
	assert.Zero(t, testing.AllocsPerRun(50, func() { m.Play(time.Second / 30) }))
}

func TestRewindGivesALargeCollectionAsItWas(t *testing.T) {
	g := runner.NewGame()
	archenet.Replicate[Ground](g)
	var target ecs.Entity
	var ages []int64
	g.RunOnServer(func() archenet.System {
		return archenet.SystemFunc(func(w *ecs.World) {
			if target.IsZero() {
				return
			}
			// Each tick sets one more cell.
			tick := ecs.GetResource[archenet.Tick](w).Number
			archenet.Get[Ground](w, target).Cells[tick] = 1
			for query := generic.NewFilter1[runner.Input]().Query(w); query.Next(); {
				if query.Get().Jump {
					runtime.GC()
					seen, err := archenet.Rewind[Ground](w, query.Entity(), target)
					require.NoError(t, err)
					ages = append(ages, tick-int64(bytes.LastIndexByte(seen.Cells, 1)))
				}
			}
		})
	})
	m := runner.Start(t, g, nettest.Config{Link: nettest.Good}, 1)
	target = spawnPaving(m.World, 0, 0)
	archenet.Set(m.World, target, Ground{make([]uint8, 50_000)})
	m.Play(time.Second)
	m.Clients[0].SetInput(runner.Input{Jump: true})
	m.Play(time.Second / 2)
	require.Len(t, ages, 1)
	assert.InDelta(t, 9, ages[0], 4)
}

func TestRangesNameTheElementsThatChanged(t *testing.T) {
	type Board struct {
		Cells []uint8 `net:"maxlen=50000"`
		Slots [4]Crate
		Score int32
	}
	g := runner.NewGame()
	archenet.Replicate[Board](g)
	m := runner.Start(t, g, nettest.Config{}, 1)
	var heard []string
	archenet.OnChange(m.Clients[0].Client, func(change archenet.Change[Board]) {
		for _, path := range []string{"Cells", "Slots"} {
			for from, to := range change.Ranges(path) {
				heard = append(heard, fmt.Sprintf("%s[%d:%d]", path, from, to))
			}
		}
		if change.Value != nil {
			assert.Panics(t, func() { change.Ranges("Score") })
		}
	})
	hear := func() []string {
		heard = nil
		m.Play(time.Second / 4)
		return heard
	}
	e := spawnPaving(m.World, 0, 0)
	archenet.Set(m.World, e, Board{Cells: make([]uint8, 40_000)})
	assert.Equal(t, []string{"Cells[0:40000]", "Slots[0:4]"}, hear())

	board := archenet.Get[Board](m.World, e)
	board.Cells = append(board.Cells, 0)
	board.Slots[0].Weight, board.Slots[2].Label, board.Slots[3].Weight = 1, "rope", 1
	copy(board.Cells[7:], []uint8{1, 1})
	board.Cells[30_000] = 1
	assert.Equal(t, []string{"Cells[7:9]", "Cells[30000:30001]", "Cells[40000:40001]", "Slots[0:1]", "Slots[2:4]"}, hear())

	board.Cells, board.Cells[3] = board.Cells[:10], 1
	assert.Equal(t, []string{"Cells[3:4]"}, hear())
	m.World.RemoveEntity(e)
	assert.Empty(t, hear())
}
