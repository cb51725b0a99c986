package window

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/archenet/archenet/examples/builder/rules"
)

func TestTheCameraFollowsATileToACornerAndFindsItUnderItsPixel(t *testing.T) {
	for _, at := range []rules.Spot{{}, {X: rules.Size - 1, Y: rules.Size - 1}} {
		for _, wheel := range []float32{-100, 0, 100} {
			c := newCamera()
			c.zoomBy(wheel)
			c.follow(at)
			x, y := c.toScreen(float32(at.X)+0.5, float32(at.Y)+0.5)
			assert.InDelta(t, screenWidth/2, x, screenWidth/2)
			assert.InDelta(t, screenHeight/2, y, screenHeight/2-barHeight)
			assert.Equal(t, at, c.spotAt(int(x), int(y)))
		}
	}
}
