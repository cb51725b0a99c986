package rooms

import (
	"bytes"
	"net/netip"
	"slices"
	"time"

	"github.com/archenet/archenet"
	"github.com/archenet/archenet/internal/admission"
	"github.com/archenet/archenet/internal/protocol"
	"github.com/archenet/archenet/internal/remote"
	"github.com/archenet/archenet/transport"
)

// router takes each connection from a listener to the room that its hello names. Only the host's loop uses it.
type router struct {
	host     *Host
	arrivals []*arrival
	gate     admission.Asker[*pass]
	// helloBytes is how much this pass has parsed.
	helloBytes int
}

// arrival is a connection that no room has yet.
type arrival struct {
	conn transport.Conn
	// since is when it connected, and then when it said hello.
	since time.Time
	// isSilent is whether its hello was over admission.HelloGrace late when it was last looked for.
	isSilent bool

	// hello is nil until it has come, and then who and isResume are set too.
	hello    []byte
	who      archenet.Applicant
	isResume bool
	// question is set while the game's hooks are asked, and pass once they have said yes.
	question *admission.Question[*pass]
	pass     *pass
	// room is the one that it waits for.
	room *Room
	done bool
}

func (a *arrival) sayGoodbye(end *archenet.EndError) {
	a.done = true
	protocol.SayGoodbye(a.conn, end)
	a.question.Cancel()
}

func (rt *router) update() {
	rt.helloBytes = 0
	for _, listener := range rt.host.allListeners() {
		rt.acceptFrom(listener)
	}
	for _, a := range rt.arrivals {
		if refusal := rt.advance(a); refusal != nil {
			rt.turnAway(a, refusal)
		}
		if a.done {
			a.waitFor(nil)
		}
	}
	rt.arrivals = slices.DeleteFunc(rt.arrivals, func(a *arrival) bool { return a.done })
}

// acceptFrom leaves connections in the listener while there is no place for them.
func (rt *router) acceptFrom(listener transport.Listener) {
	for {
		silent := -1
		if len(rt.arrivals) >= rt.host.config.Server.MaxApplicants {
			silent = slices.IndexFunc(rt.arrivals, func(a *arrival) bool { return a.isSilent })
			if silent < 0 {
				return
			}
		}
		conn, ok := listener.Accept()
		if !ok {
			return
		}
		if silent >= 0 {
			rt.turnAway(rt.arrivals[silent], admission.TooManyApplicants(rt.host.config.Server.MaxApplicants))
			rt.arrivals = slices.Delete(rt.arrivals, silent, silent+1)
		}
		rt.arrivals = append(rt.arrivals, &arrival{conn: conn, since: rt.host.now})
	}
}

func (rt *router) turnAway(a *arrival, end *archenet.EndError) {
	h := rt.host
	a.sayGoodbye(end)
	if end == handedOver.goodbye {
		return
	}
	h.log.Warn("a client was refused", "address", a.conn.RemoteAddress(), "room", a.who.Room, "name", a.who.Name, "reason", end.Error())
	if a.isResume {
		return // a player's end is counted with their room
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	h.counts.past.Server.Ends[protocol.EndLabel(end)]++
}

func (rt *router) refuseAll(end *archenet.EndError) {
	for _, a := range rt.arrivals {
		a.sayGoodbye(end)
	}
	rt.arrivals = nil
}

// advance takes a connection as far as it can go. It returns the refusal, if there is one.
func (rt *router) advance(a *arrival) *archenet.EndError {
	now, timeout := rt.host.now, rt.host.config.Server.AdmitTimeout
	a.conn.Update(now)
	if a.conn.Err() != nil {
		a.sayGoodbye(protocol.Ended(archenet.ErrLeft, ""))
		return nil
	}
	if now.Sub(a.since) > timeout {
		return admission.TooSlow(timeout)
	}
	if refusal := rt.readHello(a); refusal != nil || a.hello == nil {
		return refusal
	}
	if a.room == nil {
		if refusal := rt.findRoom(a); refusal != nil || a.room == nil {
			return refusal
		}
	}
	return rt.enter(a)
}

func (rt *router) readHello(a *arrival) *archenet.EndError {
	for a.hello == nil && rt.helloBytes < admission.HelloBytesPerUpdate {
		lane, packet, ok := a.conn.Receive()
		a.isSilent = !ok && rt.host.now.Sub(a.since) > admission.HelloGrace
		if !ok {
			break
		}
		if lane != transport.Stream {
			continue
		}
		rt.helloBytes += len(packet)
		hello, refusal := parseHello(packet)
		if refusal != nil {
			return refusal
		}
		a.hello, a.since, a.isResume = bytes.Clone(packet), rt.host.now, !hello.Match.IsZero()
		a.who = archenet.Applicant{
			Name: hello.Name, Token: hello.Token, Spectator: hello.Spectator, Address: a.conn.RemoteAddress(), Room: hello.Room,
		}
	}
	return nil
}

// parseHello returns a hello whose Room is a good name, or the refusal.
func parseHello(packet []byte) (protocol.Hello, *archenet.EndError) {
	hello, refusal := admission.ParseHello(packet)
	if refusal != nil {
		return hello, refusal
	}
	var err error
	hello.Room, err = nameAskedFor(hello.Room)
	if err != nil {
		return hello, protocol.Ended(archenet.ErrRefused, err.Error())
	}
	return hello, nil
}

// findRoom has a connection wait for its room. If there is none, it asks the game's hooks, and then opens it.
func (rt *router) findRoom(a *arrival) *archenet.EndError {
	if a.question == nil {
		if needsPass, refusal := rt.claimRoom(a); !needsPass {
			return refusal
		}
		if refusal := rt.gate.CheckRoom(rt.host.config.Server.MaxApplicants); refusal != nil {
			return refusal
		}
		a.question = rt.askGate(a.who)
	}
	passed, isAnswered, refusal := a.question.Poll()
	if !isAnswered || refusal != nil {
		return refusal
	}
	a.question, a.pass = nil, passed
	_, refusal = rt.claimRoom(a)
	return refusal
}

// claimRoom has a connection wait for the room that it named, which is opened if the connection has a pass.
func (rt *router) claimRoom(a *arrival) (needsPass bool, refusal *archenet.EndError) {
	h := rt.host
	h.mu.Lock()
	defer h.mu.Unlock()
	r := h.byName[a.who.Room]
	switch {
	case r.isLive():
		a.waitFor(r)
		return false, nil
	case h.lastEnding == handedOver:
		return false, handedOver.goodbye
	case r != nil, h.isHandingOver:
		return false, nil // a later pass will know
	case a.isResume:
		return false, protocol.Ended(archenet.ErrServerRestarted, "the room has ended")
	case h.config.ReservedOnly:
		return false, protocol.Ended(archenet.ErrShutdown, ErrNoRoom.Error())
	}
	opener := networkOf(a.who.Address)
	err := h.checkSpace(opener)
	if err != nil {
		return false, protocol.Ended(archenet.ErrFull, err.Error())
	}
	if a.pass == nil {
		return true, nil
	}
	a.waitFor(h.addRoom(a.who.Room, opener))
	return false, nil
}

// waitFor keeps a room from ending for being empty. Nil lets it go.
func (a *arrival) waitFor(r *Room) {
	if a.room != nil {
		a.room.watch.waiting--
	}
	a.room = r
	if r != nil {
		r.watch.waiting++
	}
}

// enter hands a connection to its room, once that has opened.
func (rt *router) enter(a *arrival) *archenet.EndError {
	rt.host.mu.Lock()
	isOpen, ending := a.room.isOpen, a.room.ending
	rt.host.mu.Unlock()
	if ending != nil {
		return ending.goodbye
	}
	a.done = isOpen && a.room.listener.offer(a.conn, a.hello, a.pass)
	return nil
}

// networkOf returns what an address counts as for MaxRoomsPerAddress. It is not valid if the address is not counted.
func networkOf(address string) netip.Prefix {
	network := remote.Network(remote.Host(address))
	if remote.IsLoopback(network) {
		return netip.Prefix{}
	}
	return network
}
