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
	m := newMatch(t, secretsGame(), lagged)
	a, b := m.join(), m.join()
	hooksOfA, hooksOfB := watchHooks(t, a), watchHooks(t, b)
	cart := m.place(Position{})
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
		wrongA, wrongB := mispredictions(a), mispredictions(b)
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
	m := newMatch(t, newGame(), lagged)
	a, b := m.join(), m.join()
	a.SetInput(Input{X: 1})
	b.SetInput(Input{X: 1})
	m.play(time.Second)
	taken := m.copy(b, m.body(a))
	last := drawn[Position](b.World, taken).X
	m.Server.Own(m.player(b), m.body(a))
	m.frames(90, func() {
		x := drawn[Position](b.World, taken).X
		require.InDelta(t, last+1.5*stride, x, 1.5*stride)
		last = x
	})
	assert.InDelta(t, xOf(b.World, taken), last, stride)
}

func TestOnePlayerSteersSeveralEntities(t *testing.T) {
	m, c := start(t, newGame(), lagged)
	squad := []ecs.Entity{m.body(c), m.place(Position{X: 100}), m.place(Position{X: 200})}
	for _, e := range squad[1:] {
		m.Server.Own(m.player(c), e)
	}
	m.play(time.Second)
	wrong := mispredictions(c)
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
	m := newMatch(t, secretsGame(), lagged)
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
	m, c := start(t, secretsGame(), lagged)
	archenet.Set(m.World, m.body(c), Ammo{Rounds: 9})
	m.Server.Unpredict(m.player(c), m.body(c))
	m.play(time.Second)
	c.SetInput(Input{X: 1})
	m.frames(4)
	assert.Zero(t, xOf(c.World, m.own(c)))
	m.rest()
	assert.Equal(t, float32(4*stride), xOf(c.World, m.own(c)))
	watching := m.roleOf(c, m.body(c))
	assert.Equal(t, []bool{true, false, true}, []bool{watching.mine, watching.predicted, watching.ammo})

	require.NoError(t, m.Server.Predict(m.player(c), m.body(c)))
	m.rest()
	assert.True(t, m.roleOf(c, m.body(c)).predicted)
}

func TestARemotePlayerIsPredictedFromWhatTheyHoldAndNeverFires(t *testing.T) {
	m, remote, _ := startArmed(t, boltGame(1000))
	guest := m.join()
	h := watchHooks(t, guest)
	require.NoError(t, m.Server.Predict(m.player(guest), m.body(remote)))
	remote.SetInput(Input{X: 1})
	m.play(time.Second)
	body, guessed, wrong := m.body(remote), m.copy(guest, m.body(remote)), mispredictions(guest)
	m.play(time.Second)
	assert.Equal(t, xOf(m.World, body)+stride*float32(guest.Tick()-m.Server.Tick()), xOf(guest.World, guessed))
	assert.Zero(t, wrong())

	press(remote, 1)
	m.frames(1)
	remote.Stalled = true
	m.frames(90, func() { require.LessOrEqual(t, len(with[Bolt](guest.World)), len(with[Bolt](m.World))) })
	stopped := xOf(m.World, body)
	m.play(time.Second)
	assert.Equal(t, []float32{stopped, stopped}, []float32{xOf(m.World, body), xOf(guest.World, guessed)})
	assert.Len(t, h.appeared, 1)
}

func TestAGuessEndsWhenSnapshotsStop(t *testing.T) {
	m := newMatch(t, newGame(), lagged)
	remote, guest := m.join(), m.join(archenet.ClientConfig{MaxGuess: 260 * time.Millisecond})
	require.NoError(t, m.Server.Predict(m.player(guest), m.body(remote)))
	remote.SetInput(Input{X: 1})
	m.play(time.Second)
	guest.Shaper.SetOutage(true)
	m.play(time.Second)

	guessed := m.copy(guest, m.body(remote))
	latest, _ := archenet.Latest[Position](guest.Client, guessed)
	assert.Equal(t, latest.X+15*stride, xOf(guest.World, guessed))
}

type (
	Crate    struct{}
	Platform struct{ Speed float32 }
	Pillar   struct{ Radius float32 }
)

// contacts is a shared system in which players push crates, ride platforms and slide round pillars.
func contacts(s side) {
	w := s.World
	simulated := ecs.ComponentID[archenet.Simulated](w)
	for _, e := range with[Platform](w, simulated) {
		archenet.Get[Position](w, e).Y += archenet.Get[Platform](w, e).Speed
	}
	for _, player := range with[Input](w, simulated) {
		at := archenet.Get[Position](w, player)
		for _, e := range with[Platform](w) {
			if platform := archenet.Get[Position](w, e); math.Abs(float64(platform.X-at.X)) < 5 {
				at.Y = platform.Y
			}
		}
		for _, e := range with[Crate](w, simulated) {
			if crate := archenet.Get[Position](w, e); crate.X-at.X < 1.1 && crate.X < 8 {
				crate.X = at.X + 1.1
			}
		}
		for _, e := range with[Pillar](w) {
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
		m, c := start(t, g, lagged)
		crate, pillar, platform := m.place(Position{X: 3}), m.place(Position{X: 15.0071, Y: 0.0231}), m.place(Position{X: 40})
		archenet.Set(m.World, crate, Crate{})
		archenet.Set(m.World, pillar, Pillar{Radius: 3})
		archenet.Set(m.World, platform, Platform{Speed: 0.037})
		if exact {
			archenet.Set(m.World, pillar, archenet.Exact{})
		}
		require.NoError(t, m.Server.Predict(m.player(c), crate))
		require.NoError(t, m.Server.Predict(m.player(c), platform))
		m.play(time.Second)

		count, at := mispredictions(c), func() Position { return *archenet.Get[Position](c.World, m.own(c)) }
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
