package lobby

import (
	"context"
	"errors"
	"slices"

	"github.com/archenet/archenet/rooms"
	"github.com/archenet/archenet/ticket"
)

// Local returns the rooms of a host in the lobby's own process. tickets is the checker that admits its players.
// If browsers play there, webAddress returns what they dial. Otherwise it is nil.
// Give the host its listener before you make the lobby.
func Local(host *rooms.Host, tickets *ticket.Checker, webAddress func() string) Servers {
	return local{host, tickets, webAddress}
}

type local struct {
	host       *rooms.Host
	tickets    *ticket.Checker
	webAddress func() string
}

func (l local) List(context.Context) ([]Server, error) {
	server := l.describe()
	for _, room := range l.host.Rooms() {
		server.Rooms = append(server.Rooms, Room{Name: room.Name, Players: room.Players, Free: room.Free})
	}
	return []Server{server}, nil
}

func (l local) Open(_ context.Context, room string, avoid []string) (Server, error) {
	server := l.describe()
	if slices.Contains(avoid, server.ID) {
		return Server{}, errors.New("the player could not get into this server, and there is no other")
	}
	return server, l.host.Reserve(room, ticketLifetime)
}

func (l local) describe() Server {
	server := Server{ID: l.tickets.Server(), Address: l.host.Address(), RoomSize: l.host.RoomSize(), Draining: l.host.Draining()}
	if l.webAddress != nil {
		server.WebAddress = l.webAddress()
	}
	return server
}
