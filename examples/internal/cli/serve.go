package cli

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"time"

	"github.com/archenet/archenet"
	"github.com/archenet/archenet/examples/internal/match"
	"github.com/archenet/archenet/metrics"
	"github.com/archenet/archenet/transport"
)

// serve runs a dedicated server.
func (g Game[I]) serve(ctx context.Context, o *Options) error {
	if err := o.checkHosting(); err != nil {
		return err
	}
	if o.State != "" {
		// Clients come back only to a server with the same key.
		o.identity = cmp.Or(o.identity, filepath.Clean(o.State)+".identity")
	}
	if o.rooms > 0 || o.agones {
		return g.serveRooms(ctx, o)
	}
	if o.State != "" {
		terminated, release := catchSIGTERM()
		defer release()
		o.HandOver = terminated
	}
	return g.ServeWith(ctx, o, nil)
}

// ServeWith runs a server until ctx or the duration ends. If prepare is not nil, it is given the server before the
// first frame, and returns a line to print after the server's address.
func (g Game[I]) ServeWith(ctx context.Context, o *Options, prepare func(*archenet.Server[I]) (line string)) error {
	o.Server.Logger = logger(slog.LevelInfo)
	// Every port is taken before a recording is begun.
	scrapes, err := o.listenForScrapes()
	if err != nil {
		return err
	}
	defer scrapes.close()
	m, err := g.listen(o)
	if err != nil {
		return err
	}
	defer m.Close()
	addresses := fmt.Sprintln("listening on", m.Server.Address())
	if prepare != nil {
		addresses += fmt.Sprintln(prepare(m.Server))
	}
	if scrapes != nil {
		collector := metrics.New()
		m.Update = func(now time.Time) error { return metrics.Update(collector, m.Server, now) }
		addresses += scrapes.serve(collector)
	}
	fmt.Print(addresses)
	return cmp.Or(m.Run(ctx), m.Close())
}

func (g Game[I]) listen(o *Options) (*match.Match[I], error) {
	if err := o.loadIdentity(); err != nil {
		return nil, err
	}
	return match.Listen(o.listen, g.Describe(), o.Config)
}

// loadIdentity sets the server's identity, if it is kept in a file.
func (o *Options) loadIdentity() (err error) {
	if o.identity == "" {
		return nil
	}
	o.Server.Identity, err = transport.LoadOrCreateIdentity(o.identity)
	if err != nil {
		return err
	}
	identity, _ := os.Stat(o.identity)
	if recording, _ := os.Stat(o.Record); os.SameFile(identity, recording) {
		return Usagef("-record names the -identity file: record to another")
	}
	return nil
}
