package mailbox

// Queue holds messages until a snapshot has their entities: outgoing ones on the server, and incoming ones on a client.
type Queue struct {
	Types    Types
	MaxBytes int

	reliable, unreliable []Message
	bytes                int
}

// Hold adds a message, unless the queue is full.
func (q *Queue) Hold(m Message) error {
	if q.bytes > q.MaxBytes {
		return errFull(q.MaxBytes)
	}
	q.bytes += m.size()
	if q.Types.IsReliable(&m) {
		q.reliable = append(q.reliable, m)
	} else {
		q.unreliable = append(q.unreliable, m)
	}
	return nil
}

// Release passes on each message that is due. A reliable one also waits for the reliable ones before it.
// pass must not call Hold or Release.
func (q *Queue) Release(isDue func(*Message) bool, pass func(Message)) {
	for len(q.reliable) > 0 && isDue(&q.reliable[0]) {
		m := q.reliable[0]
		q.reliable = dropFirst(q.reliable, 1)
		q.bytes -= m.size()
		pass(m)
	}
	kept := q.unreliable[:0]
	for i := range q.unreliable {
		if m := &q.unreliable[i]; isDue(m) {
			q.bytes -= m.size()
			pass(*m)
		} else {
			kept = append(kept, *m)
		}
	}
	clear(q.unreliable[len(kept):])
	q.unreliable = kept
}

// Always is the isDue that releases every message.
func Always(*Message) bool { return true }
