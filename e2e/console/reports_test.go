package console_test

import (
	"fmt"
	"net/http"
	"strings"

	"github.com/chromedp/chromedp"

	"github.com/halter/halter/internal/test/testenv"
)

// reports fills the pages that report on a team's work, and looks at them.
func reports(m team) {
	const hookKey = "the-key-of-the-hook"
	secret := m.command(m.t, "secret", "set", "HOOK_KEY")
	secret.Stdin = strings.NewReader(hookKey)
	testenv.Output(m.t, secret)
	m.configure(m.t, "\npolicy:", fmt.Sprintf(`
audit: {record: arguments}
prices: {scripted: {input: 3, output: 15}}
triggers:
  update-dependencies: {schedule: "30 3 1 1,7 *", timezone: America/Los_Angeles, task: Update the dependencies., user: release-bot, tenant: %s}
  fix-failed-builds: {secret: HOOK_KEY, task: Find out why the build failed., user: oidc+release-manager@example.com, tenant: %[1]s}
policy:`, m.tenant))
	boss := m.person("boss", "release-manager")
	boss.until("the webhook takes a delivery", func() bool {
		delivery, err := http.NewRequest(http.MethodPost, m.replicas[0].address.Load().String()+"/hooks/fix-failed-builds", strings.NewReader(`{"status": "failed"}`))
		testenv.Must(m.t, err)
		delivery.Header.Set("Content-Type", "application/json")
		delivery.Header.Set("X-Gitlab-Token", hookKey)
		response, err := http.DefaultClient.Do(delivery)
		testenv.Must(m.t, err)
		defer response.Body.Close()
		return response.StatusCode == http.StatusAccepted
	})
	boss.start("Count the release, and note how to deploy it.\n" + `lab-count {"name": "release-2.4"}` + "\n" + `Read {"file_path": "/memories/user/missing.md"}` +
		write("how-to-deploy.md", "# Deploying\n\nRun the tests, tag the release, and then watch https://status.example.com/services/checkout/deployments for ten minutes.\n"))
	boss.sees("#status", "finished")

	boss.until("the last call is recorded", func() bool { boss.visit("/audit"); return strings.Contains(boss.text("table"), "# Deploying") })
	boss.sees("table pre", `arguments {"name":"release-2.4"}`, "sent POST "+strings.TrimPrefix(m.services, "http://")+" /open")
	boss.look("audit-arguments")
	for _, by := range [][2]string{{"user", "release-manager"}, {"trigger", "fix-failed-builds"}, {"run", "fix-failed-builds"}} {
		boss.until("the cost by "+by[0], func() bool { boss.visit("/cost?by=" + by[0]); return strings.Contains(boss.text("table"), by[1]) })
		boss.lacks("table", "without a price")
		boss.look("cost-by-" + by[0])
	}
	boss.visit("/triggers")
	boss.sees("table", "/hooks/fix-failed-builds", "30 3 1 1,7 *", "America/Los_Angeles", "release-bot")
	boss.look("triggers")
	boss.visit("/memories")
	boss.sees("table", "how-to-deploy.md")
	boss.look("memories")
	boss.visit("/runs/no-such-run")
	boss.sees(".problem", "no-such-run")
	boss.look("failure-signed-in")

	boss.do(chromedp.EmulateViewport(375, 800))
	boss.is("the number of lines that the name in the header takes", boss.ask("new Set([...document.querySelector('.caller strong').getClientRects()].map(r => r.top)).size"), "1")
	boss.is("whether that name is cut short", boss.ask("(p => p.scrollWidth > p.clientWidth)(document.querySelector('.caller p'))"), "false")
}
