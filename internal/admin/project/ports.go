package project

import (
	"maps"
	"slices"
	"strconv"

	"github.com/halter/halter/internal/format/devcontainer"
	"github.com/halter/halter/internal/format/lazyregexp"
	"github.com/halter/halter/internal/home/config"
)

var (
	portInCommand = lazyregexp.New(`(?:--port[ =]|\bPORT ?[=:] ?["']?|(?:next (?:dev|start)|serve|http-server) -p |(?:runserver|http\.server) (?:[\w.]+:)?)(\d{2,5})\b`)
	portInGo      = lazyregexp.New(`(?:ListenAndServe\(|Listen\("tcp", |Addr: +|\.Run\(|\.Start\()"[\w.]*:(\d{2,5})"`)
	// frameworks match the dependencies and commands whose dev servers have a port by default.
	frameworks = map[int]*lazyregexp.Regexp{
		3000: lazyregexp.New(`"(?:next|nuxt|react-scripts|express|fastify|@nestjs/core)"\s*:`),
		4200: lazyregexp.New(`"@angular/cli"\s*:`),
		4321: lazyregexp.New(`"astro"\s*:`),
		5000: lazyregexp.New(`(?mi)(?:^|["'])flask(?:[\s"'<>=~\[]|$)`),
		5173: lazyregexp.New(`"(?:dev|start|serve)"\s*:\s*"[^"]*\bvite\b`),
		8000: lazyregexp.New(`(?mi)(?:^|["'])(?:django|fastapi|uvicorn)(?:[\s"'<>=~\[]|$)`),
	}
)

// isDevPort reports whether dev servers customarily use a port. On any other, a command could pose as a service that the
// user's programs send passwords to, such as a database that is not running.
func isDevPort(port int) bool {
	return slices.Contains([]int{30, 40, 50, 80}, port/100) || port >= 5173 && port < 5200 || port == 4173 || port == 4200 || port == 4321
}

func (p *Proposal) reachesLocally(port int) bool {
	return slices.ContainsFunc([]string{"localhost:", "127.0.0.1:", "[::1]:"}, func(host string) bool { return p.reaches(host + strconv.Itoa(port)) })
}

// addPorts shows the project's dev servers to the host.
func (p *Proposal) addPorts() {
	var seen []int
	add := func(port int, file string) {
		if slices.Contains(p.profile.Ports, port) || port < 1024 || port > 65535 || slices.Contains(seen, port) || len(seen) == maxNamed {
			return
		} else if seen = append(seen, port); p.reachesLocally(port) {
			p.note("the port %d in %s is not shown, since the profile is granted a server of this machine there", port, file)
		} else if !isDevPort(port) {
			p.note("%s in the project names the port %d; to show it on this machine: halter grant --sandbox %s --port %d", file, port, p.Name, port)
		} else if len(p.profile.Ports) < maxNamed && p.widen(func(s *config.Sandbox) { s.Ports = append(s.Ports, port) }) {
			p.explain("port", strconv.Itoa(port), "a dev server, going by "+file)
		}
	}
	search := func(pattern *lazyregexp.Regexp, files ...string) {
		for _, file := range p.files.named(files...) {
			for _, match := range pattern.FindAllStringSubmatch(p.files.text(file), 100) {
				port, _ := strconv.Atoi(match[1])
				add(port, file)
			}
		}
	}
	for _, file := range p.files.named("devcontainer.json", ".devcontainer.json") {
		for _, port := range devcontainer.Ports(p.files.text(file)) {
			add(port, file)
		}
	}
	search(portInCommand, append([]string{"package.json", "Makefile", "Procfile*", "[jJ]ustfile"}, envFiles...)...)
	search(portInGo, "main.go", "server.go")
	for _, file := range p.files.named("package.json", "pyproject.toml", "requirements*.txt", "Pipfile") {
		text := p.files.text(file)
		for _, port := range slices.Sorted(maps.Keys(frameworks)) {
			if frameworks[port].MatchString(text) {
				add(port, file)
			}
		}
	}
}
