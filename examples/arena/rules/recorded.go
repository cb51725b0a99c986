package rules

import (
	"encoding/json"

	"github.com/archenet/archenet"
)

// The first release had less room for text. Only the very game that was recorded can verify a recording, so its
// recordings are played with the tags that it had.
var (
	shortName = map[string]string{"Text": "maxlen=20"}
	shortSay  = map[string]string{"Text": "maxlen=120"}
	shortChat = map[string]string{"Text": "maxlen=360", "Spectator": "-"}
)

func (s Settings) tagsIfShortText(tags map[string]string) archenet.Option {
	if !s.shortText {
		tags = nil
	}
	return archenet.Tags(tags)
}

// recordedSettings is what a recording keeps of the settings. The first release's have no LongText.
type recordedSettings struct {
	settingsFields
	LongText bool
}

// settingsFields has the fields of [Settings] and none of its methods.
type settingsFields Settings

// MarshalJSON gives the settings to keep in a recording.
func (s Settings) MarshalJSON() ([]byte, error) {
	return json.Marshal(recordedSettings{settingsFields(s), !s.shortText})
}

// UnmarshalJSON reads a recording's settings. With them, [NewGame] describes the game as it was recorded.
func (s *Settings) UnmarshalJSON(data []byte) error {
	var recorded recordedSettings
	err := json.Unmarshal(data, &recorded)
	*s = Settings(recorded.settingsFields)
	s.shortText = !recorded.LongText
	return err
}
