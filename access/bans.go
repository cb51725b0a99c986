package access

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"strings"
	"time"

	"github.com/archenet/archenet/internal/remote"
)

// Ban keeps out an account, an address, or each of the two.
type Ban struct {
	Account string `json:"account,omitempty"`
	// Address is what Server.AddressOf returns, an IP address, or a network such as "192.0.2.0/24".
	// An IPv6 address stands for its /64.
	Address string `json:"address,omitempty"`
	// Until is when it expires. Default: never.
	Until time.Time `json:"until,omitzero"`
	// Reason is told to the player.
	Reason string `json:"reason,omitempty"`
}

// Ban refuses every join, resume and takeover that b matches, on all the guard's servers, and has them kick the
// players that it matches within half a second. It replaces an earlier ban of the same account or address.
// A ban that has expired already does nothing.
func (g *Guard) Ban(b Ban) error {
	keys, err := keysOf(b)
	if err != nil {
		return err
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	if b.hasExpired(g.now()) {
		return nil
	}
	for _, key := range keys {
		g.bans.add(g.now(), key, b)
	}
	return nil
}

// Unban lifts the bans of exactly b's account and b's address, if there are any.
func (g *Guard) Unban(b Ban) error {
	keys, err := keysOf(b)
	if err != nil {
		return err
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	for _, key := range keys {
		delete(g.bans.byKey, key)
	}
	return nil
}

// Bans returns those in force, each with either an account or an address. A guard keeps them only in memory,
// so store them, and give each to [Guard.Ban] at the next start.
func (g *Guard) Bans() []Ban {
	g.mu.Lock()
	g.bans.sweep(g.now())
	bans := slices.Collect(maps.Values(g.bans.byKey))
	g.mu.Unlock()
	slices.SortFunc(bans, func(a, b Ban) int {
		return cmp.Or(cmp.Compare(a.Address, b.Address), cmp.Compare(a.Account, b.Account))
	})
	return bans
}

// Banned returns a ban in force on the account or on the address, for a lobby to ask. Either may be empty.
func (g *Guard) Banned(account, address string) (Ban, bool) {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.bans.find(g.now(), account, remote.Host(address))
}

// checkBans counts and returns the refusal of somebody who is banned.
func (g *Guard) checkBans(account, address string) error {
	ban, ok := g.Banned(account, address)
	if !ok {
		return nil
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	g.stats.Banned++
	return errors.New(ban.notice())
}

// notice is what the player is told.
func (b Ban) notice() string {
	text := "your address is banned"
	if b.Account != "" {
		text = "your account is banned"
	}
	if !b.Until.IsZero() {
		text += " until " + b.Until.UTC().Format(time.DateTime) + " UTC"
	}
	if b.Reason != "" {
		text += ": " + b.Reason
	}
	return text
}

func (b Ban) hasExpired(now time.Time) bool { return !b.Until.IsZero() && !now.Before(b.Until) }

// banKey is either an account or a network.
type banKey struct {
	account string
	network netip.Prefix
}

func keysOf(b Ban) (keys []banKey, err error) {
	if b.Account != "" {
		keys = append(keys, banKey{account: b.Account})
	}
	if b.Address != "" {
		network, err := remote.ParseRange(b.Address)
		if err != nil {
			return nil, fmt.Errorf("access: Ban.Address is %q: %w", b.Address, err)
		}
		if !strings.Contains(b.Address, "/") {
			network = remote.Network(network.Addr())
		}
		keys = append(keys, banKey{network: network})
	}
	if len(keys) == 0 {
		return nil, errors.New("access: the Ban has neither an Account nor an Address: a guest has no account, so give their address")
	}
	return keys, nil
}

// banList finds a ban in a few look-ups, however many there are.
type banList struct {
	byKey map[banKey]Ban
	// lengths are the sizes, in bits, of the networks that have been banned.
	lengths []int
	// kept is how many bans the last sweep left.
	kept int
}

func newBanList() banList { return banList{byKey: map[banKey]Ban{}} }

func (l *banList) add(now time.Time, key banKey, b Ban) {
	b.Account, b.Address = key.account, ""
	if key.network.IsValid() {
		b.Address = key.network.String()
		if !slices.Contains(l.lengths, key.network.Bits()) {
			l.lengths = append(l.lengths, key.network.Bits())
		}
	}
	l.byKey[key] = b
	if len(l.byKey) > 2*l.kept {
		l.sweep(now)
	}
}

// sweep forgets the bans that have expired.
func (l *banList) sweep(now time.Time) {
	maps.DeleteFunc(l.byKey, func(_ banKey, b Ban) bool { return b.hasExpired(now) })
	l.kept = len(l.byKey)
}

func (l *banList) find(now time.Time, account string, host netip.Addr) (Ban, bool) {
	if b, ok := l.byKey[banKey{account: account}]; ok && !b.hasExpired(now) {
		return b, true
	}
	for _, bits := range l.lengths {
		network, _ := host.Prefix(bits) // one that does not suit the host is zero, which is no ban's key
		if b, ok := l.byKey[banKey{network: network}]; ok && !b.hasExpired(now) {
			return b, true
		}
	}
	return Ban{}, false
}
