package match

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/archenet/archenet"
	"github.com/archenet/archenet/lobby"
)

// IsLobby reports whether an address is a lobby's URL.
func IsLobby(address string) bool {
	scheme, _, _ := strings.Cut(strings.ToLower(address), "://")
	return scheme == "http" || scheme == "https"
}

// joinAt starts the bots on the server at an address, or through the lobby at a URL.
func (m *Match[I]) joinAt(ctx context.Context, address string) error {
	if IsLobby(address) {
		return m.joinThroughLobby(ctx, lobby.Request{URL: address, Room: m.config.Client.Room})
	}
	return m.joinBots(m.overKCP(address))
}

// attempt is one bot's try at a place that the lobby has given it.
type attempt[I any] struct {
	number int
	place  lobby.Place
	bot    *botClient[I]
	// outcome is sent nil once the bot is admitted, or else why it was not.
	outcome chan error
}

// joinThroughLobby has each bot ask a lobby for its place, as a player would. Each waits for the lobby on a goroutine of
// its own. Their clients stay on this one, so those who are in go on playing.
func (m *Match[I]) joinThroughLobby(ctx context.Context, request lobby.Request) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	placed, finished := make(chan *attempt[I]), make(chan error, m.config.Bots)
	for number := 1; number <= m.config.Bots; number++ {
		go func() { finished <- askLobby(ctx, request, number, placed) }()
	}
	var connecting []*attempt[I]
	for waiting := m.config.Bots; waiting > 0; {
		var err error
		select {
		case a := <-placed:
			err = m.begin(a)
			connecting = append(connecting, a)
		case err = <-finished:
			waiting--
		default:
			err = m.step()
			connecting = slices.DeleteFunc(connecting, m.settle)
		}
		if err != nil {
			return err
		}
	}
	slices.SortFunc(m.bots, func(a, b *botClient[I]) int { return cmp.Compare(a.number, b.number) })
	return nil
}

// askLobby sends each place that the lobby gives one bot to placed, until the bot is admitted.
func askLobby[I any](ctx context.Context, request lobby.Request, number int, placed chan<- *attempt[I]) error {
	_, err := lobby.Join(ctx, request, func(place lobby.Place) error {
		a := &attempt[I]{number: number, place: place, outcome: make(chan error, 1)}
		select {
		case placed <- a:
		case <-ctx.Done():
		}
		select {
		case err := <-a.outcome:
			return err
		case <-ctx.Done():
			return ctx.Err()
		}
	})
	if err != nil {
		return fmt.Errorf("bot %d could not join: %w", number, err)
	}
	return nil
}

func (m *Match[I]) begin(a *attempt[I]) (err error) {
	config := m.config.Client
	config.Room, config.Token = a.place.Room, []byte(a.place.Ticket)
	a.bot, err = m.addBot(a.number, m.overKCP(a.place.Address), config)
	return err
}

// settle reports whether an attempt is over, and if so passes its outcome on. A bot that failed leaves the match.
func (m *Match[I]) settle(a *attempt[I]) bool {
	if a.bot.State() == archenet.Connecting {
		return false
	}
	if a.bot.Err() != nil {
		m.bots = slices.DeleteFunc(m.bots, func(s *botClient[I]) bool { return s == a.bot })
	}
	a.outcome <- a.bot.Err()
	return true
}

// countRooms returns how many rooms the bots are in.
func (m *Match[I]) countRooms() int {
	rooms := map[string]bool{}
	for _, s := range m.bots {
		rooms[s.room] = true
	}
	return len(rooms)
}
