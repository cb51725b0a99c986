package archenet

import (
	"github.com/archenet/archenet/internal/client"
	"github.com/archenet/archenet/internal/mark"
)

// Send sends a message to the server. A reliable one waits while the client is connecting or reconnecting.
// One that is too large is refused with transport.ErrLimit, and one over MaxMailBytes with transport.ErrBacklog.
func Send[M, I any](c *Client[I], message M) error { return client.Send(c.mail, message) }

// OnMessage has receive called with each message of type M from the server. One that refers to an entity waits
// for it to appear; an entity that this client cannot see reads as zero. It panics if M was not marked with [Message].
func OnMessage[M, I any](c *Client[I], receive func(message M)) {
	kind, decode := mark.Decoder[M](c.game.registry.Messages(), "Message", c.sim.World.Context)
	c.mail.Hooks[kind] = append(c.mail.Hooks[kind], func(words []uint64) { receive(decode(words)) })
}
