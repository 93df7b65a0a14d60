"""Installs a requirement from an index into /package, and describes the result in .install/tree.json.

It runs in a sandbox, as: python3 -c THIS INDEX REQUIREMENT
"""

import csv
import json
import os
import re
import site
import subprocess
import sys
from pathlib import Path
from typing import Any

if sys.version_info < (3, 10):  # noqa: UP036 (The sandbox may have any Python.)
    sys.exit("halter needs a different Python: 3.10 or later")

index, requirement = sys.argv[1:]
top, packages = Path(site.getuserbase()), Path(site.getusersitepackages())
scratch, commands = top / ".install", top / "bin"


def normal(name: str) -> str:
    return re.sub(r"[-_.]+", "-", name).lower()


def run_pip() -> Any:
    """Returns pip's report of each package that it installed."""
    (scratch / "tmp").mkdir()
    wheel, report = scratch / "pip.whl", scratch / "report.json"
    pip = [str(wheel / "pip")] if wheel.exists() else ["-m", "pip"]
    env = {name: value for name, value in os.environ.items() if not name.startswith("PIP_")}
    env.update(PIP_CONFIG_FILE=os.devnull, PIP_ROOT_USER_ACTION="ignore", TMPDIR=str(scratch / "tmp"))
    options = "--quiet --no-input --no-color --no-compile --no-cache-dir --no-warn-conflicts --disable-pip-version-check --timeout 180"
    paths = ["--target", str(packages), "--report", str(report), "--constraint", str(scratch / "constraints.txt")]
    if subprocess.call([sys.executable, *pip, "install", *options.split(), *paths, "--index-url", index, requirement], env=env):
        sys.exit(1)
    return json.loads(report.read_text("utf-8"))["install"]


def move_commands() -> dict[str, bool]:
    """Moves the commands to /package/bin, and returns for each whether Python runs it."""
    if not (packages / "bin").is_dir():
        return {}
    (packages / "bin").rename(commands)
    scripts = {}
    for command in filter(Path.is_file, commands.iterdir()):
        first, _, rest = command.read_bytes().partition(b"\n")
        scripts[command.name] = first.startswith(b"#!") and b"python" in first
        if scripts[command.name]:
            command.write_bytes(b"#!/usr/bin/env python3\n" + rest)
    return scripts


def hide_node() -> None:
    """Hides Node.js from a package that would run npm install in its own folder, which must fail. It then does without."""
    for project in packages.rglob("package.json"):
        has_needs = b'"dependencies"' in project.read_bytes() and not project.with_name("node_modules").exists()
        if has_needs and "node_modules" not in project.parts and not (commands / "node").exists():
            commands.mkdir(exist_ok=True)
            (commands / "node").write_text("#!/bin/sh\necho 'halter hides Node.js, since the npm packages of this server are not installed' >&2\nexit 127\n")
            (commands / "node").chmod(0o755)


def read_records() -> dict[str, list[str]]:
    """Returns the files of each package. It drops the commands from the records, whose hashes depend on Python's path."""
    files = {}
    for record in packages.glob("*.dist-info/RECORD"):
        lines = record.read_text("utf-8").splitlines()
        files[normal(record.parent.name.split("-")[0])] = [row[0] for row in csv.reader(lines) if row]
        record.write_text("".join(line + "\n" for line in lines if not line.startswith("../")), "utf-8")
    return files


def compile_bytecode() -> None:
    """Compiles in one new process with a fixed seed, since the bytes depend on what the process did before."""
    command = [sys.executable, "-S", "-m", "compileall", "-qq", "--invalidation-mode", "unchecked-hash", str(packages)]
    # Some packages hold files that are not valid Python, such as templates.
    subprocess.call(command, env={**os.environ, "PYTHONHASHSEED": "0"}, cwd="/", stderr=subprocess.DEVNULL)


def is_source(name: str) -> bool:
    """Leaves out tests, which mention hosts that the server never uses."""
    return name.endswith(".py") and not name.startswith("../") and not re.search(r"(^|/)(tests?/|test_)", name)


def license_of(metadata: dict[str, Any]) -> str:
    text = metadata.get("license", "").strip()
    classified = [c.split(" :: ")[-1] for c in metadata.get("classifier", []) if c.startswith("License :: ")]
    is_name = len(text) <= 60 and "\n" not in text and text != "UNKNOWN"  # Some packages put the whole text here.
    return metadata.get("license_expression") or is_name and text or ", ".join(classified)


def describe(item: dict[str, Any]) -> dict[str, str]:
    metadata, archive = item["metadata"], item["download_info"].get("archive_info", {})
    digest = archive.get("hashes", {}).get("sha256") or archive.get("hash", "").partition("sha256=")[2]
    return {"name": normal(metadata["name"]), "version": metadata["version"], "integrity": "sha256:" + digest, "license": license_of(metadata)[:200]}


def origin_of(metadata: dict[str, Any]) -> dict[str, str]:
    links = {normal(label.strip()): url.strip() for label, _, url in (link.partition(",") for link in metadata.get("project_url", []))}
    repository = next((links[label] for label in ("source", "source code", "source-code", "repository", "code", "github") if label in links), "")
    return {"repository": repository, "author": metadata.get("author") or metadata.get("author_email", "")}


installed = run_pip()
root = next(item["metadata"] for item in installed if item["requested"])
scripts = move_commands()
hide_node()
own = read_records().get(normal(root["name"]), [])
compile_bytecode()
tree = {
    "packages": sorted(map(describe, installed), key=lambda package: package["name"]),
    "origin": origin_of(root),
    "summary": root.get("summary", ""),
    "sources": [str((packages / name).relative_to(top)) for name in own if is_source(name)],
    "commands": sorted(Path(name).name for name in own if name.startswith("../") and Path(name).name in scripts),
    "scripts": scripts,
}
(scratch / "tree.json").write_text(json.dumps(tree), "utf-8")
