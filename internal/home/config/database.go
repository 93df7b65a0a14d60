package config

import (
	"cmp"
	"errors"
	"fmt"
	"net/url"
	"strings"

	"github.com/halter/halter/internal/format/textfile"

	"github.com/halter/halter/internal/format/lazyregexp"
	"github.com/halter/halter/internal/message/hint"
)

// A DatabaseURL names a PostgreSQL database. It may hold a password, which is left out when it is printed.
type DatabaseURL string

// The groups of databaseURL are the user, the hosts, the path and the query. It allows an @ only at the end of the
// password. Otherwise part of a password with an unescaped / or @ would be read as a host or a database name, and be
// printed.
var databaseURL = lazyregexp.New(`^postgres(?:ql)?://(?:([^:@/?#\s]*)(?::[^@/?#\s]*)?@)?((?:(?:\[[^@/\]\s]+\]|[^:@/?#,\[\s]*)(?::\d+)?,?)*)(/[^:=@?#\s]*)?(?:\?([^@#\s]*))?$`)

func (u DatabaseURL) String() string {
	parts := databaseURL.FindStringSubmatch(string(u))
	if parts == nil {
		return ""
	} else if parts[1] != "" {
		parts[1] += "@"
	}
	return "postgres://" + parts[1] + parts[2] + parts[3]
}

func (u DatabaseURL) check() error {
	if _, err := url.PathUnescape(string(u)); u != "" && (err != nil || u.String() == "") {
		return hint.With(errors.New("it is not a URL such as postgres://USER:PASSWORD@HOST:5432/NAME"),
			"percent-encode any of @ / ? # %% and spaces in the password, or leave database out for SQLite")
	}
	return nil
}

// readDatabaseURL reads the file that HALTER_DATABASE_FILE names.
func readDatabaseURL(path string) (DatabaseURL, error) {
	data, err := textfile.ReadAtMost(path, 64<<10)
	text, _, undecoded := textfile.Decode(data)
	found := DatabaseURL(strings.TrimSpace(text))
	if err = cmp.Or(err, undecoded, found.check()); err == nil && found == "" {
		err = errors.New("the file is empty")
	}
	if err != nil {
		return "", hint.Default(fmt.Errorf("HALTER_DATABASE_FILE: %w", err), "name a file that holds PostgreSQL's URL, or unset the variable")
	}
	return found, nil
}
