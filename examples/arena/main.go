// Arena is a top-down game for up to 32 players, and the place to see how a whole game uses archenet.
//
//   - For the game itself, see package rules; for the server's hooks, package host.
//   - For a client, see package window.
//   - For the bots and the report, see packages bot and match.
//   - For the commands, and the loop that runs a server, see packages cli and match under examples/internal.
//
// Run it with no arguments to play, or with -h for its commands. docs/arena.md is its manual.
package main

import (
	"flag"

	"github.com/archenet/archenet/examples/arena/host"
	"github.com/archenet/archenet/examples/arena/match"
	"github.com/archenet/archenet/examples/arena/rules"
	"github.com/archenet/archenet/examples/arena/window"
	"github.com/archenet/archenet/examples/internal/cli"
	shared "github.com/archenet/archenet/examples/internal/match"
)

func main() { new(arena).program().Main() }

// arena holds the values of the arena's own flags.
type arena struct{ settings rules.Settings }

func (a *arena) program() cli.Program {
	game := cli.Game[rules.Input]{
		MaxPlayers:   host.MaxPlayers,
		Describe:     func() shared.Description[rules.Input] { return match.Describe(a.settings) },
		Play:         play,
		Deployable:   true,
		Flags:        a.flags,
		ServerFlags:  a.serverFlags,
		BotsFlags:    a.botsFlags,
		RecordedGame: match.RecordedGame,
		Replay:       playBack,
	}
	return cli.Program{
		Name:         "arena",
		Commands:     append(game.Commands(), a.webCommand(game)),
		MismatchHint: "give the server's -input, -tickrate and -forget",
	}
}

func (a *arena) flags(_ *cli.Options, f *flag.FlagSet) {
	s := &a.settings
	s.Model, s.TickRate = rules.EveryTick, 60
	cli.ChoiceFlag(f, "input", "how input is sent and corrected (default tick)", func(model string) { s.Model = rules.Model(model) },
		string(rules.EveryTick), string(rules.Held), string(rules.Blend))
	cli.CountFlag(f, &s.TickRate, "tickrate", 1, 1000, "ticks a second")
	cli.ChoiceFlag(f, "forget", "leave a component unmarked, to see that mistake", func(string) { s.ForgetStamina = true }, "stamina")
}

func (a *arena) serverFlags(o *cli.Options, f *flag.FlagSet) {
	// Players need not update at the moment that a server does.
	o.Server.MixedBuilds = true
	f.BoolVar(&a.settings.Calm, "calm", false, "no shoves and no shots")
	f.BoolVar(&a.settings.NoRewind, "no-rewind", false, "judge beams by the present, not by what the shooter saw")
}

func (a *arena) botsFlags(_ *cli.Options, f *flag.FlagSet) {
	f.BoolVar(&a.settings.Calm, "calm", false, "the bots do not fight")
}

func play(w cli.Window[rules.Input]) error {
	return window.Play(window.Config{Client: w.Client, World: w.World, Shaper: w.Shaper, Duration: w.Duration, Done: w.Done})
}

func playBack(w cli.ReplayWindow[rules.Input]) error {
	return window.Replay(window.ReplayConfig{Playback: w.Playback, File: w.File, World: w.World, Done: w.Done})
}
