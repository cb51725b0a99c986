package tags

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/archenet/archenet"
)

func TestEveryTagOnThePageIsAccepted(t *testing.T) {
	g := archenet.NewGame[Input]()
	archenet.Reconcile[Position](g)
	archenet.Replicate[Character](g)
	archenet.Replicate[Rope](g)
	archenet.Replicate[Keys](g)
	RegisterBody(g)
	assert.NoError(t, g.Err())
}
