package report

import "mvdan.cc/sh/v3/syntax"

// Quote keeps a name from a file or a cluster one word in a command that is printed.
func Quote(word string) string {
	quoted, _ := syntax.Quote(Inert(word), syntax.LangPOSIX) // it refuses only characters that cannot be printed
	return quoted
}
