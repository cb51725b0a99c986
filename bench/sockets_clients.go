package main

import (
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"sync"
	"time"

	arche "github.com/mlange-42/arche/ecs"

	"github.com/archenet/archenet"
	"github.com/archenet/archenet/transport"
)

const socketClients = "sockets-clients"

// runSocketClients plays until its standard input closes, then checks every world against the flock's end.
func runSocketClients(o options) (report, error) {
	stop := make(chan error, 1)
	go func() {
		_, err := io.Copy(io.Discard, os.Stdin)
		stop <- err
	}()
	dialer, err := transport.KCPDialer(o.address, transport.KCPConfig{})
	if err != nil {
		return nil, err
	}
	game, worlds := newSocketGame(), make([]arche.World, o.clients)
	var clients []*archenet.Client[steering]
	defer func() {
		var leaving sync.WaitGroup
		for _, c := range clients {
			leaving.Go(c.Close)
		}
		leaving.Wait()
	}()
	random, frames := rand.New(rand.NewPCG(o.seed, 3)), time.NewTicker(socketTick)
	defer frames.Stop()
	for ; len(stop) == 0; <-frames.C {
		// Players come two a frame.
		for range min(2, o.clients-len(clients)) {
			worlds[len(clients)] = arche.NewWorld()
			c, err := archenet.NewClient(dialer, game, &worlds[len(clients)], archenet.ClientConfig{NoResume: true})
			if err != nil {
				return nil, err
			}
			clients = append(clients, c)
		}
		for i, c := range clients {
			if random.IntN(60) == 0 {
				c.SetInput(steering{2*random.Float32() - 1, 2*random.Float32() - 1})
			}
			if err := c.Update(time.Now()); err != nil {
				return nil, fmt.Errorf("client %d: %w", i, err)
			}
		}
	}
	visible, verified := verifyWorlds(o, worlds[:len(clients)])
	return report{{"visible_mean", float64(visible) / float64(o.clients)}, {"verified", verified}}, <-stop
}

func verifyWorlds(o options, worlds []arche.World) (visible int, verified bool) {
	reference := arche.NewWorld()
	f := newFlock(&reference, o.seed, o.entities, 1, fullExtent)
	for range socketTickRate + int(o.duration/socketTick) {
		f.move(1.0 / socketTickRate)
	}
	checked, wrong := 0, 0
	for i := range worlds {
		w := &worlds[i]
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
