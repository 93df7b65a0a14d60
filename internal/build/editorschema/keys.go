package editorschema

import (
	"github.com/halter/halter/internal/format/memoryfile"
	"github.com/halter/halter/internal/home/config"
	"github.com/halter/halter/plugins"
)

func oneOf[T ~string](values ...T) object { return object{"enum": values} }

var (
	action     = oneOf(config.Allow, config.Ask, config.Review, config.Deny)
	access     = oneOf(plugins.Read, plugins.Write)
	digest     = object{"type": "string", "pattern": `^sha256:[0-9a-f]{64}$`}
	pluginName = object{"pattern": `^[A-Za-z0-9][A-Za-z0-9_-]{0,39}$`}
	secretName = object{"pattern": `^[A-Za-z_][A-Za-z0-9_]{0,127}$`}
)

// constraints narrow a key, or each item of a list, beyond its Go type.
var constraints = map[string]object{
	"config.Config.format":       {"maximum": 1},
	"config.Config.plugins":      {"propertyNames": pluginName},
	"config.Config.sandboxes":    {"propertyNames": pluginName},
	"config.Config.secrets":      {"propertyNames": secretName},
	"config.Config.exposure":     action,
	"config.Config.revoked":      digest,
	"config.Config.database":     {"type": "string", "pattern": `^postgres(ql)?://`},
	"config.Managed.format":      {"maximum": 1},
	"config.Managed.digests":     digest,
	"config.Managed.revoked":     digest,
	"config.Managed.git":         oneOf(config.GitRead, config.GitCommit, config.GitWrite),
	"config.Managed.reveal":      secretName,
	"config.Model.provider":      oneOf("anthropic", "openai"),
	"config.Model.secret":        secretName,
	"config.Role.write":          oneOf(memoryfile.Team, memoryfile.Skills),
	"config.Rule.action":         action,
	"config.Sandbox.engine":      oneOf(config.EngineNames()...),
	"config.Sandbox.workspace":   access,
	"config.Sandbox.git":         oneOf(config.GitRead, config.GitCommit, config.GitWrite),
	"plugins.Capabilities.allow": oneOf(plugins.AllowShell, plugins.AllowSampling, plugins.AllowDynamicTools),
	"plugins.Files.access":       access,
	"plugins.Manifest.format":    {"maximum": 1},
	"plugins.Manifest.name":      pluginName,
	"plugins.Manifest.state":     oneOf(plugins.StateCall, plugins.StateSession),
	"plugins.Secret.in":          {"type": "string", "pattern": `^(header:.|query:.|body:.|path:/)`},
	"plugins.Secret.name":        secretName,
	"plugins.Setting.type":       oneOf("string", "url", "integer", "number", "boolean"),
}

// descriptions holds the text that an editor shows for each key. A test checks that no key lacks one.
var descriptions = map[string]string{
	"config.Config.memory":           "The memory budget of the whole process. The default is half of the machine's memory, or of the cgroup's.",
	"config.Config.format":           "The version of this file's format.",
	"config.Config.plugins":          "Installed packages by name, as `halter add` writes them.",
	"config.Config.secrets":          "Secrets that halter does not store, by name. Each has one of env, file and command.",
	"config.Config.sandboxes":        "Sandbox profiles by name. Bash uses the one named default.",
	"config.Config.private_networks": "Networks such as 10.20.0.0/16, into which a granted name may resolve.",
	"config.Config.policy":           "Rules about calls. The first that matches decides, and no match allows.",
	"config.Config.exposure":         "What becomes of a request to a host that only * allows, after private data was read. Default: ask.",
	"config.Config.roles":            "Roles by name, beside or in place of member, approver, admin and service.",
	"config.Config.oidc":             "An OpenID Connect issuer whose tokens the HTTP server accepts.",
	"config.Config.audit":            "Settings of the audit trail.",
	"config.Config.trust":            "Who may sign packages and bundles.",
	"config.Config.revoked":          "Digests of packages and fingerprints of keys that are refused.",
	"config.Config.mirrors":          "Maps a registry or a repository prefix to the one that is read in its place.",
	"config.Config.ca_files":         "PEM files of authorities to trust beside the machine's.",
	"config.Config.database":         "A PostgreSQL URL. Default: SQLite, in the home.",
	"config.Config.offline":          "Forbids every contact with a registry.",
	"config.Config.model":            "The model that runs use.",
	"config.Config.runs":             "Settings of runs.",

	"config.Audit.keep": "The age at which records are removed, a day or more. Default: never.",

	"config.Budget.turns":  "The most turns of the model.",
	"config.Budget.tokens": "The most tokens.",
	"config.Budget.time":   "The longest time, without that spent waiting for a person.",

	"config.Claims.user":   "The claim that names the user. Default: sub.",
	"config.Claims.tenant": "The claim that names the tenant.",
	"config.Claims.roles":  "The claim that lists roles or groups. Dots reach into nested claims.",

	"config.Managed.format":  "The version of this file's format.",
	"config.Managed.digests": "Packages that may run. With this or trust, no others may.",
	"config.Managed.trust":   "Signers whose packages may run.",
	"config.Managed.revoked": "Digests of packages and fingerprints of keys that every home refuses.",
	"config.Managed.grants":  "The most that a plugin or a sandbox may be granted.",
	"config.Managed.reveal":  "The only stored secrets whose true values a plugin may be granted. An empty list forbids it.",
	"config.Managed.ports":   "The only ports that a sandbox may show on the host. An empty list forbids it.",
	"config.Managed.ssh":     "The only hosts that a sandbox's git may reach with an SSH key. An empty list forbids it.",
	"config.Managed.git":     "The highest level of git that a sandbox profile may have.",
	"config.Managed.policy":  "Rules that a home's own can only make stricter.",
	"config.Managed.offline": "Forbids every contact with a registry.",

	"config.Model.provider":   "anthropic, or openai for any compatible API.",
	"config.Model.name":       "The model's name at its provider.",
	"config.Model.base_url":   "The API's address. Default: the provider's public one.",
	"config.Model.secret":     "The name of the secret that holds the key, not the key itself.",
	"config.Model.context":    "The tokens that fit in a conversation.",
	"config.Model.max_tokens": "The most tokens in one reply.",

	"config.OIDC.issuer":   "The issuer's URL, as in a token's iss.",
	"config.OIDC.audience": "What a token's aud must hold.",
	"config.OIDC.claims":   "Where a token names its user, tenant and roles.",
	"config.OIDC.tenant":   "Everyone's tenant, where no claim names it.",
	"config.OIDC.role":     "A role that every user of the issuer has.",
	"config.OIDC.role_map": "Maps values of the roles claim to roles.",
	"config.OIDC.scopes":   "The scopes that clients are told to ask for.",

	"config.Plugin.source":      "An OCI reference, a folder, a .wasm file or URL, or std/NAME. After a change, run `halter update NAME`.",
	"config.Plugin.grants":      "All that the plugin may reach. Default: nothing.",
	"config.Plugin.settings":    "Values for the package's settings.",
	"config.Plugin.limits":      "Limits in place of the package's own.",
	"config.Plugin.run_in":      "Where a server runs: wasm, which is the default.",
	"config.Plugin.bin":         "The command to run, if a server's package has several.",
	"config.Plugin.args":        "A server's arguments, which are built into its package.",
	"config.Plugin.headers":     "The headers for a remote server. In a value, {NAME} stands for a secret or a setting.",
	"config.Plugin.listed_with": "The settings and secrets that a server had when its package was built. halter writes this.",
	"config.Plugin.hide":        "Patterns of tools, prompts and resources that are neither listed nor usable.",
	"config.Plugin.prefix":      `Tools are served as PREFIX-TOOL, or bare with "". Default: the plugin's name.`,

	"config.Role.tools":     "Patterns for PLUGIN/TOOL or a built-in's name. Default: none.",
	"config.Role.sandbox":   "The profile that Bash uses.",
	"config.Role.write":     "The shared folders that it may write.",
	"config.Role.approve":   "Lets it decide on the tenant's held calls.",
	"config.Role.audit":     "Lets it read the tenant's audit trail.",
	"config.Role.calls":     "How many calls one user has at once.",
	"config.Role.sandboxes": "How many sandboxes one user has at once.",
	"config.Role.runs":      "How many unfinished runs one user may have.",
	"config.Role.delegate":  "The roles with which it may start runs for the tenant's other users.",

	"config.Rule.tool":   "A pattern for PLUGIN/TOOL or a built-in's name.",
	"config.Rule.role":   "A role that the caller must have.",
	"config.Rule.when":   "A CEL condition that must hold.",
	"config.Rule.action": "allow, deny, ask (the caller confirms) or review (an approver does).",

	"config.Runs.budget":         "What a run may use for one message.",
	"config.Runs.keep":           "How long a run is kept after its end. Default: for good.",
	"config.Runs.keep_workspace": "How long a run's fresh workspace is kept.",

	"config.Sandbox.engine":        "What runs the shell. auto takes Docker or Podman, else bubblewrap.",
	"config.Sandbox.image":         "The container image. Default: a stock one.",
	"config.Sandbox.runtime":       "The engine's runtime, such as runsc for gVisor.",
	"config.Sandbox.hosts":         "What commands may reach: host, host:port, *.domain or *.",
	"config.Sandbox.secrets":       "Secrets whose placeholders commands get as variables.",
	"config.Sandbox.env":           "Variables for commands.",
	"config.Sandbox.workspace":     "Whether commands may change the workspace. Default: write.",
	"config.Sandbox.git":           "What commands may do with a host repository: read it, commit to it, or write all of .git. Default: read.",
	"config.Sandbox.files":         "The host folders that commands see, such as toolchains.",
	"config.Sandbox.ports":         "The ports of the sandbox that show on this machine's loopback.",
	"config.Sandbox.ssh":           "The hosts that git may reach with your SSH key: host or host:port.",
	"config.Sandbox.ssh_key":       "The key file for those hosts. Default: your ssh-agent, and the usual keys in ~/.ssh.",
	"config.Sandbox.memory":        "The most memory, such as 2GiB.",
	"config.Sandbox.cpus":          "The most CPUs.",
	"config.Sandbox.processes":     "The most processes.",
	"config.Sandbox.suspend_after": "The idle time after which its processes are stopped.",
	"config.Sandbox.remove_after":  "The idle time after which it is removed.",
	"config.Sandbox.kubeconfig":    "For the engine kube: the path of a kubeconfig.",
	"config.Sandbox.namespace":     "For the engine kube: the namespace of pods and volumes.",
	"config.Sandbox.storage_class": "For the engine kube: the storage class of workspaces.",
	"config.Sandbox.storage_size":  "For the engine kube: the size of a workspace.",

	"config.Secret.hosts":    "Where the value may be sent.",
	"config.Secret.env":      "A variable of the serving process.",
	"config.Secret.file":     "A file that is read at each use.",
	"config.Secret.command":  "A program and its arguments, run without a shell.",
	"config.Secret.lifetime": "How long the command's output is used. Default: 5m.",

	"config.Trust.for":          "A pattern for REGISTRY/PATH without a tag, or bundles.",
	"config.Trust.key":          "The path of a public key.",
	"config.Trust.identity":     "A keyless signer's identity.",
	"config.Trust.issuer":       "The issuer of that identity.",
	"config.Trust.trusted_root": "The path of Sigstore's trusted root.",

	"plugins.Capabilities.hosts":   "host, host:port, *.domain or *. No port means 80 and 443.",
	"plugins.Capabilities.files":   "Folders to read or write.",
	"plugins.Capabilities.secrets": "Secrets to use without seeing them.",
	"plugins.Capabilities.allow":   "Running commands, asking the client's model, or changing its own tools.",

	"plugins.DeclaredTool.name":        "The tool's name.",
	"plugins.DeclaredTool.description": "What it does, for a model.",
	"plugins.DeclaredTool.input":       "The JSON Schema of its arguments. Default: any object.",
	"plugins.DeclaredTool.export":      "The Extism export to call.",
	"plugins.DeclaredTool.wasi":        "The arguments of a WASI command. {name} fills one.",
	"plugins.DeclaredTool.shell":       "A command for the sandbox. {name} fills one element.",
	"plugins.DeclaredTool.stdin":       "The argument that is the input, raw. Default: all of them, as JSON.",

	"plugins.Files.path":   "A path in /workspace, /memories or /skills, or with from, any.",
	"plugins.Files.access": "What may be done there.",
	"plugins.Files.from":   "A host folder to show at path. Only a person can grant one.",

	"plugins.Limits.timeout":     "The time of one call, such as 30s.",
	"plugins.Limits.memory":      "The memory of one instance, such as 256MiB.",
	"plugins.Limits.output":      "The size of one call's result.",
	"plugins.Limits.log":         "The size of what one call logs.",
	"plugins.Limits.concurrency": "How many calls run at once.",

	"plugins.Manifest.format":       "The version of this file's format.",
	"plugins.Manifest.name":         "Up to 40 letters, digits, - and _.",
	"plugins.Manifest.version":      "The package's own version.",
	"plugins.Manifest.description":  "What the package is for.",
	"plugins.Manifest.wasm":         "A prebuilt module. Default: build the folder's Go, Rust or TypeScript source.",
	"plugins.Manifest.state":        "call: clean memory for every call, the default. session: one instance for each session.",
	"plugins.Manifest.requires":     `The halter that it needs, such as ">=0.1".`,
	"plugins.Manifest.capabilities": `What it asks for. A host may be "{NAME}", the host of that setting.`,
	"plugins.Manifest.settings":     "What a user can set, by name.",
	"plugins.Manifest.limits":       "The limits that it asks for. A user's own win.",
	"plugins.Manifest.image":        "The image of its shell, pinned by digest.",
	"plugins.Manifest.skills":       "Folders of instructions that ship with the tools.",
	"plugins.Manifest.include":      "Files and folders that ship in the package, for its commands to use.",
	"plugins.Manifest.tools":        "Tools that the module does not list itself. Each has one of export, wasi and shell.",

	"plugins.Secret.name":   "The name by which the guest or the command knows it.",
	"plugins.Secret.hosts":  "Narrows the hosts that the secret is bound to.",
	"plugins.Secret.use":    "Another stored secret to use under this name. Only a person can choose it.",
	"plugins.Secret.header": "The header in which it is swapped in. Default: Authorization.",
	"plugins.Secret.query":  "The query key in which it is swapped in.",
	"plugins.Secret.in":     "The places in which it is swapped in: header:NAME, query:KEY, body:FIELD or path:/PREFIX.",
	"plugins.Secret.reveal": "Gives the plugin the true value instead of a placeholder. Only a person can grant that.",

	"plugins.Setting.type":        "What a value must be. Default: string.",
	"plugins.Setting.required":    "Whether a user must set it.",
	"plugins.Setting.default":     "Its value unless a user sets one.",
	"plugins.Setting.enum":        "The values that it may have.",
	"plugins.Setting.description": "What it is for.",
}
