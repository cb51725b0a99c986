// Package cli is the command line that the example games share.
//
//   - To give a game the usual commands, fill in a [Game], and pass [Game.Commands] to a [Program].
//   - To add a flag, write a [FlagGroup] with [TimeFlag], [ShareFlag], [CountFlag], [ChoiceFlag] or [AddressFlag].
//   - For rooms, a lobby, Agones and -state, set [Game.Deployable].
//   - To add a command, see [Command].
//
// It opens no window itself, so it does not depend on Ebitengine.
package cli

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

// Program is a game's command line.
type Program struct {
	// Name begins each message.
	Name string
	// The first of the Commands has no name, and runs when none is given.
	Commands []Command
	// MismatchHint, if set, says what to do when a server plays another variant of the game.
	MismatchHint string
}

// Command is one way to run a program.
type Command struct {
	Name, Summary string
	// Operand names the one argument that it takes, if any.
	Operand string
	// Flags may hold nil, which declares nothing.
	Flags []FlagGroup
	Run   func(context.Context, *Options) error
}

// UsageError is a mistake on the command line. It makes the exit status 2.
type UsageError struct{ error }

// Usagef formats a [UsageError].
func Usagef(format string, arguments ...any) error {
	return UsageError{fmt.Errorf(format, arguments...)}
}

// Main runs the process's command line, and exits. Call it from the main goroutine, which a window needs.
func (p Program) Main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	// The first Ctrl-C says goodbye, and a second does not wait for that.
	context.AfterFunc(ctx, stop)
	os.Exit(p.exitStatus(p.Run(ctx, os.Args[1:])))
}

// Run runs the command that the arguments name. If they ask for help, it prints that and returns [flag.ErrHelp].
func (p Program) Run(ctx context.Context, arguments []string) error {
	c := p.Commands[0]
	if len(arguments) > 0 && !strings.HasPrefix(arguments[0], "-") {
		at := slices.IndexFunc(p.Commands, func(c Command) bool { return c.Name == arguments[0] })
		if arguments[0] == "help" {
			return p.Run(ctx, append(arguments[1:], "-h"))
		} else if at < 0 {
			return Usagef("there is no command %q", arguments[0])
		}
		c, arguments = p.Commands[at], arguments[1:]
	}
	o, err := p.parse(c, arguments)
	if err != nil {
		return err
	}
	return c.Run(ctx, o)
}

// exitStatus says what went wrong, if anything did.
func (p Program) exitStatus(err error) int {
	switch {
	case err == nil || errors.Is(err, flag.ErrHelp):
		return 0
	case errors.As(err, &UsageError{}):
		warnf(p.Name, "%v", err)
		fmt.Fprintf(os.Stderr, `Run "%[1]s -h" for the commands, or "%[1]s COMMAND -h" for a command's flags.`+"\n", p.Name)
		return 2
	case errors.Is(err, context.Canceled):
		warnf(p.Name, "interrupted")
	case errors.Is(err, archenet.ErrMismatch) && p.MismatchHint != "":
		warnf(p.Name, "%v (%s)", err, p.MismatchHint)
	default:
		warnf(p.Name, "%v", err)
	}
	return 1
}

func warnf(program, format string, arguments ...any) {
	line := strings.ReplaceAll(fmt.Sprintf(format, arguments...), "\n", "; ")
	fmt.Fprintln(os.Stderr, program+":", archenet.PlainText(line))
}

func logger(level slog.Level) *slog.Logger {
	return slog.New(slog.NewTextHandler(os.Stderr, &slog.HandlerOptions{Level: level}))
}

func (p Program) printHelp(c Command, flags *flag.FlagSet) {
	listed := p.Commands
	if c.Name != "" {
		listed = []Command{c}
	}
	for _, c := range listed {
		line := strings.TrimSpace(p.Name+" "+c.Name) + " [flags] " + c.Operand
		fmt.Printf("%-27s %s\n", line, c.Summary)
	}
	fmt.Printf("\nFlags of %s:\n", strings.TrimSpace(p.Name+" "+c.Name))
	flags.SetOutput(os.Stdout)
	flags.PrintDefaults()
}
