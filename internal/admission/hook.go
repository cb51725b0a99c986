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
}

// Hook is the game's say in who may join.
type Hook struct {
	// Admit returns the reason to refuse an applicant, or nil. If it is nil itself, everyone may join.
	Admit   func(ctx context.Context, who Applicant) error
	Timeout time.Duration
	// Inline calls Admit on the caller's goroutine.
	Inline bool

	// running counts the calls of Admit that have not returned, whether or not anybody still waits for them.
	running atomic.Int64
}

// question is one call of the hook.
type question struct {
	answers chan error
	cancel  context.CancelFunc
}

// answer reports false until the hook has answered. A nil question has no answer.
func (q *question) answer() (answered bool, err error) {
	if q == nil {
		return false, nil
	}
	select {
	case err := <-q.answers:
		q.cancel()
		return true, err
	default:
		return false, nil
	}
}

func (h *Hook) ask(who Applicant, trusted bool, log *slog.Logger) *question {
	ctx, cancel := context.WithTimeout(context.Background(), h.Timeout)
	q := &question{answers: make(chan error, 1), cancel: cancel}
	if h.Admit == nil || trusted {
		q.answers <- nil
		return q
	}
	call := func() {
		answer := errHookFailed
		defer func() {
			// The token is a stranger's, and must not be able to stop the match.
			if cause := recover(); cause != nil {
				log.Error("the admission hook panicked", "panic", protocol.PlainText(fmt.Sprint(cause)), "stack", string(debug.Stack()))
			}
			h.running.Add(-1)
			q.answers <- answer
		}()
		answer = h.Admit(ctx, who)
	}
	h.running.Add(1)
	if h.Inline {
		call()
	} else {
		go call()
	}
	return q
}
