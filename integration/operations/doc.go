// Package operations tests what an operator sees and does, on real processes: the pages, logs,
// explanations and metrics, restarts, and installation.
//
// The tests with the build tag "services" need Chromium, and for a cluster across network
// namespaces root, iproute2, curl, ssh and sshd.
package operations
