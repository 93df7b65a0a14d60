module github.com/halter/halter/sdk

go 1.26
