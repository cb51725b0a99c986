package archenet

import (
	"errors"
	"fmt"

	"github.com/archenet/archenet/internal/migrate"
	"github.com/archenet/archenet/internal/protocol"
)

// compareGames returns an error unless a client with this game may play, and its build if that is not the server's.
func (s *Server[I]) compareGames(theirs []protocol.SchemaEntry) (*migrate.Build, error) {
	// A client's game may be this much larger, and still have its differences listed.
	const spareEntries = 1024
	if len(theirs) > len(s.schema)+spareEntries {
		return nil, fmt.Errorf("the client's game has %d facts, and the server's %d", len(theirs), len(s.schema))
	}
	differences := protocol.Differences(s.schema, theirs, "the server", "the client")
	switch {
	case differences == "":
		return nil, nil
	case s.config.MixedBuilds:
		return migrate.NewBuild(s.schema, theirs, "the server", "the client", s.journalTypes())
	}
	return nil, errors.New(differences)
}

// serverBuild returns how to read a server that has let this client in with another game.
func (c *Client[I]) serverBuild(theirs []protocol.SchemaEntry) (*migrate.Build, error) {
	return migrate.NewBuild(c.connection.Hello.Schema, theirs, "the client", "the server", c.journalTypes())
}
