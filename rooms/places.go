package rooms

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"time"

	"github.com/archenet/archenet"
	"github.com/archenet/archenet/internal/protocol"
)

// The ways for [Host.Reserve] and [Host.Hold] to fail, besides a bad name and [archenet.ErrFull].
var (
	// ErrTooManyRooms means that the host has MaxRooms.
	ErrTooManyRooms = errors.New("the server has no space for another room")
	// ErrDraining means that the host opens no more rooms.
	ErrDraining = errors.New("the server is draining, and opens no new room")
	// ErrExists means that a room has the name already.
	ErrExists = errors.New("a room of that name is open")
	// ErrNoRoom means that no room of that name is open.
	ErrNoRoom = errors.New("no room of that name is open")
)

// Info is how full a room is.
type Info struct {
	Name string
	// Players counts spectators too, and those who are away.
	Players    int
	MaxPlayers int
	// Free is the places that are neither taken nor held.
	Free int
}

// hold is a place that is kept for somebody on their way.
type hold struct {
	account string
	left    time.Duration
}

// Rooms lists the rooms that are open or opening.
func (h *Host) Rooms() []Info {
	h.mu.Lock()
	defer h.mu.Unlock()
	list := make([]Info, 0, len(h.byName))
	for _, r := range h.slots {
		if r.isLive() {
			list = append(list, r.info())
		}
	}
	return list
}

// MaxRooms is the most rooms that the host runs at once.
func (h *Host) MaxRooms() int { return h.config.MaxRooms }

// RoomSize is how many players a new room holds, unless the function that opens it changes its [Room.Config].
// A lobby sends that many to a room that has yet to open.
func (h *Host) RoomSize() int { return h.config.Server.MaxPlayers }

// FreeRooms is how many more rooms can be opened now. It is zero while the host drains.
func (h *Host) FreeRooms() int {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.draining {
		return 0
	}
	return max(0, h.config.MaxRooms-h.usedSlots())
}

// Reserve opens a room ahead of its players. It does not wait for the room to open: places can be held in it and
// clients can dial it at once. If nobody has come within wait, and no place is held, the room ends.
// A wait of zero is the EmptyTimeout.
func (h *Host) Reserve(name string, wait time.Duration) error {
	if err := CheckName(name); err != nil {
		return err
	}
	if wait <= 0 {
		wait = h.config.EmptyTimeout
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.byName[name] != nil {
		return ErrExists
	}
	if err := h.checkSpace(netip.Prefix{}); err != nil {
		return err
	}
	h.addRoom(name, netip.Prefix{}).firstWait = wait
	return nil
}

// Hold keeps a place in a room until the account's player joins, or for the time given. An account that is in the
// room already needs no second place, so this then succeeds even if the room is full. A place that is held for the
// empty account goes to the next player who has none of their own, and so does any in a room with no SignIn hook.
// A full room gives [archenet.ErrFull].
func (h *Host) Hold(name, account string, wait time.Duration) error {
	h.mu.Lock()
	defer h.mu.Unlock()
	r := h.byName[name]
	if !r.isLive() {
		return ErrNoRoom
	}
	if account != "" {
		if r.seats(account) {
			return nil
		}
		r.releaseHold(account)
	}
	if r.info().Free == 0 {
		return archenet.ErrFull
	}
	r.holds = append(r.holds, hold{account, max(0, wait)})
	return nil
}

// RoomOf returns a room in which the account has a player or a held place, so that one who crashed can be sent back.
func (h *Host) RoomOf(account string) (name string, ok bool) {
	h.mu.Lock()
	defer h.mu.Unlock()
	for _, r := range h.slots {
		if account != "" && r.isLive() && (r.seats(account) || r.holdOf(account) >= 0) {
			return r.name, true
		}
	}
	return "", false
}

// keepHeldPlaces has a room's SignIn refuse one who would take a place that is held for somebody else.
func (r *Room) keepHeldPlaces(config *archenet.ServerConfig) {
	signIn := config.SignIn
	config.SignIn = func(ctx context.Context, who archenet.Applicant) (archenet.Admission, error) {
		admission, err := signIn(ctx, who)
		confirm := admission.Confirm
		admission.Confirm = func() error {
			r.host.mu.Lock()
			hasPlace := r.hasPlaceFor(admission.Account)
			r.host.mu.Unlock()
			if !hasPlace {
				return protocol.Ended(archenet.ErrFull, "the places that are left are held for others")
			}
			if confirm == nil {
				return nil
			}
			return confirm()
		}
		return admission, err
	}
}

// The rest of this file needs the host's lock.

func (h *Host) usedSlots() int { return len(h.byName) + h.counts.hung }

// checkSpace returns why no room can be opened from a network, or nil.
func (h *Host) checkSpace(opener netip.Prefix) error {
	switch {
	case h.draining || h.isHandingOver:
		return ErrDraining
	case h.usedSlots() >= h.config.MaxRooms:
		return ErrTooManyRooms
	case !opener.IsValid():
		return nil
	}
	opened := 0
	for _, r := range h.slots {
		if r != nil && r.opener == opener {
			opened++
		}
	}
	if opened >= h.config.MaxRoomsPerAddress {
		return fmt.Errorf("this address has opened %d rooms, which is the limit", opened)
	}
	return nil
}

// addRoom gives a new room the lowest free slot. The host's loop will start it.
func (h *Host) addRoom(name string, opener netip.Prefix) *Room {
	slot := slices.Index(h.slots, nil)
	if slot < 0 {
		slot, h.slots = len(h.slots), append(h.slots, nil)
	}
	r := newRoom(h, name, slot, opener)
	h.slots[slot], h.byName[name] = r, r
	h.counts.opened++
	return r
}

// isLive reports whether there is a room, and it has not begun to end.
func (r *Room) isLive() bool { return r != nil && r.ending == nil }

func (r *Room) info() Info {
	return Info{Name: r.name, Players: len(r.accounts), MaxPlayers: r.maxPlayers, Free: max(0, r.maxPlayers-len(r.accounts)-len(r.holds))}
}

func (r *Room) seats(account string) bool {
	for _, seated := range r.accounts {
		if seated == account {
			return true
		}
	}
	return false
}

// holdOf returns the index of a hold for the account, or -1.
func (r *Room) holdOf(account string) int {
	return slices.IndexFunc(r.holds, func(h hold) bool { return h.account == account })
}

func (r *Room) releaseHold(account string) bool {
	at := r.holdOf(account)
	if at >= 0 {
		r.holds = slices.Delete(r.holds, at, at+1)
	}
	return at >= 0
}

func (r *Room) ageHolds(elapsed time.Duration) {
	for i := range r.holds {
		r.holds[i].left -= elapsed
	}
	r.holds = slices.DeleteFunc(r.holds, func(h hold) bool { return h.left < 0 })
}

// seat notes a new player, who uses up the place that was held for them.
func (r *Room) seat(id archenet.PlayerID, account string) {
	r.accounts[id], r.hasHadPlayer = account, true
	switch {
	case r.releaseHold(account), r.releaseHold(""):
	case !r.hasAccounts && len(r.holds) > 0:
		r.holds = r.holds[1:]
	}
}

// hasPlaceFor reports whether an account can join without taking a place that is held for another.
func (r *Room) hasPlaceFor(account string) bool {
	return r.info().Free > 0 || r.holdOf(account) >= 0 || r.holdOf("") >= 0 || account != "" && r.seats(account)
}
