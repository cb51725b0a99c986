package lobby

import "context"

// Servers is where a lobby finds rooms: [Local], or the Fleet of package agones. A lobby calls it from many goroutines.
// An error is logged, and the caller is told only to ask again.
type Servers interface {
	// List returns every server that runs. It may be a few seconds out of date.
	List(ctx context.Context) ([]Server, error)
	// Open finds a server that will take one more room, and whose ID is not one to avoid. Those IDs are a
	// player's words, and may be any text.
	Open(ctx context.Context, room string, avoid []string) (Server, error)
}

// Server is one process that hosts rooms.
type Server struct {
	// ID names this start of it, as its ticket.Checker does.
	ID string
	// Address is for archenet.Dial. WebAddress is for a browser, and may be empty.
	Address, WebAddress string
	// RoomSize is how many players a new room holds.
	RoomSize int
	// Draining servers are sent only those who give a room's code.
	Draining bool
	// Rooms are those that are open. Open may leave them out.
	Rooms []Room
}

// Room is one match, as a list shows it.
type Room struct {
	// Name is also the code that friends share.
	Name    string `json:"name"`
	Players int    `json:"players"`
	// Free is how many more may join.
	Free int `json:"free"`
}
