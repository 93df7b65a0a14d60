package npm

import "strings"

// UserSettings are what the user's own npm settings say, without those of any project.
type UserSettings struct {
	// Registries holds addresses by npm's key, which is registry or @SCOPE:registry. An address may have a password in it.
	Registries map[string]string
	// Public is the registry that npm uses by default.
	Public string
	// CAFile is the path of npm's cafile, or "".
	CAFile string
}

// ReadUserSettings reads the npm_config_* variables, and the user's and the global .npmrc.
func ReadUserSettings() (UserSettings, error) {
	s, err := loadSettings("")
	if err != nil {
		return UserSettings{}, err
	}
	user := UserSettings{Public: publicRegistry(), CAFile: expandHome(s.value("cafile"))}
	user.Registries = map[string]string{"registry": user.Public}
	for key := range s {
		if (key == "registry" || strings.HasPrefix(key, "@") && strings.HasSuffix(key, ":registry")) && s.value(key) != "" {
			user.Registries[key] = s[key]
		}
	}
	return user, nil
}
