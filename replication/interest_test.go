package replication_test

import (
	"math"
	"math/rand/v2"
	"strings"
	"testing"

	arche "github.com/mlange-42/arche/ecs"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/archenet/archenet/ecs"
	"github.com/archenet/archenet/internal/mark"
	"github.com/archenet/archenet/replication"
	"github.com/archenet/archenet/wire"
)

// newRigWithSight returns a client who owns an entity at the origin, and sees 100 units.
func newRigWithSight(t require.TestingT) (*rig, *client) {
	r := newRig(t)
	v := r.join(unlimited)
	r.seeWithin(100)
	set(r, r.spawn(Place{}), ecs.Owner{Player: v.id})
	return r, v
}

func TestAnEntityThatReturnsBeforeItsLeaveIsAcknowledgedDoesNotSlide(t *testing.T) {
	for name, leaveArrives := range map[string]bool{"the leave arrives": true, "the leave is lost": false} {
		for known, acknowledged := range map[string]bool{"long known": true, "not yet acknowledged": false} {
			t.Run(name+", "+known, func(t *testing.T) {
				r, v := newRigWithSight(t)
				r.run(3)
				e := r.spawn(Place{X: 90})
				r.send()
				v.receive(v.packets...)
				if acknowledged {
					r.run(3)
				}
				set(r, e, Place{X: 200})
				r.send()
				if leaveArrives {
					v.receive(v.packets...)
					require.False(t, v.has(e))
				}
				set(r, e, Place{X: -90})
				set(r, e, Label{"changed"})
				r.send()
				v.receive(v.packets...)

				assert.Equal(t, 2, v.count())
				assert.Equal(t, Label{"changed"}, *get[Label](v.World, v.copyOf(e)))
				v.mirror.Interpolate(float64(r.tick)-0.5, 0)
				if view := get[ecs.View[Place]](v.World, v.copyOf(e)); view != nil {
					assert.Equal(t, Place{X: 90}, view.Value, "until it returns, it is where it left or nowhere")
				}
				v.mirror.Interpolate(float64(r.tick), 0)
				assert.Equal(t, Place{X: -90}, get[ecs.View[Place]](v.World, v.copyOf(e)).Value)
				r.run(3)
				v.requireInSync()
			})
		}
	}
}

func TestAnEntityOnTheEdgeOfSightDoesNotFlicker(t *testing.T) {
	r, v := newRigWithSight(t)
	e := r.spawn(Place{X: 105})
	r.run(2)
	require.False(t, v.has(e), "it has not come within the radius yet")
	appeared, disappeared := 0, 0
	v.roster.Appear, v.roster.Disappear = func(arche.Entity) { appeared++ }, func(arche.Entity) { disappeared++ }
	for i := range 100 {
		set(r, e, Place{X: 99.5 + 10*float32(i%2)})
		r.run(1)
	}
	assert.Equal(t, [2]int{1, 0}, [2]int{appeared, disappeared})
	set(r, e, Place{X: 110.5})
	r.run(1)
	assert.Equal(t, [2]int{1, 1}, [2]int{appeared, disappeared})
}

func bitString(w *wire.Writer, packets ...packet) string {
	for _, p := range packets {
		for _, b := range p.data {
			w.Bits(uint64(b), 8)
		}
	}
	var text strings.Builder
	for r := wire.NewReader(w.Bytes()); text.Len() < w.BitLen(); {
		text.WriteByte('0' + byte(r.Bits(1)))
	}
	return text.String()
}

// Two matches that differ only in secrets must send an outsider the very same bytes.
func TestSecretsLeaveNoTraceInAnotherClientsPackets(t *testing.T) {
	play := func(secret uint64) (toOwner, toOutsider []packet) {
		r := newRig(t)
		owner, outsider, random := r.join(unlimited), r.join(unlimited), rand.New(rand.NewPCG(secret, 1))
		predicted, watched, hidden := r.spawn(Place{}), r.spawn(Place{}), r.spawn(Place{})
		set(r, predicted, ecs.Owner{Player: owner.id})
		r.watch(owner, watched)
		r.sender.Interest.Rule = func(player ecs.PlayerID, e arche.Entity) bool { return e != hidden || player == owner.id }
		// The second block is the same for both, so they share its encoding.
		for range 100 {
			set(r, r.spawn(Place{X: 1}), Purse{secret})
		}
		for tick := range 20 {
			set(r, predicted, Purse{secret + uint64(tick)})
			set(r, watched, Purse{secret})
			set(r, hidden, Place{X: random.Float32()})
			set(r, hidden, Label{strings.Repeat("x", random.IntN(9))})
			r.run(1)
			toOwner, toOutsider = append(toOwner, owner.packets...), append(toOutsider, outsider.packets...)
		}
		owner.requireInSync()
		outsider.requireInSync()
		require.Equal(t, Purse{secret}, *get[Purse](owner.World, owner.copyOf(watched)))
		return toOwner, toOutsider
	}
	const secret = 0x1badc0ffee5ec2e7
	toOwner, toOutsider := play(secret)
	_, toOtherOutsider := play(7)
	assert.Equal(t, toOutsider, toOtherOutsider)

	var code wire.Writer
	code.Varint(secret)
	assert.Contains(t, bitString(&wire.Writer{}, toOwner...), bitString(&code))
	assert.NotContains(t, bitString(&wire.Writer{}, toOutsider...), bitString(&code))
}

func TestServerOnlyStateIsSentToNobody(t *testing.T) {
	play := func(withLedger bool) []packet {
		r := newRig(t)
		v, predicted, watched := r.join(unlimited), r.spawn(Place{X: 0.123}), r.spawn(Place{X: 0.123})
		set(r, predicted, ecs.Owner{Player: v.id})
		r.watch(v, watched)
		if withLedger {
			set(r, predicted, Ledger{1})
			set(r, watched, Ledger{2})
		}
		r.run(1)
		v.requireInSync()
		return v.packets
	}
	assert.Equal(t, play(false), play(true))
}

func TestAReferenceResolvesWhenItsTargetComesIntoSight(t *testing.T) {
	r, v := newRigWithSight(t)
	holder, target := r.spawn(Place{X: 1}), r.spawn(Place{X: 300})
	set(r, holder, Target{target})
	ecs.Relate[Parent](r.World.World, holder, target)
	parent := arche.ComponentID[Parent](v.World.World)
	for _, x := range []float32{300, 50, 300, 60} {
		set(r, target, Place{X: x})
		r.run(3)
		assert.Equal(t, x < 100, v.has(target))
		assert.Equal(t, v.copyOf(target), get[Target](v.World, v.copyOf(holder)).Entity)
		v.requireInSync()
		if x < 100 {
			assert.Equal(t, v.copyOf(target), v.Relations().Get(v.copyOf(holder), parent))
		}
	}
}

func TestSightIsASphereInThreeDimensions(t *testing.T) {
	r, random := newRig(t), rand.New(rand.NewPCG(1, 2))
	r.seeWithin(150)
	var all []arche.Entity
	for range 3000 {
		all = append(all, r.spawn(Place{800*random.Float32() - 400, 800*random.Float32() - 400, 800*random.Float64() - 400}))
	}
	for _, e := range all[:8] {
		r.join(unlimited).peer.Focus = e
	}
	r.run(3)
	for _, v := range r.clients {
		focus := get[Place](r.World, v.peer.Focus)
		for _, e := range all {
			p := get[Place](r.World, e)
			distance := math.Hypot(math.Hypot(float64(p.X-focus.X), float64(p.Y-focus.Y)), p.Z-focus.Z)
			require.Equal(t, distance <= 150, v.has(e), "at a distance of %v", distance)
		}
		assert.Greater(t, v.count(), 10)
	}
}

func TestSomeEntitiesAreSeenFromAnywhere(t *testing.T) {
	r, v := newRigWithSight(t)
	var far [6]arche.Entity
	for i := range far {
		// Each has a block of its own.
		for range 64 {
			far[i] = r.spawn(Place{X: []float32{400, -400}[i/5]})
		}
	}
	set(r, far[0], replication.AlwaysVisible{})
	set(r, far[1], ecs.Key{Value: 1})
	ecs.Unset[Place](r.World.World, far[2])
	set(r, far[3], replication.Predictors{Guests: []ecs.PlayerID{v.id}})
	r.run(2)
	for i, e := range far {
		assert.Equal(t, i < 4, v.has(e), "entity %d", i)
	}

	r.watch(v, far[5])
	r.sender.Interest.Rule = func(ecs.PlayerID, arche.Entity) bool { return false }
	r.run(2)
	for i, e := range far {
		assert.Equal(t, i == 3 || i == 5, v.has(e), "no rule hides what a player owns or predicts: entity %d", i)
	}
}

func TestAWildPlaceNeitherPanicsNorGrowsTheGrid(t *testing.T) {
	r, v := newRigWithSight(t)
	near, wild := r.spawn(Place{X: 5}), r.spawn(Place{})
	lost := r.join(unlimited)
	set(r, wild, ecs.Owner{Player: lost.id})
	nan, inf := float32(math.NaN()), float32(math.Inf(1))
	for _, x := range []float32{nan, inf, -inf, math.MaxFloat32, -math.MaxFloat32, 1e20, -3e11} {
		set(r, wild, Place{x, -x, float64(x)})
		r.run(2)
		assert.True(t, v.has(near) && lost.has(wild), "at %v", x)
		assert.False(t, v.has(wild) || lost.has(near), "at %v", x)
	}

	r.sender.Leave(v.id)
	r.sender.Leave(lost.id)
	r.clients = nil
	place := get[Place](r.World, wild)
	wander := func() {
		for range 100 {
			place.X, place.Y = place.X+1e9, place.Y-1e9
			r.send()
		}
	}
	wander() // The pools grow, and are then given their reserve.
	wander()
	assert.Zero(t, testing.AllocsPerRun(4, wander))
}

func TestReplicationsOwnComponentsCannotBeMarked(t *testing.T) {
	visible, predictors := ecs.NewRegistry(), ecs.NewRegistry()
	ecs.Mark[replication.AlwaysVisible](visible, mark.Options{})
	ecs.Mark[replication.Predictors](predictors, mark.Options{})
	assert.ErrorContains(t, visible.Err(), "AlwaysVisible is archenet's own")
	assert.ErrorContains(t, predictors.Err(), "Predictors is archenet's own")
}
