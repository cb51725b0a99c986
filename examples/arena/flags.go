package main

import (
	"errors"
	"flag"
	"io"
	"strings"
	"time"

	"github.com/archenet/archenet/examples/arena/host"
	"github.com/archenet/archenet/examples/arena/rules"
	"github.com/archenet/archenet/examples/internal/match"
)

// maxConnections bounds the flags that may go beyond the players that the arena is built for.
const maxConnections = 1024

// options is a parsed command line.
type options struct {
	match.Config
	Rules rules.Settings
	// operand is the server to join, or the recording to play.
	operand string
	// listen is for KCP, and page and metrics for HTTP.
	listen, page, metrics string
	identity              string
	certFile, keyFile     string
	origins               []string
	resume, json, verify  bool
	// timed says that -duration was given.
	timed bool
}

// flagGroup declares some flags that commands share.
type flagGroup func(*options, *flag.FlagSet)

func parse(c command, arguments []string) (*options, error) {
	o, flags := &options{}, flag.NewFlagSet(c.name, flag.ContinueOnError)
	flags.SetOutput(io.Discard)
	for _, declare := range c.flags {
		declare(o, flags)
	}
	// Flags may come after the address too.
	for {
		if err := flags.Parse(arguments); errors.Is(err, flag.ErrHelp) {
			printHelp(c, flags)
			return nil, err
		} else if err != nil {
			return nil, usageError{err}
		}
		if flags.NArg() == 0 {
			break
		}
		if c.operand == "" || o.operand != "" {
			return nil, usagef("unexpected argument %q: a command comes first, then its flags", flags.Arg(0))
		}
		o.operand, arguments = flags.Arg(0), flags.Args()[1:]
	}
	if c.operand != "" && o.operand == "" {
		return nil, usagef("no %s was given: write arena %s %[1]s", c.operand, c.name)
	}
	if limit := o.Server.MaxPlayers; limit > 0 && o.Bots > limit {
		return nil, usagef("-max-players is %d, but -players is %d: raise one or lower the other", limit, o.Bots)
	}
	flags.Visit(func(f *flag.Flag) { o.timed = o.timed || f.Name == "duration" })
	o.Client.Limits.ConnectTimeout = o.Client.Limits.Timeout
	o.Server.Seed = o.Seed<<1 | 1
	return o, nil
}

// limitTo gives the match a duration, unless the command line gave one.
func (o *options) limitTo(duration time.Duration) {
	if !o.timed {
		o.Duration = duration
	}
}

// gameFlags are on every command that plays.
func gameFlags(o *options, f *flag.FlagSet) {
	o.Rules.Model, o.Rules.TickRate = rules.EveryTick, 60
	choiceFlag(f, "input", "how input is sent and corrected (default tick)", func(model string) { o.Rules.Model = rules.Model(model) },
		string(rules.EveryTick), string(rules.Held), string(rules.Blend))
	countFlag(f, &o.Rules.TickRate, "tickrate", 1, 1000, "ticks a second")
	choiceFlag(f, "forget", "leave a component unmarked, to see that mistake", func(string) { o.Rules.ForgetStamina = true }, "stamina")
	timeFlag(f, &o.Duration, "duration", "how long to run (default 60s for sim and bots, otherwise no limit)")
	f.Uint64Var(&o.Seed, "seed", 1, "the `N` behind the bots' choices and the link's losses")
	f.BoolVar(&o.Audit, "audit", false, "check for state that is not reconciled, which is slow")
}

// matchFlags are for a command that runs the server.
func matchFlags(leastPlayers, players int) flagGroup {
	return func(o *options, f *flag.FlagSet) {
		o.Bots = players
		countFlag(f, &o.Bots, "players", leastPlayers, host.MaxPlayers, "bots; with no command, you count as one")
		f.BoolVar(&o.Rules.Calm, "calm", false, "no shoves and no shots")
		f.BoolVar(&o.Rules.NoRewind, "no-rewind", false, "judge beams by the present, not by what the shooter saw")
		choiceFlag(f, "snapshots", "the lane that carries snapshots (default datagram)",
			func(lane string) { o.Server.SnapshotsOnStream = lane == "stream" }, "datagram", "stream")
	}
}

func botsFlags(o *options, f *flag.FlagSet) {
	o.Bots = 8
	countFlag(f, &o.Bots, "players", 1, maxConnections, "bots")
	f.BoolVar(&o.Rules.Calm, "calm", false, "the bots do not fight")
	f.BoolVar(&o.resume, "resume", false, "reconnect when the link times out")
}

func linkFlags(o *options, f *flag.FlagSet) {
	timeFlag(f, &o.Link.Latency, "latency", "the link's delay, each way")
	timeFlag(f, &o.Link.Jitter, "jitter", "the most that a packet is delayed beyond the latency")
	shareFlag(f, &o.Link.Loss, "loss", 0, 1, "packets lost, each way")
	shareFlag(f, &o.Link.Duplicate, "dup", 0, 1, "packets that arrive twice")
}

func faultFlags(o *options, f *flag.FlagSet) {
	timeFlag(f, &o.Stall, "stall", "halfway through, the first bot is not updated for this long")
	timeFlag(f, &o.Outage, "outage", "halfway through, the first bot's link drops everything for this long")
	shareFlag(f, &o.Drift, "drift", -0.5, 0.5, "how much the bots' clocks run fast, or slow if negative")
}

func simFlags(o *options, f *flag.FlagSet) {
	choiceFlag(f, "transport", "virtual time, or real time on loopback sockets (default memory)", func(name string) { o.KCP = name == "kcp" }, "memory", "kcp")
	timeFlag(f, &o.Hitch, "hitch", "halfway through, the server is not updated for this long")
	f.BoolVar(&o.Bandwidth, "bandwidth", false, "also report the bits that each field takes")
	f.BoolVar(&o.Explain, "explain", false, "also report the fields that mispredict most and the glitches, with their causes")
}

func playerFlags(o *options, f *flag.FlagSet) {
	f.StringVar(&o.Client.Name, "name", "", "the `name` that others see")
	f.BoolVar(&o.Client.Spectator, "spectate", false, "only watch")
}

func timeoutFlag(o *options, f *flag.FlagSet) {
	timeFlag(f, &o.Client.Limits.Timeout, "timeout", "how long the server may be silent (default 15s, and 10s while connecting)")
}

func hostFlags(o *options, f *flag.FlagSet) {
	o.Server.MaxPlayers = host.MaxPlayers
	countFlag(f, &o.Server.MaxPlayers, "max-players", 1, maxConnections, "the most who may join, with bots and spectators")
	f.StringVar(&o.identity, "identity", "", "keep the server's key in this `file`, so that its address lasts")
}

func listenFlag(name, address string) flagGroup {
	return func(o *options, f *flag.FlagSet) {
		o.listen = address
		addressFlag(f, &o.listen, name, "where to listen for KCP; port 0 picks a free one")
	}
}

func metricsFlag(o *options, f *flag.FlagSet) {
	addressFlag(f, &o.metrics, "metrics", "where to serve Prometheus metrics")
}

func webFlags(o *options, f *flag.FlagSet) {
	o.page = "127.0.0.1:8080"
	addressFlag(f, &o.page, "listen", "where to serve the page; port 0 picks a free one")
	f.StringVar(&o.certFile, "cert", "", "serve HTTPS with the certificate in this `file`")
	f.StringVar(&o.keyFile, "key", "", "the `file` with that certificate's key")
	f.Func("origins", "other `hosts` whose pages may connect, separated by commas", func(list string) error {
		o.origins = append(o.origins, strings.Split(list, ",")...)
		return nil
	})
}

func recordFlags(o *options, f *flag.FlagSet) {
	f.StringVar(&o.Record, "record", "", "record the match in this `file`")
	f.BoolVar(&o.Overwrite, "overwrite", false, "let -record replace a file")
}

func verifyFlag(o *options, f *flag.FlagSet) {
	f.BoolVar(&o.verify, "verify", false, "resimulate the match with no window, and print its ticks and its state's hash")
}

func jsonFlag(o *options, f *flag.FlagSet) {
	f.BoolVar(&o.json, "json", false, "print the report as one JSON object")
}
