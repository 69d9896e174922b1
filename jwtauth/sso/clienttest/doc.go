// Package clienttest tests package sso against golang.org/x/oauth2. It is a module
// of its own, so that Purlin's importers do not get that dependency.
package clienttest
