package integration_test

import (
	"errors"
	"slices"
	"testing"
	"time"

	"github.com/mlange-42/arche/ecs"
	"github.com/stretchr/testify/require"

	"github.com/archenet/archenet"
	"github.com/archenet/archenet/internal/runner"
	"github.com/archenet/archenet/nettest"
	"github.com/archenet/archenet/transport"
)

// collectMessages collects a client's messages of one type.
func collectMessages[M any](c *tappedClient) *[]M {
	got := new([]M)
	archenet.OnMessage(c.Client.Client, func(m M) { *got = append(*got, m) })
	return got
}

func isSnapshot(_ transport.Lane, packet []byte) bool { return packet[0]&7 == 0 }

func TestMessagesGoToOneToSomeOrToAll(t *testing.T) {
	m := newTappedMatch(t, nettest.Config{Link: nettest.Awful})
	ann, bob, cat := m.join("ann"), m.join("bob"), m.join("cat")
	require.NoError(t, errors.Join(
		archenet.SendTo(m.Server, noteMessage{Number: 1}, m.players["ann"]),
		archenet.SendTo(m.Server, noteMessage{Number: 2}, m.players["ann"], m.players["cat"], archenet.Player{ID: 99}),
		archenet.Broadcast(m.Server, noteMessage{Number: 3}),
		archenet.Send(bob.Client.Client, noteMessage{Number: 4}),
	))
	m.Play(5 * time.Second)
	require.Equal(t, [][]int32{{1, 2, 3}, {3}, {2, 3}}, [][]int32{ann.notes, bob.notes, cat.notes})
	require.Equal(t, map[string][]int32{"bob": {4}}, m.notes)
}

func TestUnreliableMessagesAreSentOnceAndMayBeLost(t *testing.T) {
	m := newTappedMatch(t, nettest.Config{Link: transport.Link{Loss: 0.2}})
	ann := m.join("ann")
	down, up := collectMessages[pingMessage](ann), 0
	archenet.OnPlayerMessage(m.Server, func(archenet.Player, pingMessage) { up++ })
	for i := range int32(500) {
		require.NoError(t, errors.Join(archenet.Broadcast(m.Server, pingMessage{i}), archenet.Send(ann.Client.Client, pingMessage{i}), m.Step()))
	}
	m.Play(time.Second)
	require.InDelta(t, 400, len(*down), 40)
	require.InDelta(t, 400, up, 40)
}

func TestAMessageSentBeforeAdmissionWaitsForIt(t *testing.T) {
	m := newTappedMatch(t, nettest.Config{Link: nettest.Poor})
	require.NoError(t, archenet.Send(m.connect(archenet.ClientConfig{Name: "ann"}).Client.Client, noteMessage{Number: 7}))
	m.Play(2 * time.Second)
	require.Equal(t, []int32{7}, m.notes["ann"])
}

func TestReferencesInMessagesResolveBothWays(t *testing.T) {
	var walls []ecs.Entity
	loadWall := func(w *ecs.World) {
		walls = append(walls, w.NewEntity())
		archenet.Set(w, walls[len(walls)-1], archenet.Key{Value: 9})
	}
	m := newTappedMatch(t, nettest.Config{Load: loadWall})
	crate, hidden, dead := m.spawnUnowned(1), m.spawnUnowned(2), m.spawnUnowned(3)
	m.Server.SeeIf(func(_ archenet.PlayerID, e ecs.Entity) bool { return e != hidden })
	ann := m.join("ann")
	loadWall(ann.World)
	m.World.RemoveEntity(dead)
	down := collectMessages[pointMessage](ann)
	var up []pointMessage
	archenet.OnPlayerMessage(m.Server, func(_ archenet.Player, p pointMessage) { up = append(up, p) })

	require.NoError(t, archenet.Broadcast(m.Server, pointMessage{crate, []ecs.Entity{walls[0], hidden, dead, m.World.NewEntity()}}))
	m.Play(time.Second)
	require.Equal(t, []pointMessage{{m.Copy(ann.Client, crate), []ecs.Entity{walls[1], {}, {}, {}}}}, *down)
	require.NoError(t, archenet.Send(ann.Client.Client, (*down)[0]))
	m.Play(time.Second)
	require.Equal(t, []pointMessage{{crate, []ecs.Entity{walls[0], {}, {}, {}}}}, up)
}

func TestAMessageNeverArrivesBeforeItsEntity(t *testing.T) {
	m := newTappedMatch(t, nettest.Config{Link: nettest.Awful})
	ann := m.join("ann")
	appeared := map[ecs.Entity]bool{}
	var pointed []int32
	glances := 0
	ann.OnAppear(func(e ecs.Entity) { appeared[e] = true })
	archenet.OnMessage(ann.Client.Client, func(p pointMessage) {
		require.True(t, appeared[p.At])
		require.Len(t, ann.notes, len(pointed), "later messages wait their turn")
		pointed = append(pointed, int32(archenet.Get[runner.Position](ann.World, p.At).X))
	})
	archenet.OnMessage(ann.Client.Client, func(g glanceMessage) { glances++; require.True(t, appeared[g.At]) })
	for i := range int32(200) {
		e := m.spawnUnowned(float32(i))
		if i%2 == 0 {
			// A key that this client did not load.
			archenet.Set(m.World, e, archenet.Key{Value: uint32(i + 1)})
		}
		require.NoError(t, errors.Join(
			archenet.Broadcast(m.Server, pointMessage{At: e}), archenet.Broadcast(m.Server, noteMessage{Number: i}),
			archenet.Broadcast(m.Server, glanceMessage{e}), m.Run(50*time.Millisecond),
		))
	}
	m.Play(5 * time.Second)
	require.Equal(t, numbersBelow(200), pointed)
	require.Greater(t, glances, 130)
}

func TestAMessageWaitsForItsEntityThroughAnOutage(t *testing.T) {
	m := newTappedMatch(t, nettest.Config{})
	ann := m.join("ann")
	got, crate := collectMessages[pointMessage](ann), m.spawnUnowned(1)
	ann.down[0].withhold = isSnapshot
	require.NoError(t, archenet.Broadcast(m.Server, pointMessage{At: crate}))
	m.Play(time.Second)
	m.cutOff(ann, 20*time.Second)
	m.Play(2 * time.Second)
	require.Equal(t, []pointMessage{{At: m.Copy(ann.Client, crate)}}, *got)
}

func TestAMessageAboutAnEntityThatWasMissedDoesNotHoldUpTheRest(t *testing.T) {
	m := newTappedMatch(t, nettest.Config{})
	ann := m.join("ann")
	got, spark := collectMessages[pointMessage](ann), m.spawnUnowned(1)
	ann.down[0].withhold = isSnapshot
	require.NoError(t, errors.Join(archenet.Broadcast(m.Server, pointMessage{At: spark}), archenet.Broadcast(m.Server, noteMessage{})))
	m.Play(100 * time.Millisecond)
	m.World.RemoveEntity(spark)
	ann.down[0].withhold = nil
	m.Play(100 * time.Millisecond)
	require.Equal(t, []pointMessage{{}}, *got)
	require.Len(t, ann.notes, 1)
}

func TestTheLastMessagesArriveBeforeAKickOrAShutdown(t *testing.T) {
	for cause, end := range map[error]func(*tappedMatch){
		archenet.ErrKicked:   func(m *tappedMatch) { m.Server.Kick(m.players["ann"], "") },
		archenet.ErrShutdown: func(m *tappedMatch) { require.NoError(t, m.Server.Close()) },
	} {
		m := newTappedMatch(t, nettest.Config{Link: nettest.Poor})
		ann := m.join("ann")
		got, known, missed := collectMessages[pointMessage](ann), m.spawnUnowned(1), m.spawnUnowned(2)
		m.Server.SeeIf(func(_ archenet.PlayerID, e ecs.Entity) bool { return e != missed || ann.down[0].withhold != nil })
		m.Play(time.Second)
		ann.down[0].withhold = isSnapshot
		m.Play(100 * time.Millisecond)
		require.NoError(t, archenet.Broadcast(m.Server, pointMessage{known, []ecs.Entity{missed, m.spawnUnowned(3)}}))
		for i := range int32(100) {
			require.NoError(t, archenet.Broadcast(m.Server, noteMessage{Number: i}))
		}
		end(m)
		for range 300 {
			_ = m.Step() // a closed server says so each time
		}
		m.requireEnd(ann, "ann", cause)
		require.Equal(t, []pointMessage{{m.Copy(ann.Client, known), make([]ecs.Entity, 2)}}, *got)
		require.Equal(t, numbersBelow(100), ann.notes)
	}
}

func TestAClientsLastMessagesArriveBeforeItsGoodbye(t *testing.T) {
	m := newTappedMatch(t, nettest.Config{Link: nettest.Poor})
	ann := m.join("ann")
	for i := range int32(100) {
		require.NoError(t, archenet.Send(ann.Client.Client, noteMessage{Number: i}))
	}
	ann.Close()
	m.requireEnd(ann, "ann", archenet.ErrLeft)
	require.Equal(t, numbersBelow(100), m.notes["ann"])
	require.ErrorIs(t, archenet.Send(ann.Client.Client, noteMessage{}), archenet.ErrLeft)
}

func TestAMessageAndAGoodbyeThatArriveDuringAnUpdateAreBothHeard(t *testing.T) {
	m := newTappedMatch(t, nettest.Config{})
	ann, bob := m.join("ann"), m.join("bob")
	// A socket's goroutine can deliver at any moment, such as just after the last Receive.
	ann.up[0].whenEmpty = func() {
		require.NoError(t, archenet.SendTo(m.Server, noteMessage{Number: 1}, m.players["ann"]))
		m.Server.Kick(m.players["ann"], "")
		ann.down[0].Update(m.Now())
	}
	bob.down[0].whenEmpty = func() {
		require.NoError(t, archenet.Send(bob.Client.Client, noteMessage{Number: 2}))
		bob.Close()
		bob.up[0].Update(bob.Now())
	}
	m.requireEnd(ann, "ann", archenet.ErrKicked)
	m.requireEnd(bob, "bob", archenet.ErrLeft)
	require.Equal(t, []int32{1, 2}, slices.Concat(ann.notes, m.notes["bob"]))
}

func TestAMessageThatCannotBeSentIsRefusedAndHarmsNobody(t *testing.T) {
	type shout struct {
		Text string `net:"maxlen=5000"`
	}
	game := newMessagingGame()
	archenet.Message[shout](game, archenet.Unreliable())
	m := newTappedMatchOf(t, game, nettest.Config{Server: archenet.ServerConfig{Limits: transport.Limits{MaxMessage: 8000}}})
	ann := m.join("ann")
	c, long := ann.Client.Client, shout{string(make([]byte, 1200))}

	require.ErrorIs(t, archenet.Send(c, long), transport.ErrLimit)
	require.ErrorIs(t, archenet.Broadcast(m.Server, long), transport.ErrLimit)
	require.ErrorIs(t, archenet.Send(c, blobMessage{make([]byte, 1<<20)}), transport.ErrLimit)
	require.ErrorContains(t, archenet.Broadcast(m.Server, blobMessage{make([]byte, 8000)}), "over its limit of 8000")
	require.ErrorContains(t, archenet.Send(c, runner.Tally{}), "call archenet.Message[runner.Tally](game)")
	require.Panics(t, func() { archenet.OnMessage(c, func(runner.Tally) {}) })
	require.NoError(t, archenet.Send(c, noteMessage{Number: 1}))
	m.requireUndisturbed(ann)
	require.Equal(t, []int32{1}, m.notes["ann"])
}

func TestAClientThatCannotReachTheServerQueuesNoMoreThanMaxMailBytes(t *testing.T) {
	m := newTappedMatch(t, nettest.Config{})
	ann := m.connect(archenet.ClientConfig{Name: "ann", MaxMailBytes: 1000})
	sent := 0
	var err error
	for ; err == nil; sent++ {
		err = archenet.Send(ann.Client.Client, noteMessage{Number: int32(sent)})
	}
	require.ErrorIs(t, err, transport.ErrBacklog)
	m.Play(time.Second)
	require.Equal(t, numbersBelow(sent-1), m.notes["ann"])
	require.NoError(t, archenet.Send(ann.Client.Client, noteMessage{}), "receipts free the room")
}
