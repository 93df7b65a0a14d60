# The hosts, the secrets and the places of a package's secrets come from reading the version that `read` names.
# A host {NAME} stands for the host in the setting NAME. Under `addresses`, each such setting has the host that the server
# uses without it, or none.
servers:
  # npm
  - name: filesystem
    source: npm:@modelcontextprotocol/server-filesystem
    read: 2026.8.31
    about: Read, write, move and search the files and folders of the workspace.
    args: [/workspace]
    files: [{path: /workspace, access: write}]
  - name: memory
    source: npm:@modelcontextprotocol/server-memory
    read: 2026.8.31
    about: Keep a knowledge graph of entities, relations and observations.
  - name: sequential-thinking
    source: npm:@modelcontextprotocol/server-sequential-thinking
    read: 2026.8.31
    about: Give a model a scratchpad for reasoning in numbered steps.
  - name: github-classic
    source: npm:@modelcontextprotocol/server-github
    read: 2025.4.8
    about: Work with GitHub repositories, issues and pull requests. It is no longer maintained, but needs no container.
    hosts: [api.github.com]
    secrets: [{name: GITHUB_PERSONAL_ACCESS_TOKEN}]
  - name: gitlab
    source: npm:@zereight/mcp-gitlab
    read: 3.5.3
    about: Work with GitLab projects, issues, merge requests and pipelines.
    hosts: ["{GITLAB_API_URL}"]
    addresses: {GITLAB_API_URL: gitlab.com}
    secrets: [{name: GITLAB_PERSONAL_ACCESS_TOKEN, flag: --token, in: ["header:Authorization", "header:Private-Token"]}]
  - name: slack
    source: npm:@modelcontextprotocol/server-slack
    also: [image:docker.io/mcp/slack]
    read: 2025.4.25
    about: Read Slack channels and threads, and post messages and reactions as a bot.
    hosts: [slack.com]
    settings: [SLACK_TEAM_ID]
    secrets: [{name: SLACK_BOT_TOKEN}]
  - name: google-maps
    source: npm:@modelcontextprotocol/server-google-maps
    read: 0.6.2
    about: Geocode addresses, find places and get directions from Google Maps.
    hosts: [maps.googleapis.com]
    secrets: [{name: GOOGLE_MAPS_API_KEY, in: ["query:key"]}]
  - name: postgres-query
    source: npm:@modelcontextprotocol/server-postgres
    read: 0.6.2
    about: Run read-only SQL queries on a PostgreSQL database.
    run_in: sandbox
    args: ["postgresql://localhost/postgres"]
    note: its argument is the database's URL, whose HOST:PORT must be granted; a password goes in the secret PGPASSWORD, which must be revealed
  - name: brave-search
    source: npm:@brave/brave-search-mcp-server
    also: [image:docker.io/mcp/brave-search]
    read: 2.1.4
    about: Search the web, news, images and videos with Brave.
    hosts: [api.search.brave.com]
    secrets: [{name: BRAVE_API_KEY, flag: --brave-api-key, in: ["header:X-Subscription-Token"]}]
  - name: brave-search-classic
    source: npm:@modelcontextprotocol/server-brave-search
    read: 0.6.2
    about: Search the web and local businesses with Brave. It is no longer maintained.
    hosts: [api.search.brave.com]
    secrets: [{name: BRAVE_API_KEY, in: ["header:X-Subscription-Token"]}]
  - name: context7
    source: npm:@upstash/context7-mcp
    also: [image:docker.io/mcp/context7]
    read: 4.7.1
    about: Look up current documentation and code examples for a library.
    hosts: [context7.com]
    secrets: [{name: CONTEXT7_API_KEY, flag: --api-key, optional: true}]
  - name: notion
    source: npm:@notionhq/notion-mcp-server
    also: [image:docker.io/mcp/notion]
    read: 2.5.2
    about: Search, read and edit Notion pages and databases.
    hosts: [api.notion.com]
    secrets: [{name: NOTION_TOKEN}]
  - name: tavily
    source: npm:tavily-mcp
    read: 0.2.22
    about: Search the web, and extract or crawl pages, with Tavily.
    hosts: [api.tavily.com]
    secrets: [{name: TAVILY_API_KEY, in: ["header:Authorization", "body:api_key"]}]
  - name: firecrawl
    source: npm:firecrawl-mcp
    read: 3.26.0
    about: Scrape, crawl and search web sites with Firecrawl.
    hosts: ["{FIRECRAWL_API_URL}"]
    addresses: {FIRECRAWL_API_URL: api.firecrawl.dev}
    secrets: [{name: FIRECRAWL_API_KEY}]
  - name: perplexity
    source: npm:@perplexity-ai/mcp-server
    read: 1.2.1
    about: Search the web and get researched answers from Perplexity.
    hosts: ["{PERPLEXITY_BASE_URL}"]
    addresses: {PERPLEXITY_BASE_URL: api.perplexity.ai}
    secrets: [{name: PERPLEXITY_API_KEY}]
  - name: figma
    source: npm:figma-developer-mcp
    read: 0.13.2
    about: Read the layout and styles of a Figma design.
    args: [--stdio]
    hosts: [api.figma.com]
    secrets: [{name: FIGMA_API_KEY, flag: --figma-api-key, in: ["header:X-Figma-Token"]}]
  - name: sentry
    source: npm:@sentry/mcp-server
    read: 0.39.0
    about: Look into errors, issues and traces in Sentry.
    hosts: [sentry.io, us.sentry.io, de.sentry.io]
    secrets: [{name: SENTRY_ACCESS_TOKEN, flag: --access-token}]
  - name: supabase
    source: npm:@supabase/mcp-server-supabase
    read: 0.13.0
    about: Manage Supabase projects, and query and migrate their PostgreSQL databases.
    args: ["--features=account,database,debugging"] # with the feature docs, it cannot be listed without a network
    hosts: [api.supabase.com]
    secrets: [{name: SUPABASE_ACCESS_TOKEN, flag: --access-token}]
  - name: airtable
    source: npm:airtable-mcp-server
    read: 1.14.0
    about: Read and write the tables and records of Airtable bases.
    hosts: [api.airtable.com, content.airtable.com]
    secrets: [{name: AIRTABLE_API_KEY}]
  - name: hubspot
    source: npm:@hubspot/mcp-server
    read: 0.4.0
    about: Work with the contacts, companies and deals of the HubSpot CRM.
    hosts: [api.hubspot.com]
    secrets: [{name: PRIVATE_APP_ACCESS_TOKEN}, {name: HUBSPOT_ACCESS_TOKEN, optional: true}]
  - name: linear
    source: npm:@tacticlaunch/mcp-linear
    read: 1.4.3
    about: Work with Linear issues, projects and cycles, using an API key.
    hosts: [api.linear.app]
    secrets: [{name: LINEAR_API_TOKEN, flag: --token}, {name: LINEAR_API_KEY, optional: true}]
  - name: trello
    source: npm:@delorenj/mcp-server-trello
    read: 1.8.1
    about: Work with Trello boards, lists and cards.
    hosts: [api.trello.com]
    secrets: [{name: TRELLO_API_KEY, in: ["query:key"]}, {name: TRELLO_TOKEN, in: ["query:token"]}]
  - name: resend
    source: npm:resend-mcp
    read: 2.22.0
    about: Send email, and manage contacts and domains, with Resend.
    hosts: [api.resend.com]
    secrets: [{name: RESEND_API_KEY, flag: --key}]
  - name: circleci
    source: npm:@circleci/mcp-server-circleci
    also: [image:docker.io/circleci/mcp-server-circleci]
    read: 0.20.0
    about: Read the logs and test results of CircleCI builds, and run pipelines.
    hosts: [circleci.com, api.circleci.com]
    secrets: [{name: CIRCLECI_TOKEN, in: ["header:Circle-Token"]}]
  - name: square
    source: npm:square-mcp-server
    read: 0.1.2
    about: Work with Square payments, orders, customers and catalogs.
    args: [start]
    hosts: [connect.squareup.com, connect.squareupsandbox.com]
    secrets: [{name: ACCESS_TOKEN}]
  - name: chart
    source: npm:@antv/mcp-server-chart
    read: 0.9.10
    about: Draw charts and diagrams. It sends the data to AntV's service, which makes the picture.
    hosts: ["{VIS_REQUEST_SERVER}"]
    addresses: {VIS_REQUEST_SERVER: antv-studio.alipay.com}
  - name: searxng
    source: npm:mcp-searxng
    read: 2.4.0
    about: Search the web through your own SearXNG instance.
    hosts: ["{SEARXNG_URL}"]
    settings: [SEARXNG_URL]
  - name: playwright-npm
    source: npm:@playwright/mcp
    read: 0.0.86
    about: Drive a browser that the sandbox already has. The image of the same server brings its own.
    run_in: sandbox
    args: [--headless]
    hosts: ["*"]
    note: it brings no browser; give it the arguments --headless --no-sandbox --executable-path PATH for one that the sandbox has, or use image:mcr.microsoft.com/playwright/mcp

  # PyPI
  - name: web-fetch
    source: pypi:mcp-server-fetch
    also: [image:docker.io/mcp/fetch]
    read: 2026.10.24
    about: Fetch a web page and turn it into Markdown.
    # In a sandbox every name resolves to loopback, which the server would refuse. halter checks the true address.
    flags: [--allow-private-ips]
    hosts: ["*"]
  - name: git-server
    source: pypi:mcp-server-git
    read: 2026.10.19
    about: Read the status, diffs and log of a Git repository.
    folder_flags: [--repository, -r]
    files: [{path: /workspace, access: read}]
  - name: time-server
    source: pypi:mcp-server-time
    read: 2026.10.19
    about: Tell the time, and convert it between time zones.
  - name: duckduckgo
    source: pypi:duckduckgo-mcp-server
    read: 0.7.0
    about: Search the web with DuckDuckGo, without a key.
    hosts: [html.duckduckgo.com]
  - name: wikipedia
    source: pypi:wikipedia-mcp
    read: 2.0.1
    about: Search Wikipedia and read its articles.
    hosts: ["*.wikipedia.org"]
  - name: aws-docs
    source: pypi:awslabs.aws-documentation-mcp-server
    also: [image:docker.io/mcp/aws-documentation]
    read: 1.2.3
    about: Search and read the documentation of Amazon Web Services.
    hosts: [docs.aws.amazon.com, proxy.search.docs.aws.com, api.contentrecs.docs.aws.com]
  - name: atlassian
    source: pypi:mcp-atlassian
    also: [image:ghcr.io/sooperset/mcp-atlassian]
    read: 0.23.1
    about: Work with Jira issues and Confluence pages, using an API token.
    hosts: ["{JIRA_URL}", "{CONFLUENCE_URL}"]
    settings: [JIRA_URL, JIRA_USERNAME]
    secrets:
      - {name: JIRA_API_TOKEN, flag: --jira-token, hosts: ["{JIRA_URL}"]}
      - {name: JIRA_PERSONAL_TOKEN, flag: --jira-personal-token, hosts: ["{JIRA_URL}"], optional: true}
      - {name: CONFLUENCE_API_TOKEN, flag: --confluence-token, hosts: ["{CONFLUENCE_URL}"], optional: true}
      - {name: CONFLUENCE_PERSONAL_TOKEN, flag: --confluence-personal-token, hosts: ["{CONFLUENCE_URL}"], optional: true}

  # Images
  - name: github
    source: image:ghcr.io/github/github-mcp-server
    about: GitHub's own server for repositories, issues, pull requests and Actions.
    hosts: [api.github.com, uploads.github.com, raw.githubusercontent.com]
    secrets: [{name: GITHUB_PERSONAL_ACCESS_TOKEN}]
  - name: grafana
    source: image:docker.io/grafana/mcp-grafana
    also: [image:docker.io/mcp/grafana, pypi:mcp-grafana]
    about: Search Grafana dashboards, query their data sources, and manage alerts.
    args: [--transport=stdio]
    hosts: ["{GRAFANA_URL}"]
    settings: [GRAFANA_URL]
    secrets: [{name: GRAFANA_SERVICE_ACCOUNT_TOKEN}, {name: GRAFANA_API_KEY, optional: true}]
  - name: terraform
    source: image:docker.io/hashicorp/terraform-mcp-server
    read: 1.2.0
    about: Look up Terraform providers and modules, and manage HCP Terraform workspaces.
    hosts: [registry.terraform.io, "{TFE_ADDRESS}"]
    addresses: {TFE_ADDRESS: app.terraform.io}
    secrets: [{name: TFE_TOKEN, hosts: ["{TFE_ADDRESS}"], optional: true}]
  - name: playwright
    source: image:mcr.microsoft.com/playwright/mcp
    about: Drive a headless Chromium browser to open, click through and test web pages.
    hosts: ["*"]

  # Remote servers. Each asks for its own address, as every remote server does.
  - name: context7-remote
    source: remote:https://mcp.context7.com/mcp
    about: Look up current documentation and code examples for a library, as a hosted service.
  - name: exa
    source: remote:https://mcp.exa.ai/mcp
    about: Search the web and code with Exa.
  - name: microsoft-learn
    source: remote:https://learn.microsoft.com/api/mcp
    about: Search the documentation of Microsoft, Azure and .NET.
  - name: cloudflare-docs
    source: remote:https://docs.mcp.cloudflare.com/mcp
    about: Search the documentation of Cloudflare.
  - name: linear-remote
    source: remote:https://mcp.linear.app/mcp
    about: Linear's own server for issues and projects. You log in with your account.
  - name: notion-remote
    source: remote:https://mcp.notion.com/mcp
    about: Notion's hosted server for pages and databases. You log in with your account.
  - name: sentry-remote
    source: remote:https://mcp.sentry.dev/mcp
    about: Sentry's hosted server for errors, issues and traces. You log in with your account.
  - name: stripe
    source: remote:https://mcp.stripe.com
    about: Work with Stripe payments, customers and invoices. You log in with your account.
  - name: todoist
    source: remote:https://ai.todoist.net/mcp
    about: Manage Todoist tasks and projects. You log in with your account.
