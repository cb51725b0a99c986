// Package admission takes a connection from a listener to a place in the match: it waits for the hello, compares
// the two games, and asks the game's hook.
package admission

import (
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"time"

	"github.com/archenet/archenet/internal/protocol"
	"github.com/archenet/archenet/transport"
)

const (
	// helloGrace is how long a silent applicant keeps its place while others wait for one.
	helloGrace = 2 * time.Second
	// helloBytesPerUpdate keeps a crowd's hellos from holding up the tick. The rest wait for the next Update.
	helloBytesPerUpdate = 256 << 10
	// spareSchemaEntries is how much larger a client's game may be and still have its differences listed.
	spareSchemaEntries = 1024
	maxNameBytes       = 64
)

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
	Join(conn transport.Conn, name string, isSpectator bool)
	// Resume gives the connection to the player who sent the hello, or returns the refusal.
	Resume(conn transport.Conn, hello protocol.Hello) *protocol.EndError
}

// Queue is the connections that have yet to be admitted.
type Queue struct {
	Match       Match
	MatchSecret protocol.Secret
	Schema      []protocol.SchemaEntry
	Hook        Hook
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
	conn    transport.Conn
	trusted bool
	// since is when it connected, and then when it said hello.
	since time.Time
	// isSilent is whether its hello was over helloGrace late when it was last looked for.
	isSilent bool
	// who and question are set once the hello has come.
	who      Applicant
	question *question
	// isApproved is whether the hook has said yes, so that the applicant waits only for its turn.
	isApproved bool
	// done is set before the game's hooks run, so that an applicant is never taken twice, even if one of them panics.
	done bool
}

func (a *applicant) refuse(end *protocol.EndError) {
	a.done = true
	protocol.SayGoodbye(a.conn, end)
	if a.question != nil {
		a.question.cancel()
	}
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

// RefuseAll says goodbye to every applicant.
func (q *Queue) RefuseAll(end *protocol.EndError) {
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
			q.turnAway(q.applicants[silent], q.tooManyApplicants())
			q.applicants = slices.Delete(q.applicants, silent, silent+1)
		}
		q.applicants = append(q.applicants, &applicant{conn: conn, since: q.now, trusted: q.Trusted != nil && listener == q.Trusted})
	}
}

func (q *Queue) tooManyApplicants() *protocol.EndError {
	return protocol.Ended(protocol.ErrFull, fmt.Sprintf("those who are joining are over MaxApplicants, %d", q.MaxApplicants))
}

func (q *Queue) turnAway(a *applicant, end *protocol.EndError) {
	a.refuse(end)
	q.Refused(end)
	q.Log.Warn("a client was refused", "address", a.conn.RemoteAddress(), "name", a.who.Name, "reason", end.Error())
}

// advance reads an applicant's hello and the hook's answer, if they have come. It returns the refusal, if there is one.
func (q *Queue) advance(a *applicant) *protocol.EndError {
	a.conn.Update(q.now)
	if a.conn.Err() != nil {
		a.refuse(protocol.Ended(protocol.ErrLeft, ""))
		return nil
	}
	for a.question == nil && q.helloBytes < helloBytesPerUpdate {
		lane, packet, ok := a.conn.Receive()
		a.isSilent = !ok && q.now.Sub(a.since) > helloGrace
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
	answered, err := a.question.answer()
	if err != nil {
		return protocol.Ended(protocol.ErrRefused, err.Error())
	}
	a.isApproved = a.isApproved || answered
	if a.isApproved {
		return q.joinInTurn(a)
	}
	if q.now.Sub(a.since) > q.Hook.Timeout {
		return q.tooSlow()
	}
	return nil
}

// takeHello resumes a player, or starts the admission of a new one.
func (q *Queue) takeHello(a *applicant, packet []byte) *protocol.EndError {
	if kind, _, err := protocol.SplitPrefix(packet, 0); err != nil || kind != protocol.KindHello {
		return protocol.Ended(protocol.ErrProtocol, "the first message is not a hello")
	}
	hello, err := protocol.HelloCodec.Decode(packet)
	var otherVersion *protocol.EndError
	switch {
	case errors.As(err, &otherVersion):
		return otherVersion
	case err != nil:
		return protocol.Ended(protocol.ErrProtocol, "a bad hello: "+err.Error())
	case hello.Match == protocol.Secret{}:
		return q.takeNewPlayer(a, hello)
	case hello.Match != q.MatchSecret:
		return protocol.Ended(protocol.ErrServerRestarted, "")
	}
	a.done = true
	// A refused resume is not counted here, since the player's end is counted with their session.
	if refusal := q.Match.Resume(a.conn, hello); refusal != nil {
		a.refuse(refusal)
	}
	return nil
}

func (q *Queue) takeNewPlayer(a *applicant, hello protocol.Hello) *protocol.EndError {
	a.who = Applicant{Name: plainName(hello.Name), Token: hello.Token, Spectator: hello.Spectator, Address: a.conn.RemoteAddress()}
	if len(hello.Schema) > len(q.Schema)+spareSchemaEntries {
		return protocol.Ended(protocol.ErrMismatch, fmt.Sprintf("the client's game has %d facts, and the server's %d", len(hello.Schema), len(q.Schema)))
	}
	if differences := protocol.Differences(q.Schema, hello.Schema, "the server", "the client"); differences != "" {
		return protocol.Ended(protocol.ErrMismatch, differences)
	}
	if refusal := q.Match.CheckRoom(); refusal != nil {
		return refusal
	}
	// A call that outlasts its applicant still counts, or leaving and coming back would start any number.
	if q.Hook.running.Load() >= int64(q.MaxApplicants) {
		return q.tooManyApplicants()
	}
	a.since, a.question = q.now, q.Hook.ask(a.who, a.trusted, q.Log)
	return nil
}

// joinInTurn lets an approved applicant in, unless this Update has had its joins. A host does not wait.
func (q *Queue) joinInTurn(a *applicant) *protocol.EndError {
	// Others may have joined since the hello.
	if refusal := q.Match.CheckRoom(); refusal != nil {
		return refusal
	}
	if q.joins >= q.MaxJoins && !a.trusted {
		return nil
	}
	q.joins++
	a.done = true
	q.Match.Join(a.conn, a.who.Name, a.who.Spectator)
	return nil
}

// AskLocal asks the hook about one more player on a connection that has been admitted. It returns their name as the match
// will have it, a function that gives the question up, and one that reports false until there is an answer.
func (q *Queue) AskLocal(who Applicant) (name string, cancel func(), poll func() (answered bool, refusal *protocol.EndError)) {
	who.Name = plainName(who.Name)
	var asked *question
	since, refusal := q.now, q.Match.CheckRoom()
	if refusal == nil && q.Hook.running.Load() >= int64(q.MaxApplicants) {
		refusal = q.tooManyApplicants()
	} else if refusal == nil {
		asked = q.Hook.ask(who, false, q.Log)
	}
	cancel = func() {
		if asked != nil {
			asked.cancel()
		}
	}
	return who.Name, cancel, func() (bool, *protocol.EndError) {
		answered, err := asked.answer()
		if err != nil {
			refusal = protocol.Ended(protocol.ErrRefused, err.Error())
		} else if !answered && refusal == nil && q.now.Sub(since) > q.Hook.Timeout {
			refusal = q.tooSlow()
		}
		if refusal != nil {
			q.Refused(refusal)
		}
		return answered || refusal != nil, refusal
	}
}

func (q *Queue) tooSlow() *protocol.EndError {
	return protocol.Ended(protocol.ErrRefused, fmt.Sprintf("admission took more than %v", q.Hook.Timeout))
}

// plainName is PlainText, cut again to a name's length, since a replacement is longer than what it replaces.
func plainName(name string) string {
	runes := []rune(protocol.PlainText(name))
	for len(string(runes)) > maxNameBytes {
		runes = runes[:len(runes)-1]
	}
	return string(runes)
}
