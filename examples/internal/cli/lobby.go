package cli

import (
	"cmp"
	"context"
	"crypto/ed25519"
	"flag"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/archenet/archenet/agones"
	"github.com/archenet/archenet/lobby"
	"github.com/archenet/archenet/rooms"
	"github.com/archenet/archenet/ticket"
)

// lobbyRoomSize is the lobby's default of -max-players. It is small, so that a few friends and bots fill a room.
const lobbyRoomSize = 8

// lobbyOptions holds the flags that only a lobby has.
type lobbyOptions struct {
	listen, ticketKey string
	proxies           []string
	fleet             agones.FleetConfig
}

func (l *lobbyOptions) flags(o *Options, f *flag.FlagSet) {
	*l = lobbyOptions{listen: "127.0.0.1:8080"}
	AddressFlag(f, &l.listen, "listen", "where to serve the lobby; port 0 picks a free one")
	AddressFlag(f, &o.listen, "kcp", "where its own rooms listen for KCP (default: a free port on the lobby's host)")
	f.StringVar(&o.Server.PublicHost, "public-host", "", "the `host`, or host:port, at which players reach its own rooms, if that is not where they listen")
	pathFlag(f, &l.ticketKey, "ticket-key", "sign tickets with the private key in this PEM `file` (default: a new key)")
	f.Func("proxies", "the `addresses` or networks of reverse proxies in front of the lobby, separated by commas", func(list string) error {
		l.proxies = append(l.proxies, strings.Split(list, ",")...)
		return nil
	})
	f.StringVar(&l.fleet.Name, "fleet", "", "place players on the Agones fleet with this `name`, and host no rooms")
	f.StringVar(&l.fleet.Namespace, "namespace", "", "the `name` of the fleet's namespace (default: the service account's)")
	f.StringVar(&l.fleet.API, "api", "", "the `URL` of the Kubernetes API (default: the one of the cluster that the lobby runs in)")
	f.StringVar(&l.fleet.ServiceAccount, "service-account", "", "the `folder` with the service account's token, ca.crt and namespace (default: the pod's)")
}

func (g Game[I]) lobbyCommand() Command {
	l := new(lobbyOptions)
	return Command{
		Name: "lobby", Summary: "Put players in rooms: its own, or those of an Agones fleet.",
		Flags: []FlagGroup{playFlags, g.Flags, g.ServerFlags, hostFlags(min(lobbyRoomSize, g.MaxPlayers)), roomsFlags(64), metricsFlag, l.flags},
		Run:   func(ctx context.Context, o *Options) error { return g.serveLobby(ctx, o, l) },
	}
}

func (g Game[I]) serveLobby(ctx context.Context, o *Options, l *lobbyOptions) error {
	if err := l.check(o); err != nil {
		return err
	}
	key, err := l.loadKey()
	if err != nil {
		return err
	}
	socket, err := net.Listen("tcp", l.listen)
	if err != nil {
		return fmt.Errorf("-listen: %w", err)
	}
	defer socket.Close()
	site := &http.Server{ReadHeaderTimeout: 10 * time.Second, IdleTimeout: time.Minute, MaxHeaderBytes: 32 << 10}
	defer shutDown(site)
	open := func(servers lobby.Servers) (line string, err error) {
		site.Handler, err = lobby.New(lobby.Config{Servers: servers, Key: key, TrustedProxies: l.proxies, Logger: logger(slog.LevelInfo)})
		if err != nil {
			return "", err
		}
		go site.Serve(socket)
		return fmt.Sprintln("lobby at", urlOf(socket)), nil
	}
	if l.fleet.Name != "" {
		return l.serveFleet(ctx, o, open)
	}

	tickets, err := ticket.NewChecker(ticket.Config{Keys: []ed25519.PublicKey{key.Public().(ed25519.PublicKey)}})
	if err != nil {
		return err
	}
	lobbyHost, _, _ := net.SplitHostPort(l.listen) // AddressFlag has checked it
	o.listen = cmp.Or(o.listen, net.JoinHostPort(lobbyHost, "0"))
	return g.hostRooms(ctx, o, tickets, func(host *rooms.Host) (string, error) { return open(lobby.Local(host, tickets, nil)) })
}

func (l *lobbyOptions) serveFleet(ctx context.Context, o *Options, open func(lobby.Servers) (string, error)) error {
	fleet, err := agones.NewFleet(l.fleet)
	if err != nil {
		return err
	}
	line, err := open(fleet)
	if err != nil {
		return err
	}
	if l.ticketKey == "" {
		o.Warnf("warning: with no -ticket-key, a server that has -ticket-keys will refuse every player")
	}
	fmt.Print(line)
	ctx, cancel := o.withDuration(ctx)
	defer cancel()
	<-ctx.Done()
	return nil
}

// check refuses the flags that would do nothing.
func (l *lobbyOptions) check(o *Options) error {
	if l.fleet.Name == "" {
		return o.refuseFlags("needs -fleet NAME", "fleet", "namespace", "api", "service-account")
	}
	return o.refuseFlags("is for the lobby's own rooms, and with -fleet it has none: give it to the fleet's servers",
		"rooms", "max-players", "players-per-address", "drain", "kcp", "public-host", "identity", "metrics")
}

func (l *lobbyOptions) loadKey() (ed25519.PrivateKey, error) {
	if l.ticketKey == "" {
		_, key, err := ed25519.GenerateKey(nil)
		return key, err
	}
	key, err := ticket.LoadPrivateKey(l.ticketKey)
	if err != nil {
		return nil, fmt.Errorf("-ticket-key: %w", err)
	}
	return key, nil
}

// urlOf is where this machine reaches a socket.
func urlOf(socket net.Listener) string {
	address := socket.Addr().(*net.TCPAddr)
	if address.IP.IsUnspecified() {
		return "http://localhost:" + strconv.Itoa(address.Port)
	}
	return "http://" + address.String()
}

// shutDown lets the requests that are under way finish, for a few seconds.
func shutDown(site *http.Server) {
	ctx, cancel := context.WithTimeout(context.Background(), 5*time.Second)
	defer cancel()
	if site.Shutdown(ctx) != nil {
		site.Close()
	}
}
