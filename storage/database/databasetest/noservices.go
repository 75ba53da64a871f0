//go:build !services

package databasetest

var kinds = []string{"sqlite"}
