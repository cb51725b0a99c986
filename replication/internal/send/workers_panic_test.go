package send

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestAWorkersPanicReachesTheCaller(t *testing.T) {
	var ws workers
	ws.active = []*worker{ws.newWorker(nil), ws.newWorker(nil)}
	callers, helpers, hasBegun := new(Peer), new(Peer), make(chan struct{})
	assert.PanicsWithValue(t, "a fault", func() {
		ws.each([]*Peer{callers, helpers}, func(_ *encoder, p *Peer) {
			if p == helpers {
				close(hasBegun)
				panic("a fault")
			}
			<-hasBegun
		})
	})
}
