package replication_test

import (
	"math/rand/v2"
	"strings"
	"testing"

	arche "github.com/mlange-42/arche/ecs"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/archenet/archenet/ecs"
	"github.com/archenet/archenet/replication/internal/capture"
)

// movingWorld is entities whose guesses are all by rate.
type movingWorld struct {
	*rig
	random *rand.Rand
	all    []arche.Entity
	// stuck ones keep their rate and do not move.
	stuck map[arche.Entity]bool
}

func newMovingWorld(t require.TestingT, source rand.Source, entities int) *movingWorld {
	f := &movingWorld{rig: newRig(t), random: rand.New(source), stuck: map[arche.Entity]bool{}}
	for range entities {
		f.all = append(f.all, f.spawnMover())
	}
	return f
}

func (f *movingWorld) within(limit float32) float32 { return limit * (2*f.random.Float32() - 1) }

func (f *movingWorld) spawnMover() arche.Entity {
	e := f.NewEntity()
	f.capture.Register(e)
	set(f.rig, e, Ship{X: f.within(40), Y: f.within(40), VX: f.within(8), VY: f.within(1)})
	return e
}

func (f *movingWorld) move(mutations int) {
	for _, e := range f.all {
		if s := get[Ship](f.World, e); !f.stuck[e] {
			s.X, s.Y = max(-40, min(40, s.X+s.VX/tickRate)), max(-40, min(40, s.Y+s.VY/tickRate))
		}
		if k := get[Drifter](f.World, e); k != nil {
			k.A, k.B = k.A+k.Rate/tickRate, k.B+k.Rate/tickRate
		}
	}
	for range mutations {
		f.mutate(f.random.IntN(len(f.all)))
	}
}

func (f *movingWorld) mutate(i int) {
	e := f.all[i]
	switch s := get[Ship](f.World, e); f.random.IntN(12) {
	case 0, 1:
		s.VX, s.VY = f.within(8), f.within(1)
	case 2:
		s.VX, s.VY = 0, 0
	case 3, 4:
		s.X += float32(f.random.IntN(5)-2) * 256 / 64
	case 5:
		s.Y += f.within(0.2)
	case 6:
		s.X = float32(80*f.random.IntN(2)-40) - s.VX/tickRate*float32(f.random.IntN(8))
	case 7:
		f.stuck[e] = !f.stuck[e]
	case 8:
		set(f.rig, e, Drifter{Rate: float64(f.within(2))})
	case 9:
		ecs.Unset[Drifter](f.World.World, e)
		if f.random.IntN(4) == 0 {
			set(f.rig, e, Label{strings.Repeat("a", f.random.IntN(9))})
		}
	case 10:
		f.RemoveEntity(e)
		f.all[i] = f.spawnMover()
	case 11:
		if f.random.IntN(8) == 0 {
			f.replaceBlock(f.Directory.ID(e) / 64)
		}
	}
}

// replaceBlock replaces all of a block, so that its links close.
func (f *movingWorld) replaceBlock(block ecs.NetID) {
	for i, e := range f.all {
		if f.Directory.ID(e)/64 == block {
			f.RemoveEntity(e)
			f.all[i] = f.spawnMover()
		}
	}
}

// requireNoPageIsLeft empties the world, and requires that each reference to a page has then been released just once.
func (r *rig) requireNoPageIsLeft() {
	for _, v := range r.clients {
		r.sender.Leave(v.id)
	}
	networked := arche.All(r.IDs.Networked)
	r.Batch().RemoveEntities(&networked)
	for range 2 * capture.ChangeDepth {
		r.send()
	}
	require.Zero(r.t, capture.StateOf(r.capture).Pages.InUse())
}

// A metered sender works on one goroutine, and writes each block a second time.
func TestSharingBitsBetweenClientsOnAnyCoreChangesNoByte(t *testing.T) {
	useAllCores(t)
	rapid.Check(t, func(t *rapid.T) {
		seed, entities, mutations := rapid.Uint64().Draw(t, "seed"), rapid.IntRange(1, 500).Draw(t, "entities"), rapid.IntRange(0, 12).Draw(t, "mutations")
		loss, jitter := rapid.SampledFrom([]float64{0, 0.2}).Draw(t, "loss"), rapid.IntRange(0, 2).Draw(t, "jitter")
		delays := rapid.SliceOfN(rapid.SampledFrom([]int{1, 1, 3, 15, 17}), 2, 3).Draw(t, "delays")
		budget, owns := rapid.SampledFrom([]int{unlimited, 4000}).Draw(t, "last client's budget"), rapid.Bool().Draw(t, "first client owns")
		play := func(meter map[string]int64) (sent [][]packet) {
			f := newMovingWorld(t, rand.NewPCG(seed, 1), entities)
			f.sender.Meter = meter
			var links []*badLink
			for _, delay := range delays {
				links = append(links, newBadLink(f.join(unlimited), f.random, loss, delay, jitter))
			}
			if owns {
				set(f.rig, f.all[entities/2], ecs.Owner{Player: links[0].id})
			}
			for tick := range 50 {
				if tick == 40 {
					links[len(links)-1].peer.SetBudget(budget)
				}
				// Some go out of sight for a moment, and are then sent as returned.
				f.sender.Interest.Rule = nil
				if tick == 20 {
					f.sender.Interest.Rule = func(player ecs.PlayerID, e arche.Entity) bool { return player != 2 || e.ID()%100 != 0 }
				}
				f.move(mutations)
				f.send()
				for _, l := range links {
					l.carry()
					sent = append(sent, l.packets)
				}
			}
			f.requireNoPageIsLeft()
			return sent
		}
		plain := play(map[string]int64{})
		for i, packets := range play(nil) {
			require.Equal(t, plain[i], packets, "tick %d, client %d", 1+i/len(delays), i%len(delays))
		}
	})
}

func TestAMovingWorldReachesClientsThatShareBits(t *testing.T) {
	f := newMovingWorld(t, rand.NewPCG(1, 2), 3000)
	clients := []*client{f.join(unlimited), f.join(unlimited), f.join(unlimited)}
	set(f.rig, f.all[1500], ecs.Owner{Player: clients[1].id})
	for tick := range 12 {
		for _, e := range f.all[:1000] {
			get[Ship](f.World, e).VX = f.within(8)
		}
		f.move(3)
		f.run(1)
		if tick%4 == 3 {
			for _, v := range clients {
				v.requireInSync()
			}
		}
	}
	assert.Greater(t, len(clients[2].packets), 1, "the shared bits are cut where a datagram ends")
}

func TestALateAckDoesNotReviveAClosedBlock(t *testing.T) {
	f := newMovingWorld(t, rand.NewPCG(1, 2), 250)
	v := f.join(unlimited)
	f.run(3)
	f.send()
	late := v.packets

	f.replaceBlock(1)
	f.run(3)
	v.receive(late...)
	for range 3 {
		f.move(0)
		f.run(1)
		v.requireInSync()
	}
	assert.Zero(t, v.receiver.Stats.MissingBaselines)
	f.requireNoPageIsLeft()
}

func TestAnOldBaselineStillServes(t *testing.T) {
	f := newMovingWorld(t, rand.NewPCG(1, 2), 40)
	v := f.join(unlimited)
	f.run(2)
	for range 50 {
		f.move(0)
		f.send()
		v.receive(v.packets...)
		v.requireInSync()
	}
}
