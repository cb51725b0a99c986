package replication_test

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	arche "github.com/mlange-42/arche/ecs"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/archenet/archenet/ecs"
	_ "github.com/archenet/archenet/internal/seeded"
	"github.com/archenet/archenet/internal/state"
	"github.com/archenet/archenet/replication"
)

// randomWorld makes every kind of change to a world that a game can, at random.
type randomWorld struct {
	*rig
	random *rand.Rand
	all    []arche.Entity
}

func newRandomWorld(r *rig, random *rand.Rand, entities int) *randomWorld {
	c := &randomWorld{rig: r, random: random}
	for range entities {
		c.all = append(c.all, c.spawn(c.somewhere()))
	}
	return c
}

func (c *randomWorld) within(limit float32) float32 { return limit * (2*c.random.Float32() - 1) }
func (c *randomWorld) somewhere() Place {
	return Place{c.within(150), c.within(150), float64(c.within(20))}
}
func (c *randomWorld) any() arche.Entity { return c.all[c.random.IntN(len(c.all))] }

func (c *randomWorld) step() {
	for i, e := range c.all {
		place := get[Place](c.World, e)
		if speed := get[Speed](c.World, e); speed != nil {
			place.X, place.Y, speed.X = place.X+speed.X/tickRate, place.Y+speed.Y/tickRate, speed.X+speed.Push/tickRate
			place.Z += float64(i%3) * 0.1
		}
		if limbs := get[Limbs](c.World, e); limbs != nil {
			limbs.Angles[29] += 0.7
		}
	}
	for range 1 + len(c.all)/20 {
		c.mutate(c.any())
	}
}

func (c *randomWorld) mutate(e arche.Entity) {
	r, w, random := c.rig, c.World.World, c.random
	switch random.IntN(18) {
	case 0:
		r.RemoveEntity(e)
		c.all[slices.Index(c.all, e)] = c.spawn(c.somewhere())
	case 1, 2:
		set(r, e, c.somewhere())
	case 3, 4, 5:
		set(r, e, Speed{c.within(55), c.within(5), float32(random.IntN(3) - 1)})
	case 6:
		set(r, e, Speed{})
	case 7:
		ecs.Unset[Speed](w, e)
		ecs.Unset[Label](w, e)
		ecs.Unset[Limbs](w, e)
	case 8, 9:
		wide := random.Uint64() >> random.IntN(64)
		set(r, e, Traits{wide%2 == 0, int8(random.IntN(13) - 3), uint16(wide), wide, int32(wide), c.within(1), [4]float32{0.6, 0, 0.8, 0}})
	case 10:
		if traits := get[Traits](c.World, e); traits != nil {
			traits.Wide ^= 1 << random.IntN(64)
		}
	case 11:
		set(r, e, Label{noise(int(math.Exp(10 * math.Pow(random.Float64(), 5))))})
	case 12:
		set(r, e, Target{c.any()})
	case 13:
		ecs.Relate[Parent](w, e, c.any())
	case 14:
		r.Toggle(e, arche.ComponentID[Flag](w), random.IntN(2) == 0)
		r.Toggle(e, r.IDs.Exact, random.IntN(4) == 0)
	case 15:
		set(r, e, Limbs{})
	case 16:
		set(r, e, Purse{random.Uint64()})
	case 17:
		if player := random.IntN(4 * (1 + len(r.clients))); player < len(r.clients) {
			set(r, e, ecs.Owner{Player: r.clients[player].id})
			set(r, e, replication.Predictors{OwnerWatches: random.IntN(2) == 0})
		} else {
			ecs.Unset[ecs.Owner](w, e)
		}
	}
}

// badLink delays, reorders, drops and doubles one client's datagrams and acks. The stream is only delayed.
type badLink struct {
	*client
	random        *rand.Rand
	loss          float64
	delay, jitter int
	down          map[int64][]packet
	up            map[int64][][]byte
	streamFree    int64
}

func newBadLink(v *client, random *rand.Rand, loss float64, delay, jitter int) *badLink {
	return &badLink{client: v, random: random, loss: loss, delay: delay, jitter: jitter, down: map[int64][]packet{}, up: map[int64][][]byte{}}
}

func (l *badLink) arrivals() (ticks []int64) {
	for range 1 + l.random.IntN(20)/19 {
		if l.random.Float64() >= l.loss {
			ticks = append(ticks, l.rig.tick+int64(l.delay+l.random.IntN(1+l.jitter)))
		}
	}
	return ticks
}

func (l *badLink) carry() {
	now := l.rig.tick
	for _, p := range l.packets {
		ticks := l.arrivals()
		if p.onStream {
			l.streamFree = max(l.streamFree, now+int64(l.delay+l.random.IntN(1+4*l.jitter)))
			ticks = []int64{l.streamFree}
		}
		for _, tick := range ticks {
			l.down[tick] = append(l.down[tick], p)
		}
	}
	l.receive(l.down[now]...)
	ack := l.ack()
	for _, tick := range l.arrivals() {
		l.up[tick] = append(l.up[tick], ack)
	}
	for _, ack := range l.up[now] {
		l.acknowledge(ack)
	}
}

// serverHistory is the watchers' value of every entity at every tick.
type serverHistory map[int64]map[ecs.NetID]state.Value

func (history serverHistory) note(r *rig) {
	history[r.tick] = map[ecs.NetID]state.Value{}
	for id, e := range r.capture.Entities() {
		var value state.Value
		if r.Has(e, r.IDs.Exact) {
			r.exact.Load(&value, e)
		} else {
			r.public.Load(&value, e)
		}
		history[r.tick][id] = value
	}
}

// check requires each watched value to be just what the server had at the tick that it came from.
func (history serverHistory) check(t *rapid.T, v *client) {
	networked := arche.All(v.IDs.Networked)
	for _, e := range v.Matches(&networked) {
		id := v.Directory.ID(e)
		got, want := v.mirror.Latest(id), history[v.mirror.SentAt(id)][id]
		if want.Shape == nil || v.OwnerOf(e) != v.id && (got.Shape.Set != want.Shape.Set || !slices.Equal(got.Words, want.Words)) {
			t.Fatalf("entity %d at tick %d is %v, and should be %v", id, v.mirror.SentAt(id), got.Words, want.Words)
		}
	}
}

func TestAnyWorldReachesAnyClientOverAnyLink(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		r, history := newRig(t), serverHistory{}
		random := rand.New(rand.NewPCG(rapid.Uint64().Draw(t, "seed"), 1))
		r.tick = rapid.SampledFrom([]int64{0, 1<<16 - 30, 1<<32 - 30}).Draw(t, "first tick")
		if rapid.Bool().Draw(t, "has a radius") {
			r.seeWithin(80)
		}
		if rapid.Bool().Draw(t, "has a rule") {
			r.sender.Interest.Rule = func(player ecs.PlayerID, e arche.Entity) bool { return player%2 == 0 || get[Flag](r.World, e) == nil }
		}
		c := newRandomWorld(r, random, rapid.IntRange(1, 150).Draw(t, "entities"))
		var links []*badLink
		for range rapid.IntRange(1, 3).Draw(t, "clients") {
			v := r.join(rapid.SampledFrom([]int{unlimited, 20_000, 5000}).Draw(t, "budget"))
			set(r, c.any(), ecs.Owner{Player: v.id})
			loss := rapid.SampledFrom([]float64{0, 0.2, 0.5}).Draw(t, "loss")
			links = append(links, newBadLink(v, random, loss, rapid.IntRange(0, 6).Draw(t, "delay"), rapid.IntRange(0, 4).Draw(t, "jitter")))
		}
		step := func() {
			r.send()
			history.note(r)
			for _, l := range links {
				l.carry()
				history.check(t, l.client)
			}
		}
		for range rapid.IntRange(1, 90).Draw(t, "ticks") {
			c.step()
			step()
		}
		for _, e := range c.all {
			ecs.Unset[Speed](r.World.World, e)
		}
		for range 30 {
			step()
		}
		for _, l := range links {
			for waited := 0; l.difference() != nil; waited++ {
				require.Less(t, waited, 200, "%v", l.difference())
				for range 10 {
					step()
				}
			}
			if l.jitter == 0 {
				require.Zero(t, l.receiver.Stats.MissingBaselines, "only a packet that was overtaken may find its baseline gone")
			}
		}
	})
}
