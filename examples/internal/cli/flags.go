package cli

import (
	"errors"
	"flag"
	"io"
	"time"

	"github.com/archenet/archenet/examples/internal/match"
)

// maxConnections bounds the flags that may go beyond the players that a game is built for.
const maxConnections = 1024

// Options is a parsed command line.
type Options struct {
	match.Config
	// Operand is the command's argument: the server to join, or the recording to play.
	Operand string

	program string
	// listen is for KCP, and metrics for HTTP.
	listen, metrics      string
	identity             string
	resume, json, verify bool
	hosting
	// given has the names of the flags that were given.
	given map[string]bool
}

// FlagGroup declares some flags, and sets their defaults. A game keeps the values of its own flags itself.
type FlagGroup func(*Options, *flag.FlagSet)

func (p Program) parse(c Command, arguments []string) (*Options, error) {
	o, flags := &Options{program: p.Name, given: map[string]bool{}}, flag.NewFlagSet(c.Name, flag.ContinueOnError)
	flags.SetOutput(io.Discard)
	for _, declare := range c.Flags {
		if declare != nil {
			declare(o, flags)
		}
	}
	// Flags may come after the address too.
	for {
		if err := flags.Parse(arguments); errors.Is(err, flag.ErrHelp) {
			p.printHelp(c, flags)
			return nil, err
		} else if err != nil {
			return nil, UsageError{err}
		}
		if flags.NArg() == 0 {
			break
		}
		if c.Operand == "" || o.Operand != "" {
			return nil, Usagef("unexpected argument %q: a command comes first, then its flags", flags.Arg(0))
		}
		o.Operand, arguments = flags.Arg(0), flags.Args()[1:]
	}
	if c.Operand != "" && o.Operand == "" {
		return nil, Usagef("no %s was given: write %s %s %[1]s", c.Operand, p.Name, c.Name)
	}
	if limit := o.Server.MaxPlayers; limit > 0 && o.Bots > limit {
		return nil, Usagef("-max-players is %d, but -players is %d: raise one or lower the other", limit, o.Bots)
	}
	flags.Visit(func(f *flag.Flag) { o.given[f.Name] = true })
	o.Client.Limits.ConnectTimeout = o.Client.Limits.Timeout
	o.Server.Seed = o.Seed<<1 | 1
	return o, nil
}

// Warnf writes one line of plain text to standard error, after the program's name.
func (o *Options) Warnf(format string, arguments ...any) { warnf(o.program, format, arguments...) }

// limitTo gives the match a duration, unless the command line gave one.
func (o *Options) limitTo(duration time.Duration) {
	if !o.given["duration"] {
		o.Duration = duration
	}
}

// playFlags are on every command that plays.
func playFlags(o *Options, f *flag.FlagSet) {
	TimeFlag(f, &o.Duration, "duration", "how long to run (default 60s for sim and bots, otherwise no limit)")
	f.Uint64Var(&o.Seed, "seed", 1, "the `N` behind the bots' choices and the link's losses")
	f.BoolVar(&o.Audit, "audit", false, "check for state that is not reconciled, which is slow")
}

// matchFlags are for a command that runs the server.
func matchFlags(leastPlayers, players, mostPlayers int) FlagGroup {
	return func(o *Options, f *flag.FlagSet) {
		o.Bots = players
		CountFlag(f, &o.Bots, "players", leastPlayers, mostPlayers, "bots; with no command, you count as one")
		ChoiceFlag(f, "snapshots", "the lane that carries snapshots (default datagram)",
			func(lane string) { o.Server.SnapshotsOnStream = lane == "stream" }, "datagram", "stream")
	}
}

func botsFlags(players int) FlagGroup {
	return func(o *Options, f *flag.FlagSet) {
		o.Bots = players
		CountFlag(f, &o.Bots, "players", 1, maxConnections, "bots")
		f.BoolVar(&o.resume, "resume", false, "reconnect when the link times out")
	}
}

func linkFlags(o *Options, f *flag.FlagSet) {
	TimeFlag(f, &o.Link.Latency, "latency", "the link's delay, each way")
	TimeFlag(f, &o.Link.Jitter, "jitter", "the most that a packet is delayed beyond the latency")
	ShareFlag(f, &o.Link.Loss, "loss", 0, 1, "packets lost, each way")
	ShareFlag(f, &o.Link.Duplicate, "dup", 0, 1, "packets that arrive twice")
}

func faultFlags(o *Options, f *flag.FlagSet) {
	TimeFlag(f, &o.Stall, "stall", "halfway through, the first bot is not updated for this long")
	TimeFlag(f, &o.Outage, "outage", "halfway through, the first bot's link drops everything for this long")
	ShareFlag(f, &o.Drift, "drift", -0.5, 0.5, "how much the bots' clocks run fast, or slow if negative")
}

func simFlags(o *Options, f *flag.FlagSet) {
	ChoiceFlag(f, "transport", "virtual time, or real time on loopback sockets (default memory)", func(name string) { o.KCP = name == "kcp" }, "memory", "kcp")
	TimeFlag(f, &o.Hitch, "hitch", "halfway through, the server is not updated for this long")
	f.BoolVar(&o.Bandwidth, "bandwidth", false, "also report the bits that each field takes")
	f.BoolVar(&o.Explain, "explain", false, "also report the fields that mispredict most and the glitches, with their causes")
}

func playerFlags(o *Options, f *flag.FlagSet) {
	f.StringVar(&o.Client.Name, "name", "", "the `name` that others see")
	f.BoolVar(&o.Client.Spectator, "spectate", false, "only watch")
}

func timeoutFlag(o *Options, f *flag.FlagSet) {
	TimeFlag(f, &o.Client.Limits.Timeout, "timeout", "how long the server may be silent (default 15s, and 10s while connecting)")
}

func hostFlags(maxPlayers int) FlagGroup {
	return func(o *Options, f *flag.FlagSet) {
		o.Server.MaxPlayers = maxPlayers
		CountFlag(f, &o.Server.MaxPlayers, "max-players", 1, maxConnections, "the most who may join, with bots and spectators")
		f.StringVar(&o.identity, "identity", "", "keep the server's key in this `file`, so that its address lasts")
	}
}

func listenFlag(name, address string) FlagGroup {
	return func(o *Options, f *flag.FlagSet) {
		o.listen = address
		AddressFlag(f, &o.listen, name, "where to listen for KCP; port 0 picks a free one")
	}
}

func metricsFlag(o *Options, f *flag.FlagSet) {
	AddressFlag(f, &o.metrics, "metrics", "where to serve Prometheus metrics")
}

func recordFlags(o *Options, f *flag.FlagSet) {
	f.StringVar(&o.Record, "record", "", "record the match in this `file`")
	f.BoolVar(&o.Overwrite, "overwrite", false, "let -record replace a file")
}

func verifyFlag(o *Options, f *flag.FlagSet) {
	f.BoolVar(&o.verify, "verify", false, "resimulate the match with no window, and print its ticks and its state's hash")
}

func jsonFlag(o *Options, f *flag.FlagSet) {
	f.BoolVar(&o.json, "json", false, "print the report as one JSON object")
}
