package cli

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"strings"
	"time"

	"github.com/mlange-42/arche/ecs"

	"github.com/archenet/archenet"
	"github.com/archenet/archenet/examples/internal/display"
	"github.com/archenet/archenet/examples/internal/match"
	"github.com/archenet/archenet/lobby"
	"github.com/archenet/archenet/transport"
)

// play hosts a match on another goroutine, and joins it like anybody else.
func (g Game[I]) play(ctx context.Context, o *Options) error {
	if err := display.Available(); err != nil {
		o.limitTo(10 * time.Second)
		o.Warnf("%v; bots will play for %v over KCP instead", err, o.Duration)
		o.KCP, o.given["duration"] = true, true
		return g.sim(ctx, o)
	}
	hosted := *o
	hosted.Duration, hosted.Client = 0, archenet.ClientConfig{}
	hosted.Bots--
	hosted.Server.Logger = logger(slog.LevelWarn)
	m, err := g.listen(&hosted)
	if err != nil {
		return err
	}
	o.Operand = m.Server.Address()
	o.Warnf("others can join at %s", o.Operand)

	serving, stop := context.WithCancel(ctx)
	stopped := make(chan error)
	go func() {
		stopped <- cmp.Or(m.Run(serving), m.Close())
	}()
	err = g.join(ctx, o)
	stop()
	return cmp.Or(<-stopped, err)
}

// join plays on a server, in a window.
func (g Game[I]) join(ctx context.Context, o *Options) error {
	if err := cmp.Or(o.checkAddress(), display.Available()); err != nil {
		return err
	}
	world := ecs.NewWorld()
	o.Client.Logger = logger(slog.LevelWarn)
	o.Client.Shaper = transport.NewShaper(o.Link, o.Seed)
	client, err := g.dial(ctx, o, &world)
	if err != nil {
		return err
	}
	defer client.Close()
	err = g.Play(Window[I]{Client: client, World: &world, Shaper: o.Client.Shaper, Duration: o.Duration, Done: ctx.Done()})
	if ctx.Err() != nil || errors.Is(err, archenet.ErrLeft) {
		return nil
	}
	return err
}

func (g Game[I]) dial(ctx context.Context, o *Options, world *ecs.World) (*archenet.Client[I], error) {
	game := g.Describe().Game(o.Config)
	if !match.IsLobby(o.Operand) {
		return archenet.Dial(ctx, o.Operand, game, world, o.Client)
	}
	client, place, err := lobby.Dial(ctx, lobby.Request{URL: o.Operand, Room: o.Client.Room}, game, world, o.Client)
	if err == nil {
		o.Warnf("friends can join you with -room %s", place.Room)
	}
	return client, err
}

// checkAddress refuses an address that cannot be dialled, and consents with a warning to one that has no fingerprint.
func (o *Options) checkAddress() error {
	o.Operand = trimPasted(o.Operand)
	if match.IsLobby(o.Operand) {
		return nil
	}
	o.Client.Insecure = !strings.Contains(o.Operand, "#")
	_, err := transport.KCPDialer(o.Operand, transport.KCPConfig{Insecure: o.Client.Insecure})
	if errors.Is(err, errors.ErrUnsupported) {
		return err // the address is not at fault
	} else if err != nil {
		return Usagef("bad ADDRESS: %w", err)
	}
	if o.Client.Insecure {
		o.Warnf("warning: %s has no #fingerprint, so anybody on the path could pose as the server; if it is a lobby, put http:// before it", o.Operand)
	}
	return nil
}
