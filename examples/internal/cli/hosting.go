package cli

import (
	"flag"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"syscall"
	"time"

	"github.com/archenet/archenet/rooms"
	"github.com/archenet/archenet/ticket"
)

// hosting holds the flags that take a server beyond one match in one process.
type hosting struct {
	// rooms is zero for a server with one match.
	rooms, playersPerAddress int
	drain                    time.Duration
	agones                   bool
	ticketKeys               string
}

func roomsFlags(maxRooms int) FlagGroup {
	return func(o *Options, f *flag.FlagSet) {
		o.rooms, o.drain = maxRooms, 10*time.Minute
		CountFlag(f, &o.rooms, "rooms", 1, maxConnections, "the most rooms, which open on demand, each for -max-players")
		CountFlag(f, &o.playersPerAddress, "players-per-address", 1, 1<<20, "the most players in all rooms from one address (default 256, but any number from loopback)")
		TimeFlag(f, &o.drain, "drain", "how long the rooms' matches may go on after SIGTERM (default 10m)")
	}
}

func deployFlags(o *Options, f *flag.FlagSet) {
	pathFlag(f, &o.State, "state", "restore the match from this `file`, or rooms from this folder, save there every few seconds, and hand over on SIGTERM")
	f.BoolVar(&o.agones, "agones", false, "serve rooms in an Agones fleet, with the sidecar that AGONES_SDK_HTTP_PORT names")
	pathFlag(f, &o.ticketKeys, "ticket-keys", "admit to rooms only with a ticket, checked with the public keys in this PEM `file`")
}

func roomFlag(o *Options, f *flag.FlagSet) {
	f.Func("room", "the `name` of the room to join (default: the server's default room, or any that a lobby picks)", func(name string) error {
		o.Client.Room = trimPasted(name)
		return rooms.CheckName(o.Client.Room)
	})
}

// checkHosting refuses a server's flags that do not go together.
func (o *Options) checkHosting() error {
	if o.agones && o.State != "" {
		return Usagef("-state does not go with -agones, which drains a server and never starts it again")
	}
	if o.State != "" && filepath.Clean(o.State) == filepath.Clean(o.Record) {
		return Usagef("-record names the -state file: record to another")
	}
	if state, err := os.Stat(o.State); err == nil && state.IsDir() != (o.rooms > 0) {
		return Usagef("-state names a file for one match, and a folder with -rooms: %s is the other kind", o.State)
	}
	if o.rooms == 0 && !o.agones {
		return o.refuseFlags("needs -rooms", "players-per-address", "drain", "ticket-keys")
	}
	if o.Bots > 0 {
		return Usagef("-players does not go with rooms: send bots to one with the bots command and -room")
	}
	if o.State != "" {
		if err := o.refuseFlags("does not go with -state, which hands over on SIGTERM", "drain"); err != nil {
			return err
		}
	}
	return o.refuseFlags("is for one match, and does not go with rooms", "record")
}

// refuseFlags returns a usage error if one of the flags was given.
func (o *Options) refuseFlags(why string, names ...string) error {
	for _, name := range names {
		if o.given[name] {
			return Usagef("-%s %s", name, why)
		}
	}
	return nil
}

// ticketChecker returns nil if the server asks for no tickets.
func (o *Options) ticketChecker() (*ticket.Checker, error) {
	if o.ticketKeys == "" {
		return nil, nil
	}
	keys, err := ticket.LoadPublicKeys(o.ticketKeys)
	if err != nil {
		return nil, fmt.Errorf("-ticket-keys: %w", err)
	}
	return ticket.NewChecker(ticket.Config{Keys: keys})
}

// catchSIGTERM stops SIGTERM from ending the command's context, which is then Ctrl-C's alone.
func catchSIGTERM() (terminated <-chan os.Signal, release func()) {
	signals := make(chan os.Signal, 1)
	signal.Reset(syscall.SIGTERM)
	signal.Notify(signals, syscall.SIGTERM)
	return signals, func() { signal.Stop(signals) }
}
