package send

import (
	"runtime"
)

const MaxWorkers = 4

// MinRowsPerWorker is the least work that pays for waking another core, in changed rows times baselines. Tests lower it.
var MinRowsPerWorker = 16_000

// encodeWorker encodes some of the baseline groups, on one goroutine. It writes only to itself and to those groups.
type encodeWorker struct {
	blockWriter
	sender *Sender
	groups []*baselineGroup
	// start is made once, as a closure for each go statement would allocate.
	start func()
}

// runWorkers encodes all the groups, with a worker for each MinRowsPerWorker of rows. No goroutine outlives it.
func (s *Sender) runWorkers(rows int) {
	n := max(1, min(rows/MinRowsPerWorker, len(s.groups), MaxWorkers))
	if n > 1 {
		n = min(n, runtime.GOMAXPROCS(0))
	}
	for len(s.workers) < n {
		worker := &encodeWorker{sender: s}
		worker.prepare(s.rows.Components)
		worker.start = func() {
			defer s.working.Done()
			worker.encode()
		}
		s.workers = append(s.workers, worker)
	}
	s.working.Add(n - 1)
	for i, worker := range s.workers[:n] {
		worker.groups = s.groups[i*len(s.groups)/n : (i+1)*len(s.groups)/n]
		if i > 0 {
			go worker.start()
		}
	}
	s.workers[0].encode()
	s.working.Wait()
}

// Workers returns the most workers that s has used at once.
func Workers(s *Sender) int { return len(s.workers) }
