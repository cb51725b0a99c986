// Arena is a top-down game for up to 32 players, and the place to see how a whole game uses archenet.
//
//   - For the game itself, see package rules; for the server's hooks, package host.
//   - For a client, see [join] and package window.
//   - For the bots and the report, see packages bot and match.
//
// Run it with no arguments to play, or with -h for its commands. docs/arena.md is its manual.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log/slog"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"

	"github.com/archenet/archenet"
)

// command is one way to run the arena.
type command struct {
	name, summary string
	// operand names the one argument that it takes, if any.
	operand string
	flags   []flagGroup
	run     func(context.Context, *options) error
}

var commands = []command{
	{
		summary: "Host a match with bots, and play in it. With no display, watch 10 seconds of bots.",
		flags:   []flagGroup{gameFlags, matchFlags(1, 8), linkFlags, playerFlags, hostFlags, recordFlags, listenFlag("listen", "127.0.0.1:0"), jsonFlag},
		run:     play,
	},
	{
		name: "server", summary: "Run a dedicated server.",
		flags: []flagGroup{gameFlags, matchFlags(0, 0), hostFlags, recordFlags, listenFlag("listen", ":7777"), metricsFlag},
		run:   serve,
	},
	{
		name: "join", summary: "Play on a server.", operand: "ADDRESS",
		flags: []flagGroup{gameFlags, linkFlags, playerFlags, timeoutFlag},
		run:   join,
	},
	{
		name: "bots", summary: "Send bots to a server, and report.", operand: "ADDRESS",
		flags: []flagGroup{gameFlags, botsFlags, linkFlags, faultFlags, playerFlags, timeoutFlag, jsonFlag},
		run:   bots,
	},
	{
		name: "sim", summary: "Play a server and bots in one process, and report.",
		flags: []flagGroup{gameFlags, matchFlags(1, 8), linkFlags, faultFlags, simFlags, recordFlags, jsonFlag},
		run:   sim,
	},
	{
		name: "replay", summary: "Watch a recording, or verify it.", operand: "FILE",
		flags: []flagGroup{verifyFlag, jsonFlag},
		run:   playBack,
	},
	{
		name: "web", summary: "Host a match with bots, and serve the game to browsers.",
		flags: []flagGroup{gameFlags, matchFlags(0, 5), hostFlags, recordFlags, listenFlag("kcp", "127.0.0.1:0"), webFlags, metricsFlag},
		run:   serveWeb,
	},
}

// usageError is a mistake on the command line.
type usageError struct{ error }

func usagef(format string, arguments ...any) error {
	return usageError{fmt.Errorf(format, arguments...)}
}

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	// The first Ctrl-C says goodbye, and a second does not wait for that.
	context.AfterFunc(ctx, stop)
	os.Exit(exitStatus(run(ctx, os.Args[1:])))
}

func run(ctx context.Context, arguments []string) error {
	c := commands[0]
	if len(arguments) > 0 && !strings.HasPrefix(arguments[0], "-") {
		at := slices.IndexFunc(commands, func(c command) bool { return c.name == arguments[0] })
		if arguments[0] == "help" {
			return run(ctx, append(arguments[1:], "-h"))
		} else if at < 0 {
			return usagef("there is no command %q", arguments[0])
		}
		c, arguments = commands[at], arguments[1:]
	}
	o, err := parse(c, arguments)
	if err != nil {
		return err
	}
	return c.run(ctx, o)
}

// exitStatus says what went wrong, if anything did.
func exitStatus(err error) int {
	switch {
	case err == nil || errors.Is(err, flag.ErrHelp):
		return 0
	case errors.As(err, &usageError{}):
		warn("%v", err)
		fmt.Fprintln(os.Stderr, `Run "arena -h" for the commands, or "arena COMMAND -h" for a command's flags.`)
		return 2
	case errors.Is(err, context.Canceled):
		warn("interrupted")
	case errors.Is(err, archenet.ErrMismatch):
		warn("%v (give the server's -input, -tickrate and -forget)", err)
	default:
		warn("%v", err)
	}
	return 1
}

// warn writes one line of plain text to standard error.
func warn(format string, arguments ...any) {
	line := strings.ReplaceAll(fmt.Sprintf(format, arguments...), "\n", "; ")
	fmt.Fprintln(os.Stderr, "arena:", archenet.PlainText(line))
}

func logger(level slog.Level) *slog.Logger {
	return slog.New(slog.NewTextHandler(os.Stderr, &slog.HandlerOptions{Level: level}))
}

func printHelp(c command, flags *flag.FlagSet) {
	listed := commands
	if c.name != "" {
		listed = []command{c}
	}
	for _, c := range listed {
		line := strings.TrimSpace("arena "+c.name) + " [flags] " + c.operand
		fmt.Printf("%-27s %s\n", line, c.summary)
	}
	fmt.Printf("\nFlags of %s:\n", strings.TrimSpace("arena "+c.name))
	flags.SetOutput(os.Stdout)
	flags.PrintDefaults()
}
