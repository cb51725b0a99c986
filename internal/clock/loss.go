package clock

// Loss estimates the recent share of numbered packets that never came.
type Loss struct{ expected, received float64 }

// Add counts the packets that should have come since the last call, and those that did.
func (l *Loss) Add(expected, received int64) {
	const (
		// memory is the weight that the past keeps at each packet.
		memory = 0.995
		// longestRun is the most losses in a row that count. An outage says little about the link once it is back.
		longestRun = 6
	)
	for range min(expected, received+longestRun) {
		l.expected, l.received = l.expected*memory+1, l.received*memory
	}
	l.received += float64(received)
}

// Share returns the estimate, from 0 to 1.
func (l *Loss) Share() float64 {
	if l.expected <= l.received {
		return 0
	}
	return 1 - l.received/l.expected
}
