// Package users follows the manual and runs the examples as their readers would, on real processes.
package users
