package rooms

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/archenet/archenet"
	"github.com/archenet/archenet/internal/admission"
)

// Config holds a host's settings. The zero value suits most games.
type Config struct {
	// Server is what each room's [Room.Config] starts as. The host uses its Logger, AdmitTimeout and MaxApplicants too.
	// A client whose room is not open must pass its hooks before the room is opened, and is not asked about again.
	// All rooms share the hooks, so they are called from many goroutines at once.
	Server archenet.ServerConfig

	// MaxRooms bounds the rooms, with those that have hung and not returned. Default: 256.
	MaxRooms int
	// MaxRoomsPerAddress bounds the open rooms that clients at one IPv4 address, or in one IPv6 /64, have opened.
	// Loopback is not counted. Default: 64.
	MaxRoomsPerAddress int
	// ReservedOnly lets no client open a room: only [Host.Reserve] does.
	ReservedOnly bool

	// EmptyTimeout is how long a room lasts with no player. One who is away and may resume still counts. Default: 30 s.
	EmptyTimeout time.Duration
	// HangTimeout is how long a room may take to open, to run one update or to close, before it is abandoned. Default: 10 s.
	HangTimeout time.Duration

	// Store lets rooms outlive the process: [New] restores those that it has, and [Host.HandOver] fills it. A room's save
	// is deleted when the room ends in any other way. See [Directory]. Default: none.
	Store Store
	// SavePeriod is how often each room is saved to the Store, in case of a crash. Negative is never. Default: 5 s.
	SavePeriod time.Duration
}

func (c Config) withDefaults() (Config, error) {
	for _, field := range []struct {
		name  string
		value int64
	}{
		{"MaxRooms", int64(c.MaxRooms)}, {"MaxRoomsPerAddress", int64(c.MaxRoomsPerAddress)},
		{"EmptyTimeout", int64(c.EmptyTimeout)}, {"HangTimeout", int64(c.HangTimeout)},
		{"Server.MaxPlayers", int64(c.Server.MaxPlayers)}, {"Server.MaxApplicants", int64(c.Server.MaxApplicants)},
		{"Server.AdmitTimeout", int64(c.Server.AdmitTimeout)},
	} {
		if field.value < 0 {
			return c, fmt.Errorf("rooms: Config.%s is negative: leave it zero for the default", field.name)
		}
	}
	if c.Server.Restore != nil {
		return c, errors.New("rooms: Config.Server.Restore would carry one match on in every room: use Config.Store")
	}
	c.SavePeriod = cmp.Or(c.SavePeriod, 5*time.Second)
	c.MaxRooms = cmp.Or(c.MaxRooms, 256)
	c.MaxRoomsPerAddress = cmp.Or(c.MaxRoomsPerAddress, 64)
	c.EmptyTimeout = cmp.Or(c.EmptyTimeout, 30*time.Second)
	c.HangTimeout = cmp.Or(c.HangTimeout, 10*time.Second)
	c.Server.Logger = cmp.Or(c.Server.Logger, slog.New(slog.DiscardHandler))
	c.Server.MaxPlayers = cmp.Or(c.Server.MaxPlayers, admission.DefaultMaxPlayers)
	c.Server.MaxApplicants = cmp.Or(c.Server.MaxApplicants, admission.DefaultMaxApplicants)
	c.Server.AdmitTimeout = cmp.Or(c.Server.AdmitTimeout, admission.DefaultTimeout)
	return c, nil
}
