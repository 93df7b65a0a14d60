package transfer

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/remote/transport"

	"github.com/halter/halter/internal/message/hint"
	"github.com/halter/halter/registry/internal/oci"
)

// Access is the permission that a log-in asks for.
type Access string

// The kinds of Access.
const (
	List = Access("list") // the names of the registry's repositories
	Pull = Access(transport.PullScope)
	Push = Access(transport.PushScope)
)

const maxReferrerPages, maxTagPages, maxCatalogPages = 16, 1000, 100

// A Repo is a logged-in connection to one repository of a registry.
type Repo struct {
	name      name.Repository
	guard     *guard
	client    *http.Client
	pusher    *remote.Pusher
	anonymous bool
	// credentialsErr says why Docker's credentials could not be read. It is reported only if they are needed.
	credentialsErr error
}

// Connect logs in to a repository with Docker's credentials, or anonymously if there are none.
func Connect(ctx context.Context, host, path string, access Access, o Options) (*Repo, error) {
	registry, err := name.NewRegistry(host, name.StrictValidation)
	if err != nil {
		return nil, err
	}
	r := &Repo{name: registry.Repo(path)}
	if r.guard, err = newGuard(registry.RegistryStr(), o); err != nil {
		return nil, err
	}
	// Object stores label gzip layers with Content-Encoding, but a digest covers the compressed bytes.
	r.guard.DisableCompression = true
	r.guard.scheme = "https"
	if IsLoopback(host) {
		r.guard.scheme = "http"
	}
	auth, err := authn.Resolve(ctx, authn.DefaultKeychain, r.name)
	if err != nil {
		auth = authn.Anonymous
		r.credentialsErr = hint.With(fmt.Errorf("%s wants a log-in, and reading Docker's credentials failed: %w", host, printableError{err}),
			"mend Docker's config.json or its credential helper, or point DOCKER_CONFIG at another folder")
	}
	r.anonymous = auth == authn.Anonymous
	backoff := remote.Backoff{Duration: 200 * time.Millisecond, Factor: 4, Jitter: 0.1, Steps: 3}
	retrying := transport.NewRetry(r.guard, transport.WithRetryBackoff(backoff),
		transport.WithRetryStatusCodes(http.StatusInternalServerError, http.StatusBadGateway, http.StatusServiceUnavailable, http.StatusGatewayTimeout))
	scope := r.name.Scope(string(access))
	if access == List {
		scope = registry.Scope(string(access))
	}
	t, err := transport.NewWithContext(ctx, registry, auth, transport.NewUserAgent(retrying, "halter"), []string{scope})
	if err == nil {
		r.pusher, err = remote.NewPusher(remote.WithTransport(t), remote.WithRetryBackoff(backoff))
	}
	if err != nil {
		r.Close()
		return nil, r.explain("the registry API", err)
	}
	r.client = &http.Client{Transport: t}
	return r, nil
}

// Close ends the connections.
func (r *Repo) Close() { r.guard.CloseIdleConnections() }

// get sends a GET through go-containerregistry's transport, which logs in and retries. The library's own
// remote.Puller is not used for reads. It refuses a redirect to an object store at a private address, follows a
// redirect loop without end, can take the registry's word for a manifest's digest, reads only the first page of
// referrers, and would hash every blob a second time.
func (r *Repo) get(ctx context.Context, path string) (*http.Response, error) {
	if path[0] != '/' { // Otherwise it is a path of the registry itself.
		path = "/" + r.name.RepositoryStr() + "/" + path
	}
	url := fmt.Sprintf("%s://%s/v2%s", r.guard.scheme, r.name.RegistryStr(), path)
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return nil, err
	}
	req.Header.Set("Accept", strings.Join([]string{oci.ManifestType, oci.IndexType, oci.DockerManifestType, oci.DockerIndexType}, ", "))
	resp, err := r.client.Do(req)
	if err != nil {
		return nil, err
	}
	if err := transport.CheckError(resp, http.StatusOK); err != nil {
		resp.Body.Close()
		return nil, err
	}
	return resp, nil
}

// read returns the whole body of a small answer, which the guard limits, and its headers.
func (r *Repo) read(ctx context.Context, path string) ([]byte, http.Header, error) {
	resp, err := r.get(ctx, path)
	if err != nil {
		return nil, nil, err
	}
	defer resp.Body.Close()
	body, err := io.ReadAll(resp.Body)
	return body, resp.Header, err
}

// Manifests fetches the repository's manifests by tag or by digest, and checks a digest against the content.
func (r *Repo) Manifests(ctx context.Context) oci.Fetcher {
	return func(id string) ([]byte, error) {
		byDigest := strings.Contains(id, ":")
		what := "the tag " + id
		if byDigest {
			what = "the manifest " + id
		}
		raw, _, err := r.read(ctx, "manifests/"+id)
		if err != nil {
			return nil, r.explain(what, err)
		}
		if byDigest && oci.Digest(raw) != id {
			return nil, fmt.Errorf("%s %w", what, oci.ErrMismatch)
		}
		return raw, nil
	}
}

// ManifestOrEmpty returns the manifest with a tag, or an empty manifest if the repository has no such tag.
func (r *Repo) ManifestOrEmpty(ctx context.Context, tag string) (oci.Manifest, error) {
	n, err := r.Manifests(ctx).Node(tag)
	if errors.Is(err, ErrNotFound) {
		return oci.Manifest{}, nil
	} else if err != nil {
		return oci.Manifest{}, err
	}
	return *n.Manifest, nil
}

// Blobs opens the repository's blobs. It ignores any download URLs that a descriptor names.
func (r *Repo) Blobs(ctx context.Context) oci.Opener {
	ctx = context.WithValue(ctx, streamKey{}, true)
	return func(d oci.Descriptor) (io.ReadCloser, error) {
		resp, err := r.get(ctx, "blobs/"+d.Digest) //nolint:bodyclose // the caller closes it
		if err != nil {
			return nil, r.explain("the blob "+d.Digest, err)
		}
		return oci.Verified(resp.Body, d), nil
	}
}

// FallbackTag returns the tag that lists the referrers of digest in a registry without the referrers API.
func FallbackTag(digest string) string { return "sha256-" + oci.Hex(digest) }

// Referrers lists the manifests whose subject is digest. If the registry has no referrers API, it reads the
// fallback tag.
func (r *Repo) Referrers(ctx context.Context, digest string) (all []oci.Descriptor, hasAPI bool, err error) {
	hasAPI, err = r.list(ctx, "the list of referrers", "referrers/"+digest, "", maxReferrerPages, lacksAPI, func(raw []byte) error {
		page, err := oci.Parse(raw)
		if err == nil {
			all = append(all, page.Manifests...)
		}
		return err
	})
	if hasAPI {
		return all, true, err
	}
	index, err := r.ManifestOrEmpty(ctx, FallbackTag(digest))
	return index.Manifests, false, err
}

// Tags lists the repository's tags. The list is empty if the registry has no API for that, or keeps this account from it.
func (r *Repo) Tags(ctx context.Context) (all []string, err error) {
	unavailable := func(status int) bool {
		return lacksAPI(status) || status == http.StatusUnauthorized || status == http.StatusForbidden
	}
	_, err = r.list(ctx, "the list of tags", "tags/list", "?n=1000", maxTagPages, unavailable, func(raw []byte) error {
		var page struct{ Tags []string }
		err := json.Unmarshal(raw, &page)
		all = append(all, page.Tags...)
		return err
	})
	return all, err
}

// Repositories lists the repositories of the whole registry, which needs the access [List].
func (r *Repo) Repositories(ctx context.Context) (all []string, hasAPI bool, err error) {
	hasAPI, err = r.list(ctx, "the list of repositories", "/_catalog", "?n=100", maxCatalogPages, lacksAPI, func(raw []byte) error {
		var page struct{ Repositories []string }
		err := json.Unmarshal(raw, &page)
		all = append(all, page.Repositories...)
		return err
	})
	return all, hasAPI, err
}

// list calls add with each page of a list. If the first status means that the list is unavailable, list returns false and no error.
func (r *Repo) list(ctx context.Context, what, path, query string, maxPages int, unavailable func(status int) bool, add func([]byte) error) (hasAPI bool, err error) {
	for page := range maxPages {
		raw, header, err := r.read(ctx, path+query)
		if e, ok := errors.AsType[*transport.Error](err); ok && page == 0 && unavailable(e.StatusCode) {
			return false, nil
		} else if err != nil {
			return true, r.explain(what, err)
		} else if err := add(raw); err != nil {
			return true, err
		}
		link, _, _ := strings.Cut(header.Get("Link"), ">")
		_, next, more := strings.Cut(link, "?")
		if !more {
			return true, nil
		}
		query = "?" + next
	}
	return true, fmt.Errorf("%s is longer than the limit of %d pages", what, maxPages)
}

func lacksAPI(status int) bool {
	return status == http.StatusNotFound || status == http.StatusBadRequest ||
		status == http.StatusMethodNotAllowed || status == http.StatusNotAcceptable
}
