package match

import (
	"cmp"
	"context"
	"fmt"
)

// joinLate has one more client join on the bots' link, and leave once it has the whole world. It returns the payload that
// the client had received by then.
func (m *Match[I]) joinLate(ctx context.Context) (bytes int64, err error) {
	late, _, err := m.newClient(len(m.bots)+1, m.dial, m.config.Client)
	if err != nil {
		return 0, err
	}
	defer late.Close()
	isSynced := false
	late.OnSynced(func() { isSynced, bytes = true, late.Stats().BytesReceived })
	for end := m.elapsed + joinLimit; !isSynced; {
		if m.elapsed > end {
			return 0, fmt.Errorf("the late joiner did not have the world after %v", joinLimit)
		}
		if err := cmp.Or(m.step(), ctx.Err()); err != nil {
			return 0, err
		}
		if err := late.Update(m.start.Add(m.elapsed)); err != nil {
			return 0, fmt.Errorf("the late joiner: %w", err)
		}
	}
	return bytes, nil
}
