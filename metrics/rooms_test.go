package metrics_test

import (
	"fmt"
	"maps"
	"slices"
	"testing"
	"time"

	"github.com/mlange-42/arche/ecs"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/archenet/archenet"
	"github.com/archenet/archenet/internal/runner"
	"github.com/archenet/archenet/metrics"
	"github.com/archenet/archenet/rooms"
	"github.com/archenet/archenet/transport"
)

// newMeteredHost returns a host of two rooms at most, and a match that is updated through it.
func newMeteredHost(t *testing.T) (*rooms.Host, *meteredMatch) {
	host, err := rooms.New(rooms.Config{MaxRooms: 2, EmptyTimeout: time.Second / 2}, func(room *rooms.Room) error {
		world := ecs.NewWorld()
		_, err := rooms.NewServer(room, runner.NewGame(archenet.TickRate(50)), &world)
		return err
	})
	require.NoError(t, err)
	m := &meteredMatch{
		t: t, update: host.Update, network: transport.NewMemory(transport.Limits{}),
		registry: prometheus.NewPedanticRegistry(), now: time.Unix(0, 0),
	}
	host.Accept(m.network)
	m.registry.MustRegister(metrics.NewRooms(host))
	return host, m
}

func TestRoomsAreCountedEachAndTogether(t *testing.T) {
	host, m := newMeteredHost(t)
	for _, room := range []string{"red", "blue", "blue", "one-too-many"} {
		m.join(transport.Link{}, archenet.ClientConfig{Room: room})
	}
	m.play(3)
	series := m.scrape()
	for name, want := range map[string]float64{
		"rooms/open": 2, "rooms/free": 0, "draining": 0, "rooms_opened_total": 2, "player_ends_total/full": 1,
		"room_players/0": 1, "room_players/1": 2, "players/playing": 3,
		"ticks_total":          series["room_ticks_total/0"] + series["room_ticks_total/1"],
		"snapshot_bytes_total": series["room_snapshot_bytes_total/0"] + series["room_snapshot_bytes_total/1"],
	} {
		assert.Contains(t, series, name)
		assert.Equal(t, want, series[name], name)
	}
	assert.Positive(t, series["room_snapshot_bytes_total/0"])
	assert.Positive(t, series["bytes_total/sent"])
	requireDocumented(t, m)

	require.NoError(t, host.Close())
	closed := m.scrape()
	assert.EqualValues(t, 1, closed["draining"])
	assert.EqualValues(t, 2, closed["room_ends_total/shutdown"])
	assert.Greater(t, closed["ticks_total"], series["ticks_total"], "a counter keeps what ended rooms did")
	assert.Equal(t, closed["ticks_total"], closed["tick_seconds"])
}

func TestNewRoomsAddNoSeries(t *testing.T) {
	_, m := newMeteredHost(t)
	var first []string
	for round := range 10 {
		m.join(transport.Link{}, archenet.ClientConfig{Room: fmt.Sprint("room-", round)})
		m.play(1)
		m.clients[round].Close()
		names := slices.Sorted(maps.Keys(m.scrape()))
		m.play(1)
		if round == 1 { // by now somebody has left, and so every reason has been seen
			first = names
		} else if round > 1 {
			assert.Equal(t, first, names)
		}
	}
	assert.EqualValues(t, 10, m.scrape()["room_ends_total/empty"])
}
