package console

import (
	"fmt"
	"net/http"
	"sync"

	esbuild "github.com/evanw/esbuild/pkg/api"
	"github.com/labstack/echo/v4"
)

// script serves a TypeScript file under scripts as JavaScript, which it compiles at the first request.
func script(name string) echo.HandlerFunc {
	compile := sync.OnceValues(func() ([]byte, error) {
		source, err := files.ReadFile("scripts/" + name + ".ts")
		result := esbuild.Transform(string(source), esbuild.TransformOptions{Loader: esbuild.LoaderTS, Target: esbuild.ES2022})
		if len(result.Errors) > 0 {
			err = fmt.Errorf("%s.ts: %s", name, result.Errors[0].Text)
		}
		return result.Code, err
	})
	return func(c echo.Context) error {
		code, err := compile()
		if err != nil {
			return err
		}
		return c.Blob(http.StatusOK, "text/javascript; charset=utf-8", code)
	}
}
