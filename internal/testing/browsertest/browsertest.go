// Package browsertest drives a real, headless Chromium for tests. It opens only the addresses that it is given.
package browsertest

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/cdproto/cdp"
	"github.com/chromedp/cdproto/input"
	"github.com/chromedp/cdproto/performance"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
)

// patience is long enough for a busy machine. It costs nothing while tests pass.
const patience = 45 * time.Second

// Page is one tab. Any failure ends the test.
type Page struct {
	t   testing.TB
	ctx context.Context
}

// Open starts a browser with an empty profile, until the test ends, and goes to a URL.
func Open(t testing.TB, url string) Page {
	t.Helper()
	path, err := exec.LookPath("chromium")
	if err != nil {
		t.Fatal("these tests need chromium on PATH: on Debian, run `apt-get install chromium`")
	}
	// chromedp adds --no-sandbox by itself, and only for root.
	ctx, stop := chromedp.NewExecAllocator(context.WithoutCancel(t.Context()), append(chromedp.DefaultExecAllocatorOptions[:],
		chromedp.ExecPath(path), chromedp.DisableGPU, chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true))...)
	t.Cleanup(stop)
	ctx, closeTab := chromedp.NewContext(ctx)
	t.Cleanup(closeTab)
	p := Page{t: t, ctx: ctx}
	p.Do(chromedp.EmulateViewport(1440, 900))

	// An exception, or a breach of the Content-Security-Policy, fails the test. A failed request may be its subject.
	messages, done := chromedp.Console(ctx), make(chan struct{})
	go func() {
		defer close(done)
		for message, err := range messages {
			if err == nil && message.Source != "network" && (message.IsException() || message.Type == chromedp.ConsoleError) {
				t.Errorf("the page logged %s (%s:%d)", message, message.URL, message.Line+1)
			}
		}
	}()
	t.Cleanup(func() { closeTab(); <-done })
	p.Go(url)
	return p
}

// Do runs chromedp's actions.
func (p Page) Do(actions ...chromedp.Action[chromedp.Void]) {
	p.t.Helper()
	Run(p, chromedp.Steps(actions...))
}

// Run returns the result of one of chromedp's actions.
func Run[T any](p Page, action chromedp.Action[T]) T {
	p.t.Helper()
	result, err := chromedp.Run(p.ctx, action)
	if err != nil {
		p.t.Fatal(err)
	}
	return result
}

// Eval returns the value of a script, or of the promise that it makes.
func Eval[T any](p Page, script string) T {
	p.t.Helper()
	return Run(p, chromedp.Evaluate[T](script, chromedp.EvalAwaitPromise))
}

// Go loads a URL afresh, even if only its fragment is new.
func (p Page) Go(url string) {
	p.t.Helper()
	p.Do(chromedp.Navigate("about:blank"), chromedp.Navigate(url))
}

// Resize sets the size of the window, and returns once the page has been drawn at that size.
func (p Page) Resize(width, height int64) {
	p.t.Helper()
	p.Do(chromedp.EmulateViewport(width, height))
	p.Until(fmt.Sprintf("innerWidth === %d && innerHeight === %d", width, height))
	Eval[bool](p, "new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(() => done(true))))")
}

// Screenshot saves the window as NAME.png in the directory that BROWSERTEST_SHOTS names. It does nothing if that is not set.
func (p Page) Screenshot(name string) {
	p.t.Helper()
	if dir := os.Getenv("BROWSERTEST_SHOTS"); dir != "" {
		if err := os.WriteFile(filepath.Join(dir, name+".png"), Run(p, chromedp.CaptureScreenshot()), 0o600); err != nil {
			p.t.Fatal(err)
		}
	}
}

// Press types keys into whatever has the focus.
func (p Page) Press(keys string) {
	p.t.Helper()
	for _, key := range keys {
		events := kb.Encode(key)
		// chromedp.KeyEvent sends the character apart, where the page cannot prevent it. A keyboard sends it with the press.
		down, up := *events[0], *events[len(events)-1]
		down.Text = events[1].Text
		for _, event := range []input.DispatchKeyEventParams{down, up} {
			if _, err := chromedp.Call(p.ctx, input.DispatchKeyEvent, event); err != nil {
				p.t.Fatal(err)
			}
		}
	}
}

// Click clicks the first element that a CSS selector finds.
func (p Page) Click(selector string) {
	p.t.Helper()
	p.Until(fmt.Sprintf("document.querySelector(%q)", selector))
	p.Do(chromedp.Click(chromedp.CSS(selector)))
}

// Follow activates the first link that a CSS selector finds. Unlike Click it needs no position, so the page may change meanwhile.
func (p Page) Follow(selector string) {
	p.t.Helper()
	p.Until(fmt.Sprintf("((link) => link && (link.click(), true))(document.querySelector(%q))", selector))
}

// Until waits for an expression to be true.
func (p Page) Until(expression string) {
	p.t.Helper()
	p.await(expression, func() bool { return Eval[bool](p, "Boolean("+expression+")") })
}

// Text returns what the elements that a CSS selector finds show, with single spaces between words.
func (p Page) Text(selector string) string {
	p.t.Helper()
	return strings.Join(strings.Fields(Eval[string](p, fmt.Sprintf("[...document.querySelectorAll(%q)].map((e) => e.innerText).join(' ')", selector))), " ")
}

// Shows waits for Text to contain each of the texts.
func (p Page) Shows(selector string, texts ...string) {
	p.t.Helper()
	for _, text := range texts {
		p.await(fmt.Sprintf("%q in %s", text, selector), func() bool { return strings.Contains(p.Text(selector), text) })
	}
}

// ThreadTime returns the CPU time that the page's main thread has used since the first call.
func (p Page) ThreadTime() time.Duration {
	p.t.Helper()
	if _, err := chromedp.Call(p.ctx, performance.Enable, performance.EnableParams{}); err != nil {
		p.t.Fatal(err)
	}
	result, err := chromedp.Call(p.ctx, performance.GetMetrics, cdp.Empty{})
	if err != nil {
		p.t.Fatal(err)
	}
	i := slices.IndexFunc(result.Metrics, func(m *performance.Metric) bool { return m.Name == "ThreadTime" })
	return time.Duration(result.Metrics[i].Value * float64(time.Second))
}

func (p Page) await(what string, done func() bool) {
	p.t.Helper()
	for deadline := time.Now().Add(patience); !done(); time.Sleep(25 * time.Millisecond) {
		if p.t.Failed() || time.Now().After(deadline) {
			p.t.Fatalf("waited in vain for %s; the page shows: %.3000s", what, p.Text("body"))
		}
	}
}
