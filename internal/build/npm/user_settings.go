package npm

import (
	"net/url"
	"strings"
)

// UserSettings are what the user's own npm settings say, without those of any project.
type UserSettings struct {
	// Registries holds addresses by npm's key, which is registry or @SCOPE:registry. An address may have a password in it.
	Registries map[string]string
	// Logins holds the keys of the registries for which the settings have a token or a password.
	Logins map[string]bool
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
	user := UserSettings{Public: PublicRegistry(), CAFile: expandHome(s.value("cafile"))}
	user.Registries = map[string]string{"registry": user.Public}
	for key := range s {
		if (key == "registry" || strings.HasPrefix(key, "@") && strings.HasSuffix(key, ":registry")) && s.value(key) != "" {
			user.Registries[key] = s[key]
		}
	}
	user.Logins = map[string]bool{}
	for key, address := range user.Registries {
		u, err := url.Parse(strings.TrimRight(address, "/") + "/")
		user.Logins[key] = err == nil && s.authorization(u) != ""
	}
	return user, nil
}
