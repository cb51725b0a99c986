package admission

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"runtime/debug"
	"sync/atomic"
	"time"

	"github.com/archenet/archenet/internal/protocol"
)

var errHookFailed = errors.New("admission failed")

// Asker calls a game's hook, whose yes is a T.
type Asker[T any] struct {
	// running counts the calls that have not returned, whether or not anybody still waits for them.
	running atomic.Int64
}

// CheckRoom returns the refusal of one more call, or nil. A call that outlasts its applicant still counts, or leaving
// and coming back would start any number.
func (k *Asker[T]) CheckRoom(maxApplicants int) *protocol.EndError {
	if k.running.Load() >= int64(maxApplicants) {
		return TooManyApplicants(maxApplicants)
	}
	return nil
}

// Ask calls hook, on the caller's goroutine if inline is true and else on its own. A panic is logged, and is a no.
func (k *Asker[T]) Ask(timeout time.Duration, inline bool, log *slog.Logger, hook func(context.Context) (T, error)) *Question[T] {
	ctx, cancel := context.WithTimeout(context.Background(), timeout)
	q := &Question[T]{answers: make(chan answer[T], 1), cancel: cancel}
	call := func() {
		a := answer[T]{err: errHookFailed}
		defer func() {
			// The token is a stranger's, and must not be able to stop the process.
			if cause := recover(); cause != nil {
				log.Error("the admission hook panicked", "panic", protocol.PlainText(fmt.Sprint(cause)), "stack", string(debug.Stack()))
			}
			k.running.Add(-1)
			q.answers <- a
		}()
		a.yes, a.err = hook(ctx)
	}
	k.running.Add(1)
	if inline {
		call()
	} else {
		go call()
	}
	return q
}

// Question is one call of a hook.
type Question[T any] struct {
	answers chan answer[T]
	cancel  context.CancelFunc
}

type answer[T any] struct {
	yes T
	err error
}

// granted returns a question that needed no call, and whose answer is a yes with nothing in it.
func granted() *Question[Grant] {
	q := &Question[Grant]{answers: make(chan answer[Grant], 1), cancel: func() {}}
	q.answers <- answer[Grant]{}
	return q
}

// Poll reports false until the hook has answered. A nil question has no answer.
func (q *Question[T]) Poll() (yes T, isAnswered bool, refusal *protocol.EndError) {
	if q == nil {
		return yes, false, nil
	}
	select {
	case a := <-q.answers:
		q.cancel()
		if a.err != nil {
			return yes, true, protocol.Refusal(a.err)
		}
		return a.yes, true, nil
	default:
		return yes, false, nil
	}
}

// Cancel ends the context of a call that nobody waits for any more. A nil question has none.
func (q *Question[T]) Cancel() {
	if q != nil {
		q.cancel()
	}
}
