package integrations

import (
	"net/http"

	"github.com/labstack/echo/v5"
)

// ForEcho adapts net/http middleware. Handlers find what it has put in the context
// through c.Request().Context().
//
// Under echo.WrapMiddleware, a handler's error becomes an answer only after the
// middleware has returned, so idempotency stores and replays an empty 200 for it. Here
// the error is answered inside. It is still returned, for loggers, so an HTTPErrorHandler
// of your own must skip a committed response, as the default one does.
func ForEcho(middleware func(http.Handler) http.Handler) echo.MiddlewareFunc {
	return func(next echo.HandlerFunc) echo.HandlerFunc {
		return func(c *echo.Context) (err error) {
			outer := c.Response()
			defer c.SetResponse(outer) // after a panic too, for echo's Recover
			middleware(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				c.SetRequest(r)
				c.SetResponse(echo.NewResponse(w, c.Logger()))
				if err = next(c); err != nil {
					c.Echo().HTTPErrorHandler(c, err)
				}
			})).ServeHTTP(outer, c.Request())
			return err
		}
	}
}
