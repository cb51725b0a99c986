package server

import (
	"reflect"
	"slices"

	"github.com/archenet/archenet/internal/action"
	"github.com/archenet/archenet/internal/layout"
	"github.com/archenet/archenet/internal/mailbox"
	"github.com/archenet/archenet/replication"
)

// A verdict is the message that carries an action's answer.

type heldVerdict struct {
	mailbox.Message
	actionBytes int
}

// verdictGroup is so many verdicts that wait for one snapshot's state.
type verdictGroup struct {
	count    int
	delivery replication.Delivery
}

func (as *Actions[I]) answer(s *Session[I], a *action.Action) {
	messages := as.sessions.config.Messages
	kind := as.types.VerdictKind(a.Kind, messages)
	if a.Verdict == nil {
		a.Verdict = reflect.New(messages[kind].Type).UnsafePointer()
	}
	words := messages[kind].Layout.Append(nil, a.Verdict, layout.Quantized, as.handles)
	action.Header{Number: a.Number, Status: a.Status}.Put(words)
	s.actions.verdicts = append(s.actions.verdicts, heldVerdict{mailbox.Message{Kind: kind, Words: words}, a.Size()})
}

// sendVerdicts follows a snapshot. It sends the verdicts whose state the client has acknowledged.
func (as *Actions[I]) sendVerdicts(s *Session[I]) {
	q := &s.actions
	if s.Peer == nil {
		if !q.changedLevel && !q.awaitsSight {
			as.flushVerdicts(s)
		}
		return
	}
	q.changedLevel, q.awaitsSight = false, q.awaitsSight && s.Peer.Away
	ungrouped := len(q.verdicts)
	for _, g := range q.groups {
		ungrouped -= g.count
	}
	if ungrouped > 0 && !s.Peer.Away {
		q.groups = append(q.groups, verdictGroup{ungrouped, s.Peer.StartDelivery()})
	}
	for i := range q.groups {
		// Each is asked every time, since it counts off what has been acknowledged.
		s.Peer.FollowDelivery(&q.groups[i].delivery)
	}
	for len(q.groups) > 0 && q.groups[0].delivery.IsDone() {
		g := q.groups[0]
		q.groups = slices.Delete(q.groups, 0, 1)
		as.release(s, g.count, g.delivery.Tick)
	}
}

// flushVerdicts sends every verdict, when there is no state left to wait for.
func (as *Actions[I]) flushVerdicts(s *Session[I]) {
	s.actions.groups = nil
	as.release(s, len(s.actions.verdicts), 0)
}

func (as *Actions[I]) release(s *Session[I], count int, tick int64) {
	q := &s.actions
	released := q.verdicts[:count]
	q.verdicts = q.verdicts[count:]
	for _, v := range released {
		header := action.HeaderOf(v.Words)
		header.NetTick = tick
		header.Put(v.Words)
		q.bytes -= v.actionBytes
		as.sessions.Post.hold(s, v.Message)
	}
}
