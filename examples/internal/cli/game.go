package cli

import (
	"cmp"
	"time"

	"github.com/mlange-42/arche/ecs"

	"github.com/archenet/archenet"
	"github.com/archenet/archenet/examples/internal/match"
	"github.com/archenet/archenet/replay"
	"github.com/archenet/archenet/transport"
)

// Game is what the usual commands need to know about a game whose input is I.
// MaxPlayers, Describe and Play are required.
type Game[I any] struct {
	// MaxPlayers is the most that the game is built for.
	MaxPlayers int
	// Players is the default of -players. Default: 8, or MaxPlayers if that is fewer.
	Players int
	// WindowPlayers is the default of -players for the command with no name. Default: Players.
	WindowPlayers int
	// Describe is called after the flags are parsed, so it may depend on the game's own.
	Describe func() match.Description[I]
	// Play opens a window, and updates the client until the window closes.
	Play func(Window[I]) error

	// Deployable adds rooms, the lobby command and -state. The description's Open must then suit many matches at once,
	// and a world that has been restored.
	Deployable bool

	// Flags are on every command that plays, ServerFlags on those that run a server, and BotsFlags on the bots command.
	Flags, ServerFlags, BotsFlags FlagGroup

	// RecordedGame describes the game that a recording was made of. Default: the one that Describe gives with no flags.
	RecordedGame func(*replay.File) (*archenet.Game[I], error)
	// Replay opens a window on a recording. Without it, a recording can only be verified.
	Replay func(ReplayWindow[I]) error
}

// Window is what a game's window plays.
type Window[I any] struct {
	// Client plays in World, on a link that Shaper shapes.
	Client *archenet.Client[I]
	World  *ecs.World
	Shaper *transport.Shaper
	// The window should close after Duration, unless that is zero, and when Done is closed.
	Duration time.Duration
	Done     <-chan struct{}
}

// ReplayWindow is what a game's window shows of a recording.
type ReplayWindow[I any] struct {
	// Playback plays File in World.
	Playback *archenet.Playback[I]
	File     *replay.File
	World    *ecs.World
	// The window should close when Done is closed.
	Done <-chan struct{}
}

// Commands returns the usual commands: the one with no name, server, join, bots, sim, replay and perhaps lobby.
func (g Game[I]) Commands() []Command {
	players := cmp.Or(g.Players, min(8, g.MaxPlayers))
	serverFlags, room := g.ServeFlags(0, "listen", ":7777"), FlagGroup(nil)
	if g.Deployable {
		serverFlags, room = append(serverFlags, roomsFlags(0), deployFlags), roomFlag
	}
	commands := []Command{
		{
			Summary: "Host a match with bots, and play in it. With no display, watch 10 seconds of bots.",
			Flags: []FlagGroup{
				playFlags, g.Flags, matchFlags(1, cmp.Or(g.WindowPlayers, players), g.MaxPlayers), g.ServerFlags, linkFlags, playerFlags,
				hostFlags(g.MaxPlayers), recordFlags, listenFlag("listen", "127.0.0.1:0"), jsonFlag,
			},
			Run: g.play,
		},
		{
			Name: "server", Summary: "Run a dedicated server.",
			Flags: serverFlags,
			Run:   g.serve,
		},
		{
			Name: "join", Summary: "Play on a server.", Operand: "ADDRESS",
			Flags: []FlagGroup{playFlags, g.Flags, linkFlags, playerFlags, room, timeoutFlag},
			Run:   g.join,
		},
		{
			Name: "bots", Summary: "Send bots to a server, and report.", Operand: "ADDRESS",
			Flags: []FlagGroup{playFlags, g.Flags, botsFlags(players), g.BotsFlags, linkFlags, faultFlags, playerFlags, room, timeoutFlag, jsonFlag},
			Run:   g.bots,
		},
		{
			Name: "sim", Summary: "Play a server and bots in one process, and report.",
			Flags: []FlagGroup{
				playFlags, g.Flags, matchFlags(1, players, g.MaxPlayers), g.ServerFlags, linkFlags, faultFlags, simFlags, recordFlags, jsonFlag,
			},
			Run: g.sim,
		},
		{
			Name: "replay", Summary: "Watch a recording, or verify it.", Operand: "FILE",
			Flags: []FlagGroup{verifyFlag, jsonFlag},
			Run:   g.playBack,
		},
	}
	if g.Deployable {
		commands = append(commands, g.lobbyCommand())
	}
	return commands
}

// ServeFlags returns the flags of a command that calls [Game.ServeWith]. It has this many bots by default, and the flag
// named listen says where it listens for KCP, by default at address.
func (g Game[I]) ServeFlags(bots int, listen, address string) []FlagGroup {
	return []FlagGroup{
		playFlags, g.Flags, matchFlags(0, bots, g.MaxPlayers), g.ServerFlags,
		hostFlags(g.MaxPlayers), recordFlags, listenFlag(listen, address), metricsFlag,
	}
}
