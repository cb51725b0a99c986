// Package agones runs a game's servers on Agones, which keeps a fleet of them on Kubernetes.
//
//   - In each server, call [Run] in place of its host's Run.
//   - In each lobby, give [NewFleet]'s result to lobby.Config.Servers.
//
// It speaks REST to the sidecar and to the Kubernetes API, so it links neither one's SDK. The folder deploy has
// manifests, and docs/fleet.md is the guide.
package agones

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"os"
	"os/signal"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/archenet/archenet/rooms"
	"github.com/archenet/archenet/ticket"
)

const (
	portVariable = "AGONES_SDK_HTTP_PORT"
	// sidecarTimeout bounds each call. The sidecar answers from memory.
	sidecarTimeout = 2 * time.Second
)

// Config configures [Run].
type Config struct {
	// Tickets is the checker that admits the host's players, so that lobbies sign for it. It is nil if the host asks for no ticket.
	Tickets *ticket.Checker

	// DrainTimeout is how long matches may go on once the server drains. Keep it under the pod's terminationGracePeriodSeconds.
	// Negative is not at all. Default: 10 minutes.
	DrainTimeout time.Duration
	// StartTimeout is how long the sidecar may take to start. Default: a minute.
	StartTimeout time.Duration
	// ArrivalTimeout is how long an allocated room waits for its first player before it is given back, and how long
	// a server has no room before it is Ready again. Keep it over a ticket's life. Default: 40 s.
	ArrivalTimeout time.Duration
	// ListInterval is the least time between two lists of the rooms, each of which is a write to the cluster. Default: 2 s.
	ListInterval time.Duration

	// WebAddress returns what a browser dials, given the server's public host and its public ports by name.
	// It is called twice a second, so its result may change. Default: there is none.
	WebAddress func(host string, ports map[string]int) string
	// OnReady is called once, with the address that players dial, when the server has said that it is ready.
	OnReady func(address string)

	// Port is the sidecar's, on this machine. Default: the one in AGONES_SDK_HTTP_PORT, or else 9358.
	Port int
	// Logger is told when the sidecar starts and stops failing, and when the server drains. Default: silence.
	Logger *slog.Logger
}

// Run runs a host as one server of a fleet. It tells the sidecar that the server is ready and healthy, and keeps its
// counter and its list of rooms up to date. The host's first listener must be on the fleet's first port.
//
// SIGTERM, the end of ctx, or a room that stays hung for a minute drains the host. Run returns when the host has drained
// or closed, and it has told the sidecar. If the sidecar does not start, or the host's MaxRooms is under the capacity of
// the fleet's counter, Run closes the host and fails. If the sidecar fails later, the matches go on.
func Run(ctx context.Context, host *rooms.Host, config Config) error {
	config, err := config.withDefaults()
	if err == nil {
		err = checkHost(host)
	}
	if err != nil {
		return err
	}
	// A transport of its own goes through no proxy, and can be closed.
	client := &http.Client{Transport: &http.Transport{}}
	defer client.CloseIdleConnections()
	base := "http://" + net.JoinHostPort("localhost", strconv.Itoa(config.Port))
	ctx, stop := signal.NotifyContext(ctx, syscall.SIGTERM)
	defer stop()
	return newSidecar(&restClient{name: "the sidecar", base: base, http: client, timeout: sidecarTimeout}, host, config).run(ctx)
}

// run runs the host until it is done. The end of ctx drains it.
func (s *sidecar) run(ctx context.Context) error {
	defer context.AfterFunc(ctx, func() {
		s.config.Logger.Info("the server is draining", "rooms", len(s.host.Rooms()), "within", s.config.DrainTimeout)
		s.host.Drain(s.config.DrainTimeout)
	})()

	// The sidecar is needed while the host drains, which is after ctx has ended.
	lasting := context.WithoutCancel(ctx)
	running, stop := context.WithCancel(lasting)
	var startErr error
	var loops sync.WaitGroup
	loops.Go(func() { s.reportHealth(running) })
	loops.Go(func() { s.drainIfHung(running) })
	loops.Go(func() {
		startErr = s.start(running)
		if startErr != nil {
			s.host.Drain(0)
			return
		}
		s.keepUpToDate(running)
	})
	err := s.host.Run(lasting)
	stop()
	loops.Wait()
	if startErr != nil {
		return startErr
	}
	s.shutDown(lasting)
	return err
}

func (c Config) withDefaults() (Config, error) {
	if c.StartTimeout < 0 || c.ArrivalTimeout < 0 || c.ListInterval < 0 {
		return c, errors.New("agones: Config.StartTimeout, ArrivalTimeout or ListInterval is negative: leave it zero for the default")
	}
	if c.Port == 0 {
		text := strings.TrimSpace(os.Getenv(portVariable))
		port, err := strconv.ParseUint(cmp.Or(text, "9358"), 10, 16)
		if err != nil || port == 0 {
			return c, fmt.Errorf("agones: %s is %q: it must be a port, from 1 to 65535", portVariable, text)
		}
		c.Port = int(port)
	}
	if c.Port < 0 || c.Port > 65535 {
		return c, fmt.Errorf("agones: Config.Port is %d: it must be from 1 to 65535", c.Port)
	}
	c.DrainTimeout = max(0, cmp.Or(c.DrainTimeout, 10*time.Minute))
	c.StartTimeout = cmp.Or(c.StartTimeout, time.Minute)
	c.ArrivalTimeout = cmp.Or(c.ArrivalTimeout, 40*time.Second)
	c.ListInterval = cmp.Or(c.ListInterval, 2*time.Second)
	c.Logger = cmp.Or(c.Logger, slog.New(slog.DiscardHandler))
	return c, nil
}

func checkHost(host *rooms.Host) error {
	switch {
	case host == nil || host.Address() == "":
		return errors.New("agones: the host has no listener: call its Accept first")
	case host.MaxRooms() > maxRooms:
		return fmt.Errorf("agones: rooms.Config.MaxRooms is %d, and an annotation lists only %d: run more servers", host.MaxRooms(), maxRooms)
	}
	return nil
}
