// Typecheck checks that mr's source is valid on other platforms, in a fraction of the time that
// compiling its libraries for them takes.
//
//	go run ./scripts/typecheck OS/ARCH...
package main

import (
	"log"
	"os"
	"strings"

	"golang.org/x/tools/go/packages"
)

func main() {
	log.SetFlags(0)
	for _, platform := range os.Args[1:] {
		system, arch, _ := strings.Cut(platform, "/")
		config := packages.Config{Mode: packages.LoadAllSyntax, Env: append(os.Environ(), "GOOS="+system, "GOARCH="+arch)}
		loaded, err := packages.Load(&config, "./cmd/mr")
		if err != nil {
			log.Fatal(err)
		}
		if packages.PrintErrors(loaded) > 0 {
			log.Fatalf("mr would not build for %s", platform)
		}
	}
}
