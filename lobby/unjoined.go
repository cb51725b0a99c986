package lobby

import (
	"net/http"
	"time"
)

const (
	// unlistedTime is how long a room that no server lists is taken to use space, as an allocation in a fleet does.
	unlistedTime = 40 * time.Second
	// unjoinedPerAccount leaves a player a few tries, if the servers that they are sent to fail.
	unjoinedPerAccount = 4
)

var (
	errUnjoinedByAddress = &refusal{http.StatusTooManyRequests, "too many rooms were opened for this address that nobody has joined", 2 * time.Second}
	errUnjoinedByAccount = &refusal{http.StatusTooManyRequests, "too many rooms were opened for this account that nobody has joined", 2 * time.Second}
)

// opener is a caller for whom a room may be opened. A guest has no account.
type opener struct {
	address, account string
	// rate bounds how often that happens.
	rate allowance
}

// unjoinedRooms has the rooms that a lobby has opened, or is opening, and has not seen a player in. Asking for one costs
// a caller nothing, so without a bound one caller could have them fill every server. It needs the directory's lock.
type unjoinedRooms struct {
	perAddress int
	byName     map[string]*unjoinedRoom
}

type unjoinedRoom struct {
	opener
	// server and opened are zero until the room is open.
	server string
	opened time.Time
}

// check refuses a caller who has all the unjoined rooms that they may.
func (u *unjoinedRooms) check(who opener) error {
	byAddress, byAccount := 0, 0
	for _, room := range u.byName {
		if room.address == who.address {
			byAddress++
		}
		if room.account == who.account {
			byAccount++
		}
	}
	switch {
	case byAddress >= u.perAddress:
		return errUnjoinedByAddress
	case who.account != "" && byAccount >= min(unjoinedPerAccount, u.perAddress):
		return errUnjoinedByAccount
	}
	return nil
}

// update forgets the rooms that have a player or are gone, by a list that was asked for at the time given.
func (u *unjoinedRooms) update(asked time.Time, listed map[string]*knownRoom, servers map[string]Server) {
	for name, room := range u.byName {
		_, isRunning := servers[room.server]
		switch {
		case room.opened.IsZero() || !room.opened.Before(asked):
			// It is newer than the list.
		case listed[name] != nil && listed[name].Players == 0:
			// It still waits.
		case listed[name] != nil, !isRunning, asked.Sub(room.opened) >= unlistedTime:
			delete(u.byName, name)
		}
	}
}
