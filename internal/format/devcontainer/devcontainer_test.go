package devcontainer

import (
	"reflect"
	"slices"
	"strings"
	"testing"
)

const full = `// A comment.
{
	"name": "Shop",
	"build": {
		"dockerfile": "Dockerfile", "context": "${localWorkspaceFolder}", "target": "dev", "options": ["--network=host"],
		"args": {"NODE": 22, "NAME": "${localWorkspaceFolderBasename}", "TZ": "${localEnv:TZ:UTC}", "TOKEN": "${localEnv:TOKEN}"},
	},
	"mounts": ["source=/,target=/host,type=bind"], "runArgs": ["--privileged"], "privileged": true, /* all refused */
	"initializeCommand": "id", "postCreateCommand": "id", "features": {"x": {}},
	"forwardPorts": [3000, "localhost:3001", "db:5432"],
}`

func TestOnlyTheImageIsRead(t *testing.T) {
	t.Setenv("TOKEN", "secret")
	t.Setenv("TZ", "secret")
	for text, want := range map[string]File{
		full: {
			Dockerfile: "Dockerfile", Context: "/src/shop", Target: "dev", Args: map[string]string{"NODE": "22", "NAME": "shop", "TZ": "UTC"},
			Ignored: []string{"${localEnv:TOKEN}", "${localEnv:TZ}", "build.options", "features", "initializeCommand", "mounts", "postCreateCommand", "privileged", "runArgs"},
		},
		`{"image": "a:1", "remoteUser": "me"}`: {Image: "a:1", Context: ".", Args: map[string]string{}, Ignored: []string{"remoteUser"}},
		`{"dockerFile": "D", "context": ".."}`: {Dockerfile: "D", Context: "..", Args: map[string]string{}},
	} {
		if got, err := Parse(text, "/src/shop"); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("got %+v, %v\nwant %+v", got, err, want)
		}
	}
	if got := Ports(full); !slices.Equal(got, []int{3000, 3001}) {
		t.Errorf("the ports are %v", got)
	}
}

func TestAMistakeIsNamed(t *testing.T) {
	for text, want := range map[string]string{
		"{\n  image: 1}":                    "line 2",
		`[]`:                                "not a JSON object",
		`{"name": "a"}`:                     "neither image nor",
		`{"image": ["a"]}`:                  "image is not a string",
		`{"build": "Dockerfile"}`:           "build is not an object",
		`{"image": "${localEnv:IMAGE}"}`:    "fills in no variable",
		`{"dockerComposeFile": "all.yaml"}`: "Docker Compose",
	} {
		if _, err := Parse(text, "/src"); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", text, err, want)
		}
	}
}

func FuzzParse(f *testing.F) {
	f.Add(full)
	f.Add(`{"image": "${}${a:b:c:d}"}`)
	f.Fuzz(func(t *testing.T, text string) {
		Ports(text)
		if file, err := Parse(text, "/src"); err == nil && (file.Image == "") == (file.Dockerfile == "") {
			t.Errorf("%+v needs exactly one of an image and a Dockerfile", file)
		}
	})
}
