package archenet

import (
	"fmt"
	"reflect"

	"github.com/archenet/archenet/ecs"
	"github.com/archenet/archenet/internal/mark"
)

// Reconcile marks the component T as predicted state: it is sent, predicted, compared and corrected.
func Reconcile[T, I any](g *Game[I], options ...Option) {
	markComponent[T](g, mark.Options{Reconciled: true}, options)
}

// Replicate marks the component T as sent only. Shared systems may read it, and may write it only after Commands.Touch.
func Replicate[T, I any](g *Game[I], options ...Option) { markComponent[T](g, mark.Options{}, options) }

// ReconcileResource is [Reconcile] for the resource T, which every client predicts. A world that lacks it gets the zero value.
func ReconcileResource[T, I any](g *Game[I], options ...Option) {
	markComponent[T](g, mark.Options{Reconciled: true, Resource: true}, options)
}

// ReplicateResource is [Replicate] for the resource T. A change that is too large for a client's budget takes several
// snapshots to arrive, and then shows all at once.
func ReplicateResource[T, I any](g *Game[I], options ...Option) {
	markComponent[T](g, mark.Options{Resource: true}, options)
}

// Recorded marks the component T as the server's own state: it is never sent, but recordings hold it, so that they can be verified.
func Recorded[T, I any](g *Game[I], options ...Option) {
	markComponent[T](g, mark.Options{Audience: mark.Nobody}, options)
}

func markComponent[T, I any](g *Game[I], base mark.Options, options []Option) {
	if t := reflect.TypeFor[T](); t == reflect.TypeFor[I]() {
		g.registry.Fail(fmt.Errorf("%v is the game's input, which travels by itself: do not mark it", t))
		return
	}
	ecs.Mark[T](g.registry, resolve(base, options))
	noteMarked[T](g)
}

// Event marks E as a type that systems may [Emit] and clients may hear with [OnEvent].
func Event[E, I any](g *Game[I], options ...Option) {
	ecs.MarkEvent[E](g.registry, resolve(mark.Options{}, options))
	noteMarked[E](g)
}

// Message marks M as a type that either side may send. It is reliable and ordered, unless it is [Unreliable].
func Message[M, I any](g *Game[I], options ...Option) {
	ecs.MarkMessage[M](g.registry, resolve(mark.Options{}, options))
	noteMarked[M](g)
}

func noteMarked[T, I any](g *Game[I]) {
	t := reflect.TypeFor[T]()
	g.lastMarked.Store(&t)
}
