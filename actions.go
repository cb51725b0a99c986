package archenet

import (
	"fmt"
	"iter"
	"reflect"
	"slices"
	"unsafe"

	"github.com/archenet/archenet/ecs"
	"github.com/archenet/archenet/internal/action"
	"github.com/archenet/archenet/internal/client"
	"github.com/archenet/archenet/internal/mark"
)

// The limits on one connection's actions. [Submit] returns an error for an action that is over one.
const (
	// MaxActionBytes is the most that one action may take on the wire.
	MaxActionBytes = action.MaxBytes
	// MaxActionBacklog is how many may wait for their answers, and how many may be submitted at once.
	MaxActionBacklog = action.MaxBacklog
	// MaxActionRate is how many may be submitted each second, over time.
	MaxActionRate = action.MaxPerSecond
)

// ActionID numbers the actions that a client has submitted, from 1.
type ActionID uint64

// ActionStatus says what became of an action.
type ActionStatus = action.Status

const (
	// Accepted and Refused are a system's or a hook's answer.
	Accepted = action.Accepted
	Refused  = action.Refused
	// Ignored means that nothing answered: no system did, or the action outlived its local player, or its level and is no ServerAction.
	Ignored = action.Ignored
	// Unknown means that the client closed, or the match went back, before the answer came. The server may have run the action.
	Unknown = action.Unknown
)

// Action marks A as something that a player does once, such as "build here". A client [Submit]s it, and the shared systems find
// it in [Actions] on one tick: first in that client's prediction, and then on the server. It is never lost or doubled.
// R is the type of a refusal's reason, and of a reply. Use struct{} for neither. The options are Named and Tags.
func Action[A, R, I any](g *Game[I], options ...Option) { markAction[A, R](g, false, options) }

// ServerAction is [Action] for a request that only the server's [OnAction] hook sees. It is answered during a pause too.
func ServerAction[A, R, I any](g *Game[I], options ...Option) { markAction[A, R](g, true, options) }

func markAction[A, R, I any](g *Game[I], isServerOnly bool, options []Option) {
	ecs.MarkAction[A, R](g.registry, resolve(mark.Options{ServerOnly: isServerOnly}, options))
	noteMarked[A](g)
}

// Actor is who can submit an action: a [*Client], for its first player, or a [*LocalPlayer].
type Actor interface {
	actor() (*client.Actions, PlayerID, error)
}

func (c *Client[I]) actor() (*client.Actions, PlayerID, error) { return c.actions, 0, nil }

// Submit sends an action, which the next tick predicts. It waits while the client is connecting, loading or reconnecting.
// Unless Submit returns an error, [OnAnswer] hears of the action exactly once. One that is too large or too soon is refused
// with transport.ErrLimit, and one too many with transport.ErrBacklog.
func Submit[A any](by Actor, value A) (ActionID, error) {
	actions, player, err := by.actor()
	if err != nil {
		return 0, err
	}
	number, err := client.Submit(actions, player, value)
	return ActionID(number), err
}

// Request is an action that waits for its answer. The first answer stands. Do not keep a Request beyond its loop or its hook.
type Request[A, R any] struct {
	// Action has zero for each entity that is dead, or that its player cannot see. The player chose all of it, so check it.
	Action A
	Player PlayerID
	ID     ActionID

	pending *action.Action
}

// Accept says that the action has been carried out.
func (r Request[A, R]) Accept() { r.answer(Accepted, *new(R)) }

// Reply is Accept with a reply for the player.
func (r Request[A, R]) Reply(reply R) { r.answer(Accepted, reply) }

// Refuse says why the action has not been carried out. It takes nothing back, so check before you change anything.
func (r Request[A, R]) Refuse(reason R) { r.answer(Refused, reason) }

func (r Request[A, R]) answer(status ActionStatus, reply R) {
	if r.pending.Status == Ignored {
		r.pending.Status, r.pending.Verdict = status, unsafe.Pointer(&action.Verdict[A, R]{Reply: reply})
	}
}

// Answer is what became of an action.
type Answer[A, R any] struct {
	Action A
	Player PlayerID
	ID     ActionID
	Status ActionStatus
	// Reply is what was given to Reply or to Refuse, and otherwise zero.
	Reply R
}

// Actions walks the running tick's actions of type A that no system has answered yet, each player's in the order that they
// were submitted. Inside the loop, spawns, events and random numbers belong to the action, whichever tick runs it.
// It panics unless A was marked with [Action], with this R.
func Actions[A, R any](c *Commands) iter.Seq[Request[A, R]] {
	return func(yield func(Request[A, R]) bool) {
		tick := ecs.ActionsOf(c)
		kind, outer := kindForSystems[A, R](tick), tick.Current
		defer func() { tick.Current = outer }()
		for i := range tick.All {
			if a := &tick.All[i]; a.Kind == kind && a.Player != 0 && a.Status == Ignored {
				tick.Current = a
				if !yield(requestOf[A, R](tick, a)) {
					return
				}
			}
		}
	}
}

// Answers walks the running tick's actions of type A that earlier systems have answered, as for a count of them.
func Answers[A, R any](c *Commands) iter.Seq[Answer[A, R]] {
	return func(yield func(Answer[A, R]) bool) {
		tick := ecs.ActionsOf(c)
		kind := kindForSystems[A, R](tick)
		for i := range tick.All {
			if a := &tick.All[i]; a.Kind == kind && a.Status != Ignored && !yield(answerOf[A](tick, a, (*action.Verdict[A, R])(a.Verdict).Reply)) {
				return
			}
		}
	}
}

// OnAction has the server call handle with each action of type A, before a tick's systems and with the world unlocked, so it may
// change the world at once. [Server.Tick] is then the coming one. It panics unless A was marked with [ServerAction], with this R.
func OnAction[A, R, I any](s *Server[I], handle func(Request[A, R])) {
	tick := ecs.ActionsOf(s.sim.Commands)
	kind, hooks := kindOf[A, R](tick), s.sessions.Actions.Hooks
	if !tick.Types[kind].ServerOnly {
		panic(fmt.Sprintf("archenet: %v is for the systems, which find it in Actions: mark it with ServerAction to handle it in OnAction", reflect.TypeFor[A]()))
	}
	hooks[kind] = append(hooks[kind], func(a *action.Action) { handle(requestOf[A, R](tick, a)) })
}

// OnAnswer has hear called once with the server's answer to each action of type A, from any of the client's players. Answers
// come in the order that the server ran their actions, and only when what an action changed is in the world and is drawn.
// It panics unless A was marked as an action, with this R.
func OnAnswer[A, R, I any](c *Client[I], hear func(Answer[A, R])) {
	tick := ecs.ActionsOf(c.sim.Commands)
	kind, hooks := kindOf[A, R](tick), c.actions.Hooks
	_, decode := mark.Decoder[action.Verdict[A, R]](c.game.registry.Messages(), "Action", c.sim.World.Context)
	hooks[kind] = append(hooks[kind], func(a *action.Action, verdict []uint64) {
		var reply R
		if verdict != nil {
			reply = decode(verdict).Reply
		}
		hear(answerOf[A](tick, a, reply))
	})
}

// kindOf finds A among the marked actions, and checks R.
func kindOf[A, R any](tick *action.Tick) int {
	kind := slices.IndexFunc(tick.Types, func(t *mark.Type) bool { return t.Verdict == reflect.TypeFor[action.Verdict[A, R]]() })
	if kind < 0 {
		panic(fmt.Sprintf("archenet: %v is not marked as an action with the reply %v: call archenet.Action[%[1]v, %[2]v](game)", reflect.TypeFor[A](), reflect.TypeFor[R]()))
	}
	return kind
}

func kindForSystems[A, R any](tick *action.Tick) int {
	kind := kindOf[A, R](tick)
	if tick.Types[kind].ServerOnly {
		panic(fmt.Sprintf("archenet: %v is a ServerAction, which no system sees: handle it in OnAction, or mark it with Action", reflect.TypeFor[A]()))
	}
	return kind
}

func requestOf[A, R any](tick *action.Tick, a *action.Action) Request[A, R] {
	return Request[A, R]{action.Value[A](tick, a), PlayerID(a.Player), ActionID(a.ID()), a}
}

func answerOf[A, R any](tick *action.Tick, a *action.Action, reply R) Answer[A, R] {
	return Answer[A, R]{action.Value[A](tick, a), PlayerID(a.Player), ActionID(a.ID()), a.Status, reply}
}
