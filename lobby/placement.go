package lobby

import (
	"context"
	"slices"
	"time"
)

// maxFullRooms is how many listed rooms a caller finds full before the list is no longer trusted for them.
// Every lobby sees the same free places, and may give each of them away.
const maxFullRooms = 3

// opening is a call of Open, and those who wait for a place in its room.
type opening struct {
	*call
	avoid   avoidance
	callers int
	// first is the place of the caller who started it.
	first Place
}

// avoidance is the servers on which a caller's new room should not be.
type avoidance struct {
	// always cannot take the caller. Those in ifPossible may be shutting down, or may only have ended a room.
	always, ifPossible []string
}

func (a avoidance) equal(b avoidance) bool {
	return slices.Equal(a.always, b.always) && slices.Equal(a.ifPossible, b.ifPossible)
}

// placeByCode finds a room by its name. A code that is not known may be newer than the list, so it looks for as long
// as patience. It gives a place in a full room too: the caller may have one there already, and only the server knows.
func (d *directory) placeByCode(ctx context.Context, code, account string, patience time.Duration) (Place, error) {
	for giveUp := time.Now().Add(patience); ; {
		if err := d.refresh(ctx); err != nil {
			return Place{}, err
		}
		if place, ok := d.findCode(code, account); ok {
			return place, nil
		}
		if !time.Now().Before(giveUp) || sleep(ctx, listLifetime) != nil {
			return Place{}, errUnknownCode
		}
	}
}

func (d *directory) findCode(code, account string) (Place, bool) {
	d.mu.Lock()
	defer d.mu.Unlock()
	for _, name := range []string{code, asCode(code)} {
		if room := d.rooms[name]; room != nil {
			return room.expect(time.Now(), account), true
		}
	}
	return Place{}, false
}

// place puts a caller in the fullest public room that has space, or else in a new one. Callers who come together wait
// for the same new room, so that a crowd fills its rooms.
func (d *directory) place(ctx context.Context, asked joinRequest, who opener) (Place, error) {
	for {
		if err := d.refresh(ctx); err != nil {
			return Place{}, err
		}
		place, awaited, isFirst, err := d.findOrOpen(asked, who)
		if awaited == nil {
			return place, err
		}
		if awaited.wait(ctx) != nil {
			if isFirst && ctx.Err() == nil {
				who.rate.giveBack()
			}
			return Place{}, errNoServer
		}
		if isFirst {
			return awaited.first, nil
		}
	}
}

// findOrOpen returns a place, or else an opening to wait for and whether this caller has started it.
func (d *directory) findOrOpen(asked joinRequest, who opener) (_ Place, _ *opening, isFirst bool, _ error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	now, avoid := time.Now(), d.serversToAvoid(asked.Failed)
	d.openings = slices.DeleteFunc(d.openings, func(o *opening) bool { return o.isStale(now) || !o.ended.IsZero() && o.err == nil })
	if !asked.Private {
		if room := d.fullestWithSpace(now, asked.Failed); room != nil {
			return room.expect(now, who.account), nil, false, nil
		}
		for _, o := range d.openings {
			// One that has just failed answers for all, so that a full fleet is not asked again by every caller.
			if o.avoid.equal(avoid) && (o.callers < d.roomSize || d.roomSize == 0 || o.err != nil) {
				o.callers++
				return Place{}, o, false, nil
			}
		}
	}
	if err := d.unjoined.check(who); err != nil {
		return Place{}, nil, false, err
	}
	if err := who.rate.take(); err != nil {
		return Place{}, nil, false, err
	}
	return Place{}, d.open(asked.Private, who, avoid), true, nil
}

func (d *directory) fullestWithSpace(now time.Time, failed []failure) (best *knownRoom) {
	mostPlayers := -1
	for _, room := range d.vacant {
		counted := room.at(now)
		if counted.Free <= 0 || counted.Players <= mostPlayers {
			continue
		}
		rulesOut := func(f failure) bool { return f.Room == room.Name || !f.Full && !f.Ended && f.Server == room.server.ID }
		if slices.ContainsFunc(failed, rulesOut) || len(failed) >= maxFullRooms && room.opened.IsZero() {
			continue
		}
		best, mostPlayers = room, counted.Players
	}
	return best
}

// serversToAvoid returns those that could not be reached, that had no space for a room which they do not list, or whose room had ended.
func (d *directory) serversToAvoid(failed []failure) (avoid avoidance) {
	for _, f := range failed {
		room := d.rooms[f.Room]
		switch isListed := room != nil && room.opened.IsZero(); {
		case f.Ended:
			avoid.ifPossible = append(avoid.ifPossible, f.Server)
		case !f.Full || !isListed:
			avoid.always = append(avoid.always, f.Server)
		}
	}
	slices.Sort(avoid.always)
	slices.Sort(avoid.ifPossible)
	return avoidance{slices.Compact(avoid.always), slices.Compact(avoid.ifPossible)}
}

// open starts to open a room. The directory must be locked.
func (d *directory) open(isPrivate bool, who opener, avoid avoidance) *opening {
	o, name, unjoined := &opening{avoid: avoid, callers: 1}, newCode(isPrivate), &unjoinedRoom{opener: who}
	d.unjoined.byName[name] = unjoined
	o.call = d.start("open a room", func(ctx context.Context) error {
		defer d.forgetIfUnopened(name)
		server, err := d.servers.Open(ctx, name, slices.Concat(avoid.always, avoid.ifPossible))
		if err != nil && len(avoid.ifPossible) > 0 {
			server, err = d.servers.Open(ctx, name, avoid.always)
		}
		if err != nil {
			return err
		}
		d.mu.Lock()
		defer d.mu.Unlock()
		now := time.Now()
		unjoined.server, unjoined.opened = server.ID, now
		// A list may have brought the room already.
		if d.rooms[name] == nil {
			d.rooms[name] = &knownRoom{Room: Room{Name: name, Free: server.RoomSize}, server: server, opened: now}
			d.offer(d.rooms[name])
		}
		o.first, d.roomSize = d.rooms[name].expect(now, who.account), server.RoomSize
		return nil
	})
	if !isPrivate {
		d.openings = append(d.openings, o)
	}
	return o
}

// forgetIfUnopened keeps a call of Open that has failed or panicked from counting against its caller.
func (d *directory) forgetIfUnopened(name string) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if room := d.unjoined.byName[name]; room != nil && room.opened.IsZero() {
		delete(d.unjoined.byName, name)
	}
}

func sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
