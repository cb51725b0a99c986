package agones

import (
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"slices"

	"github.com/archenet/archenet/lobby"
	"github.com/archenet/archenet/rooms"
)

// metadata names a label or an annotation that a server sets.
type metadata struct{ kind, key string }

// stored returns the key as the cluster has it.
func (m metadata) stored() string { return "agones.dev/sdk-" + m.key }

var (
	fingerprintAnnotation = metadata{"annotation", "fingerprint"}
	listingAnnotation     = metadata{"annotation", "rooms"}
	// idLabel lets an allocation avoid one server, and drainingLabel, which is "true" or "false", all that drain.
	idLabel       = metadata{"label", "id"}
	drainingLabel = metadata{"label", "draining"}
)

const (
	roomsCounter = "rooms"
	counterPath  = "/v1beta1/counters/" + roomsCounter
)

// maxRooms keeps a listing under the 256 KiB that Kubernetes allows an object's annotations.
const maxRooms = 2000

var labelValue = regexp.MustCompile(`^[[:alnum:]]([\w.-]{0,61}[[:alnum:]])?$`)

// listing is a [lobby.Server] as an annotation has it. It is one annotation, so that a change is one write.
// Servers and lobbies of different builds share a cluster, so a key keeps its meaning for good.
type listing struct {
	ID         string       `json:"id"`
	Address    string       `json:"address"`
	WebAddress string       `json:"webAddress,omitempty"`
	RoomSize   int          `json:"roomSize"`
	Draining   bool         `json:"draining,omitempty"`
	Rooms      []lobby.Room `json:"rooms,omitempty"`
}

func (l listing) String() string {
	encoded, _ := json.Marshal(l) // strings and numbers cannot fail
	return string(encoded)
}

// parseListing reads a server's annotations. It leaves out a room that no host could have.
func parseListing(annotations map[string]string) (lobby.Server, error) {
	text, ok := annotations[listingAnnotation.stored()]
	if !ok {
		return lobby.Server{}, errors.New("it lists no rooms: its program must call agones.Run")
	}
	var l listing
	if err := json.Unmarshal([]byte(text), &l); err != nil {
		return lobby.Server{}, fmt.Errorf("its list of rooms does not parse: %w", err)
	}
	if l.ID == "" || l.Address == "" || l.RoomSize < 1 {
		return lobby.Server{}, errors.New("its list of rooms has no id, address or roomSize")
	}
	l.Rooms = slices.DeleteFunc(l.Rooms, func(r lobby.Room) bool { return rooms.CheckName(r.Name) != nil || r.Players < 0 || r.Free < 0 })
	return lobby.Server(l), nil
}
