package socket

import (
	"errors"
	"os"
	"sync/atomic"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// oneshotConn is a socket that wakes a thread only while its reader is waiting for a packet.
//
// Go's poller watches its own sockets all the time, so each packet that arrives or leaves wakes an idle thread, even
// if no goroutine wants it. This socket is in an epoll instance of its own, which the reader arms for one event
// when it runs out of packets. Go's poller watches only that instance.
type oneshotConn struct {
	socket int
	epoll  *os.File
	poller syscall.RawConn // of epoll

	// Only the reader uses these. They are fields so that a read allocates nothing.
	receive func(socket uintptr) (done bool)
	onReady func(epoll uintptr) (done bool)
	armed   bool
	events  [1]unix.EpollEvent

	writeDeadline atomic.Pointer[time.Time]
}

// newOneshotConn duplicates a socket. The caller closes the original, which takes it out of Go's poller.
func newOneshotConn(original uintptr) (*oneshotConn, error) {
	epoll, err := unix.EpollCreate1(unix.EPOLL_CLOEXEC)
	if err != nil {
		return nil, err
	}
	// Go polls only a file that does not block.
	blockErr := unix.SetNonblock(epoll, true)
	c := &oneshotConn{epoll: os.NewFile(uintptr(epoll), "epoll")}
	c.onReady = c.receiveOrArm
	var dupErr error
	c.socket, dupErr = unix.FcntlInt(original, unix.F_DUPFD_CLOEXEC, 0)
	if dupErr != nil {
		return nil, errors.Join(dupErr, c.epoll.Close())
	}
	c.poller, err = c.epoll.SyscallConn()
	addErr := unix.EpollCtl(epoll, unix.EPOLL_CTL_ADD, c.socket, &unix.EpollEvent{Events: unix.EPOLLONESHOT})
	// Setting a deadline fails if Go's poller would not take the file.
	if err := errors.Join(err, blockErr, addErr, c.epoll.SetReadDeadline(time.Time{})); err != nil {
		return nil, errors.Join(err, c.Close())
	}
	return c, nil
}

// Read calls receive until it reports true, and waits for a packet each time that it does not.
func (c *oneshotConn) Read(receive func(socket uintptr) (done bool)) error {
	c.receive = receive
	return c.poller.Read(c.onReady)
}

// receiveOrArm ignores errors, since both of its system calls fail only for a bad descriptor.
func (c *oneshotConn) receiveOrArm(epoll uintptr) (done bool) {
	if c.armed {
		_, _ = unix.EpollWait(int(epoll), c.events[:], 0) // taking the event disarms the socket
	}
	done = c.receive(uintptr(c.socket))
	c.armed = !done
	if c.armed {
		c.events[0].Events = unix.EPOLLIN | unix.EPOLLONESHOT
		_ = unix.EpollCtl(int(epoll), unix.EPOLL_CTL_MOD, c.socket, &c.events[0])
	}
	return done
}

// Write calls send until it reports true. The kernel's buffer is seldom full, so it does not ask to be told of room.
func (c *oneshotConn) Write(send func(socket uintptr) (done bool)) error {
	for !send(uintptr(c.socket)) {
		if deadline := c.writeDeadline.Load(); deadline != nil && time.Now().After(*deadline) {
			return os.ErrDeadlineExceeded
		}
		time.Sleep(time.Millisecond)
	}
	return nil
}

func (c *oneshotConn) Control(use func(socket uintptr)) error {
	use(uintptr(c.socket))
	return nil
}

func (c *oneshotConn) SetWriteDeadline(deadline time.Time) error {
	c.writeDeadline.Store(&deadline)
	return nil
}

// Close waits for a call of Read to return. Calls of Write and Control must have returned already.
func (c *oneshotConn) Close() error {
	if err := c.epoll.Close(); err != nil {
		return err
	}
	return unix.Close(c.socket)
}
