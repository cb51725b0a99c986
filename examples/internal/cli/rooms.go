package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"

	"github.com/mlange-42/arche/ecs"

	"github.com/archenet/archenet/access"
	"github.com/archenet/archenet/agones"
	"github.com/archenet/archenet/examples/internal/match"
	"github.com/archenet/archenet/metrics"
	"github.com/archenet/archenet/rooms"
	"github.com/archenet/archenet/ticket"
	"github.com/archenet/archenet/transport"
)

// serveRooms runs a server of many rooms, alone or in an Agones fleet.
func (g Game[I]) serveRooms(ctx context.Context, o *Options) error {
	tickets, err := o.ticketChecker()
	if err != nil {
		return err
	}
	if o.agones && tickets == nil {
		o.Warnf("warning: with no -ticket-keys, anybody may join without the lobby")
	}
	var line string
	if tickets != nil {
		line = fmt.Sprintln("tickets for", tickets.Server())
	}
	return g.hostRooms(ctx, o, tickets, func(host *rooms.Host) (string, error) {
		return fmt.Sprintln("listening on", host.Address()) + line, nil
	})
}

// hostRooms runs rooms until ctx or the duration ends, or they have drained or been handed over. tickets may be nil.
// prepare is given the host before it runs, and returns the first lines to print.
func (g Game[I]) hostRooms(ctx context.Context, o *Options, tickets *ticket.Checker, prepare func(*rooms.Host) (string, error)) error {
	terminated, release := catchSIGTERM()
	defer release()
	scrapes, err := o.listenForScrapes()
	if err != nil {
		return err
	}
	defer scrapes.close()
	host, err := g.newHost(o, tickets)
	if err != nil {
		return err
	}
	defer host.Close()
	lines, err := prepare(host)
	if err != nil {
		return err
	}
	if scrapes != nil {
		lines += scrapes.serve(append(ticketCounters(tickets), metrics.NewRooms(host))...)
	}
	fmt.Print(lines)

	ctx, cancel := o.withDuration(ctx)
	defer cancel()
	if o.agones {
		// Agones' part drains on SIGTERM. Ctrl-C does not wait.
		defer context.AfterFunc(ctx, func() { host.Drain(0) })()
		return agones.Run(context.WithoutCancel(ctx), host, agones.Config{
			Tickets: tickets, DrainTimeout: cmp.Or(o.drain, -1), Logger: o.Server.Logger,
			OnReady: func(address string) { fmt.Println("ready at", address) },
		})
	}
	go o.answerSIGTERM(host, terminated)
	return host.Run(ctx)
}

// answerSIGTERM hands the rooms over if they are kept, and otherwise drains them.
func (o *Options) answerSIGTERM(host *rooms.Host, terminated <-chan os.Signal) {
	for log := o.Server.Logger; ; {
		select {
		case <-host.Done():
			return
		case <-terminated:
		}
		if o.State == "" {
			log.Info("the server is draining", "rooms", len(host.Rooms()), "within", o.drain)
			host.Drain(o.drain)
		} else if err := host.HandOver(); err != nil {
			log.Error("the matches go on", "error", err)
		}
	}
}

// newHost returns a host that listens, with one guard over all its rooms.
func (g Game[I]) newHost(o *Options, tickets *ticket.Checker) (*rooms.Host, error) {
	if err := o.loadIdentity(); err != nil {
		return nil, err
	}
	description, guard := g.Describe(), access.New(access.Config{PlayersPerAddress: o.playersPerAddress})
	o.Server.Logger, o.Server.MaxLocalPlayers = logger(slog.LevelInfo), description.MaxLocalPlayers
	o.Server.SignIn = guard.SignIn(nil)
	if tickets != nil {
		o.Server.SignIn = guard.SignIn(tickets.SignIn)
	}
	config := rooms.Config{Server: o.Server, MaxRooms: max(1, o.rooms)}
	if o.State != "" {
		config.Store, config.SavePeriod = rooms.Directory(o.State), match.SaveInterval
	}
	// The port comes first: once it is free, the last process has written its hand-over.
	listener, err := transport.ListenKCP(o.listen, transport.KCPConfig{Identity: o.Server.Identity, PublicHost: o.Server.PublicHost})
	if err != nil {
		return nil, err
	}
	host, err := rooms.New(config, func(room *rooms.Room) error {
		world := ecs.NewWorld()
		server, err := rooms.NewServer(room, description.Game(o.Config), &world)
		if err != nil {
			return err
		}
		access.Enforce(guard, server)
		description.Open(server, &world)
		return nil
	})
	if err != nil {
		return nil, errors.Join(err, listener.Close())
	}
	host.Accept(listener)
	return host, nil
}

// withDuration returns a context that also ends after -duration, if that is not zero.
func (o *Options) withDuration(ctx context.Context) (context.Context, context.CancelFunc) {
	if o.Duration == 0 {
		return context.WithCancel(ctx)
	}
	return context.WithTimeout(ctx, o.Duration)
}
