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
	"strconv"
	"strings"
	"time"

	"github.com/archenet/archenet/examples/arena/rules"
	"github.com/archenet/archenet/transport"
	"github.com/archenet/archenet/transport/webtransport"
	"github.com/archenet/archenet/transport/ws"
)

// Config says where to serve, and which game the page plays.
type Config struct {
	// Listen is the TCP address of the page and the WebSocket. Port 0 picks a free one. Default: 127.0.0.1:8080.
	Listen string
	// WebTransport is the UDP address to listen on, and PublicHost is as in [webtransport.Config].
	// Default: the same as Listen. With neither set, it takes a free port if that one is in use.
	WebTransport, PublicHost string
	// KCP is where the server is going to listen for KCP, so that WebTransport leaves that port to it.
	KCP string
	// Input, a [rules.Model], and TickRate must be the server's. Defaults: tick, 60.
	Input    string
	TickRate int
	// CertFile and KeyFile, in PEM, switch on TLS. Give both or neither.
	CertFile, KeyFile string
	// Origins are the other sites whose pages may connect, and Proxies the reverse proxies in front. See [ws.Config].
	Origins, Proxies []string
}

// Site is a page that is being served.
type Site struct {
	// URL is the page's.
	URL string
	// UDPPort is the one that browsers dial for WebTransport.
	UDPPort int
	// Listener has the browsers that join, by either transport.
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
	local := socket.Addr().(*net.TCPAddr)
	webTransport, err := config.listenForDatagrams(*local)
	if err != nil {
		return nil, errors.Join(err, socket.Close())
	}
	client, err := build(ctx)
	if err != nil {
		return nil, errors.Join(err, socket.Close(), webTransport.Close())
	}
	address := reachable(local)
	udp, _, _ := strings.Cut(webTransport.Address(), "#")
	webSocket := ws.NewListener(ws.Config{Origins: config.Origins, Proxies: config.Proxies, URL: "ws" + secure + "://" + address + "/play"})
	site := &Site{
		URL: "http" + secure + "://" + address + "/", UDPPort: portOf(udp), Listener: listeners{webSocket, webTransport}, stopped: make(chan struct{}),
	}
	site.http = &http.Server{
		Handler:           withPolicy(config, udp, routes(config, client, webTransport.Handler(webSocket))),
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

// listenForDatagrams opens WebTransport's port beside the page's. It makes its own certificates even if the page has one,
// since a browser takes those by their hashes whether or not an authority has signed the page's.
func (c Config) listenForDatagrams(page net.TCPAddr) (*webtransport.Listener, error) {
	config := webtransport.Config{Origins: c.Origins, Proxies: c.Proxies, PublicHost: c.PublicHost}
	if c.WebTransport != "" || c.PublicHost != "" { // a firewall or a NAT expects this very port
		return webtransport.Listen(cmp.Or(c.WebTransport, page.String()), config)
	}
	if page.Port != portOf(c.KCP) {
		if listener, err := webtransport.Listen(page.String(), config); err == nil {
			return listener, nil
		}
	}
	page.Port = 0
	return webtransport.Listen(page.String(), config)
}

// portOf returns the number in a host:port, or zero if there is none.
func portOf(address string) int {
	_, digits, _ := net.SplitHostPort(address)
	port, _ := strconv.Atoi(digits)
	return port
}

// reachable is an address that a browser on this machine can open.
func reachable(address *net.TCPAddr) string {
	if address.IP.IsUnspecified() {
		return fmt.Sprint("localhost:", address.Port)
	}
	return address.String()
}
