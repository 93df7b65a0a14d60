package sandbox

import (
	"context"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"

	wasi "github.com/tetratelabs/wazero/sys"

	"github.com/halter/halter/runtime/internal/files"
	"github.com/halter/halter/runtime/internal/sandbox/engine"
	"github.com/halter/halter/runtime/internal/sandbox/protocol"
)

// A storage holds the folders that a sandbox mounts. It is the host or a volume.
type storage interface {
	// survey returns a folder's real path, and the results of [files.Protected.Within].
	survey(folder string, protected files.Protected) (root string, hidden, readOnly []string, err error)
	lstat(path string) (fs.FileInfo, error)
	same(a, b fs.FileInfo) bool
}

type onHost struct{}

func (onHost) survey(folder string, protected files.Protected) (root string, hidden, readOnly []string, err error) {
	if root, err = filepath.Abs(folder); err == nil {
		root, err = filepath.EvalSymlinks(root)
	}
	if err == nil {
		hidden, readOnly, err = protected.Within(root)
	}
	return root, hidden, readOnly, err
}

func (onHost) lstat(path string) (fs.FileInfo, error) { return os.Lstat(path) }
func (onHost) same(a, b fs.FileInfo) bool             { return os.SameFile(a, b) }

type onVolume struct {
	ctx   context.Context
	lease *Lease
}

func (v onVolume) survey(folder string, protected files.Protected) (root string, hidden, readOnly []string, err error) {
	r := v.lease.Workspace(protected)
	r.Folder = folder
	readOnly, err = r.Within(v.ctx)
	return folder, nil, readOnly, err
}

func (v onVolume) lstat(path string) (fs.FileInfo, error) {
	return v.lease.Folder(".").Lstat(v.ctx, filepath.ToSlash(path))
}

func (onVolume) same(a, b fs.FileInfo) bool { return wasi.NewStat_t(a).Ino == wasi.NewStat_t(b).Ino }

// newLayoutOnVolume is [instance.newLayout] for Kubernetes, which gives a pod its own /etc/hosts.
func (in *instance) newLayoutOnVolume() (*layout, error) {
	l := &layout{storage: onVolume{in.ctx, in.lease}, user: podUser}
	home := in.lease.Folder(path.Join("homes", in.spec.key()))
	outputs, _ := in.lease.Outputs(in.spec)
	for _, folder := range []*files.Remote{home, outputs} {
		if err := folder.Make(in.ctx); err != nil {
			return nil, err
		}
	}
	l.mounts = []engine.Mount{
		{Host: protocol.OwnFolder + "/shim", Path: engine.ShimPath}, {Host: home.Folder, Path: homePath, Writable: true}, {Host: outputs.Folder, Path: outputsPath},
	}
	for name := range accounts(podUser) {
		l.mounts = append(l.mounts, engine.Mount{Host: protocol.OwnFolder + "/" + name, Path: "/etc/" + name})
	}
	if err := in.copyPackageIn(l); err != nil {
		return nil, err
	}
	for _, m := range in.spec.copies() {
		// Kubernetes would create a missing folder, and commands would take the copy to be empty.
		if _, err := l.lstat(m.Host); err != nil {
			return nil, fmt.Errorf("mount %s: %w", m.Path, errVolumePodLost)
		}
		l.mounts = append(l.mounts, engine.Mount{Host: m.Host, Path: m.Path, Writable: m.Writable})
	}
	return l, l.showAll(in.spec.folders(), in.spec.Protected)
}
