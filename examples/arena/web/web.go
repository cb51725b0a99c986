// Package web serves the arena to browsers.
//
//   - To build the client and serve its page, see [Serve]. Give [Site.Listener] to a server's Accept.
//   - To see what runs in the browser, read client/main.go and page/page.js. docs/arena-web.md is its manual.
package web

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"path"
	"time"

	"github.com/archenet/archenet/examples/arena/rules"
	"github.com/archenet/archenet/transport"
	"github.com/archenet/archenet/transport/ws"
)

// Config says where to serve, and which game the page plays.
type Config struct {
	// Listen is a TCP address. Port 0 picks a free one. Default: 127.0.0.1:8080.
	Listen string
	// Input, a [rules.Model], and TickRate must be the server's. Defaults: tick, 60.
	Input    string
	TickRate int
	// CertFile and KeyFile, in PEM, switch on TLS. Give both or neither.
	CertFile, KeyFile string
	// Origins are the other sites whose pages may connect. See [ws.Config].
	Origins []string
}

// Site is a page that is being served.
type Site struct {
	// URL is the page's.
	URL string
	// Listener has the browsers that join.
	Listener transport.Listener

	http    *http.Server
	stopped chan struct{}
}

// Serve builds the browser's client with the installed Go, and serves it until [Site.Close].
// The first build takes about a minute; ctx cancels it, and has no effect later.
func Serve(ctx context.Context, config Config) (*Site, error) {
	return serve(ctx, config, build)
}

func serve(ctx context.Context, config Config, build func(context.Context) (program, error)) (*Site, error) {
	if err := config.check(); err != nil {
		return nil, err
	}
	socket, secure, err := config.listen()
	if err != nil {
		return nil, err
	}
	client, err := build(ctx)
	if err != nil {
		return nil, errors.Join(err, socket.Close())
	}
	address := reachable(socket.Addr().(*net.TCPAddr))
	players := ws.NewListener(ws.Config{Origins: config.Origins, URL: "ws" + secure + "://" + address + "/play"})
	site := &Site{URL: "http" + secure + "://" + address + "/", Listener: players, stopped: make(chan struct{})}
	site.http = &http.Server{
		Handler:           routes(config, client, players),
		ReadHeaderTimeout: 10 * time.Second,
		IdleTimeout:       time.Minute,
		ErrorLog:          slog.NewLogLogger(slog.DiscardHandler, slog.LevelError), // or any stranger could fill the terminal
	}
	go func() {
		defer close(site.stopped)
		_ = site.http.Serve(socket) // it retries what can be retried, and otherwise ends at Close
	}()
	return site, nil
}

// Close says goodbye to the browsers, and stops serving. Later calls do nothing.
func (s *Site) Close() error {
	err := errors.Join(s.Listener.Close(), s.http.Close())
	<-s.stopped
	return err
}

func (c Config) check() error {
	if (c.CertFile == "") != (c.KeyFile == "") {
		return errors.New("TLS needs both a certificate file and a key file")
	}
	switch rules.Model(c.Input) {
	case "", rules.EveryTick, rules.Held, rules.Blend:
	default:
		return fmt.Errorf("the input model %q is not tick, held or blend", c.Input)
	}
	for _, origin := range c.Origins {
		if _, err := path.Match(origin, ""); err != nil {
			return fmt.Errorf(`the origin %q is not a pattern: write it like "*.example.com"`, origin)
		}
	}
	return rules.NewGame(rules.Settings{Model: rules.Model(c.Input), TickRate: c.TickRate}).Err()
}

// listen opens the port. secure is the letter that TLS adds to a scheme.
func (c Config) listen() (socket net.Listener, secure string, err error) {
	address := cmp.Or(c.Listen, "127.0.0.1:8080")
	if c.CertFile == "" {
		socket, err = net.Listen("tcp", address)
		return socket, "", err
	}
	certificate, err := tls.LoadX509KeyPair(c.CertFile, c.KeyFile)
	if err != nil {
		return nil, "", fmt.Errorf("cannot use the certificate %s with the key %s: %w", c.CertFile, c.KeyFile, err)
	}
	socket, err = tls.Listen("tcp", address, &tls.Config{Certificates: []tls.Certificate{certificate}})
	return socket, "s", err
}

// reachable is an address that a browser on this machine can open.
func reachable(address *net.TCPAddr) string {
	if address.IP.IsUnspecified() {
		return fmt.Sprint("localhost:", address.Port)
	}
	return address.String()
}
