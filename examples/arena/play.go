package main

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"strings"
	"time"

	"github.com/mlange-42/arche/ecs"

	"github.com/archenet/archenet"
	"github.com/archenet/archenet/examples/arena/match"
	"github.com/archenet/archenet/examples/arena/window"
	"github.com/archenet/archenet/examples/internal/display"
	"github.com/archenet/archenet/transport"
)

// play hosts a match on another goroutine, and joins it like anybody else.
func play(ctx context.Context, o *options) error {
	if err := display.Available(); err != nil {
		o.limitTo(10 * time.Second)
		warn("%v; bots will play for %v over KCP instead", err, o.Duration)
		o.KCP, o.timed = true, true
		return sim(ctx, o)
	}
	hosting := *o
	hosting.Duration, hosting.Client = 0, archenet.ClientConfig{}
	hosting.Bots--
	hosting.Server.Logger = logger(slog.LevelWarn)
	m, err := listen(&hosting)
	if err != nil {
		return err
	}
	o.operand = m.Server.Address()
	warn("others can join at %s", o.operand)

	serving, stop := context.WithCancel(ctx)
	stopped := make(chan error)
	go func() {
		stopped <- cmp.Or(m.Run(serving), m.Close())
	}()
	err = join(ctx, o)
	stop()
	return cmp.Or(<-stopped, err)
}

// join plays on a server, in a window.
func join(ctx context.Context, o *options) error {
	if err := cmp.Or(o.checkAddress(), display.Available()); err != nil {
		return err
	}
	world := ecs.NewWorld()
	o.Client.Logger = logger(slog.LevelWarn)
	o.Client.Shaper = transport.NewShaper(o.Link, o.Seed)
	client, err := archenet.Dial(ctx, o.operand, match.Describe(o.Rules).Game(o.Config), &world, o.Client)
	if err != nil {
		return err
	}
	defer client.Close()
	err = window.Play(window.Config{Client: client, World: &world, Shaper: o.Client.Shaper, Duration: o.Duration, Done: ctx.Done()})
	if ctx.Err() != nil || errors.Is(err, archenet.ErrLeft) {
		return nil
	}
	return err
}

// checkAddress refuses an address that cannot be dialled, and consents with a warning to one that has no fingerprint.
func (o *options) checkAddress() error {
	o.operand = trimPasted(o.operand)
	o.Client.Insecure = !strings.Contains(o.operand, "#")
	_, err := transport.KCPDialer(o.operand, transport.KCPConfig{Insecure: o.Client.Insecure})
	if errors.Is(err, errors.ErrUnsupported) {
		return err // the address is not at fault
	} else if err != nil {
		return usagef("bad ADDRESS: %w", err)
	}
	if o.Client.Insecure {
		warn("warning: %s has no #fingerprint, so anybody on the path could pose as the server", o.operand)
	}
	return nil
}
