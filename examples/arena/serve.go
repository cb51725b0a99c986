package main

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

	"github.com/archenet/archenet/examples/arena/match"
	"github.com/archenet/archenet/examples/arena/rules"
	"github.com/archenet/archenet/examples/arena/web"
	shared "github.com/archenet/archenet/examples/internal/match"
	"github.com/archenet/archenet/metrics"
	"github.com/archenet/archenet/transport"
)

// serve runs a dedicated server.
func serve(ctx context.Context, o *options) error { return serveAlso(ctx, o, nil) }

// serveWeb runs a server that browsers can join too.
func serveWeb(ctx context.Context, o *options) error {
	if (o.certFile == "") != (o.keyFile == "") {
		return usagef("-cert and -key go together")
	}
	if o.Rules.ForgetStamina {
		return usagef("-forget does not reach the browser's client: use server and join")
	}
	warn("building the client for browsers, which takes about a minute the first time")
	site, err := web.Serve(ctx, web.Config{
		Listen: o.page, Input: string(o.Rules.Model), TickRate: o.Rules.TickRate,
		CertFile: o.certFile, KeyFile: o.keyFile, Origins: o.origins,
	})
	if err != nil {
		return err
	}
	defer site.Close()
	return serveAlso(ctx, o, site)
}

// serveAlso runs a server until ctx or the duration ends. If there is a site, its players join too.
func serveAlso(ctx context.Context, o *options, site *web.Site) error {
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
	m, err := listen(o)
	if err != nil {
		return err
	}
	defer m.Close()
	addresses := fmt.Sprintln("listening on", m.Server.Address())
	if site != nil {
		m.Server.Accept(site.Listener)
		addresses += fmt.Sprintln("play at", site.URL)
	}
	if scraped != nil {
		exporter := exportMetrics(m, scraped)
		defer exporter.Close()
		addresses += fmt.Sprintf("metrics at http://%s/metrics\n", exporter.Addr)
	}
	fmt.Print(addresses)
	return cmp.Or(m.Run(ctx), m.Close())
}

func listen(o *options) (m *shared.Match[rules.Input], err error) {
	if o.identity != "" {
		o.Server.Identity, err = transport.LoadOrCreateIdentity(o.identity)
		if err != nil {
			return nil, err
		}
		identity, _ := os.Stat(o.identity)
		if recording, _ := os.Stat(o.Record); os.SameFile(identity, recording) {
			return nil, usagef("-record names the -identity file: record to another")
		}
	}
	return shared.Listen(o.listen, match.Describe(o.Rules), o.Config)
}

// exportMetrics serves the match's figures to Prometheus, until the result is closed.
func exportMetrics(m *shared.Match[rules.Input], listener net.Listener) *http.Server {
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
