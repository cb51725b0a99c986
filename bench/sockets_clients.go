package main

import (
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"runtime"
	"sync"
	"time"

	arche "github.com/mlange-42/arche/ecs"

	"github.com/archenet/archenet"
	"github.com/archenet/archenet/transport"
)

const socketClients = "sockets-clients"

// socketClient is a whole client or a light one.
type socketClient interface {
	SetInput(steering)
	Update(now time.Time) error
	Close()
}

// wholeClients is how many of the clients have a world. The rest are light.
func (o options) wholeClients() int {
	// Beyond manyClients, whole ones would take the CPU that the server needs.
	const manyClients, wholeAmongMany = 200, 50
	switch {
	case o.whole > 0:
		return min(o.whole, o.clients)
	case o.clients > manyClients:
		return wholeAmongMany
	}
	return o.clients
}

// runSocketClients plays until its standard input closes, then checks every world against the flock's end.
func runSocketClients(o options) (report, error) {
	stop := make(chan error, 1)
	go func() {
		_, err := io.Copy(io.Discard, os.Stdin)
		stop <- err
	}()
	if o.wholeClients() < o.clients {
		// A second thread would be woken for each packet that the first one sends, on the core that the server needs.
		runtime.GOMAXPROCS(1)
	}
	dialer, err := transport.KCPDialer(o.address, transport.KCPConfig{})
	if err != nil {
		return nil, err
	}
	game := newSocketGame()
	light, err := newLightGame(game)
	if err != nil {
		return nil, err
	}
	var clients []socketClient
	var worlds []*arche.World
	dial := func() (socketClient, error) {
		// The whole clients are spread evenly among the light ones.
		if len(worlds)*o.clients > len(clients)*o.wholeClients() {
			return light.dial(dialer)
		}
		world := arche.NewWorld()
		worlds = append(worlds, &world)
		return archenet.NewClient(dialer, game, &world, archenet.ClientConfig{NoResume: true})
	}
	defer func() {
		var leaving sync.WaitGroup
		for _, c := range clients {
			leaving.Go(c.Close)
		}
		leaving.Wait()
	}()
	random, frames := rand.New(rand.NewPCG(o.seed, 3)), time.NewTicker(socketTick)
	defer frames.Stop()
	// The CPU is counted from the last dial.
	var cpuBefore time.Duration
	updates := 0
	for began := time.Now(); len(stop) == 0; <-frames.C {
		// Players come two a tick, however slow the frames are.
		for range min(o.clients, 2*int(1+time.Since(began)/socketTick)) - len(clients) {
			c, err := dial()
			if err != nil {
				return nil, err
			}
			clients = append(clients, c)
			cpuBefore, updates = processCPU(), 0
		}
		updates += len(clients)
		for i, c := range clients {
			if random.IntN(60) == 0 {
				c.SetInput(steering{2*random.Float32() - 1, 2*random.Float32() - 1})
			}
			if err := c.Update(time.Now()); err != nil {
				return nil, fmt.Errorf("client %d: %w", i, err)
			}
		}
	}
	cpu := processCPU() - cpuBefore
	visible, verified := verifyWorlds(o, worlds)
	return report{
		{"clients_cpu_us_per_client_tick", float64(cpu.Microseconds()) / float64(max(1, updates))},
		{"visible_mean", float64(visible) / float64(o.wholeClients())}, {"verified", verified},
	}, <-stop
}

func verifyWorlds(o options, worlds []*arche.World) (visible int, verified bool) {
	reference := arche.NewWorld()
	f := newFlock(&reference, o.seed, o.entities, 1, fullExtent)
	for range socketTickRate + int(o.duration/socketTick) {
		f.move(1.0 / socketTickRate)
	}
	checked, wrong := 0, 0
	for _, w := range worlds {
		theirs, networked := bodiesOf(w), arche.ComponentID[archenet.Networked](w)
		for query := w.Query(arche.All(networked)); query.Next(); visible++ {
			if id := (*archenet.Networked)(query.Get(networked)).ID; int(id) <= o.entities {
				checked++
				if !f.matches(id, &theirs, query.Entity()) {
					wrong++
				}
			}
		}
	}
	return visible, checked > 0 && wrong == 0
}
