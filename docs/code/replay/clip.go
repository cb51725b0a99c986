package replay

import (
	"io"
	"time"

	"github.com/archenet/archenet"
)

// KillCam writes the last seconds before a kill.
func KillCam[I any](server *archenet.Server[I], out io.Writer, playUntilAKill func()) error {
	clips, err := server.KeepClips(10 * time.Second)
	if err != nil {
		return err
	}
	playUntilAKill()
	return clips.Write(out, 4*time.Second)
}
