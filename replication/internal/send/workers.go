package send

import (
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
)

// WorkPerCore is the least work that pays for waking another core, in the units of [encoder.work]. Tests lower it.
var WorkPerCore = 1500

// worker is an encoder with its share of the peers.
type worker struct {
	*encoder
	// The share is the peers from next to end, and left counts those still to take. The worker takes from the start. One
	// that has done its own takes from the end of the others', so that neighbours stay together.
	next      int32
	end, left atomic.Int32
	// isCalled is true from when its goroutine is started until that begins, or is no longer wanted.
	isCalled atomic.Bool
	// run is made once, as a closure for each go statement would allocate.
	run func()
	// panicked is for the caller's goroutine to panic with. On the worker's own it would end every match in the process.
	panicked any
	// This keeps two workers' counters out of one cache line.
	_ [64]byte
}

// workers shares out a job for each peer among the cores. The first is the caller's own goroutine.
type workers struct {
	all []*worker
	// active is those that work on this snapshot.
	active  []*worker
	peers   []*Peer
	job     func(*encoder, *Peer)
	working sync.WaitGroup
}

// chooseWorkers readies as many workers as the work of the last snapshot pays for.
func (s *Sender) chooseWorkers() {
	ws, work := &s.workers, 0
	for _, w := range ws.active {
		work += w.work
	}
	n := max(1, min(work/WorkPerCore, len(s.sending)))
	// The meter is shared by all clients.
	if s.Meter != nil {
		n = 1
	} else if n > 1 {
		n = min(n, runtime.GOMAXPROCS(0))
	}
	for len(ws.all) < n {
		ws.all = append(ws.all, ws.newWorker(newEncoder(s)))
	}
	ws.active = ws.all[:n]
	for _, w := range ws.active {
		w.begin()
	}
}

func (ws *workers) newWorker(e *encoder) *worker {
	w := &worker{encoder: e}
	w.run = func() {
		if w.isCalled.CompareAndSwap(true, false) {
			defer ws.working.Done()
			defer func() { w.panicked = recover() }()
			ws.work(w)
		}
	}
	return w
}

// each runs job for each peer, and returns when all are done. Neighbours mostly go to the same worker.
func (ws *workers) each(peers []*Peer, job func(*encoder, *Peer)) {
	ws.peers, ws.job = peers, job
	for i, w := range ws.active {
		w.next = int32(i * len(peers) / len(ws.active))
		w.end.Store(int32((i + 1) * len(peers) / len(ws.active)))
		w.left.Store(w.end.Load() - w.next)
	}
	helpers := ws.active[1:]
	ws.working.Add(len(helpers))
	for _, w := range helpers {
		w.isCalled.Store(true)
		go w.run()
	}
	ws.work(ws.active[0])
	for _, w := range helpers {
		// On a busy machine a goroutine may not have begun yet. It is not waited for, and will do nothing.
		if w.isCalled.CompareAndSwap(true, false) {
			ws.working.Done()
		}
	}
	ws.working.Wait()
	for _, w := range helpers {
		if cause := w.panicked; cause != nil {
			w.panicked = nil
			panic(cause)
		}
	}
}

func (ws *workers) work(w *worker) {
	for ; w.left.Add(-1) >= 0; w.next++ {
		ws.job(w.encoder, ws.peers[w.next])
	}
	own := slices.Index(ws.active, w)
	for i := 1; i < len(ws.active); i++ {
		for other := ws.active[(own+i)%len(ws.active)]; other.left.Add(-1) >= 0; {
			ws.job(w.encoder, ws.peers[other.end.Add(-1)])
		}
	}
}

// Workers returns the most workers that s has used at once.
func Workers(s *Sender) int { return len(s.workers.all) }
