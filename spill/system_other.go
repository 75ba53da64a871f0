//go:build !linux

package spill

// openFileLimit is the usual limit on macOS, once Go's runtime has raised it. Windows has none.
func openFileLimit() int64 { return 10240 }
