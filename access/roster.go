package access

import (
	"net/netip"
	"time"

	"github.com/archenet/archenet"
)

// roster is one server's players, as a guard counts them. It is used under the guard's lock.
type roster struct {
	// updated is when the server last showed that it runs.
	updated time.Time
	// joinedFrom has each player's first network. They count there for their whole stay, or else somebody with two
	// addresses could join from one, move to the other, and repeat that without limit.
	joinedFrom map[archenet.PlayerID]netip.Prefix
	byNetwork  map[netip.Prefix]int
	accounts   map[string]struct{}
}

func newRoster() *roster {
	return &roster{joinedFrom: map[archenet.PlayerID]netip.Prefix{}, byNetwork: map[netip.Prefix]int{}, accounts: map[string]struct{}{}}
}

func (r *roster) hasAccount(account string) bool {
	_, ok := r.accounts[account]
	return ok
}

// add counts a player, unless they are counted already or have no IP address.
func (r *roster) add(p archenet.Player, account string, network netip.Prefix) {
	if _, ok := r.joinedFrom[p.ID]; ok || !network.IsValid() {
		return
	}
	r.joinedFrom[p.ID] = network
	r.byNetwork[network]++
	if account != "" {
		r.accounts[account] = struct{}{}
	}
}

func (r *roster) remove(p archenet.Player, account string) {
	network, ok := r.joinedFrom[p.ID]
	if !ok {
		return
	}
	delete(r.joinedFrom, p.ID)
	delete(r.accounts, account)
	r.byNetwork[network]--
	if r.byNetwork[network] == 0 {
		delete(r.byNetwork, network)
	}
}
