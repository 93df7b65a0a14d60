package doctor

import (
	"context"
	"fmt"

	"github.com/halter/halter/internal/admin/install"
	"github.com/halter/halter/runtime"
)

// logins reports who is logged in, and who needs a login. It renews no token.
func (c *checkup) logins(ctx context.Context, options runtime.Options) error {
	installer, err := install.Open(options)
	if err != nil {
		return err
	}
	defer installer.Close()
	all, err := installer.Logins(ctx)
	for _, login := range all {
		c.add("login "+login.Plugin, fmt.Sprintf("%s at %s, not contacted", login.Who(), login.Issuer), login.Problem(), runtime.StatusWarning)
	}
	return err
}
