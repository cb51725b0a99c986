// Package admission takes a connection from a listener to a place in the match: it waits for the hello, compares
// the two games, and asks the game's hook.
package admission

import (
	"cmp"
	"errors"
	"log/slog"
	"slices"
	"time"

	"github.com/archenet/archenet/internal/migrate"
	"github.com/archenet/archenet/internal/protocol"
	"github.com/archenet/archenet/transport"
)

const maxNameBytes = 64

// JoinsPerUpdate returns how many players one Update may let in, at a tick rate. A join costs far more than a tick of
// play, since the player is sent the whole world. A server that falls behind has fewer Updates, and so admits more slowly.
func JoinsPerUpdate(tickRate int) int {
	const least, perSecond = 8, 480
	return max(least, perSecond/tickRate)
}

// Match is what applicants ask to join.
type Match interface {
	// CheckRoom returns the refusal of one more player, or nil.
	CheckRoom() *protocol.EndError
	// Join gives an admitted connection the place that its account has, or else a new one. It returns the refusal, or nil.
	Join(arrival Arrival) *protocol.EndError
	// Return gives a connection the place that its hello has a secret of, or returns the refusal. It reports false if
	// the client is to be admitted as a new player instead.
	Return(arrival Arrival) (isSettled bool, refusal *protocol.EndError)
}

// Arrival is a connection whose hello has come, and whose game can play with the server's.
type Arrival struct {
	Conn  transport.Conn
	Hello protocol.Hello
	// Build is nil unless the client's game differs from the server's.
	Build *migrate.Build
	// IsHost is true for a client in the server's own process.
	IsHost bool
	// Grant is zero until the hook has answered.
	Grant
}

// Queue is the connections that have yet to be admitted.
type Queue struct {
	Match       Match
	MatchSecret protocol.Secret
	// Compare returns an error unless a client with this game may play, and its build if that is not the server's.
	Compare func([]protocol.SchemaEntry) (*migrate.Build, error)
	Hook    Hook
	// MaxApplicants bounds the queue, and also the calls of the hook that are running.
	MaxApplicants int
	// MaxJoins bounds the new players of one Update. The others wait, in the order that they came.
	MaxJoins int
	Log      *slog.Logger
	// Refused is told of each new player who is turned away.
	Refused func(*protocol.EndError)

	Listeners []transport.Listener
	// Trusted, if set, is one of the listeners whose clients the hook is not asked about.
	Trusted transport.Listener

	applicants []*applicant
	now        time.Time
	// helloBytes is how much this Update has parsed, and joins how many players it has let in.
	helloBytes, joins int
}

// applicant is a connection that has no session yet.
type applicant struct {
	Arrival
	// since is when it connected, and then when it said hello.
	since time.Time
	// isSilent is whether its hello was over HelloGrace late when it was last looked for.
	isSilent bool
	// question is set once the hello has come.
	question *Question[Grant]
	// isApproved is whether the hook has said yes, so that the applicant waits only for its turn.
	isApproved bool
	// done is set before the game's hooks run, so that an applicant is never taken twice, even if one of them panics.
	done bool
}

func (a *applicant) refuse(end *protocol.EndError) {
	a.done = true
	protocol.SayGoodbye(a.Conn, end)
	a.question.Cancel()
}

// Update takes each connection as far as it can go.
func (q *Queue) Update(now time.Time) {
	q.now, q.helloBytes, q.joins = now, 0, 0
	for _, listener := range q.Listeners {
		q.acceptFrom(listener)
	}
	for _, a := range q.applicants {
		if a.done {
			continue
		}
		if refusal := q.advance(a); refusal != nil {
			q.turnAway(a, refusal)
		}
	}
	q.applicants = slices.DeleteFunc(q.applicants, func(a *applicant) bool { return a.done })
}

// RefuseAll says goodbye to every applicant, and to the connections that wait to be one.
func (q *Queue) RefuseAll(end *protocol.EndError) {
	for _, listener := range q.Listeners {
		for conn, ok := listener.Accept(); ok; conn, ok = listener.Accept() {
			protocol.SayGoodbye(conn, end)
		}
	}
	for _, a := range q.applicants {
		if !a.done {
			a.refuse(end)
		}
	}
}

// CloseListeners frees their ports.
func (q *Queue) CloseListeners() (err error) {
	for _, listener := range q.Listeners {
		err = errors.Join(err, listener.Close())
	}
	return err
}

// acceptFrom leaves connections in the listener while there is no place for them.
func (q *Queue) acceptFrom(listener transport.Listener) {
	for {
		silent := -1
		if len(q.applicants) >= q.MaxApplicants {
			silent = slices.IndexFunc(q.applicants, func(a *applicant) bool { return !a.done && a.isSilent })
			if silent < 0 {
				return
			}
		}
		conn, ok := listener.Accept()
		if !ok {
			return
		}
		if silent >= 0 {
			q.turnAway(q.applicants[silent], TooManyApplicants(q.MaxApplicants))
			q.applicants = slices.Delete(q.applicants, silent, silent+1)
		}
		q.applicants = append(q.applicants, &applicant{Arrival: Arrival{Conn: conn, IsHost: q.Trusted != nil && listener == q.Trusted}, since: q.now})
	}
}

func (q *Queue) turnAway(a *applicant, end *protocol.EndError) {
	a.refuse(end)
	q.Refused(end)
	q.Log.Warn("a client was refused", "address", a.Conn.RemoteAddress(), "name", a.Hello.Name, "reason", end.Error())
}

// advance reads an applicant's hello and the hook's answer, if they have come. It returns the refusal, if there is one.
func (q *Queue) advance(a *applicant) *protocol.EndError {
	a.Conn.Update(q.now)
	if a.Conn.Err() != nil {
		a.refuse(protocol.Ended(protocol.ErrLeft, ""))
		return nil
	}
	for a.question == nil && q.helloBytes < HelloBytesPerUpdate {
		lane, packet, ok := a.Conn.Receive()
		a.isSilent = !ok && q.now.Sub(a.since) > HelloGrace
		if !ok {
			break
		}
		if lane != transport.Stream {
			continue
		}
		q.helloBytes += len(packet)
		if refusal := q.takeHello(a, packet); refusal != nil || a.done {
			return refusal
		}
	}
	if grant, isAnswered, refusal := a.question.Poll(); refusal != nil {
		return refusal
	} else if isAnswered {
		a.Grant, a.isApproved = grant, true
	}
	if a.isApproved {
		return q.joinInTurn(a)
	}
	if q.now.Sub(a.since) > q.Hook.Timeout {
		return TooSlow(q.Hook.Timeout)
	}
	return nil
}

// takeHello resumes a player, or starts the admission of a new one.
func (q *Queue) takeHello(a *applicant, packet []byte) *protocol.EndError {
	hello, refusal := ParseHello(packet)
	if refusal != nil {
		return refusal
	}
	if !hello.Match.IsZero() && hello.Match != q.MatchSecret {
		return protocol.Ended(protocol.ErrServerRestarted, "")
	}
	var err error
	a.Hello = hello
	a.Build, err = q.Compare(hello.Schema)
	if err != nil {
		return protocol.Ended(protocol.ErrMismatch, err.Error())
	}
	a.Hello.Schema = nil
	if q.returnToPlace(a) {
		return nil
	}
	who := Applicant{Name: hello.Name, Token: hello.Token, Spectator: hello.Spectator, Address: a.Conn.RemoteAddress(), Room: protocol.PlainText(hello.Room)}
	a.since = q.now
	a.question, refusal = q.ask(who, a.IsHost)
	return refusal
}

// ParseHello returns a connection's first message, with its name made plain, or the refusal.
func ParseHello(packet []byte) (protocol.Hello, *protocol.EndError) {
	if kind, _, err := protocol.SplitPrefix(packet, 0); err != nil || kind != protocol.KindHello {
		return protocol.Hello{}, protocol.Ended(protocol.ErrProtocol, "the first message is not a hello")
	}
	hello, err := protocol.HelloCodec.Decode(packet)
	var otherVersion *protocol.EndError
	switch {
	case errors.As(err, &otherVersion):
		return hello, otherVersion
	case err != nil:
		return hello, protocol.Ended(protocol.ErrProtocol, "a bad hello: "+err.Error())
	case hello.Actions > protocol.MaxActionNumber:
		return hello, protocol.Ended(protocol.ErrProtocol, "a bad hello: its count of actions is out of range")
	}
	hello.Name = PlainName(hello.Name)
	return hello, nil
}

// returnToPlace reports whether the applicant's hello has a secret that settles its case, either way.
func (q *Queue) returnToPlace(a *applicant) (isSettled bool) {
	// It counts as settled if one of the game's hooks panics.
	isSettled = true
	defer func() { a.done = isSettled }()
	isSettled, refusal := q.Match.Return(a.Arrival)
	// A refusal is not counted here, since the player's end is counted with their session.
	if isSettled && refusal != nil {
		a.refuse(refusal)
	}
	return isSettled
}

// ask calls the hook, unless there is no room for the applicant or for the call.
func (q *Queue) ask(who Applicant, isHost bool) (*Question[Grant], *protocol.EndError) {
	if refusal := q.Match.CheckRoom(); refusal != nil && !q.Hook.GivesAccounts && !isHost {
		return nil, refusal
	}
	if refusal := q.Hook.asker.CheckRoom(q.MaxApplicants); refusal != nil {
		return nil, refusal
	}
	return q.Hook.ask(who, isHost, q.Log), nil
}

// joinInTurn lets an approved applicant in, unless this Update has had its joins. A host does not wait.
func (q *Queue) joinInTurn(a *applicant) *protocol.EndError {
	if q.joins >= q.MaxJoins && !a.IsHost {
		return nil
	}
	a.done = true
	refusal := q.Match.Join(a.Arrival)
	if refusal == nil {
		q.joins++
	}
	return refusal
}

// Local is one more player on a connection that has been admitted, who waits for the hook.
type Local struct {
	// Name is as the match will have it.
	Name string

	queue    *Queue
	since    time.Time
	question *Question[Grant]
	refusal  *protocol.EndError
}

// AskLocal asks the hook about a local player.
func (q *Queue) AskLocal(who Applicant) *Local {
	who.Name = PlainName(who.Name)
	l := &Local{Name: who.Name, queue: q, since: q.now}
	l.question, l.refusal = q.ask(who, false)
	return l
}

// Poll reports false until there is an answer.
func (l *Local) Poll() (grant Grant, isAnswered bool, refusal *protocol.EndError) {
	q := l.queue
	grant, isAnswered, refusal = l.question.Poll()
	refusal = cmp.Or(refusal, l.refusal)
	if !isAnswered && refusal == nil && q.now.Sub(l.since) > q.Hook.Timeout {
		refusal = TooSlow(q.Hook.Timeout)
	}
	if refusal != nil {
		q.Refused(refusal)
	}
	return grant, isAnswered || refusal != nil, refusal
}

// Cancel ends the context of a call that nobody waits for any more.
func (l *Local) Cancel() { l.question.Cancel() }

// PlainName is PlainText, cut again to a name's length, since a replacement is longer than what it replaces.
func PlainName(name string) string {
	runes := []rune(protocol.PlainText(name))
	for len(string(runes)) > maxNameBytes {
		runes = runes[:len(runes)-1]
	}
	return string(runes)
}
