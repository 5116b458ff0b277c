// Prints fixtures/tlog-vectors.jsonl. Every hash, signature and answer in it comes from Go's sumdb packages.
//
//	GO111MODULE=off GOPATH=/usr/share/gocode go run tests/ledger/tlog/make_vectors.go > fixtures/tlog-vectors.jsonl
package main

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"log"
	"os"
	"strings"

	"golang.org/x/mod/sumdb/note"
	"golang.org/x/mod/sumdb/tlog"
)

const leaves = 70

// Every proof is given for trees up to this size, and a few for larger ones.
const exhaustive = 8

type row map[string]any

func must[T any](value T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return value
}

func emit(kind string, fields row) {
	fields["kind"] = kind
	os.Stdout.Write(append(must(json.Marshal(fields)), '\n'))
}

type tree []tlog.Hash

func (stored tree) ReadHashes(indexes []int64) (hashes []tlog.Hash, _ error) {
	for _, index := range indexes {
		hashes = append(hashes, stored[index])
	}
	return hashes, nil
}

func (stored tree) root(size int64) tlog.Hash {
	return must(tlog.TreeHash(size, stored))
}

// The first entry is empty.
func entry(index int64) []byte {
	return bytes.Repeat([]byte{byte(index)}, int(index%5))
}

func grow() (stored tree) {
	for index := int64(0); index < leaves; index++ {
		stored = append(stored, must(tlog.StoredHashes(index, entry(index), stored))...)
		emit("root", row{"entry": entry(index), "size": index + 1, "root": stored.root(index + 1)})
	}
	return stored
}

// A claim says that a part, which is a leaf at an index or an earlier tree of a size, is in a tree.
type claim struct {
	at, size   int64
	part, root tlog.Hash
	proof      []tlog.Hash
}

type change struct {
	name  string
	apply func(*claim)
}

var stray = tlog.RecordHash([]byte("in no tree"))

func changesTo(honest claim) []change {
	changes := []change{
		{"one place earlier", func(c *claim) { c.at-- }},
		{"one place later", func(c *claim) { c.at++ }},
		{"at zero", func(c *claim) { c.at = 0 }},
		{"at minus one", func(c *claim) { c.at = -1 }},
		{"past the end", func(c *claim) { c.at = c.size + 1 }},
		{"a smaller tree", func(c *claim) { c.size-- }},
		{"a larger tree", func(c *claim) { c.size++ }},
		{"twice the tree", func(c *claim) { c.size *= 2 }},
		{"an empty tree", func(c *claim) { c.at, c.size = 0, 0 }},
		{"another part", func(c *claim) { c.part = stray }},
		{"another root", func(c *claim) { c.root = stray }},
		{"part and root swapped", func(c *claim) { c.part, c.root = c.root, c.part }},
		{"no proof", func(c *claim) { c.proof = c.proof[:0] }},
		{"a hash in front", func(c *claim) { c.proof = append([]tlog.Hash{c.part}, c.proof...) }},
		{"a hash behind", func(c *claim) { c.proof = append(c.proof, c.root) }},
	}
	for step := range honest.proof {
		step := step
		changes = append(changes,
			change{fmt.Sprint("a bit of hash ", step), func(c *claim) { c.proof[step][31] ^= 1 }},
			change{fmt.Sprint("without hash ", step), func(c *claim) { c.proof = append(c.proof[:step], c.proof[step+1:]...) }},
		)
	}
	return changes
}

func emitClaims(kind string, honest claim, changed bool, check func(claim) error) {
	changes := []change{{"none", func(*claim) {}}}
	if changed {
		changes = append(changes, changesTo(honest)...)
	}
	for _, each := range changes {
		c := honest
		c.proof = append([]tlog.Hash{}, honest.proof...)
		each.apply(&c)
		emit(kind, row{"change": each.name, "at": c.at, "size": c.size, "part": c.part, "root": c.root, "proof": c.proof, "holds": check(c) == nil})
	}
}

// Both proofs about the tree's first `count` leaves: of the last of them, and of all of them together.
func (stored tree) emitProofs(count, size int64, changed bool) {
	root, index := stored.root(size), count-1
	inclusion := claim{index, size, tlog.RecordHash(entry(index)), root, must(tlog.ProveRecord(size, index, stored))}
	emitClaims("inclusion", inclusion, changed, func(c claim) error { return tlog.CheckRecord(c.proof, c.size, c.root, c.at, c.part) })
	consistency := claim{count, size, stored.root(count), root, must(tlog.ProveTree(size, count, stored))}
	emitClaims("consistency", consistency, changed, func(c claim) error { return tlog.CheckTree(c.proof, c.size, c.root, c.at, c.part) })
}

// The key's seed is the 32 bytes that count up from `first`, so that the tests can sign with it too.
func keyPair(name string, first byte) (note.Signer, string) {
	seed := make([]byte, 32)
	for at := range seed {
		seed[at] = first + byte(at)
	}
	private, public, err := note.GenerateKey(bytes.NewReader(seed), name)
	return must(note.NewSigner(must(private, err))), public
}

func sign(text string, signers ...note.Signer) string {
	return string(must(note.Sign(&note.Note{Text: text}, signers...)))
}

func (stored tree) emitNotes() {
	ours, verifier := keyPair("log-one", 0)
	witness, _ := keyPair("witness", 50)
	namesake, _ := keyPair("log-one", 100)

	for _, size := range []int64{1, 2, 7, 16, 33, leaves} {
		text := fmt.Sprintf("%s\n%d\n%s\n", ours.Name(), size, stored.root(size))
		emit("checkpoint", row{"verifier": verifier, "size": size, "note": sign(text, ours)})
	}

	const text = "Größe: 7\n"
	signed := sign(text, ours)
	line := signed[len(text)+1:]
	witnessLine := sign(text, witness)[len(text)+1:]
	signature := must(base64.StdEncoding.DecodeString(strings.Fields(line)[2]))
	withSignature := func(raw []byte) string {
		return text + "\n— log-one " + base64.StdEncoding.EncodeToString(raw) + "\n"
	}
	flipped := func(at int) string {
		raw := append([]byte{}, signature...)
		raw[at] ^= 1
		return withSignature(raw)
	}
	strayBits := []byte(signed)
	strayBits[len(signed)-3]++

	for _, each := range [][2]string{
		{"plain", signed},
		{"blank lines in the text", sign("one\n\n\ntwo\n", ours)},
		{"a note inside a note", sign(signed, ours)},
		{"a witness after", sign(text, ours, witness)},
		{"a witness before", sign(text, witness, ours)},
		{"a namesake too", sign(text, namesake, ours)},
		{"100 signatures", signed + strings.Repeat("— w AAAAAAA=\n", 99)},
		{"101 signatures", signed + strings.Repeat("— w AAAAAAA=\n", 100)},
		{"signed twice", signed + line},
		{"stray bits in the base64", string(strayBits)},
		{"only a witness", sign(text, witness)},
		{"only a namesake", sign(text, namesake)},
		{"under another name", strings.Replace(signed, "log-one", "log-two", 1)},
		{"another text", strings.Replace(signed, "7", "8", 1)},
		{"a line added to the text", text + signed},
		{"a bit of the key's hash", flipped(0)},
		{"a bit of the signature", flipped(40)},
		{"a wrong signature before the right one", flipped(40) + line},
		{"a short signature", withSignature(signature[:67])},
		{"a long signature", withSignature(append(signature[:68:68], 0))},
		{"a witness with no signature", signed + "— w AAAAAA==\n"},
		{"a witness that is not base64", signed + "— w ????????\n"},
		{"a plus in a witness's name", signed + "— w+x AAAAAAA=\n"},
		{"a hyphen for the dash", strings.Replace(signed, "—", "-", 1)},
		{"no blank line", text + line},
		{"no signature", text + "\n"},
		{"no last line end", strings.TrimSuffix(signed, "\n")},
		{"no line end after a witness", signed + strings.TrimSuffix(witnessLine, "\n")},
		{"a blank line at the end", signed + "\n"},
		{"CRLF", strings.ReplaceAll(signed, "\n", "\r\n")},
		{"a signed tab", sign("a\tb\n", ours)},
		{"a signed escape", sign("a\x1bb\n", ours)},
		{"signed bytes that are not UTF-8", sign("a\xffb\n", ours)},
		{"empty", ""},
	} {
		fields := row{"name": each[0], "verifier": verifier, "note": []byte(each[1]), "text": nil}
		if opened, err := note.Open([]byte(each[1]), note.VerifierList(must(note.NewVerifier(verifier)))); err == nil {
			fields["text"] = opened.Text
		}
		emit("note", fields)
	}
}

func main() {
	stored := grow()
	for size := int64(1); size <= exhaustive; size++ {
		for count := int64(1); count <= size; count++ {
			stored.emitProofs(count, size, false)
		}
	}
	for _, count := range []int64{1, 31, 32, 33, 64, 65, leaves} {
		stored.emitProofs(count, leaves, false)
	}
	for _, pair := range [][2]int64{{1, 1}, {4, 8}, {6, 11}, {13, 13}} {
		stored.emitProofs(pair[0], pair[1], true)
	}
	stored.emitNotes()
}
