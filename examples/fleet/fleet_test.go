package fleet

import (
	"net/http"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/archenet/archenet/internal/agonestest"
	"github.com/archenet/archenet/lobby"
)

func on(s *server, players []*player) []*player {
	return slices.DeleteFunc(slices.Clone(players), func(p *player) bool { return p.place.Server != s.id })
}

func TestTwoLobbiesAndThreeServersPlaceEverybodyDrainOneAndSurviveTheLossOfAnother(t *testing.T) {
	d := newDeployment(t, agonestest.Timing{Batch: 500 * time.Millisecond, Queue: 100 * time.Millisecond, Health: 15 * time.Second})
	first, second, third := d.startServer(map[string]string{"rooms": "4"}), d.startServer(nil), d.startServer(nil)
	east, west := lobby.Request{URL: d.startLobby()}, lobby.Request{URL: d.startLobby()}
	crowd := func(players int) []lobby.Request {
		return slices.Repeat([]lobby.Request{east, west}, players)[:players]
	}

	t.Log("A crowd asks both lobbies, and fills the first server, although allocations collide.")
	d.cluster.Contend(2)
	early := d.join(0, crowd(16)...)
	requireMoving(t, early...)
	require.Equal(t, 4, first.Status().Rooms)

	t.Log("That server is handed one room too many. It refuses, and the player is placed on the next.")
	d.cluster.Overbook(1)
	calls := allocations(d)
	host := d.join(0, lobby.Request{URL: east.URL, Private: true})[0]
	assert.Equal(t, second.id, host.place.Server)
	assert.Equal(t, 2, allocations(d)-calls)

	t.Log("A friend gives that room's code to the other lobby.")
	friend := d.join(0, lobby.Request{URL: west.URL, Room: strings.ToUpper(host.place.Room)})[0]
	assert.Equal(t, []string{second.id, host.place.Room}, []string{friend.place.Server, friend.place.Room})
	requireMoving(t, host, friend)

	t.Log("The first server drains. It is given no new room even when it has space, and its matches go on.")
	require.NoError(t, first.cmd.Process.Signal(syscall.SIGTERM))
	var staying, going []*player
	for _, p := range on(first, early) {
		if len(going) == 0 || p.place.Room == going[0].place.Room {
			going = append(going, p)
		} else {
			staying = append(staying, p)
		}
	}
	leave(going)
	eventually(t, "a room's end lowers the counter", func() bool { return first.Status().Rooms == 3 })
	calls = allocations(d)
	late := d.join(0, lobby.Request{URL: west.URL, Private: true})[0]
	assert.Equal(t, second.id, late.place.Server)
	assert.Equal(t, 1, allocations(d)-calls)
	requireMoving(t, staying...)

	t.Log("When its last player has left, it shuts down.")
	leave(staying)
	require.NoError(t, first.cmd.Wait())
	first.awaitState(t, "Shutdown")
	for _, p := range early {
		assert.False(t, p.wasTroubled.Load())
	}

	t.Log("The second server is killed. Its players ask again at once, while the cluster still takes it to be well.")
	stranded := append(on(second, early), host, friend, late)
	requireMoving(t, stranded...)
	require.NoError(t, second.cmd.Process.Kill())
	require.Equal(t, "Allocated", second.Status().State)
	const connectTimeout = 3 * time.Second
	killed := time.Now()
	again := d.join(connectTimeout, crowd(len(stranded))...)
	assert.Greater(t, time.Since(killed), connectTimeout, "they were first sent to the lost server")
	assert.Len(t, on(third, again), len(stranded))
	requireMoving(t, again...)

	t.Log("The sidecar and the API fail. Matches go on, and a lobby says when to ask again.")
	third.Fail(agonestest.Hang)
	d.cluster.Fail(agonestest.Refuse(http.StatusInternalServerError, "the store is down"))
	answer, err := http.Post(east.URL+"/join", "application/json", strings.NewReader(`{"private":true}`))
	require.NoError(t, err)
	defer answer.Body.Close()
	assert.Equal(t, http.StatusServiceUnavailable, answer.StatusCode)
	assert.Equal(t, "2", answer.Header.Get("Retry-After"))
	requireMoving(t, again...)
	leave(append(again, stranded...))
}

func allocations(d *deployment) int {
	return len(slices.DeleteFunc(d.cluster.Calls(), func(call string) bool { return !strings.HasPrefix(call, "POST ") }))
}
