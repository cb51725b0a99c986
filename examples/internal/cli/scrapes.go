package cli

import (
	"fmt"
	"net"
	"net/http"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/archenet/archenet/ticket"
)

// scrapes is the port of -metrics. It is nil without that flag.
type scrapes struct {
	socket net.Listener
	site   http.Server
}

func (o *Options) listenForScrapes() (*scrapes, error) {
	if o.metrics == "" {
		return nil, nil
	}
	socket, err := net.Listen("tcp", o.metrics)
	if err != nil {
		return nil, fmt.Errorf("-metrics: %w", err)
	}
	return &scrapes{socket: socket, site: http.Server{ReadHeaderTimeout: 10 * time.Second}}, nil
}

// serve answers Prometheus in the background, and returns the line that says where.
func (s *scrapes) serve(collectors ...prometheus.Collector) string {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collectors...)
	s.site.Handler = promhttp.HandlerFor(registry, promhttp.HandlerOpts{})
	go s.site.Serve(s.socket)
	return fmt.Sprintf("metrics at http://%s/metrics\n", s.socket.Addr())
}

func (s *scrapes) close() {
	if s != nil {
		s.site.Close()
		s.socket.Close()
	}
}

// ticketCounters returns the series of a checker, which may be nil. Its causes are a fixed few, so they can be a label.
func ticketCounters(tickets *ticket.Checker) (counters []prometheus.Collector) {
	if tickets == nil {
		return nil
	}
	for cause := range tickets.Stats().Refused {
		counters = append(counters, prometheus.NewCounterFunc(prometheus.CounterOpts{
			Name: "archenet_ticket_refusals_total", Help: "Tickets that were refused.", ConstLabels: prometheus.Labels{"reason": cause},
		}, func() float64 { return float64(tickets.Stats().Refused[cause]) }))
	}
	return counters
}
