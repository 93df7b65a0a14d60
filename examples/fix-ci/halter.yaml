# When CI fails on the default branch, a run fixes it and asks to open a pull request. See README.md.
model: {provider: anthropic, name: MODEL_NAME, secret: MODEL_KEY}

triggers:
  fix-ci:
    secret: HOOK_KEY
    # Only a push to the default branch counts. So neither a fork nor the run's own branch can start a run.
    when: >-
      payload.action == "completed" &&
      payload.workflow_run.conclusion == "failure" &&
      payload.workflow_run.event == "push" &&
      payload.workflow_run.head_branch == payload.repository.default_branch
    user: ci
    roles: [fixer]
    budget: {turns: 100, time: 1h}
    runs: 2
    task: |
      Fix the failed build.

      1. Clone the payload's repository.clone_url, and check out workflow_run.head_sha.
      2. Read the clone's AGENTS.md or CLAUDE.md, if it has one, and follow it. Also read the skills that fit this work:
         they are the SKILL.md files under .agents/skills, .claude/skills and .github/skills.
      3. Run the project's tests, find the cause of the failure, and fix it. Do not weaken a test.
      4. When the tests pass, commit to the branch fix-ci/ID, where ID is workflow_run.id, and push it.
      5. Open a pull request for that branch, unless one is open already. Say what was wrong and how you tested the fix.

      If the outcome of a step is unknown, check what it did before you repeat it.
      If you cannot fix the build, push nothing, and answer with what you found.

roles:
  fixer:
    tools: [Bash, Read, Write, Edit, Glob, Grep, "github/*"]
    sandbox: fixer
    runs: 2
    daily: {tokens: 20_000_000}

sandboxes:
  fixer:
    # Add the registries that your tests need. Leave the API's host out, or a command could open the pull request itself.
    hosts: [github.com]
    secrets: [{name: GIT_TOKEN, hosts: [github.com]}]
    env:
      GIT_AUTHOR_NAME: CI fixer
      GIT_AUTHOR_EMAIL: ci@example.com
      GIT_COMMITTER_NAME: CI fixer
      GIT_COMMITTER_EMAIL: ci@example.com

policy:
  - {tool: github/open_pull_request, action: review}
