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
		kcp := f.Lookup("kcp")
		kcp.Value = copiedFlag{kcp.Value, &config.KCP}
	}
	return cli.Command{
		Name: "web", Summary: "Host a match with bots, and serve the game to browsers.",
		Flags: append(game.ServeFlags(5, "kcp", "127.0.0.1:0"), flags),
		Run:   func(ctx context.Context, o *cli.Options) error { return a.serveWeb(ctx, o, game, config) },
	}
}

// copiedFlag is another group's flag, whose text is also kept in copy.
type copiedFlag struct {
	original flag.Value
	copy     *string
}

func (f copiedFlag) String() string { return "" }

func (f copiedFlag) Set(text string) error {
	*f.copy = text
	return f.original.Set(text)
}

func (a *arena) serveWeb(ctx context.Context, o *cli.Options, game cli.Game[rules.Input], config web.Config) error {
	if (config.CertFile == "") != (config.KeyFile == "") {
		return cli.Usagef("-cert and -key go together")
	}
	if a.settings.ForgetStamina {
		return cli.Usagef("-forget does not reach the browser's client: use server and join")
	}
	o.Warnf("building the client for browsers, which takes about a minute the first time")
	config.Input, config.TickRate = string(a.settings.Model), a.settings.TickRate
	site, err := web.Serve(ctx, config)
	if err != nil {
		return err
	}
	defer site.Close()
	o.Warnf("WebTransport is on UDP port %d; a browser that cannot reach it uses a WebSocket", site.UDPPort)
	return game.ServeWith(ctx, o, func(server *archenet.Server[rules.Input]) string {
		server.Accept(site.Listener)
		return "play at " + site.URL
	})
}
