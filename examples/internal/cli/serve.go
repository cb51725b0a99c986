package cli

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"os"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/archenet/archenet"
	"github.com/archenet/archenet/examples/internal/match"
	"github.com/archenet/archenet/metrics"
	"github.com/archenet/archenet/transport"
)

// serve runs a dedicated server.
func (g Game[I]) serve(ctx context.Context, o *Options) error { return g.ServeWith(ctx, o, nil) }

// ServeWith runs a server until ctx or the duration ends. If prepare is not nil, it is given the server before the
// first frame, and returns a line to print after the server's address.
func (g Game[I]) ServeWith(ctx context.Context, o *Options, prepare func(*archenet.Server[I]) (line string)) error {
	o.Server.Logger = logger(slog.LevelInfo)
	// Every port is taken before a recording is begun.
	var scraped net.Listener
	if o.metrics != "" {
		var err error
		scraped, err = net.Listen("tcp", o.metrics)
		if err != nil {
			return fmt.Errorf("-metrics: %w", err)
		}
		defer scraped.Close()
	}
	m, err := g.listen(o)
	if err != nil {
		return err
	}
	defer m.Close()
	addresses := fmt.Sprintln("listening on", m.Server.Address())
	if prepare != nil {
		addresses += fmt.Sprintln(prepare(m.Server))
	}
	if scraped != nil {
		exporter := exportMetrics(m, scraped)
		defer exporter.Close()
		addresses += fmt.Sprintf("metrics at http://%s/metrics\n", exporter.Addr)
	}
	fmt.Print(addresses)
	return cmp.Or(m.Run(ctx), m.Close())
}

func (g Game[I]) listen(o *Options) (m *match.Match[I], err error) {
	if o.identity != "" {
		o.Server.Identity, err = transport.LoadOrCreateIdentity(o.identity)
		if err != nil {
			return nil, err
		}
		identity, _ := os.Stat(o.identity)
		if recording, _ := os.Stat(o.Record); os.SameFile(identity, recording) {
			return nil, Usagef("-record names the -identity file: record to another")
		}
	}
	return match.Listen(o.listen, g.Describe(), o.Config)
}

// exportMetrics serves the match's figures to Prometheus, until the result is closed.
func exportMetrics[I any](m *match.Match[I], listener net.Listener) *http.Server {
	collector, registry := metrics.New(), prometheus.NewRegistry()
	registry.MustRegister(collector)
	m.Update = func(now time.Time) error { return metrics.Update(collector, m.Server, now) }

	exporter := &http.Server{
		Addr:              listener.Addr().String(),
		Handler:           promhttp.HandlerFor(registry, promhttp.HandlerOpts{}),
		ReadHeaderTimeout: 10 * time.Second,
	}
	go exporter.Serve(listener)
	return exporter
}
