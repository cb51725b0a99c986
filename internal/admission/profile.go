package admission

import (
	"encoding/json"
	"fmt"
)

// Profile is a value of the game's own about a player. A save holds it as JSON.
type Profile struct {
	// Value is nil until a profile that was saved is first read.
	Value any
	Saved []byte
}

// Read returns the profile, if it is a T.
func Read[T any](p *Profile) (T, bool) {
	var value T
	if p.Value == nil && len(p.Saved) > 0 && json.Unmarshal(p.Saved, &value) == nil {
		p.Value = value
	}
	value, isT := p.Value.(T)
	return value, isT
}

// Encode returns what a save holds.
func (p Profile) Encode() ([]byte, error) {
	if p.Value == nil {
		return p.Saved, nil
	}
	saved, err := json.Marshal(p.Value)
	if err != nil {
		return nil, fmt.Errorf("a player's profile, a %T, must be fit for encoding/json: %w", p.Value, err)
	}
	return saved, nil
}
