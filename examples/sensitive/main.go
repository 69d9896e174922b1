// Command sensitive masks the words of a list in its standard input:
//
//	echo '吃蘋-果吗? A p.e.a.r on a spear.' | go run ./examples/sensitive examples/sensitive/words.txt
package main

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"log"
	"os"

	"github.com/purlin/purlin/sensitive"
)

func main() {
	log.SetFlags(0)
	if len(os.Args) != 2 {
		log.Fatal("usage: sensitive WORD-LIST < TEXT")
	}
	if err := run(os.Args[1], os.Stdin, os.Stdout); err != nil {
		log.Fatal(err)
	}
}

func run(path string, in io.Reader, out io.Writer) error {
	list, err := os.Open(path)
	if err != nil {
		return err
	}
	defer list.Close()
	words, err := sensitive.ReadWords(list)
	if err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	filter, err := sensitive.New(words, sensitive.Config{})
	if err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}

	// No hit crosses a line end, so the text can be masked as it arrives.
	for lines := bufio.NewReader(in); ; {
		line, err := lines.ReadString('\n')
		if _, err := io.WriteString(out, filter.Mask(line)); err != nil {
			return err
		}
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
	}
}
