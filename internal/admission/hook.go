package admission

import (
	"context"
	"fmt"
	"log/slog"
	"time"

	"github.com/archenet/archenet/ecs"
	"github.com/archenet/archenet/internal/protocol"
)

// Applicant has the same fields as the root package's, which documents them.
type Applicant struct {
	Name      string
	Token     []byte
	Spectator bool
	Address   string
	LocalTo   ecs.PlayerID
	Room      string
}

// maxAccountBytes bounds an account's name.
const maxAccountBytes = 1024

// Grant is what the hook says of an applicant whom it admits.
type Grant struct {
	Account string
	Profile Profile
	// Confirm, if set, is the last check before the welcome.
	Confirm func() error
}

// Confirmed makes the last check, and returns the refusal or nil.
func (g Grant) Confirmed() *protocol.EndError {
	if g.Confirm == nil {
		return nil
	}
	if err := g.Confirm(); err != nil {
		return protocol.Refusal(err)
	}
	return nil
}

// Hook is the game's say in who may join.
type Hook struct {
	// Admit returns an error to refuse an applicant. If it is nil itself, everyone may join.
	Admit func(ctx context.Context, who Applicant) (Grant, error)
	// GivesAccounts is whether an applicant may turn out to have a place already, and so need no room.
	GivesAccounts bool
	Timeout       time.Duration
	// Inline calls Admit on the caller's goroutine.
	Inline bool

	asker Asker[Grant]
}

func (h *Hook) ask(who Applicant, trusted bool, log *slog.Logger) *Question[Grant] {
	if h.Admit == nil || trusted {
		return granted()
	}
	return h.asker.Ask(h.Timeout, h.Inline, log, func(ctx context.Context) (Grant, error) {
		grant, err := h.Admit(ctx, who)
		if err == nil && len(grant.Account) > maxAccountBytes {
			err = fmt.Errorf("the account has %d bytes, and may have %d", len(grant.Account), maxAccountBytes)
		}
		return grant, err
	})
}
