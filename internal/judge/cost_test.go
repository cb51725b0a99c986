package judge_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/archenet/archenet/internal/runner"
	"github.com/archenet/archenet/nettest"
)

// BenchmarkFrame is one frame of a server and eight running players.
func BenchmarkFrame(b *testing.B) {
	for _, judged := range []bool{false, true} {
		b.Run(fmt.Sprint("judged=", judged), func(b *testing.B) {
			m := runner.Start(b, runner.NewGame(), nettest.Config{Link: nettest.Good, Seed: 1, Judge: judged}, 8)
			for i, c := range m.Clients {
				c.Script = runner.Wander(uint64(i))
			}
			b.ReportAllocs()
			for b.Loop() {
				require.NoError(b, m.Step())
			}
		})
	}
}
