package admission

import (
	"fmt"
	"time"

	"github.com/archenet/archenet/internal/protocol"
)

// The defaults of a server, and of a host of rooms.
const (
	DefaultMaxPlayers    = 1024
	DefaultMaxApplicants = 512
	DefaultTimeout       = 20 * time.Second
)

const (
	// HelloGrace is how long a silent applicant keeps its place while others wait for one.
	HelloGrace = 2 * time.Second
	// HelloBytesPerUpdate keeps a crowd's hellos from holding up the loop that reads them. The rest wait for its next turn.
	HelloBytesPerUpdate = 256 << 10
)

// TooManyApplicants is the refusal of an applicant for whom there is no place to wait.
func TooManyApplicants(limit int) *protocol.EndError {
	return protocol.Ended(protocol.ErrFull, fmt.Sprintf("those who are joining are over MaxApplicants, %d", limit))
}

// TooSlow is the refusal of an applicant whose hello, or the answer to it, did not come in time.
func TooSlow(timeout time.Duration) *protocol.EndError {
	return protocol.Ended(protocol.ErrRefused, fmt.Sprintf("admission took more than %v", timeout))
}
