package fleet

import (
	"context"
	"errors"
	"math"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/mlange-42/arche/ecs"
	"github.com/mlange-42/arche/generic"
	"github.com/stretchr/testify/require"

	"github.com/archenet/archenet"
	"github.com/archenet/archenet/examples/arena/rules"
	"github.com/archenet/archenet/lobby"
	"github.com/archenet/archenet/transport"
)

// player is an arena client that walks in circles, on a goroutine of its own.
type player struct {
	place lobby.Place
	// steps counts the frames in which the player's body has moved while snapshots came.
	steps atomic.Int64
	// wasTroubled is whether the client has ever had to reconnect, or has been dropped.
	wasTroubled atomic.Bool
	leave       func()
}

// join has a player for each request ask at the same moment, and requires that all get in.
// connectTimeout is zero for the default.
func (d *deployment) join(connectTimeout time.Duration, requests ...lobby.Request) []*player {
	ctx, cancel := context.WithTimeout(d.t.Context(), patience)
	defer cancel()
	players, failures := make([]*player, len(requests)), make([]error, len(requests))
	var joining sync.WaitGroup
	for i, request := range requests {
		joining.Go(func() {
			world := ecs.NewWorld()
			config := archenet.ClientConfig{Limits: transport.Limits{ConnectTimeout: connectTimeout}}
			client, place, err := lobby.Dial(ctx, request, rules.NewGame(rules.Settings{}), &world, config)
			if err != nil {
				failures[i] = err
				return
			}
			players[i] = startPlaying(client, &world, place)
			d.t.Cleanup(players[i].leave)
		})
	}
	joining.Wait()
	require.NoError(d.t, errors.Join(failures...))
	return players
}

func startPlaying(client *archenet.Client[rules.Input], world *ecs.World, place lobby.Place) *player {
	ctx, cancel := context.WithCancel(context.Background())
	var playing sync.WaitGroup
	p := &player{place: place, leave: func() { cancel(); playing.Wait() }}
	playing.Go(func() {
		defer client.Close()
		bodies := generic.NewFilter1[rules.Position]().With(generic.T[rules.Input](), generic.T[archenet.Mine]())
		var last rules.Position
		var snapshots int64
		for now := range time.Tick(time.Second / 30) {
			y, x := math.Sincos(float64(now.UnixMilli()) / 500)
			client.SetInput(rules.Input{X: float32(x), Y: float32(y)})
			if client.Update(now) != nil || client.State() == archenet.Reconnecting {
				p.wasTroubled.Store(true)
			}
			if ctx.Err() != nil {
				return
			}
			before := snapshots
			snapshots = client.Stats().Snapshots
			for query := bodies.Query(world); query.Next(); {
				if *query.Get() != last && snapshots > before {
					p.steps.Add(1)
				}
				last = *query.Get()
			}
		}
	})
	return p
}

// requireMoving waits until every player has gone further, and requires that none has had trouble.
func requireMoving(t *testing.T, players ...*player) {
	t.Helper()
	goals := make([]int64, len(players))
	for i, p := range players {
		goals[i] = p.steps.Load() + 10
	}
	for i, p := range players {
		eventually(t, "a player moves", func() bool { return p.steps.Load() >= goals[i] })
		require.False(t, p.wasTroubled.Load())
	}
}

func leave(players []*player) {
	var leaving sync.WaitGroup
	for _, p := range players {
		leaving.Go(p.leave)
	}
	leaving.Wait()
}
