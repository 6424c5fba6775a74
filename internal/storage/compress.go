package storage

import (
	"bytes"
	"compress/gzip"
	"context"
	"fmt"
	"io"

	"k8s.io/apiserver/pkg/storage/value"
)

const (
	// gzipPrefix marks a compressed value. A plain one starts with "{" or "k8s".
	gzipPrefix = "skein:gzip:v1:"
	// compressFrom spares ordinary objects the cost of compression.
	compressFrom = 64 << 10
)

// Compress returns data as it is stored, before any encryption.
func Compress(data []byte) ([]byte, error) {
	if len(data) < compressFrom {
		return data, nil
	}
	out := bytes.NewBufferString(gzipPrefix)
	w := gzip.NewWriter(out)
	if _, err := w.Write(data); err != nil {
		return nil, err
	}
	if err := w.Close(); err != nil {
		return nil, err
	}
	if out.Len() >= len(data) {
		return data, nil
	}
	return out.Bytes(), nil
}

func decompress(data []byte) ([]byte, error) {
	compressed, ok := bytes.CutPrefix(data, []byte(gzipPrefix))
	if !ok {
		return data, nil
	}
	r, err := gzip.NewReader(bytes.NewReader(compressed))
	if err != nil {
		return nil, err
	}
	return io.ReadAll(r)
}

// compressing compresses values on their way to encryption, after which they would not shrink.
type compressing struct {
	encryption value.Transformer
}

func (c compressing) TransformToStorage(ctx context.Context, data []byte, key value.Context) ([]byte, error) {
	data, err := Compress(data)
	if err != nil {
		return nil, fmt.Errorf("compressing: %w", err)
	}
	return c.encryption.TransformToStorage(ctx, data, key)
}

func (c compressing) TransformFromStorage(ctx context.Context, data []byte, key value.Context) ([]byte, bool, error) {
	data, stale, err := c.encryption.TransformFromStorage(ctx, data, key)
	if err != nil {
		return nil, false, err
	}
	if data, err = decompress(data); err != nil {
		return nil, false, fmt.Errorf("decompressing: %w", err)
	}
	return data, stale, nil
}
