// Package towntest starts the builder's town on virtual time, for the tests of its packages.
package towntest

import (
	"fmt"
	"testing"
	"time"

	"github.com/mlange-42/arche/ecs"
	"github.com/mlange-42/arche/generic"
	"github.com/stretchr/testify/require"

	"github.com/archenet/archenet"
	"github.com/archenet/archenet/examples/builder/host"
	"github.com/archenet/archenet/examples/builder/rules"
	"github.com/archenet/archenet/nettest"
	"github.com/archenet/archenet/transport"
)

// Links are the four usual links, by name.
var Links = map[string]transport.Link{"lan": nettest.LAN, "good": nettest.Good, "poor": nettest.Poor, "awful": nettest.Awful}

// Client is one connection to a [Town].
type Client = nettest.Client[rules.Input]

// Town is a match that fails its test on an error.
type Town struct {
	*nettest.Match[rules.Input]
	t *testing.T
}

// Start returns a match whose players all have the whole town.
func Start(t *testing.T, link transport.Link, players int) *Town {
	config := nettest.Config{Link: link, Seed: 1, Server: archenet.ServerConfig{MaxLocalPlayers: host.MaxLocalPlayers}}
	m, err := nettest.New(rules.NewGame(), config)
	require.NoError(t, err)
	host.Open(m.Server, m.World)
	town := &Town{m, t}
	for i := range players {
		town.Admit(archenet.ClientConfig{Name: fmt.Sprint("player ", i+1)})
	}
	town.Play(time.Second)
	return town
}

// Admit adds a client, and waits until it has the whole town.
func (m *Town) Admit(config archenet.ClientConfig) *Client {
	c, err := m.Join(config)
	require.NoError(m.t, err)
	require.NoError(m.t, m.RunUntil(time.Minute, func() bool { return c.SyncProgress() == 1 }))
	return c
}

// Play lets a length of time pass, and calls each check after every frame.
func (m *Town) Play(length time.Duration, checks ...func()) {
	for end := m.Elapsed() + length; m.Elapsed() < end; {
		require.NoError(m.t, m.Step())
		for _, check := range checks {
			check()
		}
	}
}

// Map returns a world's map.
func Map(w *ecs.World) *rules.Map { return ecs.GetResource[rules.Map](w) }

// Stock returns a world's stock.
func Stock(w *ecs.World) *rules.Stock { return ecs.GetResource[rules.Stock](w) }

// Spent is what all players have spent, as far as a world knows.
func Spent(w *ecs.World) int64 { return Stock(w).Earned - Stock(w).Left() }

// All returns a copy of each of a world's components of one type.
func All[T any](w *ecs.World) (all []T) {
	for query := generic.NewFilter1[T]().Query(w); query.Next(); {
		all = append(all, *query.Get())
	}
	return all
}
