// Package host turns a server into an arena: it gives each player who joins a body and a flail, and relays chat.
package host

import (
	"strings"
	"time"

	"github.com/mlange-42/arche/ecs"

	"github.com/archenet/archenet"
	"github.com/archenet/archenet/examples/arena/rules"
)

// MaxPlayers is the most that the arena is built for.
const MaxPlayers = 32

// A player may say chatBurst lines at once, and then one every chatInterval. Each line beyond that is dropped,
// and its writer is told tooFast.
const (
	chatBurst    = 5
	chatInterval = time.Second
	tooFast      = "Your line was not sent, as it came too fast. Wait a second, and say it again."
)

// Open sets the hooks of a server that runs rules.NewGame(settings) in world.
func Open(server *archenet.Server[rules.Input], world *ecs.World, settings rules.Settings) {
	// spoken is the match time up to which each player has used their allowance of chat.
	spoken := map[archenet.PlayerID]time.Duration{}
	names := names{}
	// Sending only fails once the server has closed, and Update reports that.
	announce := func(line rules.Chat) { _ = archenet.Broadcast(server, line) }

	server.OnJoin(func(p archenet.Player) {
		if p.Spectator {
			return
		}
		player, flail := rules.Spawn(world, names.give(p, server.Players()))
		server.Own(p, player)
		server.Own(p, flail)
		if settings.Model == rules.Blend {
			server.Unpredict(p, flail)
		}
		announce(rules.Chat{Text: names.of(p) + " joined"})
	})
	server.OnLeave(func(p archenet.Player, _ error) {
		delete(spoken, p.ID)
		if !p.Spectator {
			announce(rules.Chat{Text: names.of(p) + " left"})
		}
		delete(names, p.ID)
	})
	archenet.OnPlayerMessage(server, func(from archenet.Player, say rules.Say) {
		text := rules.ChatLimit.Cut(archenet.PlainText(strings.TrimSpace(say.Text)))
		if text == "" {
			return
		}
		now := time.Duration(server.Tick())*ecs.GetResource[archenet.Tick](world).Length + chatBurst*chatInterval
		next := max(spoken[from.ID], now-chatBurst*chatInterval) + chatInterval
		if next > now {
			_ = archenet.SendTo(server, rules.Chat{Text: tooFast}, from)
			return
		}
		spoken[from.ID] = next
		announce(rules.Chat{From: names.of(from), Text: text, Spectator: from.Spectator})
	})
}
