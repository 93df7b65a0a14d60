package auth

import (
	"net/http"
	"strings"

	"github.com/labstack/echo/v4"

	"github.com/halter/halter/internal/format/lazyregexp"
)

// MetadataPath is where RFC 9728 puts the metadata that a client needs to sign in. The resource's path is appended
// to it.
const MetadataPath = "/.well-known/oauth-protected-resource"

// resourcePath matches the paths that have their own metadata. The empty path stands for the whole server.
var resourcePath = lazyregexp.New(`^(/mcp(/[A-Za-z0-9._-]{0,64})?)?$`)

// Metadata serves the protected-resource metadata at and under [MetadataPath]. It comes after [Site].
func (o *OIDC) Metadata(c echo.Context) error {
	config, issuer := o.current()
	path := strings.TrimPrefix(c.Request().URL.Path, MetadataPath)
	if issuer == nil {
		return echo.NewHTTPError(http.StatusNotFound, "this server has no oidc issuer\nhint: on the server, run halter token create USER")
	} else if !resourcePath.MatchString(path) {
		return echo.ErrNotFound
	}
	// A client asks the issuer for a token for this resource, and that token must have the configured audience. So
	// the audience is named as the resource whenever the resource lies under it.
	audience := config.OIDC.Audience
	resource := origin(c, audience) + path
	if strings.HasPrefix(audience, origin(c, audience)) && strings.HasPrefix(resource+"/", strings.TrimSuffix(audience, "/")+"/") {
		resource = audience
	}
	return c.JSON(http.StatusOK, struct {
		Resource string   `json:"resource"`
		Name     string   `json:"resource_name"`
		Issuers  []string `json:"authorization_servers"`
		Methods  []string `json:"bearer_methods_supported"`
		Scopes   []string `json:"scopes_supported,omitempty"`
	}{resource, "halter", []string{issuer.url}, []string{"header"}, config.OIDC.Scopes})
}

// MetadataURL returns where the metadata for a request is, or "" if the server has no issuer.
func (o *OIDC) MetadataURL(c echo.Context) string {
	config, issuer := o.current()
	if issuer == nil {
		return ""
	}
	return origin(c, config.OIDC.Audience) + MetadataPath + resourcePath.FindString(c.Request().URL.Path)
}

// origin returns the server's origin as the client sees it, even behind a proxy that terminates TLS. A client that
// sends false headers misleads only itself.
func origin(c echo.Context, audience string) string {
	host := c.Request().Host
	if c.Scheme() == "https" || strings.HasPrefix(audience+"/", "https://"+host+"/") {
		return "https://" + host
	}
	return "http://" + host
}
