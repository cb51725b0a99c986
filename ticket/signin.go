package ticket

import (
	"context"

	"github.com/archenet/archenet"
)

// SignIn is a hook for ServerConfig.SignIn that admits only those with a ticket, under its account.
// The [Ticket] is the player's profile: read it with archenet.ProfileOf.
// It is spent when the player is welcomed, so one who finds the match full may try again with it.
func (c *Checker) SignIn(_ context.Context, who archenet.Applicant) (archenet.Admission, error) {
	t, err := c.Check(who.Token, who.Room)
	if err != nil {
		return archenet.Admission{}, err
	}
	return archenet.Admission{Account: t.Account, Profile: archenet.NewProfile(t), Confirm: func() error { return c.Spend(t) }}, nil
}
