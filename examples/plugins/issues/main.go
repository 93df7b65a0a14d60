// Issues shows an API client: a setting names the server, and a secret signs the requests. It speaks
// to GitHub and to GitHub Enterprise Server.
package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"strconv"
	"strings"

	"github.com/halter/halter/sdk"
)

type repository struct {
	Owner string `json:"owner" min:"1" description:"The user or organisation that owns the repository."`
	Repo  string `json:"repo" min:"1" description:"The repository's name."`
}

type listInput struct {
	repository
	State string `json:"state" enum:"open,closed,all" default:"open" description:"Which issues to list."`
	Page  int    `json:"page" min:"1" default:"1" description:"The page to return, of 30 issues."`
}

type createInput struct {
	repository
	Title string `json:"title" min:"1" description:"One line that sums the issue up."`
	Body  string `json:"body,omitempty" description:"The details, in Markdown."`
}

type issue struct {
	Number int    `json:"number"`
	Title  string `json:"title"`
	State  string `json:"state"`
	URL    string `json:"html_url"`
}

type issueList struct {
	Issues []issue `json:"issues"`
}

func init() {
	sdk.AddTool(sdk.Tool{Name: "list", Description: "List a repository's issues and pull requests, newest first.", ReadOnly: true}, list)
	sdk.AddTool(sdk.Tool{Name: "create", Description: "Open an issue in a repository.", NonDestructive: true}, create)
}

func list(in listInput) (out issueList, err error) {
	query := url.Values{"state": {in.State}, "page": {strconv.Itoa(in.Page)}}
	err = in.send("GET", "/issues?"+query.Encode(), nil, &out.Issues)
	return out, err
}

func create(in createInput) (out issue, err error) {
	body, err := json.Marshal(map[string]string{"title": in.Title, "body": in.Body})
	if err != nil {
		return out, err
	}
	err = in.send("POST", "/issues", body, &out)
	return out, err
}

func (r repository) send(method, path string, body []byte, reply any) error {
	// Escaping leaves dots alone, and ".." would lead to another endpoint.
	if strings.Trim(r.Owner, ".") == "" || strings.Trim(r.Repo, ".") == "" {
		return errors.New("owner and repo must be names")
	}
	token, err := sdk.Secret("GITHUB_TOKEN")
	if err != nil {
		return err
	}
	base := strings.TrimRight(sdk.Setting("base_url"), "/")
	response, err := sdk.Fetch(sdk.Request{
		Method: method,
		URL:    base + "/repos/" + url.PathEscape(r.Owner) + "/" + url.PathEscape(r.Repo) + path,
		Header: map[string]string{"Authorization": "Bearer " + token, "Content-Type": "application/json"},
		Body:   body,
	})
	if err != nil {
		return err
	}
	if response.Status/100 != 2 {
		return fmt.Errorf("the server answered %d: %.500s", response.Status, response.Body)
	}
	if err := json.Unmarshal(response.Body, reply); err != nil {
		return fmt.Errorf("the answer is not GitHub's; check the setting base_url: %w", err)
	}
	return nil
}

func main() {}
