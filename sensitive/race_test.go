//go:build race

package sensitive_test

const raceDetector = true
