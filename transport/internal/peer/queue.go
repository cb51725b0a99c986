package peer

// Queue is a first-in, first-out ring that grows as needed. The zero value is empty.
type Queue[T any] struct {
	ring         []T // its length is a power of two
	front, count int
}

// Len is how many items are queued.
func (q *Queue[T]) Len() int { return q.count }

// At returns the item i places from the front. The pointer is valid until the next Push.
func (q *Queue[T]) At(i int) *T { return &q.ring[(q.front+i)&(len(q.ring)-1)] }

// Push adds an item at the back.
func (q *Queue[T]) Push(item T) {
	if q.count == len(q.ring) {
		grown := make([]T, max(2*q.count, 4))
		copy(grown[copy(grown, q.ring[q.front:]):], q.ring[:q.front])
		q.ring, q.front = grown, 0
	}
	*q.At(q.count) = item
	q.count++
}

// Pop removes the item at the front. The queue must not be empty.
func (q *Queue[T]) Pop() (item T) {
	item, *q.At(0) = *q.At(0), item
	q.front = (q.front + 1) & (len(q.ring) - 1)
	q.count--
	return item
}
