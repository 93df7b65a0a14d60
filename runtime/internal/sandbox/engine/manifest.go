package engine

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"unicode/utf8"

	"github.com/halter/halter/internal/message/hint"
)

// Labels and annotations of pods and volume claims. See also idLabel.
const (
	managedByLabel, managedBy = "app.kubernetes.io/managed-by", "halter"
	volumeClaimLabel          = "halter.claim"

	labelAnnotation     = "halter.owner"
	ownerAnnotation     = "halter.owner-fields" // an Owner, as JSON
	workspaceAnnotation = "halter.workspace"
	pidAnnotation       = "halter.pid"
)

const containerInPod = "sandbox"

// A manifest describes a pod. It exposes the parts that volume pods and sandbox pods fill in differently.
type manifest struct{ metadata, spec, container object }

func (m manifest) object() object {
	return object{"apiVersion": "v1", "kind": "Pod", "metadata": m.metadata, "spec": m.spec}
}

// newManifest returns a pod that the Pod Security level "restricted" admits. A mount's Host is a path in the volume.
func newManifest(name string, volumeClaim VolumeClaim, plan Plan) (manifest, error) {
	volumes := []object{{"name": "claim", "persistentVolumeClaim": object{"claimName": volumeClaim.Name}}}
	var mounts []object
	for i, t := range plan.Temporary {
		volume := "temporary-" + strconv.Itoa(i)
		volumes = append(volumes, object{"name": volume, "emptyDir": object{"medium": "Memory", "sizeLimit": t.Size}})
		mounts = append(mounts, object{"name": volume, "mountPath": t.Path})
	}
	for _, m := range plan.Mounts {
		if !utf8.ValidString(m.Host + m.Path) {
			return manifest{}, hint.With(fmt.Errorf("%q cannot be mounted, as it is not UTF-8", m.Path), "rename it")
		}
		mounts = append(mounts, object{"name": "claim", "subPath": filepath.ToSlash(m.Host), "mountPath": m.Path, "readOnly": !m.Writable})
	}
	// Most pods wait for a model most of the time, so they reserve little.
	millicores := max(int64(plan.CPUs*1000), 10)
	container := object{
		"name": containerInPod, "image": plan.Image, "imagePullPolicy": "IfNotPresent", "workingDir": "/", "volumeMounts": mounts,
		"terminationMessagePolicy": "FallbackToLogsOnError",
		"resources": object{
			"requests": object{"cpu": "10m", "memory": plan.Memory / 16},
			"limits":   object{"cpu": fmt.Sprint(millicores, "m"), "memory": plan.Memory},
		},
		"securityContext": object{"allowPrivilegeEscalation": false, "readOnlyRootFilesystem": true, "capabilities": object{"drop": []string{"ALL"}}},
	}
	spec := object{
		"containers": []object{container}, "volumes": volumes, "restartPolicy": "Never", "terminationGracePeriodSeconds": 1,
		"automountServiceAccountToken": false, "enableServiceLinks": false, "hostname": "sandbox",
		"dnsPolicy": "None", "dnsConfig": object{"nameservers": []string{"127.0.0.1"}}, "nodeSelector": object{"kubernetes.io/os": "linux"},
		"securityContext": object{
			"runAsNonRoot": true, "runAsUser": plan.User.UID, "runAsGroup": plan.User.GID, "seccompProfile": object{"type": "RuntimeDefault"},
			"fsGroup": plan.User.GID, "fsGroupChangePolicy": "OnRootMismatch", "sysctls": []object{{"name": lowPorts, "value": "0"}},
		},
	}
	if plan.Runtime != "" {
		spec["runtimeClassName"] = plan.Runtime
	}
	labels := object{managedByLabel: managedBy, volumeClaimLabel: volumeClaim.Name}
	if name != volumeClaim.Name {
		labels[idLabel] = plan.ID
	}
	owner, err := json.Marshal(plan.Owner)
	notes := object{workspaceAnnotation: volumeClaim.Workspace, ownerAnnotation: string(owner), labelAnnotation: plan.Label, pidAnnotation: strconv.Itoa(os.Getpid())}
	return manifest{object{"name": name, "labels": labels, "annotations": notes}, spec, container}, err
}
