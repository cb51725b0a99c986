package rooms

// RoomSize is how many players a new room holds, unless the function that opens it changes its [Room.Config].
// A lobby sends that many to a room that has yet to open.
func (h *Host) RoomSize() int { return h.config.Server.MaxPlayers }
