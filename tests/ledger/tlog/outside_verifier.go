// Checks a log and proofs about it with Go's own sumdb packages, which share no code with ours.
//
// Standard input holds the JSON of a request. The exit status is 0 only if everything in it holds.
package main

import (
	"encoding/json"
	"fmt"
	"log"
	"os"
	"strconv"
	"strings"

	"golang.org/x/mod/sumdb/note"
	"golang.org/x/mod/sumdb/tlog"
)

type request struct {
	Key         string
	Checkpoint  string
	Headers     []string
	Inclusion   []tlog.RecordProof
	Earlier     []string
	Consistency []tlog.TreeProof
}

func must(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func open(checkpoint string, verifier note.Verifier) (int64, tlog.Hash) {
	signed, err := note.Open([]byte(checkpoint), note.VerifierList(verifier))
	must(err)
	lines := strings.Split(signed.Text, "\n")
	if len(lines) != 4 || lines[0] != verifier.Name() {
		log.Fatal("not this log's checkpoint")
	}
	size, err := strconv.ParseInt(lines[1], 10, 64)
	must(err)
	root, err := tlog.ParseHash(lines[2])
	must(err)
	return size, root
}

func main() {
	var asked request
	must(json.NewDecoder(os.Stdin).Decode(&asked))
	verifier, err := note.NewVerifier(asked.Key)
	must(err)
	size, root := open(asked.Checkpoint, verifier)
	for index, header := range asked.Headers {
		must(tlog.CheckRecord(asked.Inclusion[index], size, root, int64(index), tlog.RecordHash([]byte(header))))
	}
	for at, checkpoint := range asked.Earlier {
		oldSize, oldRoot := open(checkpoint, verifier)
		must(tlog.CheckTree(asked.Consistency[at], size, root, oldSize, oldRoot))
	}
	fmt.Println(size, len(asked.Headers), len(asked.Earlier))
}
