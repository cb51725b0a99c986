package prediction_test

import (
	"math"
	"testing"
	"time"

	"github.com/mlange-42/arche/ecs"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/archenet/archenet"
)

type (
	Ammo    struct{ Rounds int32 }
	Stamina struct{ Value float32 }
)

func secretsGame() *game {
	g := newGame()
	archenet.Reconcile[Ammo](g, archenet.OwnerOnly())
	archenet.Reconcile[Stamina](g, archenet.PredictorsOnly())
	return g
}

// role is what a client has of an entity.
type role struct{ mine, predicted, steered, ammo, stamina bool }

func (m *match) roleOf(c *client, e ecs.Entity) role {
	w, e := c.World, m.copy(c, e)
	return role{has[archenet.Mine](w, e), has[archenet.Simulated](w, e), has[Input](w, e), has[Ammo](w, e), has[Stamina](w, e)}
}

func TestOwnershipPassesDuringPlay(t *testing.T) {
	m := newMatch(t, secretsGame(), roundTrip100ms)
	a, b := m.join(), m.join()
	hooksOfA, hooksOfB := countHooks(t, a), countHooks(t, b)
	cart := m.spawnAt(Position{})
	archenet.Set(m.World, cart, Ammo{Rounds: 9})
	a.SetInput(Input{X: 1})
	b.SetInput(Input{Y: 1})
	m.play(time.Second)

	owning := role{mine: true, predicted: true, steered: true, ammo: true}
	for _, turn := range []struct {
		to    archenet.Player
		a, b  role
		after Position
	}{
		{m.player(a), owning, role{}, Position{15, 0}},
		{m.player(b), role{}, owning, Position{15, 15}},
		{m.player(a), owning, role{}, Position{30, 15}},
		{archenet.Player{}, role{}, role{}, Position{30, 15}},
	} {
		m.Server.Own(turn.to, cart)
		m.frames(20)
		wrongA, wrongB := countMispredictions(a), countMispredictions(b)
		m.frames(40)
		require.Equal(t, turn.after, *archenet.Get[Position](m.World, cart))
		require.Equal(t, []role{turn.a, turn.b}, []role{m.roleOf(a, cart), m.roleOf(b, cart)})
		require.Zero(t, wrongA()+wrongB())
	}
	m.rest()
	assert.Equal(t, map[ecs.Entity]int{m.copy(a, cart): 1}, hooksOfA.appeared)
	assert.Equal(t, map[ecs.Entity]int{m.copy(b, cart): 1}, hooksOfB.appeared)
}

func TestTakingOverAWatchedEntityEasesItToThePresent(t *testing.T) {
	m := newMatch(t, newGame(), roundTrip100ms)
	a, b := m.join(), m.join()
	a.SetInput(Input{X: 1})
	b.SetInput(Input{X: 1})
	m.play(time.Second)
	taken := m.copy(b, m.body(a))
	last := drawn[Position](b.World, taken).X
	m.Server.Own(m.player(b), m.body(a))
	m.frames(90, func() {
		x := drawn[Position](b.World, taken).X
		require.InDelta(t, last+1.5*stepPerTick, x, 1.5*stepPerTick)
		last = x
	})
	assert.InDelta(t, xOf(b.World, taken), last, stepPerTick)
}

func TestOnePlayerSteersSeveralEntities(t *testing.T) {
	m, c := start(t, newGame(), roundTrip100ms)
	squad := []ecs.Entity{m.body(c), m.spawnAt(Position{X: 100}), m.spawnAt(Position{X: 200})}
	for _, e := range squad[1:] {
		m.Server.Own(m.player(c), e)
	}
	m.play(time.Second)
	wrong := countMispredictions(c)
	c.SetInput(Input{X: 1})
	m.frames(40)
	m.shove(squad[1], 7)
	m.frames(20)
	m.rest()

	assert.Equal(t, squad, m.Server.Owned(m.player(c)))
	for i, want := range []float32{15, 122, 215} {
		assert.Equal(t, want, xOf(c.World, m.copy(c, squad[i])))
	}
	assert.EqualValues(t, 1, wrong())
}

func TestOwnerOnlyStateGoesToAGuestOnlyIfAllowed(t *testing.T) {
	m := newMatch(t, secretsGame(), roundTrip100ms)
	owner, guest, watcher := m.join(), m.join(), m.join()
	body := m.body(owner)
	archenet.Set(m.World, body, Ammo{Rounds: 9})
	archenet.Set(m.World, body, Stamina{Value: 4})
	assert.ErrorContains(t, m.Server.Predict(m.player(guest), body), "Ammo, which is OwnerOnly")
	m.rest()
	assert.Equal(t, role{}, m.roleOf(guest, body))

	m.World.Remove(body, ecs.ComponentID[Ammo](m.World))
	require.NoError(t, m.Server.Predict(m.player(guest), body))
	archenet.Set(m.World, body, Ammo{Rounds: 9})
	m.rest()
	assert.Equal(t, role{predicted: true, steered: true, stamina: true}, m.roleOf(guest, body), "what is added after the grant stays secret")
	assert.Equal(t, role{}, m.roleOf(watcher, body))

	m.Server.Unpredict(m.player(guest), body)
	m.rest()
	assert.Equal(t, role{}, m.roleOf(guest, body))
	assert.ErrorContains(t, m.Server.Predict(archenet.Player{ID: 99}, body), "player 99 is not in the match")
}

func TestAnOwnerWhoOnlyWatchesStillSteers(t *testing.T) {
	m, c := start(t, secretsGame(), roundTrip100ms)
	archenet.Set(m.World, m.body(c), Ammo{Rounds: 9})
	m.Server.Unpredict(m.player(c), m.body(c))
	m.play(time.Second)
	c.SetInput(Input{X: 1})
	m.frames(4)
	assert.Zero(t, xOf(c.World, m.ownCopy(c)))
	m.rest()
	assert.Equal(t, float32(4*stepPerTick), xOf(c.World, m.ownCopy(c)))
	watching := m.roleOf(c, m.body(c))
	assert.Equal(t, []bool{true, false, true}, []bool{watching.mine, watching.predicted, watching.ammo})

	require.NoError(t, m.Server.Predict(m.player(c), m.body(c)))
	m.rest()
	assert.True(t, m.roleOf(c, m.body(c)).predicted)
}

func TestARemotePlayerIsPredictedFromWhatTheyHoldAndNeverFires(t *testing.T) {
	m, remote, _ := startArmed(t, boltGame(1000))
	guest := m.join()
	h := countHooks(t, guest)
	require.NoError(t, m.Server.Predict(m.player(guest), m.body(remote)))
	remote.SetInput(Input{X: 1})
	m.play(time.Second)
	body, guessed, wrong := m.body(remote), m.copy(guest, m.body(remote)), countMispredictions(guest)
	m.play(time.Second)
	assert.Equal(t, xOf(m.World, body)+stepPerTick*float32(guest.Tick()-m.Server.Tick()), xOf(guest.World, guessed))
	assert.Zero(t, wrong())

	press(remote, 1)
	m.frames(1)
	remote.Stalled = true
	m.frames(90, func() { require.LessOrEqual(t, len(entitiesWith[Bolt](guest.World)), len(entitiesWith[Bolt](m.World))) })
	stopped := xOf(m.World, body)
	m.play(time.Second)
	assert.Equal(t, []float32{stopped, stopped}, []float32{xOf(m.World, body), xOf(guest.World, guessed)})
	assert.Len(t, h.appeared, 1)
}

func TestAGuessEndsWhenSnapshotsStop(t *testing.T) {
	m := newMatch(t, newGame(), roundTrip100ms)
	remote, guest := m.join(), m.join(archenet.ClientConfig{MaxGuess: 260 * time.Millisecond})
	require.NoError(t, m.Server.Predict(m.player(guest), m.body(remote)))
	remote.SetInput(Input{X: 1})
	m.play(time.Second)
	guest.Shaper.SetOutage(true)
	m.play(time.Second)

	guessed := m.copy(guest, m.body(remote))
	latest, _ := archenet.Latest[Position](guest.Client, guessed)
	assert.Equal(t, latest.X+15*stepPerTick, xOf(guest.World, guessed))
}

type (
	Crate    struct{}
	Platform struct{ Speed float32 }
	Pillar   struct{ Radius float32 }
)

// contacts is a shared system in which players push crates, ride platforms and slide round pillars.
func contacts(s systemContext) {
	w := s.World
	simulated := ecs.ComponentID[archenet.Simulated](w)
	for _, e := range entitiesWith[Platform](w, simulated) {
		archenet.Get[Position](w, e).Y += archenet.Get[Platform](w, e).Speed
	}
	for _, player := range entitiesWith[Input](w, simulated) {
		at := archenet.Get[Position](w, player)
		for _, e := range entitiesWith[Platform](w) {
			if platform := archenet.Get[Position](w, e); math.Abs(float64(platform.X-at.X)) < 5 {
				at.Y = platform.Y
			}
		}
		for _, e := range entitiesWith[Crate](w, simulated) {
			if crate := archenet.Get[Position](w, e); crate.X-at.X < 1.1 && crate.X < 8 {
				crate.X = at.X + 1.1
			}
		}
		for _, e := range entitiesWith[Pillar](w) {
			pillar, radius := archenet.Get[Position](w, e), archenet.Get[Pillar](w, e).Radius
			if distance := float32(math.Hypot(float64(at.X-pillar.X), float64(at.Y-pillar.Y))); distance < radius {
				at.X, at.Y = pillar.X+(at.X-pillar.X)*radius/distance, pillar.Y+(at.Y-pillar.Y)*radius/distance
			}
		}
	}
}

func TestContactsWithPredictedAndExactEntitiesAreNeverMispredicted(t *testing.T) {
	play := func(exact bool) (wrong int64) {
		g := newGame()
		archenet.Reconcile[Crate](g)
		archenet.Reconcile[Platform](g)
		archenet.Replicate[Pillar](g)
		g.Simulate(system(contacts))
		m, c := start(t, g, roundTrip100ms)
		crate, pillar, platform := m.spawnAt(Position{X: 3}), m.spawnAt(Position{X: 15.0071, Y: 0.0231}), m.spawnAt(Position{X: 40})
		archenet.Set(m.World, crate, Crate{})
		archenet.Set(m.World, pillar, Pillar{Radius: 3})
		archenet.Set(m.World, platform, Platform{Speed: 0.037})
		if exact {
			archenet.Set(m.World, pillar, archenet.Exact{})
		}
		require.NoError(t, m.Server.Predict(m.player(c), crate))
		require.NoError(t, m.Server.Predict(m.player(c), platform))
		m.play(time.Second)

		count, at := countMispredictions(c), func() Position { return *archenet.Get[Position](c.World, m.ownCopy(c)) }
		c.SetInput(Input{X: 1})
		m.until(func() bool { return at().X > 25 })
		assert.InDelta(t, 8.1, xOf(c.World, m.copy(c, crate)), 1e-5, "pushed")
		assert.InDelta(t, -3, at().Y, 0.1, "slid")
		m.until(func() bool { return at().X > 40 })
		c.SetInput(Input{})
		boarded := at().Y
		m.frames(100)
		assert.InDelta(t, 3.7, at().Y-boarded, 0.04, "rode")
		return count()
	}
	assert.Zero(t, play(true))
	assert.Positive(t, play(false), "a rounded pillar is a different pillar")
}
