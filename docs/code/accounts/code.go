// Package accounts holds the code of docs/accounts.md.
package accounts

import (
	"context"
	"errors"
	"log"
	"os"

	"github.com/archenet/archenet"
)

type Input struct{}

type Rank struct{ Stars int }

type user struct {
	ID    string
	Stars int
}

func lookUp(context.Context, []byte) (user, error) { return user{}, nil }

func SigningIn() archenet.ServerConfig {
	config := archenet.ServerConfig{
		SignIn: func(ctx context.Context, applicant archenet.Applicant) (archenet.Admission, error) {
			user, err := lookUp(ctx, applicant.Token)
			if err != nil {
				return archenet.Admission{}, errors.New("sign in first")
			}
			return archenet.Admission{Account: user.ID, Profile: archenet.NewProfile(Rank{user.Stars})}, nil
		},
	}
	return config
}

func Reading(server *archenet.Server[Input], isFinal bool) {
	server.OnJoin(func(p archenet.Player) {
		rank, _ := archenet.ProfileOf[Rank](server, p)
		log.Printf("%q joins from %s with %d stars", server.AccountOf(p), server.AddressOf(p), rank.Stars)
	})

	server.OnReturn(func(r archenet.Return) error {
		if isFinal && r.Kind != archenet.ByResume {
			return errors.New("no change of machine during a final")
		}
		return nil
	})
}

func Keeping(dial func(archenet.ClientConfig) (*archenet.Client[Input], error)) error {
	kept, _ := os.ReadFile("resume.token")
	client, err := dial(archenet.ClientConfig{ResumeToken: string(kept)})
	if err != nil {
		return err
	}
	client.OnResumeToken(func(token string) {
		if err := os.WriteFile("resume.token", []byte(token), 0o600); err != nil {
			log.Print(err)
		}
	})
	return nil
}
