// Package metrics holds the code of docs/metrics.md.
package metrics

import (
	"net"
	"net/http"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/archenet/archenet"
	"github.com/archenet/archenet/metrics"
	"github.com/archenet/archenet/rooms"
)

// Input stands for the game's own.
type Input struct{ Jump bool }

// Serve runs a server, and answers scrapes on a listener.
func Serve(server *archenet.Server[Input], scrapes net.Listener) error {
	collector := metrics.New()
	prometheus.MustRegister(collector)
	go http.Serve(scrapes, promhttp.Handler())

	for now := range time.Tick(time.Second / 60) {
		if err := metrics.Update(collector, server, now); err != nil { // in place of server.Update(now)
			return err
		}
	}
	return nil
}

// Register has a host's rooms scraped.
func Register(host *rooms.Host) {
	prometheus.MustRegister(metrics.NewRooms(host))
}
