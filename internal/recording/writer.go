package recording

import (
	"errors"
	"fmt"
	"io"
	"sync"
	"sync/atomic"
	"time"

	"github.com/archenet/archenet/replay"
)

// ErrSlowWriter is exported and documented by the root package.
var ErrSlowWriter = errors.New("the recording's writer is too slow")

const (
	// A writer may be this far behind, in blocks of about a second and in bytes.
	maxQueuedBlocks = 32
	maxQueuedBytes  = 512 << 20
	closeTimeout    = 10 * time.Second
)

// Recording writes the blocks of one match, from a goroutine of its own or inline.
type Recording struct {
	writer *replay.Writer
	// queue is nil for a recording that writes inline.
	queue chan replay.Block
	// spare has the buffers of blocks that have been written, for reuse.
	spare       chan []byte
	queuedBytes atomic.Int64
	done        chan struct{}
	// finish has the recorder add its last block, and then calls seal.
	finish func()

	mu  sync.Mutex
	err error
}

func newRecording(out io.Writer, settings, game []byte, inline bool) *Recording {
	r := &Recording{writer: replay.NewWriter(out), done: make(chan struct{})}
	if inline {
		r.fail(r.writer.Begin(settings, game))
		return r
	}
	r.queue, r.spare = make(chan replay.Block, maxQueuedBlocks), make(chan []byte, 2)
	go func() {
		r.fail(r.writer.Begin(settings, game))
		for block := range r.queue {
			r.write(block)
			r.queuedBytes.Add(-int64(len(block.Content)))
			select {
			case r.spare <- block.Content:
			default:
			}
		}
		r.end()
	}()
	return r
}

// write still writes what was queued before the writer fell behind.
func (r *Recording) write(block replay.Block) {
	if err := r.Err(); err == nil || errors.Is(err, ErrSlowWriter) {
		if err := r.writer.Write(block); err != nil {
			r.mu.Lock()
			defer r.mu.Unlock()
			r.err = err
		}
	}
}

// end marks the file as whole, unless some of the match is missing from it.
func (r *Recording) end() {
	if r.Err() == nil {
		r.fail(r.writer.End())
	}
	close(r.done)
}

func (r *Recording) add(block replay.Block) {
	if r.Err() != nil {
		return
	}
	if r.queue == nil {
		r.write(block)
		return
	}
	if len(r.queue) == cap(r.queue) || r.queuedBytes.Add(int64(len(block.Content))) > maxQueuedBytes {
		r.fail(fmt.Errorf("%w: it is %d blocks behind", ErrSlowWriter, len(r.queue)))
		return
	}
	var content []byte
	select {
	case content = <-r.spare:
	default:
	}
	block.Content = append(content[:0], block.Content...)
	r.queue <- block
}

// seal says that no more blocks will come.
func (r *Recording) seal() {
	if r.queue == nil {
		r.end()
	} else {
		close(r.queue)
	}
}

func (r *Recording) fail(err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.err == nil {
		r.err = err
	}
}

// Err is why the recording has stopped early, or nil. The match goes on regardless. Any goroutine may call it.
func (r *Recording) Err() error {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.err
}

// Close ends the recording, waits up to ten seconds for the writer, and returns [Recording.Err]. Call it from the
// server's goroutine, outside Update; the server may have closed already. It does not close the io.Writer.
func (r *Recording) Close() error {
	r.finish()
	timeout := time.NewTimer(closeTimeout)
	defer timeout.Stop()
	select {
	case <-r.done:
	case <-timeout.C:
		r.fail(fmt.Errorf("%w: it did not finish within %v", ErrSlowWriter, closeTimeout))
	}
	return r.Err()
}
