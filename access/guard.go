// Package access keeps out those who spoil a match: banned players, too many from one address, and the idle.
//
//   - To hold a server, or every room of a process, to limits and bans, make a [Guard].
//   - To ban somebody, see [Guard.Ban]. To keep bans in your own store, see [Guard.Bans].
//   - To drop players who have stopped playing, see [KickIdle].
//
// Handshakes have their own limit, transport.Limits.HandshakesPerAddress. Behind a reverse proxy, set ws.Config.Proxies,
// or every browser has the proxy's address.
package access

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/netip"
	"sync"
	"sync/atomic"
	"time"

	"github.com/archenet/archenet"
	"github.com/archenet/archenet/internal/remote"
)

// hungAfter is how long a server may go without an Update before its players stop counting against their addresses.
const hungAfter = time.Minute

var errNotEnforced = errors.New("the server has a guard that cannot count or kick its players: its program must call access.Enforce")

// Config configures [New]. The zero value suits most games.
type Config struct {
	// PlayersPerAddress is how many players may join from one IPv4 address or IPv6 /64, over all the guard's servers.
	// It counts spectators, local players and those who are away. Negative is any number.
	// Default: 256, with no limit for loopback.
	PlayersPerAddress int
	// Now tells the time, on any goroutine. Default: time.Now.
	Now func() time.Time
}

// Guard holds the bans and counts the players of any number of servers. Give each of them [Guard.SignIn], and then
// call [Enforce]: until some server has, every join is refused. Any goroutine may use it.
type Guard struct {
	limit          int
	limitsLoopback bool
	now            func() time.Time
	isEnforced     atomic.Bool

	mu      sync.Mutex
	bans    banList
	rosters map[*roster]struct{}
	stats   Stats
}

// Stats is a guard's counts since it was made.
type Stats struct {
	// Banned and OverLimit count the times that somebody was refused or kicked, for a ban and for PlayersPerAddress.
	Banned, OverLimit int64
}

// New returns a guard with no bans.
func New(config Config) *Guard {
	g := &Guard{
		limit: cmp.Or(config.PlayersPerAddress, 256), limitsLoopback: config.PlayersPerAddress > 0, now: config.Now,
		bans: newBanList(), rosters: map[*roster]struct{}{},
	}
	if g.now == nil {
		g.now = time.Now
	}
	return g
}

// SignIn returns a hook for ServerConfig.SignIn that refuses whom the guard keeps out, and leaves the others to next.
// A refusal comes before next's Confirm, so it spends no ticket. A game with no accounts passes nil.
//
// The hook cannot tell which server calls it. So at PlayersPerAddress it passes an account that plays on any of the
// guard's servers, as a takeover. If that turns out to be a new player, [Enforce] kicks them, with their ticket spent.
func (g *Guard) SignIn(
	next func(context.Context, archenet.Applicant) (archenet.Admission, error),
) func(context.Context, archenet.Applicant) (archenet.Admission, error) {
	return func(ctx context.Context, who archenet.Applicant) (admission archenet.Admission, err error) {
		// A banned address costs the game's backend nothing.
		if err := g.checkBans("", who.Address); err != nil {
			return archenet.Admission{}, err
		}
		if next != nil {
			admission, err = next(ctx, who)
			if err != nil {
				return archenet.Admission{}, err
			}
		}
		account, confirm := admission.Account, admission.Confirm
		// This check keeps them from opening a room. The one in Confirm counts those who have joined meanwhile.
		if err := g.checkJoin(account, who.Address); err != nil {
			return archenet.Admission{}, err
		}
		admission.Confirm = func() error {
			if !g.isEnforced.Load() {
				return errNotEnforced
			}
			if err := g.checkJoin(account, who.Address); err != nil || confirm == nil {
				return err
			}
			return confirm()
		}
		return admission, nil
	}
}

// Stats returns the counts so far.
func (g *Guard) Stats() Stats {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.stats
}

// checkJoin refuses an applicant who is banned, or whose address has no place left unless they may have come to take over their own.
func (g *Guard) checkJoin(account, address string) error {
	if err := g.checkBans(account, address); err != nil {
		return err
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	for r := range g.rosters {
		if r.hasAccount(account) {
			return nil
		}
	}
	return g.checkPlace(remote.Network(remote.Host(address)))
}

// checkPlace counts and returns a refusal if a network has all its players. It needs the lock.
func (g *Guard) checkPlace(network netip.Prefix) error {
	if g.limit < 0 || !network.IsValid() || remote.IsLoopback(network) && !g.limitsLoopback {
		return nil
	}
	players, now := 0, g.now()
	for r := range g.rosters {
		if now.Sub(r.updated) < hungAfter {
			players += r.byNetwork[network]
		}
	}
	if players < g.limit {
		return nil
	}
	g.stats.OverLimit++
	return fmt.Errorf("too many players have joined from your address: the limit is %d", g.limit)
}
