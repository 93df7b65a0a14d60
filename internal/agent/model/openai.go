package model

import (
	"bytes"
	"encoding/base64"
	"net/http"
)

const (
	openAIName = "openai"
	openAIHost = "api.openai.com"
)

// postOpenAI does not use the SDK's client. That client is in the root package, whose init functions keep the types of
// every service in the binary. They would add 20 MB, and over a millisecond to each start.
func postOpenAI(x *exchange, path string, body []byte) (*http.Response, error) {
	request, err := http.NewRequestWithContext(x.ctx, http.MethodPost, x.client.base.JoinPath(path).String(), bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	request.Header.Set("Content-Type", "application/json")
	request.Header.Set("User-Agent", "halter")
	if x.key != "" {
		request.Header.Set("Authorization", "Bearer "+x.key)
	}
	return x.Do(request)
}

func dataURL(image Part) string {
	return "data:" + image.MIMEType + ";base64," + base64.StdEncoding.EncodeToString(image.Data)
}

// failedResult begins the result of a call that failed, since OpenAI's formats have no flag for that.
const failedResult = "Error: "
