package project

import "context"

// A language is one kind of project.
type language struct {
	// markers are patterns for the names of the files that show it.
	markers  []string
	programs []program
	// addRegistries adds the hosts that its packages come from, and the settings that point there.
	addRegistries func(*Proposal, context.Context)
}

// A program is a part of a language's toolchain.
type program struct {
	name string
	// onlyWith holds patterns for the files without which a project does not need the program.
	onlyWith []string
	// optional programs are taken if the user has them, and are not missed.
	optional bool
	// version is the argument that makes it print its version. The default is --version.
	version string
	// locate holds the arguments that make it print its own path, which sees through a version manager's wrapper.
	locate []string
	// proof is a pattern for a path that shows that the folder above bin is the program's installation.
	proof string
	// companions are the programs that come with it, and are granted with it if its whole folder is not.
	companions []string
}

var languages = []language{
	{
		markers: []string{"package.json"}, addRegistries: (*Proposal).addNPM,
		programs: []program{
			{name: "node", locate: []string{"-p", "process.execPath"}, proof: "lib/node_modules"},
			{name: "npm", proof: "package.json"},
			{name: "pnpm", onlyWith: []string{"pnpm-lock.yaml"}, proof: "package.json"},
			{name: "yarn", onlyWith: []string{"yarn.lock"}, proof: "package.json"},
			{name: "bun", onlyWith: []string{"bun.lock", "bun.lockb"}, companions: []string{"bunx"}},
		},
	},
	{
		markers: []string{"pyproject.toml", "requirements*.txt", "setup.py", "Pipfile", "environment.y*ml"}, addRegistries: (*Proposal).addPython,
		programs: []program{
			{name: "python3", locate: []string{"-I", "-c", "import sys; print(sys.executable)"}, proof: "lib/python3*/os.py"},
			{name: "uv", onlyWith: []string{"uv.lock"}, companions: []string{"uvx"}},
			{name: "poetry", onlyWith: []string{"poetry.lock"}, proof: "pyvenv.cfg"},
			{name: "conda", onlyWith: []string{"environment.y*ml"}, optional: true, proof: "conda-meta"},
		},
	},
	{markers: []string{"go.mod"}, addRegistries: (*Proposal).addGo, programs: []program{{name: "go", version: "version", proof: "pkg/tool"}}},
	{markers: []string{"Cargo.toml"}, addRegistries: (*Proposal).addCargo, programs: []program{{
		name: "cargo", proof: "lib/rustlib", companions: []string{"rustup", "rustc", "rustdoc", "rustfmt", "cargo-fmt", "cargo-clippy", "clippy-driver"},
	}}},
	{
		markers: []string{"pom.xml", "build.gradle", "build.gradle.kts"},
		programs: []program{
			{name: "java", version: "-version", proof: "release"},
			{name: "mvn", onlyWith: []string{"pom.xml"}, optional: true, proof: "boot"},
			{name: "gradle", onlyWith: []string{"build.gradle*"}, optional: true, proof: "lib/gradle-*"},
		},
	},
	{markers: []string{"Gemfile"}, programs: []program{{name: "ruby", locate: []string{"-e", "print RbConfig.ruby"}, proof: "lib/ruby"}}},
}
