package main

import (
	"context"
	"flag"
	"strings"

	"github.com/archenet/archenet"
	"github.com/archenet/archenet/examples/arena/rules"
	"github.com/archenet/archenet/examples/arena/web"
	"github.com/archenet/archenet/examples/internal/cli"
)

// webCommand runs a server that browsers can join too.
func (a *arena) webCommand(game cli.Game[rules.Input]) cli.Command {
	config := web.Config{Listen: "127.0.0.1:8080"}
	flags := func(_ *cli.Options, f *flag.FlagSet) {
		cli.AddressFlag(f, &config.Listen, "listen", "where to serve the page, in TCP, and WebTransport, in UDP; port 0 picks a free one")
		cli.AddressFlag(f, &config.WebTransport, "webtransport", "where to listen for WebTransport, in UDP, if not at -listen")
		f.StringVar(&config.PublicHost, "public-host", "", "the `host`, or host:port, at which browsers reach WebTransport (default: the page's host)")
		f.StringVar(&config.CertFile, "cert", "", "serve HTTPS with the certificate in this `file`")
		f.StringVar(&config.KeyFile, "key", "", "the `file` with that certificate's key")
		f.Func("origins", "other `hosts` whose pages may connect, separated by commas", func(list string) error {
			config.Origins = append(config.Origins, strings.Split(list, ",")...)
			return nil
		})
		f.Func("proxies", "the `addresses` or networks of reverse proxies in front of the page, separated by commas", func(list string) error {
			config.Proxies = append(config.Proxies, strings.Split(list, ",")...)
			return nil
		})
	}
	return cli.Command{
		Name: "web", Summary: "Host a match with bots, and serve the game to browsers.",
		Flags: append(game.ServeFlags(5, "kcp", "127.0.0.1:0"), flags),
		Run:   func(ctx context.Context, o *cli.Options) error { return a.serveWeb(ctx, o, game, config) },
	}
}

func (a *arena) serveWeb(ctx context.Context, o *cli.Options, game cli.Game[rules.Input], config web.Config) error {
	if (config.CertFile == "") != (config.KeyFile == "") {
		return cli.Usagef("-cert and -key go together")
	}
	if a.settings.ForgetStamina {
		return cli.Usagef("-forget does not reach the browser's client: use server and join")
	}
	o.Warnf("building the client for browsers, which takes about a minute the first time")
	config.Input, config.TickRate, config.KCP = string(a.settings.Model), a.settings.TickRate, o.KCPAddress()
	site, err := web.Serve(ctx, config)
	if err != nil {
		return err
	}
	defer site.Close()
	o.Warnf("browsers dial WebTransport at UDP port %d; one that cannot reach it uses a WebSocket", site.UDPPort)
	return game.ServeWith(ctx, o, func(server *archenet.Server[rules.Input]) string {
		server.Accept(site.Listener)
		return "play at " + site.URL
	})
}
