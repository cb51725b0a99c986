package ticket

import "fmt"

// cause is why a ticket was refused, and its key in [Stats.Refused].
type cause string

const (
	missing     cause = "missing"
	malformed   cause = "malformed"
	algorithm   cause = "algorithm"
	signature   cause = "signature"
	expired     cause = "expired"
	early       cause = "early"
	lifetime    cause = "lifetime"
	otherServer cause = "server"
	otherRoom   cause = "room"
	used        cause = "used"
)

var causes = [...]cause{missing, malformed, algorithm, signature, expired, early, lifetime, otherServer, otherRoom, used}

// refusal is an error that the player is told and the server logs, so it never quotes the token.
type refusal struct {
	cause  cause
	reason string
}

func refuse(cause cause, format string, arguments ...any) *refusal {
	return &refusal{cause, fmt.Sprintf(format, arguments...)}
}

func (r *refusal) Error() string { return r.reason }
