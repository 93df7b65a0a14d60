package launcher

import (
	"cmp"
	"errors"
	"strings"

	"github.com/halter/halter/internal/format/lazyregexp"
	"github.com/halter/halter/internal/message/hint"
)

// Every flag of docker run takes a value, except these.
var dockerFlags = grammar{
	switches: "-i --interactive -t --tty -d --detach --rm --init -q --quiet --read-only --privileged -P --publish-all --sig-proxy " +
		"--no-healthcheck --oom-kill-disable --disable-content-trust --use-api-socket --replace",
	othersAreValued: true,
}

var (
	imageName = lazyregexp.New(`^[a-zA-Z0-9][\w.-]*(:\d+)?(/[\w.-]+)*(:\w[\w.-]*)?(@sha256:[0-9a-f]{64})?$`)
	// A volume is FROM:AT[:OPTIONS], where FROM may begin with a Windows drive.
	volume = lazyregexp.New(`^((?:[A-Za-z]:[\\/])?[^:]+):(/[^:]*)(?::(.*))?$`)
)

// dockerRun turns the flags of docker run into variables and mounts. No flag is passed on to an engine.
func (c *Command) dockerRun(args []string) error {
	flags, rest, err := dockerFlags.read(args)
	if err != nil {
		return err
	} else if len(rest) == 0 || !imageName.MatchString(rest[0]) {
		return errors.New("its command names no image")
	}
	for _, word := range args[:len(args)-len(rest)] {
		if word == "--privileged" || word == "--use-api-socket" {
			c.note("Docker's flag %s is left out, since a sandbox never has that access", word)
		}
	}
	for _, f := range flags {
		switch f.name {
		case "-e", "--env":
			c.Env = append(c.Env, f.value)
		case "--env-file":
			c.EnvFiles = append(c.EnvFiles, f.value)
		case "-v", "--volume":
			if parts := volume.FindStringSubmatch(f.value); parts != nil {
				c.Mounts = append(c.Mounts, Mount{parts[1], parts[2], lists(strings.ReplaceAll(parts[3], ",", " "), "ro")})
			} else {
				c.note("a volume that has no source is left out")
			}
		case "--mount":
			c.mount(f.value)
		case "--entrypoint":
			return hint.With(errors.New("it replaces the image's entry point"), "build an image that has the entry point that you want")
		case "--name", "--pull", "--platform", "-l", "--label", "-a", "--attach", "--log-driver", "--restart", "--stop-timeout":
		case "--network", "--net", "--add-host", "--dns":
			c.note("Docker's flag %s is left out; the server reaches only the hosts that are granted", f.name)
		default:
			c.note("Docker's flag %s is left out", shown(f.name))
		}
	}
	c.Source, c.Args = "image:"+rest[0], rest[1:]
	return nil
}

func (c *Command) mount(text string) {
	fields := map[string]string{}
	for field := range strings.SplitSeq(text, ",") {
		key, value, hasValue := strings.Cut(field, "=")
		if !hasValue {
			value = "true"
		}
		fields[strings.ToLower(strings.TrimSpace(key))] = value
	}
	m := Mount{From: cmp.Or(fields["src"], fields["source"]), At: cmp.Or(fields["dst"], fields["destination"], fields["target"])}
	m.ReadOnly = !lists("false 0", strings.ToLower(cmp.Or(fields["ro"], fields["readonly"], "false")))
	if m.From == "" || !strings.HasPrefix(m.At, "/") {
		c.note("a volume that has no source is left out")
		return
	}
	c.Mounts = append(c.Mounts, m)
}
