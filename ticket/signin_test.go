package ticket

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/archenet/archenet"
	"github.com/archenet/archenet/internal/runner"
	"github.com/archenet/archenet/nettest"
)

func join(t *testing.T, m *runner.Match, token []byte) *nettest.Client[runner.Input] {
	c, err := m.Join(archenet.ClientConfig{Room: "red", Token: token})
	require.NoError(t, err)
	return c
}

func TestATicketLetsOnePlayerInWithItsAccount(t *testing.T) {
	g := newGate(t)
	m := runner.Start(t, runner.NewGame(), nettest.Config{Server: archenet.ServerConfig{SignIn: g.SignIn}}, 0)
	token := g.issue(backendKey, "ann", "red")
	ann, thief, stranger := join(t, m, token), join(t, m, token), join(t, m, nil)
	ann.Script = func(time.Duration) runner.Input { return runner.Input{X: 1} }
	m.Play(2 * time.Second)

	require.NoError(t, ann.Err())
	assert.Greater(t, archenet.Get[runner.Position](m.World, m.Body(ann)).X, float32(10))
	assert.ErrorIs(t, thief.Err(), archenet.ErrRefused)
	assert.ErrorContains(t, thief.Err(), "the ticket has already been used")
	assert.ErrorContains(t, stranger.Err(), "this server asks for a ticket")
	require.Len(t, m.Server.Players(), 1)
	profile, _ := archenet.ProfileOf[Ticket](m.Server, m.Server.Players()[0])
	assert.Equal(t, []string{"ann", "ann", "red"}, []string{m.Server.AccountOf(m.Server.Players()[0]), profile.Account, profile.Room})
}

func TestAFailedAttemptDoesNotUseATicketUp(t *testing.T) {
	g := newGate(t)
	checked := 0
	signIn := func(ctx context.Context, who archenet.Applicant) (archenet.Admission, error) {
		checked++
		return g.SignIn(ctx, who)
	}
	m := runner.Start(t, runner.NewGame(), nettest.Config{Server: archenet.ServerConfig{SignIn: signIn, MaxPlayers: 1}}, 0)
	token := g.issue(backendKey, "bob", "red")
	ann, bob := join(t, m, g.issue(backendKey, "ann", "red")), join(t, m, token)
	m.Play(time.Second)
	require.ErrorIs(t, bob.Err(), archenet.ErrFull)
	require.Equal(t, 2, checked)

	ann.Close()
	m.Play(time.Second)
	bob = join(t, m, token)
	m.Play(time.Second)
	assert.Equal(t, archenet.Playing, bob.State(), bob.Err())
}

func TestAResumeNeedsNoTicket(t *testing.T) {
	g := newGate(t)
	m := runner.Start(t, runner.NewGame(), nettest.Config{Server: archenet.ServerConfig{SignIn: g.SignIn}}, 0)
	resumes := 0
	m.Server.OnBack(func(archenet.Player) { resumes++ })
	ann := join(t, m, g.issue(backendKey, "ann", "red"))
	m.Play(time.Second)

	g.now = g.now.Add(time.Hour)
	ann.Shaper.SetOutage(true)
	m.Play(20 * time.Second)
	ann.Shaper.SetOutage(false)
	m.Play(10 * time.Second)
	assert.Equal(t, archenet.Playing, ann.State(), ann.Err())
	assert.Equal(t, 1, resumes)
}
