package rooms

import (
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/archenet/archenet"
)

// ErrHandedOver is what [Room.OnEnd] gives for a room that the next process carries on.
var ErrHandedOver = errors.New("rooms: the room was handed over")

// HandOver saves every room to the Store, tells the clients to wait, and closes the host. They carry on with the next
// host that has the same store, address and identity. If any room cannot be saved within HangTimeout, none is handed
// over, and the matches go on. It waits for all that, so a room's own code must not call it.
func (h *Host) HandOver() error {
	var err error
	select {
	case <-h.running:
		err = h.handOver(h.handOverRunning)
		if err == nil {
			<-h.done
		}
	case h.loop <- struct{}{}:
		err = h.handOver(h.handOverInline)
		<-h.loop
		if err == nil {
			_ = h.Close() // the matches are safe, whatever the listeners say
		}
	}
	if err != nil {
		return fmt.Errorf("rooms: nothing was handed over: %w", err)
	}
	return nil
}

// handOver keeps rooms from opening and ending while save runs. That calls commit once all are in the store.
func (h *Host) handOver(save func([]*Room) error) error {
	h.mu.Lock()
	var err error
	switch {
	case h.config.Store == nil:
		err = errors.New("Config.Store is nil")
	case h.isHandingOver:
		err = errors.New("another hand-over has begun")
	case h.isDone() || h.isClosing():
		err = archenet.ErrShutdown
	default:
		h.isHandingOver = true
	}
	h.mu.Unlock()
	if err != nil {
		return err
	}
	err = save(h.allRooms())
	h.mu.Lock()
	defer h.mu.Unlock()
	h.isHandingOver = false
	return err
}

// commit makes the hand-over final.
func (h *Host) commit() {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.draining, h.drainLeft, h.lastEnding = true, 0, handedOver
	for _, r := range h.byName {
		r.endLocked(handedOver)
	}
}

// handOver gives the room's last save to the store, and asks decide whether every other room's has got there too.
// decide is called once, unless the game's code panics, with a call that has failed if there is no save.
func (r *Room) handOver(decide func(*storeCall) error) {
	r.guard(func() {
		hasSaved := false
		err := r.server.HandOver(func(save *archenet.Save) error {
			hasSaved, r.saver.isStale = true, true
			return decide(r.store(save))
		})
		if errors.Is(err, archenet.ErrShutdown) && !hasSaved {
			r.end(stoppedWith(err))
		} else if !hasSaved {
			failed := &storeCall{done: make(chan struct{}), err: err}
			close(failed.done)
			_ = decide(failed) // it can only say no
		}
	})
}

// handOverInline has each room decide by handing over the rest.
func (h *Host) handOverInline(rooms []*Room) (err error) {
	if len(rooms) == 0 {
		h.commit()
		return nil
	}
	r, wasAsked := rooms[0], false
	if r.server != nil && !r.isStopped() {
		r.handOver(func(call *storeCall) error {
			wasAsked, err = true, r.blame(call.err)
			if err == nil {
				err = h.handOverInline(rooms[1:])
			}
			return err
		})
	}
	if !wasAsked {
		return h.handOverInline(rooms[1:])
	}
	return err
}

// handOverRequest asks a room's goroutine to save, and to stand still until decided is closed.
type handOverRequest struct {
	saving  chan *storeCall
	decided <-chan struct{}
	verdict *error
}

func (r *Room) answer(request handOverRequest) {
	r.handOver(func(call *storeCall) error {
		request.saving <- call
		// Waiting for the others is no hang.
		r.steps.Add(1)
		defer r.steps.Add(1)
		<-request.decided
		return *request.verdict
	})
}

// handOverRunning leaves out a room that ends or hangs before it has saved.
func (h *Host) handOverRunning(rooms []*Room) (verdict error) {
	decided := make(chan struct{})
	defer close(decided)
	calls := make([]*storeCall, len(rooms))
	var asking sync.WaitGroup
	for i, r := range rooms {
		asking.Go(func() {
			request := handOverRequest{make(chan *storeCall, 1), decided, &verdict}
			select {
			case r.handOvers <- request:
			case <-r.stop:
			}
			select {
			case calls[i] = <-request.saving:
			case <-r.stop:
			}
		})
	}
	asking.Wait()

	tooLate := time.After(h.config.HangTimeout)
	for i, call := range calls {
		if call == nil {
			continue
		}
		select {
		case <-call.done:
			if call.err != nil {
				return rooms[i].blame(call.err)
			}
		case <-tooLate:
			return rooms[i].blame(fmt.Errorf("the store took more than %v", h.config.HangTimeout))
		}
	}
	h.commit()
	return nil
}

// blame names the room in an error, unless that is nil.
func (r *Room) blame(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("the room %s: %w", r.name, err)
}
