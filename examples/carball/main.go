// Carball is three against three with cars, a ball and stacks of crates, and the place to see predicted physics.
//
//   - For the game itself, see package rules; for who predicts what, package host.
//   - For a client, see package window.
//   - For the bots and the report, see packages bot and match.
//   - For the commands, and the loop that runs a server, see packages cli and match under examples/internal.
//
// Run it with no arguments to play, or with -h for its commands. docs/carball.md is its manual.
package main

import (
	"errors"
	"flag"
	"strconv"

	"github.com/archenet/archenet/examples/carball/host"
	"github.com/archenet/archenet/examples/carball/match"
	"github.com/archenet/archenet/examples/carball/rules"
	"github.com/archenet/archenet/examples/carball/window"
	"github.com/archenet/archenet/examples/internal/cli"
	shared "github.com/archenet/archenet/examples/internal/match"
)

func main() { new(carball).program().Main() }

// carball holds the values of the game's own flags.
type carball struct {
	settings host.Settings
	idle     bool
}

func (c *carball) program() cli.Program {
	game := cli.Game[rules.Input]{
		MaxPlayers:  host.MaxPlayers,
		Describe:    func() shared.Description[rules.Input] { return match.Describe(c.settings, c.idle) },
		Play:        window.Play,
		Deployable:  true,
		Flags:       c.flags,
		ServerFlags: c.serverFlags,
	}
	return cli.Program{Name: "carball", Commands: game.Commands()}
}

func (c *carball) flags(o *cli.Options, f *flag.FlagSet) {
	f.BoolVar(&c.idle, "idle", false, "the bots press nothing")
	cli.CountFlag(f, &o.Client.MaxInputDelay, "max-input-delay", 0, rules.TickRate/2, "the most ticks that input is held back, to shorten rollbacks")
}

func (c *carball) serverFlags(_ *cli.Options, f *flag.FlagSet) {
	c.settings.Crates = 10
	cli.CountFlag(f, &c.settings.Crates, "crates", 0, rules.MaxCrates, "crates, in stacks of five")
	f.Func("predict-within", "players predict only the bodies within these `metres` of their car (default: all)", func(text string) error {
		metres, err := strconv.ParseFloat(text, 32)
		if isDistance := metres >= 1 && metres <= 1000; err != nil || !isDistance {
			return errors.New("give a number of metres from 1 to 1000")
		}
		c.settings.PredictWithin = float32(metres)
		return nil
	})
}
