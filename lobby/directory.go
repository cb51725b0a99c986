package lobby

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"runtime/debug"
	"slices"
	"sync"
	"time"
)

const (
	// listLifetime is how long one list of the servers, or one failure to get it, serves every caller.
	listLifetime = time.Second
	// arrivalTime is how long a player who has been given a place is counted before their server lists them.
	arrivalTime = 10 * time.Second
	// callTimeout bounds each call of [Servers].
	callTimeout = 5 * time.Second
)

// directory is what one lobby knows of the rooms: the servers' last list, and whom it has sent to them since.
// None of it has to be right, since a server refuses a player or a room that it has no space for.
type directory struct {
	servers Servers
	log     *slog.Logger

	mu    sync.Mutex
	rooms map[string]*knownRoom
	// vacant has the public rooms that had space when they were listed or opened. Each lobby has them in another order.
	vacant []*knownRoom
	// listing is the latest call of List.
	listing *call
	// openings are the calls of Open for public rooms that are under way, or have just failed.
	openings []*opening
	// roomSize is that of the last room to be opened, or zero.
	roomSize int
	unjoined unjoinedRooms
}

type knownRoom struct {
	Room
	server Server
	// opened is when this lobby opened the room. It is zero once the room's server has listed it.
	opened time.Time
	// arrivals are the players on their way. The first to expire is first.
	arrivals []arrival
}

// arrival is a player who has been sent to a room. A guest has no account.
type arrival struct {
	account string
	expires time.Time
}

// arrivalsAt returns those of the arrivals that have not expired.
func (r *knownRoom) arrivalsAt(now time.Time) []arrival {
	expired, _ := slices.BinarySearchFunc(r.arrivals, now, func(a arrival, now time.Time) int { return a.expires.Compare(now) })
	return r.arrivals[expired:]
}

// at returns the room with those who are on their way counted as its players.
func (r *knownRoom) at(now time.Time) Room {
	coming := min(r.Free, len(r.arrivalsAt(now)))
	return Room{Name: r.Name, Players: r.Players + coming, Free: r.Free - coming}
}

func (r *knownRoom) isPublic() bool { return !isPrivate(r.Name) && !r.server.Draining }

// expect counts a player as on their way, if the room has space, and returns their place, with no ticket.
// An account that asks again is counted once.
func (r *knownRoom) expect(now time.Time, account string) Place {
	r.arrivals = slices.DeleteFunc(r.arrivalsAt(now), func(a arrival) bool { return account != "" && a.account == account })
	if len(r.arrivals) < r.Free {
		r.arrivals = append(r.arrivals, arrival{account, now.Add(arrivalTime)})
	}
	return Place{Address: r.server.Address, WebAddress: r.server.WebAddress, Room: r.Name, Server: r.server.ID}
}

// call is one call of [Servers]. Many requests may wait for it, so it has a goroutine and a deadline of its own.
type call struct {
	done chan struct{}
	// ended and err are set under the directory's lock, before done is closed.
	ended time.Time
	err   error
}

// start runs ask, which keeps what it finds. The directory must be locked.
func (d *directory) start(what string, ask func(context.Context) error) *call {
	c := &call{done: make(chan struct{})}
	go func() {
		defer close(c.done)
		err := bounded(ask)
		if err != nil {
			d.log.Warn("the lobby cannot "+what, "error", err)
		}
		d.mu.Lock()
		defer d.mu.Unlock()
		c.ended, c.err = time.Now(), err
	}()
	return c
}

// bounded gives ask a deadline, and turns its panic into an error, as net/http would on a request's own goroutine.
func bounded(ask func(context.Context) error) (err error) {
	ctx, cancel := context.WithTimeout(context.Background(), callTimeout)
	defer cancel()
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("panic: %v\n%s", cause, debug.Stack())
		}
	}()
	return ask(ctx)
}

func (c *call) isStale(now time.Time) bool {
	return !c.ended.IsZero() && now.Sub(c.ended) >= listLifetime
}

func (c *call) wait(ctx context.Context) error {
	select {
	case <-c.done:
		return c.err
	case <-ctx.Done():
		return ctx.Err()
	}
}

// refresh waits until the list is up to date.
func (d *directory) refresh(ctx context.Context) error {
	d.mu.Lock()
	if d.listing == nil || d.listing.isStale(time.Now()) {
		d.listing = d.start("list its servers", d.readList)
	}
	listing := d.listing
	d.mu.Unlock()
	if listing.wait(ctx) != nil {
		return errNoList
	}
	return nil
}

func (d *directory) readList(ctx context.Context) error {
	asked := time.Now()
	servers, err := d.servers.List(ctx)
	if err != nil {
		return err
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	rooms, byID := map[string]*knownRoom{}, map[string]Server{}
	for _, server := range servers {
		byID[server.ID] = server
		for _, room := range server.Rooms {
			rooms[room.Name] = &knownRoom{Room: room, server: server}
		}
	}
	d.unjoined.update(asked, rooms, byID)
	for name, old := range d.rooms {
		server, isRunning := byID[old.server.ID]
		switch listed := rooms[name]; {
		case listed != nil:
			// Those who have come are taken to be those who were sent first.
			come := min(max(0, listed.Players-old.Players), len(old.arrivals))
			listed.arrivals = old.arrivals[come:]
		case old.opened.IsZero() || len(old.arrivalsAt(asked)) == 0:
			// It has ended, or nobody came.
		case isRunning:
			old.server = server
			rooms[name] = old
		case !old.opened.Before(asked):
			// Its server may be newer than the list.
			rooms[name] = old
		}
	}
	d.rooms, d.vacant = rooms, nil
	for _, room := range rooms {
		d.offer(room)
	}
	return nil
}

// offer lets anybody be placed in a room, if it is public and has space. The directory must be locked.
func (d *directory) offer(room *knownRoom) {
	if room.isPublic() && room.Free > 0 {
		d.vacant = append(d.vacant, room)
	}
}

// publicRooms returns the rooms that anybody may join: first those with space, and of those the fullest.
func (d *directory) publicRooms(ctx context.Context) ([]Room, error) {
	if err := d.refresh(ctx); err != nil {
		return nil, err
	}
	now, rooms := time.Now(), []Room{}
	d.mu.Lock()
	for _, room := range d.rooms {
		if room.isPublic() {
			rooms = append(rooms, room.at(now))
		}
	}
	d.mu.Unlock()
	slices.SortFunc(rooms, func(a, b Room) int {
		return cmp.Or(cmp.Compare(min(b.Free, 1), min(a.Free, 1)), cmp.Compare(b.Players, a.Players), cmp.Compare(a.Name, b.Name))
	})
	return rooms, nil
}
