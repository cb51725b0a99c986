package rooms

import (
	"bytes"
	"context"

	"github.com/archenet/archenet"
	"github.com/archenet/archenet/internal/admission"
)

// pass is the hooks' yes. The room's server is given it in place of a second call, since a hook may use up a token.
type pass struct {
	who       archenet.Applicant
	admission archenet.Admission
	isUsed    [hookKinds]bool
}

type hookKind int

const (
	admitHook hookKind = iota
	signInHook
	hookKinds
)

// askGate asks the game's hooks about a client whose room is not open, so that only one who may join can open it.
func (rt *router) askGate(who archenet.Applicant) *admission.Question[*pass] {
	h := rt.host
	return rt.gate.Ask(h.config.Server.AdmitTimeout, h.isVirtual, h.log, func(ctx context.Context) (*pass, error) {
		return askHooks(ctx, &h.config.Server, who)
	})
}

func askHooks(ctx context.Context, hooks *archenet.ServerConfig, who archenet.Applicant) (*pass, error) {
	passed := &pass{who: who}
	var err error
	if hooks.Admit != nil {
		err = hooks.Admit(ctx, who)
	}
	if err == nil && hooks.SignIn != nil {
		passed.admission, err = hooks.SignIn(ctx, who)
	}
	return passed, err
}

// wrapHooks has the host's hooks, in a room's Config, see the room's own name and skip a client who has a pass.
func (r *Room) wrapHooks() {
	if admit := r.Config.Admit; admit != nil {
		r.Config.Admit = func(ctx context.Context, who archenet.Applicant) error {
			who.Room = r.name
			if r.listener.usePass(who, admitHook) != nil {
				return nil
			}
			return admit(ctx, who)
		}
	}
	if signIn := r.Config.SignIn; signIn != nil {
		r.Config.SignIn = func(ctx context.Context, who archenet.Applicant) (archenet.Admission, error) {
			who.Room = r.name
			if passed := r.listener.usePass(who, signInHook); passed != nil {
				return passed.admission, nil
			}
			return signIn(ctx, who)
		}
	}
}

// usePass returns the pass of the open connection that an applicant came on, or nil. It does so once for each hook.
func (l *listener) usePass(who archenet.Applicant, hook hookKind) *pass {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, c := range l.conns {
		if c.pass != nil && !c.pass.isUsed[hook] && isSameApplicant(c.pass.who, who) && c.Err() == nil {
			c.pass.isUsed[hook] = true
			return c.pass
		}
	}
	return nil
}

func isSameApplicant(a, b archenet.Applicant) bool {
	return a.Address == b.Address && a.Name == b.Name && a.Spectator == b.Spectator && a.LocalTo == b.LocalTo && bytes.Equal(a.Token, b.Token)
}
