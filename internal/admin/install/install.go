// Package install builds packages, and installs, updates and removes a home's plugins. It builds on the packages
// plugins, registry and runtime.
//
// First a source is fetched as a [Candidate], which is verified before any of its code runs. The candidate and the
// person's choices then become a [Plan], which can be shown for consent. Applying plans changes the config, the
// lock and the store together, or not at all.
package install

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"sync"

	"github.com/halter/halter/internal/build/builtin"
	"github.com/halter/halter/internal/home/config"
	"github.com/halter/halter/internal/home/logins"
	"github.com/halter/halter/internal/home/secrets"
	"github.com/halter/halter/internal/home/store"
	"github.com/halter/halter/registry"
	"github.com/halter/halter/runtime"
)

// DownloadingPackages is the step whose progress is counted in packages, and not in bytes.
const DownloadingPackages = "downloading packages"

// An Installer works on one home. It sees the config and the lock as they were when it was opened, or when it last
// changed them.
type Installer struct {
	// Progress is called at the start of each long step. It returns the functions that report the step's bytes and its end.
	Progress func(step string) (report func(done, total int64), end func())
	// Ask, if set, asks the person for a variable without which a server will not start.
	Ask func(context.Context, Variable) (Answer, error)
	// LogIn, if set, has the person log in to a remote server that will not be listed otherwise.
	LogIn func(context.Context, *logins.Account) error
	// KeepTags and Moved apply to pushes, as the fields of [registry.Client] with those names do.
	KeepTags bool
	Moved    func(to registry.Reference, old string)

	home     config.Home
	state    *config.State
	managed  *config.Managed
	packages *registry.Store
	harness  *runtime.Harness
	db       *store.DB
	vault    *secrets.Vault
	logins   *logins.Store
	log      *slog.Logger
	// provisional has the accounts of the remote servers that were listed before they had a name.
	provisional sync.Map
}

// Open returns an installer for the home that options name. Warnings go to their Log.
func Open(options runtime.Options) (*Installer, error) {
	home, state, err := config.Open(options.Home, options.Config)
	if err != nil {
		return nil, err
	}
	home.Cache = cmp.Or(options.Cache, home.Cache)
	i := &Installer{home: home, state: state, log: cmp.Or(options.Log, slog.New(slog.DiscardHandler)), packages: registry.OpenStore(home.Store())}
	i.Progress = func(string) (func(int64, int64), func()) { return nil, func() {} }
	if i.managed, err = home.LoadManaged(); err != nil {
		return nil, err
	}
	i.db = store.Open(home, i.state.Config)
	i.vault = secrets.Open(home, i.db, nil)
	i.logins = logins.Open(i.db, i.vault)
	// The harness must not log problems of installed plugins. Reporting those is the job of `halter doctor`, and this
	// command is often what fixes them.
	options.Log = nil
	i.harness, err = runtime.Open(options)
	return i, err
}

// Close releases the home.
func (i *Installer) Close() error {
	return errors.Join(i.discardProvisional(), i.harness.Close(), i.db.Close())
}

// withClient runs one step with a registry client, set up as the config says.
func withClient[T any](i *Installer, step string, use func(*registry.Client) (T, error)) (T, error) {
	authorities, err := i.home.Authorities(i.state.Config)
	if err != nil {
		var none T
		return none, err
	}
	report, end := i.Progress(step)
	defer end()
	return use(&registry.Client{Mirrors: i.state.Config.Mirrors, RootCAs: authorities, Offline: i.offline(), Progress: report, KeepTags: i.KeepTags, Moved: i.Moved})
}

// builtIns returns the loader of the standard plugins and the JavaScript kit.
func (i *Installer) builtIns() builtin.Loader {
	return builtin.Loader{Cache: i.home.Cache, Log: i.log, Progress: i.Progress}
}

func (i *Installer) offline() bool { return i.state.Config.Offline || i.managed.Offline }
