package send

import (
	"math"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/archenet/archenet/replication/internal/store"
)

func TestAPeerBlocksSerialMayWrap(t *testing.T) {
	var versions store.Pool[blockVersion]
	sentAs := func(serial int32) sentVersion {
		v := versions.Take()
		v.refs, v.pool = 1, &versions
		return sentVersion{version: v, serial: serial}
	}
	pb := &peerBlock{peerBlockExtras: &peerBlockExtras{}}
	pb.open(7, math.MaxInt32-1)
	older, newer := sentAs(pb.serial+1), sentAs(pb.serial+2)
	pb.serial += 2
	pb.acknowledge(newer)
	pb.acknowledge(older)
	assert.Same(t, newer.version, pb.base.version)
	assert.True(t, pb.usable(pb.base))
}
