package ticket

import (
	"maps"
	"time"
)

const sweepInterval = 10 * time.Second

// spentTickets remembers each ticket that has been used, until it has expired.
type spentTickets struct {
	expiries map[string]time.Time
	// horizon is the time of the last sweep. Tickets that expired before it are forgotten, so none of them may be spent.
	horizon time.Time
}

func (s *spentTickets) check(t Ticket) *refusal {
	if t.Expires.Before(s.horizon) {
		return refuse(expired, "the ticket has expired")
	}
	if _, ok := s.expiries[t.ID]; ok {
		return refuse(used, "the ticket has already been used")
	}
	return nil
}

// sweep forgets the tickets that expired before horizon, unless it has done so lately.
func (s *spentTickets) sweep(horizon time.Time) {
	// The wall clock decides, since that is what an expiry is compared with.
	horizon = horizon.Round(0)
	if horizon.Sub(s.horizon) < sweepInterval {
		return
	}
	s.horizon = horizon
	maps.DeleteFunc(s.expiries, func(_ string, expires time.Time) bool { return expires.Before(horizon) })
}
