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

// lobbyInbox collects a guest's messages of one type.
func lobbyInbox[M any](g *lobbyGuest) *[]M {
	got := new([]M)
	archenet.OnMessage(g.Client.Client, func(m M) { *got = append(*got, m) })
	return got
}

func lobbyWithholdSnapshots(_ transport.Lane, packet []byte) bool { return packet[0]&7 == 0 }

func TestMessagesGoToOneToSomeOrToAll(t *testing.T) {
	l := newLobby(t, nettest.Config{Link: nettest.Awful})
	ann, bob, cat := l.enter("ann"), l.enter("bob"), l.enter("cat")
	require.NoError(t, errors.Join(
		archenet.SendTo(l.Server, lobbyNote{Number: 1}, l.players["ann"]),
		archenet.SendTo(l.Server, lobbyNote{Number: 2}, l.players["ann"], l.players["cat"], archenet.Player{ID: 99}),
		archenet.Broadcast(l.Server, lobbyNote{Number: 3}),
		archenet.Send(bob.Client.Client, lobbyNote{Number: 4}),
	))
	l.Play(5 * time.Second)
	require.Equal(t, [][]int32{{1, 2, 3}, {3}, {2, 3}}, [][]int32{ann.notes, bob.notes, cat.notes})
	require.Equal(t, map[string][]int32{"bob": {4}}, l.notes)
}

func TestUnreliableMessagesAreSentOnceAndMayBeLost(t *testing.T) {
	l := newLobby(t, nettest.Config{Link: transport.Link{Loss: 0.2}})
	ann := l.enter("ann")
	down, up := lobbyInbox[lobbyPing](ann), 0
	archenet.OnPlayerMessage(l.Server, func(archenet.Player, lobbyPing) { up++ })
	for i := range int32(500) {
		require.NoError(t, errors.Join(archenet.Broadcast(l.Server, lobbyPing{i}), archenet.Send(ann.Client.Client, lobbyPing{i}), l.Step()))
	}
	l.Play(time.Second)
	require.InDelta(t, 400, len(*down), 40)
	require.InDelta(t, 400, up, 40)
}

func TestAMessageSentBeforeAdmissionWaitsForIt(t *testing.T) {
	l := newLobby(t, nettest.Config{Link: nettest.Poor})
	require.NoError(t, archenet.Send(l.invite(archenet.ClientConfig{Name: "ann"}).Client.Client, lobbyNote{Number: 7}))
	l.Play(2 * time.Second)
	require.Equal(t, []int32{7}, l.notes["ann"])
}

func TestReferencesInMessagesResolveBothWays(t *testing.T) {
	var walls []ecs.Entity
	loadWall := func(w *ecs.World) {
		walls = append(walls, w.NewEntity())
		archenet.Set(w, walls[len(walls)-1], archenet.Key{Value: 9})
	}
	l := newLobby(t, nettest.Config{Load: loadWall})
	crate, hidden, dead := l.prop(1), l.prop(2), l.prop(3)
	l.Server.SeeIf(func(_ archenet.PlayerID, e ecs.Entity) bool { return e != hidden })
	ann := l.enter("ann")
	loadWall(ann.World)
	l.World.RemoveEntity(dead)
	down := lobbyInbox[lobbyPoint](ann)
	var up []lobbyPoint
	archenet.OnPlayerMessage(l.Server, func(_ archenet.Player, p lobbyPoint) { up = append(up, p) })

	require.NoError(t, archenet.Broadcast(l.Server, lobbyPoint{crate, []ecs.Entity{walls[0], hidden, dead, l.World.NewEntity()}}))
	l.Play(time.Second)
	require.Equal(t, []lobbyPoint{{l.Copy(ann.Client, crate), []ecs.Entity{walls[1], {}, {}, {}}}}, *down)
	require.NoError(t, archenet.Send(ann.Client.Client, (*down)[0]))
	l.Play(time.Second)
	require.Equal(t, []lobbyPoint{{crate, []ecs.Entity{walls[0], {}, {}, {}}}}, up)
}

func TestAMessageNeverArrivesBeforeItsEntity(t *testing.T) {
	l := newLobby(t, nettest.Config{Link: nettest.Awful})
	ann := l.enter("ann")
	appeared := map[ecs.Entity]bool{}
	var pointed []int32
	glances := 0
	ann.OnAppear(func(e ecs.Entity) { appeared[e] = true })
	archenet.OnMessage(ann.Client.Client, func(p lobbyPoint) {
		require.True(t, appeared[p.At])
		require.Len(t, ann.notes, len(pointed), "later messages wait their turn")
		pointed = append(pointed, int32(archenet.Get[runner.Position](ann.World, p.At).X))
	})
	archenet.OnMessage(ann.Client.Client, func(g lobbyGlance) { glances++; require.True(t, appeared[g.At]) })
	for i := range int32(200) {
		e := l.prop(float32(i))
		if i%2 == 0 {
			// A key that this client did not load.
			archenet.Set(l.World, e, archenet.Key{Value: uint32(i + 1)})
		}
		require.NoError(t, errors.Join(
			archenet.Broadcast(l.Server, lobbyPoint{At: e}), archenet.Broadcast(l.Server, lobbyNote{Number: i}),
			archenet.Broadcast(l.Server, lobbyGlance{e}), l.Run(50*time.Millisecond),
		))
	}
	l.Play(5 * time.Second)
	require.Equal(t, lobbyCount(200), pointed)
	require.Greater(t, glances, 130)
}

func TestAMessageWaitsForItsEntityThroughAnOutage(t *testing.T) {
	l := newLobby(t, nettest.Config{})
	ann := l.enter("ann")
	got, crate := lobbyInbox[lobbyPoint](ann), l.prop(1)
	ann.down[0].withhold = lobbyWithholdSnapshots
	require.NoError(t, archenet.Broadcast(l.Server, lobbyPoint{At: crate}))
	l.Play(time.Second)
	l.cutOff(ann, 20*time.Second)
	l.Play(2 * time.Second)
	require.Equal(t, []lobbyPoint{{At: l.Copy(ann.Client, crate)}}, *got)
}

func TestAMessageAboutAnEntityThatWasMissedDoesNotHoldUpTheRest(t *testing.T) {
	l := newLobby(t, nettest.Config{})
	ann := l.enter("ann")
	got, spark := lobbyInbox[lobbyPoint](ann), l.prop(1)
	ann.down[0].withhold = lobbyWithholdSnapshots
	require.NoError(t, errors.Join(archenet.Broadcast(l.Server, lobbyPoint{At: spark}), archenet.Broadcast(l.Server, lobbyNote{})))
	l.Play(100 * time.Millisecond)
	l.World.RemoveEntity(spark)
	ann.down[0].withhold = nil
	l.Play(100 * time.Millisecond)
	require.Equal(t, []lobbyPoint{{}}, *got)
	require.Len(t, ann.notes, 1)
}

func TestTheLastMessagesArriveBeforeAKickOrAShutdown(t *testing.T) {
	for cause, end := range map[error]func(*lobby){
		archenet.ErrKicked:   func(l *lobby) { l.Server.Kick(l.players["ann"], "") },
		archenet.ErrShutdown: func(l *lobby) { require.NoError(t, l.Server.Close()) },
	} {
		l := newLobby(t, nettest.Config{Link: nettest.Poor})
		ann := l.enter("ann")
		got, known, missed := lobbyInbox[lobbyPoint](ann), l.prop(1), l.prop(2)
		l.Server.SeeIf(func(_ archenet.PlayerID, e ecs.Entity) bool { return e != missed || ann.down[0].withhold != nil })
		l.Play(time.Second)
		ann.down[0].withhold = lobbyWithholdSnapshots
		l.Play(100 * time.Millisecond)
		require.NoError(t, archenet.Broadcast(l.Server, lobbyPoint{known, []ecs.Entity{missed, l.prop(3)}}))
		for i := range int32(100) {
			require.NoError(t, archenet.Broadcast(l.Server, lobbyNote{Number: i}))
		}
		end(l)
		for range 300 {
			_ = l.Step() // a closed server says so each time
		}
		l.requireEnd(ann, "ann", cause)
		require.Equal(t, []lobbyPoint{{l.Copy(ann.Client, known), make([]ecs.Entity, 2)}}, *got)
		require.Equal(t, lobbyCount(100), ann.notes)
	}
}

func TestAClientsLastMessagesArriveBeforeItsGoodbye(t *testing.T) {
	l := newLobby(t, nettest.Config{Link: nettest.Poor})
	ann := l.enter("ann")
	for i := range int32(100) {
		require.NoError(t, archenet.Send(ann.Client.Client, lobbyNote{Number: i}))
	}
	ann.Close()
	l.requireEnd(ann, "ann", archenet.ErrLeft)
	require.Equal(t, lobbyCount(100), l.notes["ann"])
	require.ErrorIs(t, archenet.Send(ann.Client.Client, lobbyNote{}), archenet.ErrLeft)
}

func TestAMessageAndAGoodbyeThatArriveDuringAnUpdateAreBothHeard(t *testing.T) {
	l := newLobby(t, nettest.Config{})
	ann, bob := l.enter("ann"), l.enter("bob")
	// A socket's goroutine can deliver at any moment, such as just after the last Receive.
	ann.up[0].whenEmpty = func() {
		require.NoError(t, archenet.SendTo(l.Server, lobbyNote{Number: 1}, l.players["ann"]))
		l.Server.Kick(l.players["ann"], "")
		ann.down[0].Update(l.Now())
	}
	bob.down[0].whenEmpty = func() {
		require.NoError(t, archenet.Send(bob.Client.Client, lobbyNote{Number: 2}))
		bob.Close()
		bob.up[0].Update(bob.Now())
	}
	l.requireEnd(ann, "ann", archenet.ErrKicked)
	l.requireEnd(bob, "bob", archenet.ErrLeft)
	require.Equal(t, []int32{1, 2}, slices.Concat(ann.notes, l.notes["bob"]))
}

func TestAMessageThatCannotBeSentIsRefusedAndHarmsNobody(t *testing.T) {
	type shout struct {
		Text string `net:"maxlen=5000"`
	}
	game := lobbyGame()
	archenet.Message[shout](game, archenet.Unreliable())
	l := newLobbyOf(t, game, nettest.Config{Server: archenet.ServerConfig{Limits: transport.Limits{MaxMessage: 8000}}})
	ann := l.enter("ann")
	c, long := ann.Client.Client, shout{string(make([]byte, 1200))}

	require.ErrorIs(t, archenet.Send(c, long), transport.ErrLimit)
	require.ErrorIs(t, archenet.Broadcast(l.Server, long), transport.ErrLimit)
	require.ErrorIs(t, archenet.Send(c, lobbyBlob{make([]byte, 1<<20)}), transport.ErrLimit)
	require.ErrorContains(t, archenet.Broadcast(l.Server, lobbyBlob{make([]byte, 8000)}), "over its limit of 8000")
	require.ErrorContains(t, archenet.Send(c, runner.Tally{}), "call archenet.Message[runner.Tally](game)")
	require.Panics(t, func() { archenet.OnMessage(c, func(runner.Tally) {}) })
	require.NoError(t, archenet.Send(c, lobbyNote{Number: 1}))
	l.requireUndisturbed(ann)
	require.Equal(t, []int32{1}, l.notes["ann"])
}

func TestAClientThatCannotReachTheServerQueuesNoMoreThanMaxMailBytes(t *testing.T) {
	l := newLobby(t, nettest.Config{})
	ann := l.invite(archenet.ClientConfig{Name: "ann", MaxMailBytes: 1000})
	sent := 0
	var err error
	for ; err == nil; sent++ {
		err = archenet.Send(ann.Client.Client, lobbyNote{Number: int32(sent)})
	}
	require.ErrorIs(t, err, transport.ErrBacklog)
	l.Play(time.Second)
	require.Equal(t, lobbyCount(sent-1), l.notes["ann"])
	require.NoError(t, archenet.Send(ann.Client.Client, lobbyNote{}), "receipts free the room")
}
