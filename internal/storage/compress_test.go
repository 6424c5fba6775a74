package storage

import (
	"bytes"
	"encoding/base64"
	"math/rand/v2"
	"strings"
	"testing"
)

func TestOnlyLargeValuesThatShrinkAreCompressed(t *testing.T) {
	noise := make([]byte, 2*compressFrom)
	_, _ = rand.NewChaCha8([32]byte{}).Read(noise)
	for name, tc := range map[string]struct {
		data       []byte
		compressed bool
	}{
		"small":          {bytes.Repeat([]byte("a"), compressFrom-1), false},
		"large":          {bytes.Repeat([]byte(`\u003c`), 1<<20), true},
		"incompressible": {noise, false},
	} {
		t.Run(name, func(t *testing.T) {
			stored, err := Compress(tc.data)
			if err != nil {
				t.Fatal(err)
			}
			if got := bytes.HasPrefix(stored, []byte("skein:gzip:v1:")); got != tc.compressed || len(stored) > len(tc.data) {
				t.Errorf("%d bytes stored as %d, compressed=%v", len(tc.data), len(stored), got)
			}
			if read, err := decompress(stored); err != nil || !bytes.Equal(read, tc.data) {
				t.Errorf("the value did not come back: %v", err)
			}
		})
	}
}

func TestAFrozenCompressedValueIsRead(t *testing.T) {
	frozen, err := base64.StdEncoding.DecodeString("c2tlaW46Z3ppcDp2MTofiwgAAAAAAAIDq1bKzsxLUbJSCs8vylaqBQAR+21DDwAAAA==")
	if err != nil {
		t.Fatal(err)
	}
	if read, err := decompress(frozen); err != nil || string(read) != `{"kind":"Work"}` {
		t.Errorf("read %q, %v", read, err)
	}
	if _, err := decompress(frozen[:len(frozen)-4]); err == nil || !strings.Contains(err.Error(), "EOF") {
		t.Errorf("a truncated value gave %v", err)
	}
}
