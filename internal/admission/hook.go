package admission

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"runtime/debug"
	"sync/atomic"
	"time"

	"github.com/archenet/archenet/ecs"
	"github.com/archenet/archenet/internal/protocol"
)

var errHookFailed = errors.New("admission failed")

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

	// running counts the calls of Admit that have not returned, whether or not anybody still waits for them.
	running atomic.Int64
}

// question is one call of the hook.
type question struct {
	answers chan answer
	cancel  context.CancelFunc
}

type answer struct {
	Grant
	err error
}

// poll reports false until the hook has answered. A nil question has no answer.
func (q *question) poll() (grant Grant, isAnswered bool, refusal *protocol.EndError) {
	if q == nil {
		return Grant{}, false, nil
	}
	select {
	case a := <-q.answers:
		q.cancel()
		if a.err != nil {
			return Grant{}, true, protocol.Refusal(a.err)
		}
		return a.Grant, true, nil
	default:
		return Grant{}, false, nil
	}
}

func (h *Hook) ask(who Applicant, trusted bool, log *slog.Logger) *question {
	ctx, cancel := context.WithTimeout(context.Background(), h.Timeout)
	q := &question{answers: make(chan answer, 1), cancel: cancel}
	if h.Admit == nil || trusted {
		q.answers <- answer{}
		return q
	}
	call := func() {
		a := answer{err: errHookFailed}
		defer func() {
			// The token is a stranger's, and must not be able to stop the match.
			if cause := recover(); cause != nil {
				log.Error("the admission hook panicked", "panic", protocol.PlainText(fmt.Sprint(cause)), "stack", string(debug.Stack()))
			}
			h.running.Add(-1)
			q.answers <- a
		}()
		a.Grant, a.err = h.Admit(ctx, who)
		if a.err == nil && len(a.Account) > maxAccountBytes {
			a.err = fmt.Errorf("the account has %d bytes, and may have %d", len(a.Account), maxAccountBytes)
		}
	}
	h.running.Add(1)
	if h.Inline {
		call()
	} else {
		go call()
	}
	return q
}
