package outside_test

import (
	"errors"
	"fmt"
	"go/ast"
	"go/importer"
	"go/parser"
	"go/token"
	"go/types"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

// givenToAll and given declare what a page's snippets take to be the reader's own.
const givenToAll = `
	var ctx context.Context
	var rdb redis.UniversalClient
	var w http.ResponseWriter
	var r *http.Request
	var mux *http.ServeMux
	var api, orders, placeOrder, productList http.Handler
	var id, userID, orderID, amount, typed, text, query string
	type Product struct{}`

var given = map[string]string{
	"authcode.md": `var secret []byte; var gateway interface{ Send(ctx context.Context, to, text string) error }`,
	"bloom.md":    `var productIDs iter.Seq2[string, error]`,
	"cache.md": `var price int; var db interface {
		Product(context.Context, string) (Product, error)
		SetPrice(context.Context, string, int) error }`,
	"cron.md":       `var bill func(context.Context, time.Time) error`,
	"console.md":    `var queue delayqueue.Inspector; var operatorOf func(*http.Request) (console.Operator, error)`,
	"delayqueue.md": `var db *sql.DB`,
	"flashsale.md": `var start, end time.Time; var formID string
		var ordersOf func(string) func(context.Context) ([]flashsale.Request, error)
		var writeOrder func(context.Context, flashsale.Reservation) error`,
	"hotsearch.md": `var filter sensitive.Matcher`,
	"idempotency.md": `var signedIn func(http.Handler) http.Handler
		var gateway interface{ Charge(ctx context.Context, order, amount string) ([]byte, error) }`,
	"jwtauth.md":    `var saved []byte`,
	"liveconfig.md": `type Plans struct{ Free struct{ PerDay int } }; var builtIn Plans; var check func(Plans) error`,
	"lock.md":       `var send func(context.Context, int, int64) error; var sweep func(context.Context) error`,
	"oauthlogin.md": `var auth *jwtauth.Auth; var clientID, secret string
		var findOrCreate func(context.Context, string, string) (string, error); var link func(context.Context, string, string, string) error`,
	"outbox.md":   `var db *sql.DB; var queue delayqueue.Queue`,
	"passhash.md": `var password string; var user struct{ Hash string }`,
	"push.md":     `var signedIn func(http.Handler) http.Handler`,
	"recipes.md": `var tenant, plan, endpoint string; var tenantWords []string; var payload []byte
		var products *cache.Cache[Product]; var loadProduct func(context.Context, string, string) (Product, error)
		var filter *sensitive.Filter; var limiter *ratelimit.Redis; var work func(context.Context) error
		var db *sql.DB; var tx *sql.Tx; var box *outbox.Outbox; var queue delayqueue.Queue; var sign func(string, string, []byte) string
		var server *http.Server; var stopWorkers func(); var workers interface{ Wait() error }
		var shed, perAddress, signedIn, perUser, once, cached func(http.Handler) http.Handler`,
	"resilience.md": `var bestSellers []Product; var recommender interface{ For(context.Context, string) ([]Product, error) }`,
	"sensitive.md":  `var file io.Reader; var allow []string; var uploaded []sensitive.Word`,
	"totp.md":       `var secret []byte`,
	"sso.md": `var auth *jwtauth.Auth; var secret, state string; var conf *oauth2.Config
		var profileOf func(context.Context, string) (sso.Profile, error)`,
	"saga.md": `type Order struct{}; var order Order; var db *sql.DB; var tx *sql.Tx; var key string
		var hold, release, take, charge, refund, ship func(context.Context, *Order) error`,
}

// otherImports are what snippets may use besides the library.
var otherImports = []string{
	"bytes", "context", "crypto/hmac", "database/sql", "encoding/json", "errors", "fmt", "io",
	"iter", "net/http", "strconv", "time", "github.com/redis/go-redis/v9", "golang.org/x/oauth2",
}

type snippet struct {
	line int
	code string
}

func snippets(t *testing.T, page string) (all []snippet) {
	t.Helper()
	text := read(t, page)
	for _, at := range regexp.MustCompile("(?ms)^ *```go\r?\n(.*?)^ *```").FindAllStringSubmatchIndex(text, -1) {
		all = append(all, snippet{1 + strings.Count(text[:at[2]], "\n"), text[at[2]:at[3]]})
	}
	return all
}

func manual(t *testing.T) []string {
	t.Helper()
	return glob(t, "*.md", "docs/*.md")
}

// compiler is the compiler's own type checker, on the library as it is built now.
type compiler struct {
	files   *token.FileSet
	imports []string
	loader  types.Importer
}

func newCompiler(t *testing.T) *compiler {
	t.Helper()
	c := &compiler{files: token.NewFileSet(), imports: append(library(t), otherImports...)}
	exports := map[string]string{}
	listed := shell{dir: root}.run(t, "go", append([]string{"list", "-export", "-f", "{{.ImportPath}} {{.Export}}"}, c.imports...)...)
	for line := range strings.Lines(listed) {
		path, file, _ := strings.Cut(strings.TrimSpace(line), " ")
		exports[path] = file
	}
	c.loader = importer.ForCompiler(c.files, "gc", func(path string) (io.ReadCloser, error) { return os.Open(exports[path]) })
	return c
}

// check puts a page's snippets in one function, each in the scope of those before it.
// They may leave a result unused, which the reader would not.
func (c *compiler) check(page string, all []snippet) (faults error) {
	source := "package page\n"
	for _, path := range c.imports {
		source += fmt.Sprintf("import %q\n", path)
	}
	source += "func _() (err error) {" + givenToAll + "\n" + given[filepath.Base(page)] + "\n"
	for _, s := range all {
		code := regexp.MustCompile(`(?m)^func \w+`).ReplaceAllString(s.code, "_ = func")
		source += fmt.Sprintf("{\n//line %s:%d\n%s", page, s.line, code)
	}
	file, err := parser.ParseFile(c.files, "", source+strings.Repeat("}\n", len(all))+"return }", 0)
	if err != nil {
		return err
	}
	unused := regexp.MustCompile(`(declared|imported( as \w+)?) and not used`)
	checker := types.Config{Importer: c.loader, Error: func(err error) {
		if !unused.MatchString(err.Error()) {
			faults = errors.Join(faults, err)
		}
	}}
	_, _ = checker.Check("page", c.files, []*ast.File{file}, nil) // Error has heard of each
	return faults
}

func TestEverySnippetCompilesOrComesFromAnExample(t *testing.T) {
	t.Parallel()
	oneLine := func(code string) string { return strings.Join(strings.Fields(code), " ") }
	example := oneLine(read(t, root, "internal", "test", "contrib", "example_test.go"))
	c, count := newCompiler(t), 0
	for _, page := range manual(t) {
		if filepath.Base(page) == tutorial {
			continue // it has whole files, and a test of its own
		}
		all := slices.DeleteFunc(snippets(t, page), func(s snippet) bool { return strings.Contains(example, oneLine(s.code)) })
		assert.NoError(t, c.check(page, all))
		count += len(all)
	}
	assert.Greater(t, count, len(given))

	for _, stale := range []string{`ratelimit.New(rdb, ratelimit.Config{})`, `_ = lock.Config{Expiry: 1}`, `bloom.Gone()`, `if {`} {
		assert.Error(t, c.check("stale.md", []snippet{{1, stale + "\n"}}), stale)
	}
}
